"""Puts files on a phone under the hash of their content, so that they are sent once and are never stale."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from droidai.device.adb import Link
from droidai.device.shell import HOME, run_script
from droidai.device.sync import Sync
from droidai.records.files import HashedFile


@dataclass(frozen=True)
class Bundle:
    """Files that share a folder on the phone, by the names that they get there."""

    files: Mapping[str, HashedFile]

    @cached_property
    def relative_folder(self) -> str:
        listing = "".join(f"{file.sha256} {name}\n" for name, file in sorted(self.files.items()))
        return f"store/{hashlib.sha256(listing.encode(errors='replace')).hexdigest()}"

    @property
    def folder(self) -> str:
        return f"{HOME}/{self.relative_folder}"

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"


def stage(link: Link, work_folder: str, bundles: Sequence[Bundle], on_progress: Callable[[int, int], None]) -> int:
    """Sends what the phone lacks, by way of work_folder, and returns the bytes sent."""
    incoming: dict[HashedFile, str] = {}

    def send(files: Sequence[HashedFile]) -> None:
        for file in files:
            incoming[file] = f"{work_folder}/incoming-{len(incoming)}"
        _push(link, {file: f"{HOME}/{incoming[file]}" for file in files}, on_progress)

    # If nothing on the phone has a file's size, there is no need to wait for its hash to know that it must go.
    unhashed = [file for bundle in bundles for file in bundle.files.values() if not file.is_hashed]
    send([file for file in unhashed if not run_script(link, "has_size", [str(file.size)], "checking its files")])

    wanted = {f"{bundle.relative_folder}/{name}": file for bundle in bundles for name, file in bundle.files.items()}
    sizes = run_script(link, "sizes", list(wanted), "checking its files").split()
    # The size is checked as well as the name, since a power cut can leave a renamed file short.
    missing = {path: file for (path, file), size in zip(wanted.items(), sizes, strict=True) if size != str(file.size)}
    send([file for file in missing.values() if file not in incoming])
    for file in missing.values():
        file.check_unchanged()  # Since before it was hashed and sent.
    if missing:
        run_script(
            link,
            "publish",
            [each for path, file in missing.items() for each in (incoming[file], path)],
            "storing files",
        )
    return sum(file.size for file in incoming)


def _push(link: Link, destinations: Mapping[HashedFile, str], on_progress: Callable[[int, int], None]) -> None:
    if not destinations:
        return
    total, sent = sum(file.size for file in destinations), 0

    def count(size: int) -> None:
        nonlocal sent
        sent += size
        on_progress(sent, total)

    with Sync(link, "receiving files") as sync:
        for file, destination in destinations.items():
            file.check_unchanged()
            sync.push(file.path, destination, count)
