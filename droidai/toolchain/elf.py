"""What a shared library is built for, and what it needs."""

import re
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

HEXAGON = "hexagon"
_ANDROID_ABIS = {"EM_AARCH64": "arm64-v8a", "EM_ARM": "armeabi-v7a", "EM_X86_64": "x86_64", "EM_386": "x86"}
_LINUX_MACHINES = {"EM_AARCH64": "aarch64", "EM_X86_64": "x86_64"}
_READ_ERRORS = (ELFError, OSError, ValueError, OverflowError, AssertionError)


@dataclass(frozen=True)
class Library:
    name: str
    path: Path
    abi: str  # Android's name, linux-MACHINE, or HEXAGON.
    needs: tuple[str, ...]
    page_alignment: int

    def exports(self, symbol: str) -> bool:
        try:
            with self.path.open("rb") as file:
                table = ELFFile(file).get_section_by_name(".dynsym")
                found = table.get_symbol_by_name(symbol) if table else None  # type: ignore[attr-defined]
                return any(entry["st_shndx"] != "SHN_UNDEF" for entry in found or ())
        except _READ_ERRORS:
            return False


def read_library(path: Path, name: str | None = None) -> Library | None:
    """None if the file is not a whole ELF file."""
    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            segments = list(elf.iter_segments())
            loads = [segment for segment in segments if segment["p_type"] == "PT_LOAD"]
            if any(load["p_offset"] + load["p_filesz"] > path.stat().st_size for load in loads):
                return None
            dynamic = [segment for segment in segments if isinstance(segment, DynamicSegment)]
            needs = tuple(getattr(tag, "needed", "") for each in dynamic for tag in each.iter_tags("DT_NEEDED"))
            alignment = min((load["p_align"] for load in loads), default=0)
            return Library(name or path.name, path, _abi(elf["e_machine"], needs), needs, alignment)
    except _READ_ERRORS:
        return None


def _abi(machine: str, needs: tuple[str, ...]) -> str:
    if machine == "EM_QDSP6":
        return HEXAGON
    # An SDK holds Android and Linux builds for one processor. Only Linux's C library has a number in its name.
    if any(re.fullmatch(r"lib(c|m|dl|pthread)\.so\.\d+", name) for name in needs):
        return f"linux-{_LINUX_MACHINES.get(machine, machine)}"
    return _ANDROID_ABIS.get(machine, str(machine))
