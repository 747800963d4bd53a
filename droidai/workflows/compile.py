"""Compiles a model for one SoC, through a cache, and puts the artifact and its manifest in the output folder."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec.structs import replace

from droidai.records.artifact import QUALCOMM, ArtifactManifest, Compilation, Source, manifest_path
from droidai.records.errors import DroidaiError, UsageError, os_reason
from droidai.records.files import HashedFile, cache_folder, printable
from droidai.records.progress import Progress
from droidai.records.results import Finding, ModelInfo
from droidai.records.storage import DamagedError, read_json, write_json
from droidai.toolchain.chips import Chip
from droidai.toolchain.host_tools import bundled_qnn, host_libraries, require_onnx
from droidai.toolchain.litert_plugin import Plugin, qnn_release
from droidai.workflows.compile_order import CompileOrder, Product

_MANIFEST, _LOG = "manifest.json", "compiler.log"
_Build = Callable[[Compilation, Path], Product]


def compile_for(order: CompileOrder, chip: Chip, progress: Progress) -> Compilation:
    source = _hashed(order.model)
    result = Compilation(model=ModelInfo(printable(order.model.name), source.sha256), soc=chip.soc, verdict="unknown")
    try:
        identity, sdk_version, build = _compiler(order, chip)
    except UsageError:
        raise
    except DroidaiError as error:
        return replace(
            result, causes=("library_missing",), findings=(Finding("library_missing", error.message, error.fix),)
        )
    stem = f"{printable(order.model.stem)[:150]}.{chip.soc}"
    samples = [_hashed(path).sha256 for path in order.calibration]
    asked = [version("droidai"), source.sha256, stem, identity, order.options, samples, order.shapes, order.tolerance]
    entry = cache_folder("compiled") / hashlib.sha256(msgspec.json.encode(asked, order="sorted")).hexdigest()
    if manifest := _cached(entry, order):
        return _publish(entry, replace(manifest, result=replace(manifest.result, cached=True)), order)

    progress.doing(chip.soc, f"compiling {result.model.name}")
    with _writing(order.out), tempfile.TemporaryDirectory(dir=entry.parent, prefix=".draft-") as scratch:
        order.out.mkdir(parents=True, exist_ok=True)
        work = Path(scratch, "work")
        work.mkdir()
        product = build(replace(result, sdk_version=sdk_version), work / stem)
        source.check_unchanged()
        progress.finished(chip.soc)
        if not product.files or not product.target:
            log = order.out / f"{stem}.log"
            log.write_bytes(product.log.encode())
            _remove_earlier(order.out / (f"{stem}_qnn.bin" if order.is_onnx else f"{stem}.tflite"))
            return replace(product.result, log=printable(str(log)))
        manifest = ArtifactManifest(
            droidai=version("droidai"),
            source=Source(result.model.name, source.sha256, data_files=dict(product.data_files)),
            soc=chip.soc,
            sdk_version=product.target.sdk_version or sdk_version,
            options=dict(order.options)
            | {f"shape:{name}": ",".join(map(str, each)) for name, each in order.shapes.items()},
            command=tuple(map(printable, product.command)),
            artifact=product.files[0],
            files={name: HashedFile(work / name).sha256 for name in product.files},
            quantised_model=product.quantised_model,
            target=product.target,
            result=product.result,
        )
        (work / _LOG).write_bytes(product.log.encode())
        write_json(work / _MANIFEST, manifest)
        published = _publish(work, manifest, order)
        shutil.rmtree(entry, ignore_errors=True)
        with contextlib.suppress(OSError):  # Another command has just made the same.
            work.rename(entry)
        return published


def _compiler(order: CompileOrder, chip: Chip) -> tuple[object, str | None, _Build]:
    """What identifies it, its SDK's version, and how to run it. What it needs loads only on a miss of the cache."""
    if not order.is_onnx:
        plugin = Plugin.find(chip, order.sdk)

        def build_tflite(result: Compilation, stem: Path) -> Product:
            from droidai.workflows.compile_tflite import compile_tflite

            return compile_tflite(order, plugin, result, stem)

        return plugin.identity, plugin.sdk_version, build_tflite

    assert chip.maker == QUALCOMM
    require_onnx()
    backend = (*host_libraries("libQnnHtp.so", order.sdk), *bundled_qnn("libQnnHtp.so"))[0]

    def build_onnx(result: Compilation, stem: Path) -> Product:
        from droidai.workflows.compile_onnx import compile_onnx

        return compile_onnx(order, chip, backend, result, stem)

    release = qnn_release(backend)
    return [version("onnxruntime"), version("onnxruntime-qnn"), release, backend.stat().st_size], release, build_onnx


def _hashed(path: Path) -> HashedFile:
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is not a regular file")
        return HashedFile(path)
    except OSError as error:
        raise UsageError("bad_model", f"{path} cannot be read: {os_reason(error)}.", "Check the path.") from None


def _remove_earlier(artifact: Path) -> None:
    """Or it would be taken for this compile's. Only droidai's own goes, and the cache still has it."""
    with contextlib.suppress(DamagedError):
        for name, sha256 in read_json(manifest_path(artifact), ArtifactManifest).files.items():
            if (file := artifact.with_name(Path(name).name)).is_file() and HashedFile(file).sha256 == sha256:
                file.unlink()
        manifest_path(artifact).unlink()


def _cached(entry: Path, order: CompileOrder) -> ArtifactManifest | None:
    with contextlib.suppress(DamagedError, OSError):
        manifest = read_json(entry / _MANIFEST, ArtifactManifest)
        files = {entry / name: sha256 for name, sha256 in manifest.files.items()}
        files |= {order.model.parent / name: sha256 for name, sha256 in manifest.source.data_files.items()}
        if (entry / _LOG).is_file() and all(HashedFile(path).sha256 == sha256 for path, sha256 in files.items()):
            return manifest
    return None


def _publish(folder: Path, manifest: ArtifactManifest, order: CompileOrder) -> Compilation:
    """The artifact gets its name last, so it is never there without the rest, or in part."""
    out = order.out
    artifact, log = out / manifest.artifact, out / f"{Path(manifest.artifact).stem.removesuffix('_qnn')}.log"
    with _writing(out):
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out, prefix=".draft-") as scratch:
            draft = Path(scratch)
            source = replace(manifest.source, path=printable(os.path.relpath(order.model.resolve(), out.resolve())))
            write_json(
                manifest_path(draft / artifact.name),
                replace(manifest, source=source, result=replace(manifest.result, cached=False)),
            )
            shutil.copyfile(folder / _LOG, draft / log.name)
            for name in manifest.files:
                shutil.copyfile(folder / name, draft / name)
            for file in sorted(draft.iterdir(), key=lambda each: each.name == artifact.name):
                file.replace(out / file.name)
    paths = {"artifact": artifact, "manifest": manifest_path(artifact), "log": log}
    return replace(manifest.result, **{key: printable(str(path)) for key, path in paths.items()})


@contextlib.contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot write {error.filename or out}: {os_reason(error)}."
        raise UsageError("cannot_write", message, "Give --out a folder that is writable and has room.") from None
