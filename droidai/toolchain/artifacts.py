"""Opens compiled models, and says what they were compiled for."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from droidai.model.blobs import bytecode_spans, stamp_of
from droidai.model.graph import Graph
from droidai.records.artifact import (
    FORMAT,
    QUALCOMM,
    Artifact,
    ArtifactManifest,
    Target,
    manifest_format,
    manifest_path,
)
from droidai.records.errors import DroidaiError, UsageError, os_reason
from droidai.records.files import HashedFile, printable
from droidai.records.storage import DamagedError, read_json
from droidai.toolchain.hexagon import QNN_IDS, hexagon_version
from droidai.toolchain.host_tools import INSTALL_EXTRA, bundled_qnn, host_libraries
from droidai.toolchain.vendor_process import python_command, run_tool

_SYSTEM_LIBRARY = "libQnnSystem.so"
_READ_TIMEOUT_S = 120
_HEAD_BYTES = 1 << 20


def is_context_binary(path: Path) -> bool:
    """They have no magic number, so it goes by the name."""
    if path.suffix.lower() != ".bin" or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(8)[4:] != b"TFL3"
    except OSError:
        return False


def open_artifact(path: Path, graph: Graph | None, sdk: Sequence[Path]) -> Artifact:
    """A compiled .tflite comes with its graph."""
    try:
        file = HashedFile(path)
    except OSError as error:
        raise UsageError(
            "bad_model", f"The model {path} cannot be read: {os_reason(error)}.", "Check the path."
        ) from None
    manifest = read_manifest(path)
    if manifest and manifest.files.get(manifest.artifact) != file.sha256:
        message = f"{path} is not the file that its manifest describes: it is truncated, or was replaced."
        raise UsageError("bad_model", message, f"Compile it again, or remove {manifest_path(path).name}.")
    return Artifact(printable(path.name), file, manifest.target if manifest else target_of(path, graph, sdk), manifest)


def read_manifest(artifact: Path) -> ArtifactManifest | None:
    path = manifest_path(artifact)
    if not path.is_file():
        return None
    try:
        if (found := manifest_format(path)) != FORMAT:
            raise UsageError(
                "newer_format", f"{path} has format {found}, and this droidai reads {FORMAT}.", "Upgrade droidai."
            )
        return read_json(path, ArtifactManifest)
    except DamagedError as error:
        if b'"droidai"' not in path.read_bytes()[:200]:  # Qualcomm's own tools write a file of this name.
            return None
        raise UsageError("bad_model", error.message, "Compile the model again, or remove that manifest.") from None


def target_of(path: Path, graph: Graph | None, sdk: Sequence[Path]) -> Target:
    size = path.stat().st_size
    if graph is None:
        if found := _read_contexts(path, [(0, size)], sdk):
            return found
        message = f"Reading {path} needs Qualcomm's {_SYSTEM_LIBRARY} for this computer."
        raise DroidaiError("library_missing", message, INSTALL_EXTRA)
    try:
        spans = bytecode_spans(graph)
    except ValueError:
        raise _damaged(path, "a DISPATCH_OP has damaged options") from None
    if any(offset < 0 or length <= 0 or offset + length > size for offset, length in spans):
        raise _damaged(path, "its compiled code ends past the end of the file")
    maker, soc = stamp_of(graph)
    target = Target(kind="compiled_tflite", maker=maker or "unknown", soc=soc.upper() or None)
    if maker != QUALCOMM:
        return target
    if inside := _read_contexts(path, spans, sdk):
        return replace(inside, kind=target.kind, soc=target.soc or inside.soc)
    return replace(target, hexagon=hexagon_version(target.soc, None), sdk_version=_build_id_at(path, spans[0][0]))


def _read_contexts(path: Path, spans: Sequence[tuple[int, int]], sdk: Sequence[Path]) -> Target | None:
    """None if there is no library to do it with. One that is older than the binary cannot read it, so each is tried."""
    reason = None
    with tempfile.TemporaryDirectory(prefix="droidai-") as scratch:
        answer = Path(scratch, "answer.json")
        for library in (*bundled_qnn(_SYSTEM_LIBRARY), *host_libraries(_SYSTEM_LIBRARY, sdk)):
            numbers = (number for span in spans for number in span)
            command = python_command("droidai.toolchain.qnn_system", library, path.absolute(), answer, *numbers)
            outcome = run_tool(command, Path(scratch), _READ_TIMEOUT_S)
            if outcome.exit_code == 0:
                first, *others = found = msgspec.json.decode(answer.read_bytes(), type=list[Target])
                soc = next((name for name, number in QNN_IDS.items() if number == first.soc_id), None)
                graphs = tuple(sorted((each for one in found for each in one.graphs), key=lambda each: each.name))
                return replace(first, soc=soc, graphs=graphs if others else first.graphs)
            reason = outcome.log.strip().rpartition("\n")[2] if outcome.exit_code == 1 else "QNN's reader crashed on it"
    if reason:
        raise _damaged(path, reason)
    return None


def _build_id_at(path: Path, offset: int) -> str | None:
    with path.open("rb") as file:
        file.seek(offset)
        found = re.search(rb"v2\.\d+\.\d+\.\d{12}", file.read(_HEAD_BYTES))
    return found[0].decode() if found else None


def _damaged(path: Path, reason: str) -> UsageError:
    message = f"The compiled model {path} is truncated or damaged, or is none ({reason})."
    return UsageError("bad_model", message, "Copy or compile it again. If a newer SDK made it, give that as --sdk.")
