"""Turns the files that the user names, compiled or not, into payloads."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from droidai.model.blobs import is_compiled
from droidai.model.host import Host
from droidai.model.original import counterparts
from droidai.model.read import Model, read_model
from droidai.records.accuracy import Reference
from droidai.records.artifact import Artifact
from droidai.records.errors import UsageError
from droidai.records.files import HashedFile, printable
from droidai.toolchain.artifacts import is_context_binary, open_artifact, read_manifest
from droidai.workflows.contexts import context_payloads
from droidai.workflows.feed import Feed, prepare
from droidai.workflows.payload import Payload


def load_payloads(paths: Sequence[Path], feed: Feed, host: Host, name: str | None = None) -> list[Payload]:
    """Artifacts of one source are one model, of which each phone gets the build that fits it."""
    plain: list[Model] = []
    families: dict[object, list[Artifact]] = {}
    for path in dict.fromkeys(file for each in paths for file in _files(each)):
        model = None if is_context_binary(path) else read_model(path)
        if model and not is_compiled(model.graph):
            plain.append(model)
            continue
        artifact = open_artifact(path, model.graph if model else None, host.sdk)
        families.setdefault(_family(artifact), []).append(artifact)
    uses = Counter(model.name for model in plain)
    payloads = [
        payload
        for model in plain
        for payload in prepare(
            _named(model, name or (printable(str(model.file.path)) if uses[model.name] > 1 else None)), feed, host
        )
    ]
    for artifacts in families.values():
        source = _source_of(artifacts[0], feed)
        load = context_payloads if artifacts[0].target.kind == "qnn_context" else _tflite_payloads
        payloads += load(artifacts, source, feed, host, name)
    return payloads


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    found = [file for file in sorted(path.iterdir()) if file.suffix in (".tflite", ".bin") and read_manifest(file)]
    if not found:
        message = f"The model {path} is not a regular file, or a folder that `droidai compile` wrote to."
        raise UsageError("bad_model", message, "Give a .tflite or .bin file.")
    yield from found


def _family(artifact: Artifact) -> object:
    """A context binary in several parts has graphs of its own, so it stands alone."""
    manifest, target = artifact.manifest, artifact.target
    if not manifest or (target.kind == "qnn_context" and manifest.result.verdict != "accelerated"):
        return artifact
    tensors = [(graph.inputs, graph.outputs) for graph in target.graphs] if target.kind == "qnn_context" else []
    return manifest.source.sha256, manifest.options.get("quantize"), *tensors


def _source_of(artifact: Artifact, feed: Feed) -> Path | None:
    """The manifest's, if it is still there and unchanged. Else --reference."""
    if manifest := artifact.manifest:
        folder = artifact.file.path.resolve().parent
        for path in (folder / manifest.source.path, folder / Path(manifest.source.name).name, feed.original):
            if path and path.is_file() and HashedFile(path).sha256 == manifest.source.sha256:
                return path
    return feed.original


def _named(model: Model, name: str | None) -> Model:
    return dataclasses.replace(model, name=name) if name else model


def _tflite_payloads(
    artifacts: Sequence[Artifact], source: Path | None, feed: Feed, host: Host, name: str | None
) -> list[Payload]:
    first = artifacts[0]
    name = name or (first.manifest.source.name if first.manifest else first.name)
    if source is None:
        problem = "the model that this was compiled from is not at hand; give it as --reference"
        unchecked = partial(Reference, problem=problem)
        payloads = prepare(_named(read_model(first.file.path), name), feed, host)
        return [
            dataclasses.replace(each, artifacts=artifacts, runs_on_cpu=False, reference=unchecked) for each in payloads
        ]
    model = read_model(source)
    feed = dataclasses.replace(feed, original=None if source == feed.original else feed.original)
    compiled = read_model(first.file.path).summary
    counterparts(compiled.inputs, model.summary.inputs, "inputs")
    counterparts(compiled.outputs, model.summary.outputs, "outputs")
    return [dataclasses.replace(each, artifacts=artifacts) for each in prepare(_named(model, name), feed, host)]
