"""Judges run folders down to what a trend needs. That is cached, so that each night is judged once."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from droidai.judge.folder import gaps_in, judge_jobs_here
from droidai.judge.gate.changes import worst_error
from droidai.records.errors import UsageError
from droidai.records.files import cache_folder, printable
from droidai.records.gate import Thresholds
from droidai.records.progress import Progress
from droidai.records.results import Result, TensorCheck
from droidai.records.run_folder import RunFolder
from droidai.records.storage import DamagedError, read_whole, write_whole
from droidai.toolchain.helper import Calls

_Part = TypeVar("_Part")
_LEAST_SHARE = 400  # Fewer jobs are judged before a helper has started.
_MOST_PROCESSES = 8
_FOLDER_TIMEOUT_S = 600


class Digest(Struct, frozen=True):
    created: str | None = None
    results: tuple[Result, ...] = ()
    thresholds: Thresholds = Thresholds()
    problem: str | None = None  # Why the run is passed over.
    gaps: tuple[str, ...] = ()  # What is missing from one that is used.
    shard: str | None = None  # Like 2/4, if the run is one shard of a suite.


class _Cached(Struct, frozen=True):
    stamp: str
    digest: Digest


def digests_of(paths: Sequence[Path], progress: Progress) -> list[Digest]:
    stamps = {path: _stamp(path) for path in paths}
    shared = partial(_sharing_parts, {})
    found = {path: (old := _recall(path, stamp)) and shared(old) for path, (stamp, _) in stamps.items()}
    new = [path for path, digest in found.items() if digest is None]
    jobs = sum(stamps[path][1] for path in new)
    count = max(min(os.cpu_count() or 1, _MOST_PROCESSES, len(new), jobs // _LEAST_SHARE), 1)
    with contextlib.ExitStack() as cleanup:
        shares = ([(f"{__name__}:_remember", (path,)) for path in new[part::count]] for part in range(1, count))
        helpers = [Calls(share, _FOLDER_TIMEOUT_S) for share in shares]
        for helper in helpers:
            cleanup.callback(helper.cancel)
        for number, path in enumerate(new[::count]):
            progress.doing("runs", f"judging {number * count + 1} of {len(new)}")
            found[path] = shared(_judge(path))
        for helper in helpers:
            helper.answers()
    progress.finished("runs")
    # What a helper did not store is judged here, where any trouble is told in the usual way.
    return [found[path] or shared(_recall(path, stamps[path][0]) or _judge(path)) for path in paths]


def _sharing_parts(seen: dict[object, Any], digest: Digest) -> Digest:
    """Keep one copy of what most nights repeat. A model may leave hundreds of ops on the CPU."""

    def one(part: _Part) -> _Part:
        kept: _Part = seen.setdefault(part, part)
        return kept

    results = (replace(each, ops=one(each.ops), device=one(each.device)) for each in digest.results)
    return replace(digest, results=tuple(results))


def _remember(path: Path) -> None:
    _judge(path)


def _judge(path: Path) -> Digest:
    stamp, _ = _stamp(path)
    try:
        folder = RunFolder.open(path)
    except UsageError as error:
        return Digest(problem=error.message if path.exists() else f"{printable(str(path))} is missing.")
    manifest = folder.manifest
    if folder.damage:
        return Digest(problem=folder.damage)
    if manifest.command in ("fix", "tune"):
        return Digest(manifest.created, problem=f"{folder.path} is a folder of `{manifest.command}`.")
    results = [each for each in judge_jobs_here(folder, manifest.jobs, brief=True) if each.verdict != "skipped"]
    damage = [
        each.findings[0].evidence for each in results if each.findings and each.findings[0].advice == DamagedError.FIX
    ]
    gaps = [*gaps_in(folder), *([f"Damaged jobs: {len(damage)}. {damage[0]}"] if damage else [])]
    suite = manifest.suite
    shard = f"{','.join(map(str, suite.shards))}/{suite.shard_count}" if suite and suite.is_shard else None
    thresholds = suite.thresholds if suite else Thresholds()
    digest = Digest(manifest.created, tuple(map(_slim, results)), thresholds, gaps=tuple(gaps), shard=shard)
    if not damage:  # Restoring a file has to be noticed.
        with contextlib.suppress(OSError, UsageError):
            write_whole(_cache_file(path), msgspec.msgpack.encode(_Cached(stamp, digest)))
    return digest


def _slim(result: Result) -> Result:
    output, latency = result.output, result.latency_ms
    worst = (TensorCheck("", output.status, relative_error=worst_error(result)),) if output.tensors else ()
    dataset = output.dataset and replace(output.dataset, worst=())
    return replace(
        result,
        **dict.fromkeys(("findings", "cautions", "candidates", "added_ops", "lost_attempts"), ()),
        **dict.fromkeys(("route", "conditions")),
        ops=tuple(op for op in result.ops if op.reason != "constant"),
        partitions=tuple(replace(each, indices=()) for each in result.partitions),
        output=replace(output, tensors=worst, original=None, dataset=dataset),
        latency_ms=latency and replace(latency, histogram=(), sustained=()),
    )


def _recall(path: Path, stamp: str) -> Digest | None:
    with contextlib.suppress(UsageError, msgspec.DecodeError, UnicodeDecodeError):
        cached = msgspec.msgpack.decode(read_whole(_cache_file(path), None), type=_Cached)
        return cached.digest if cached.stamp == stamp else None
    return None


def _cache_file(path: Path) -> Path:
    return cache_folder("trend") / hashlib.sha256(os.fsencode(path.absolute())).hexdigest()


def _stamp(path: Path) -> tuple[str, int]:
    """Return what changes with a folder or with droidai, and the number of jobs. Each job.json vouches for the rest."""
    jobs: list[str] = []
    with contextlib.suppress(OSError):
        jobs = [f"{path}/jobs/{name}/job.json" for name in sorted(os.listdir(path / "jobs"))]  # noqa: PTH208 - Speed.
    facts = (_own_stamp(), list(_states([path, path / "run.json", *jobs])))
    return hashlib.sha256(msgspec.msgpack.encode(facts)).hexdigest(), len(jobs)


@cache
def _own_stamp() -> list[tuple[int, ...]]:
    package = Path(__file__).parents[2]
    return list(_states(sorted(each for pattern in ("*.py", "*.toml") for each in package.rglob(pattern))))


def _states(files: Sequence[Path | str]) -> Iterator[tuple[int, ...]]:
    for file in files:
        try:
            status = os.stat(file)  # noqa: PTH116 - Making a Path takes longer.
            yield status.st_size, status.st_mtime_ns, status.st_ctime_ns
        except OSError:
            yield ()
