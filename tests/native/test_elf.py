"""What Android's linker demands of the runner."""

import pytest
from elftools.elf.elffile import ELFFile

from droidai.records.files import NATIVE
from droidai.toolchain.elf import read_library

BUILDS = {
    "arm64-v8a": ("EM_AARCH64", 64, "/system/bin/linker64"),
    "armeabi-v7a": ("EM_ARM", 32, "/system/bin/linker"),
    "x86_64": ("EM_X86_64", 64, "/system/bin/linker64"),
}
DF_1_PIE = 0x08000000
PF_X, PF_W = 1, 2


@pytest.fixture(params=BUILDS)
def build(request):
    with (NATIVE / request.param / "runner").open("rb") as file:
        yield request.param, ELFFile(file)


def test_machine_and_interpreter(build):
    abi, elf = build
    (interpreter,) = elf.iter_segments("PT_INTERP")

    assert (elf["e_machine"], elf.elfclass, interpreter.get_interp_name()) == BUILDS[abi]
    assert elf["e_entry"]


def test_position_independent_with_no_text_relocations(build):
    _, elf = build
    tags = {tag["d_tag"]: tag["d_val"] for tag in elf.get_section_by_name(".dynamic").iter_tags()}

    assert elf["e_type"] == "ET_DYN"
    assert tags["DT_FLAGS_1"] & DF_1_PIE
    assert not {"DT_TEXTREL", "DT_RELR", "DT_RPATH", "DT_RUNPATH"} & tags.keys()  # RELR needs API 28 or 30.


def test_loads_on_16_kb_pages(build):
    _, elf = build
    loads = list(elf.iter_segments("PT_LOAD"))

    assert {load["p_align"] for load in loads} == {16384}
    assert all((load["p_vaddr"] - load["p_offset"]) % 16384 == 0 for load in loads)


def test_nothing_is_writable_and_executable(build):
    _, elf = build
    flags = {segment["p_type"]: segment["p_flags"] for segment in elf.iter_segments()}

    assert not flags["PT_GNU_STACK"] & PF_X
    assert "PT_GNU_RELRO" in flags
    assert "PT_TLS" not in flags
    assert not any(load["p_flags"] & PF_X and load["p_flags"] & PF_W for load in elf.iter_segments("PT_LOAD"))


def test_needs_bionic_alone_and_no_compiler_helper(build):
    abi, elf = build
    library = read_library(NATIVE / abi / "runner")
    imported = {
        each.name for each in elf.get_section_by_name(".dynsym").iter_symbols() if each["st_shndx"] == "SHN_UNDEF"
    }

    assert (library.abi, sorted(library.needs)) == (abi, ["libc.so", "libdl.so"])
    assert {name for name in imported if name.startswith("__")} == {"__libc_init"}


@pytest.mark.parametrize("abi", ["linux-x86_64", "linux-aarch64"])
def test_linux_builds_are_not_taken_for_android_s(abi):
    assert read_library(NATIVE / abi / "runner").abi == abi
