"""Which of OpenCL and OpenGL the GPU delegate used, and why not OpenCL. A run and a bare log are read alike."""

from collections.abc import Sequence

from msgspec.structs import replace

from droidai.logs.catalogue import SHAPING, Match, named
from droidai.records.results import Finding, GpuApi

_SWITCH = "gpu.opengl_instead"
_KNOWN_REASONS = ("gpu.no_opencl", "gpu.opencl_build_failed", "gpu.out_of_memory")


def api_used(matches: Sequence[Match]) -> GpuApi | None:
    """Each partition chooses for itself, and a process announces each API only the first time."""
    if any(match.rule.effect == "undoes" for match in matches):
        return None
    built = named(matches, "gpu.kernels")
    on_opengl = named(matches, "gpu.opengl_started") or (built and named(matches, _SWITCH))
    if named(matches, "gpu.opencl_started"):
        return "opencl+opengl" if on_opengl else "opencl"
    return "opengl" if on_opengl else None


def why_not_opencl(matches: Sequence[Match]) -> Finding | None:
    """Quote the failure that made the delegate turn to OpenGL. It is no cause: OpenGL is still the GPU."""
    position = next((index for index, match in enumerate(matches) if match.name == _SWITCH), None)
    if position is None:
        return None
    switch, before = matches[position], matches[position - 1] if position else None
    meaning = "OpenCL failed with this message, so the GPU delegate turned to OpenGL."
    if before and before.name in _KNOWN_REASONS:  # A compiler's output may lie between the two.
        return replace(before.finding(), cause=None, meaning=meaning)
    above = switch.line_above
    if above is None or (before and before.rule.effect in SHAPING and before.line.number == above.number):
        return switch.finding()  # The log was cut or filtered.
    reason = replace(switch, line=replace(above, file=switch.line.file))
    return replace(reason.finding(), meaning=meaning, advice=None)
