"""Labels that need a relocation, and sections that need a segment."""

import re
from pathlib import Path

import pytest

import gpuasm
from gpuasm.api.module import Beside, text_chunks
from gpuasm.elf.reader import Elf
from gpuasm.errors import AsmError
from gpuasm.exact.data import PIECE_SIZE
from gpuasm.program import structure

SOURCE = """\
.gpuasm 1
.elf type={kind}, names=.names
.section .text, flags=alloc|exec, align=8, address=0x1000, index=1
start:
    .long {value}
end:
.section .data, flags=alloc|write, align=8, address=0x2000, index=2
    .zero 8
counter:
    .zero 8
.section .names, type=strtab, index=3
.segment load, flags=read|write|exec, align=8, from=.text, to={last}
"""


def source(kind, value="0", last=".data"):
    return SOURCE.format(kind=kind, value=value, last=last)


@pytest.mark.parametrize("kind", ["relocatable", "shared"])
@pytest.mark.parametrize("value", ["counter", "end + 4", "counter@abs32@lo", "counter >> 32", "8 - end"])
def test_an_address_is_refused(neutral, kind, value):
    with pytest.raises(AsmError, match=r"test\.s:5:11: error: the address of \w+ is known only once"):
        neutral.build(source(kind, value))


@pytest.mark.parametrize(
    "value", ["counter - start", "counter - .", "counter@rel32@lo", "(counter - start) & 0xffff"]
)
def test_a_distance_between_sections_is_known_once_linked(neutral, value):
    elf = Elf(neutral.build(source("shared", value)))
    assert elf.contents(elf.find(".text")).cast("I")[0] == 0x1008
    with pytest.raises(AsmError, match="the distance to counter, in another section, is not known yet"):
        neutral.build(source("relocatable", value))


@pytest.mark.parametrize(("value", "number"), [("end - start", 4), ("end@rel32@lo", 4), ("counter@srel", 8)])
def test_what_a_linker_does_not_change(neutral, value, number):
    elf = Elf(neutral.build(source("relocatable", value)))
    assert elf.contents(elf.find(".text")).cast("I")[0] == number


def test_a_section_that_no_segment_loads(neutral):
    assert structure.findings(Elf(neutral.build(source("shared")))) == []
    (finding,) = structure.findings(Elf(neutral.build(source("shared", last=".text"))))
    assert (finding.severity, finding.message) == ("error", "no segment loads .data")


def test_thread_local_storage_needs_no_such_segment(neutral):
    assert (
        structure.findings(
            Elf(neutral.build(source("shared", last=".text").replace("alloc|write", "alloc|write|0x400")))
        )
        == []
    )


@pytest.mark.parametrize(
    "example",
    ["cuda/kernels.sm_80.s", "cuda/kernels.sm_90.s", "cuda/kernels.sm_100.s", "amd/kernels.gfx942.s"],
)
def test_a_source_that_is_cut_short(example):
    whole = (Path(__file__).parents[2] / "examples" / example).read_text()
    for segment in re.finditer(r"(?m)^\.segment", whole):
        with pytest.raises(AsmError, match="unloaded-section"):
            gpuasm.build(whole[: segment.start()])


def test_long_data_is_printed_in_pieces():
    whole = (Path(__file__).parents[2] / "examples/amd/kernels.gfx942.s").read_text()
    module = gpuasm.build(whole.replace("_ZL4sine:", f".fill {PIECE_SIZE // 2 + 3}, 4, 0x1234\n_ZL4sine:"))
    chunks = list(text_chunks(module, "exact", (), Beside(False, False)))
    assert max(map(len, chunks)) < 4 * PIECE_SIZE
    assert gpuasm.build(b"".join(chunks).decode()).data == module.data
