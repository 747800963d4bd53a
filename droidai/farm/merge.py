"""Joins the run folders of a suite's shards."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from droidai.records.errors import UsageError
from droidai.records.gate import SuiteRecord
from droidai.records.run_folder import RunFolder, reserve


def merge(paths: Sequence[Path], out: Path | None) -> RunFolder:
    folders = [RunFolder.open(path) for path in paths]
    records = _checked(folders)
    baselines = [result for each in folders if _suite_of(each).has_baseline for result in each.load_baseline()]
    suite = replace(
        records[0],
        shards=tuple(sorted(shard for record in records for shard in record.shards)),
        merged=True,
        phones=tuple({member.phone.serial: member for record in records for member in record.phones}.values()),
        has_baseline=any(record.has_baseline for record in records),
        warnings=tuple(dict.fromkeys(warning for record in records for warning in record.warnings)),
    )
    manifest = replace(
        folders[0].manifest,
        created=max(each.manifest.created for each in folders),
        suite=suite,
        jobs=tuple(sorted((job for each in folders for job in each.manifest.jobs), key=lambda job: job.id)),
    )
    merged = RunFolder.create(reserve(out), manifest, {})
    for folder in folders:
        merged.copy_from(folder)
    if suite.has_baseline:
        merged.save_baseline(
            list({(each.model, each.requested, each.group, each.device): each for each in baselines}.values())
        )
    return merged


def _suite_of(folder: RunFolder) -> SuiteRecord:
    if folder.manifest.suite is None:
        raise _refusal(folder.damage or f"{folder.path} is not the run of a suite.")
    return folder.manifest.suite


def _checked(folders: Sequence[RunFolder]) -> list[SuiteRecord]:
    records = list(map(_suite_of, folders))
    holders: dict[int, Path] = {}
    models: dict[str, tuple[str, Path]] = {}
    for folder, record in zip(folders, records, strict=True):
        if (record.sha256, record.shard_count) != (records[0].sha256, records[0].shard_count):
            raise _refusal(f"{folders[0].path} and {folder.path} are of different suites, or were split differently.")
        for shard in record.shards:
            if shard in holders:
                raise _refusal(f"{holders[shard]} and {folder.path} both hold shard {shard}.")
            holders[shard] = folder.path
        for job in folder.manifest.jobs:
            sha256, where = models.setdefault(job.model_name, (job.model_sha256, folder.path))
            if sha256 != job.model_sha256 and where != folder.path:
                raise _refusal(f"{where} and {folder.path} ran different builds of {job.model_name}.")
    return records


def _refusal(message: str) -> UsageError:
    return UsageError("cannot_merge", message, "Give each shard of one `droidai ci` run once.")
