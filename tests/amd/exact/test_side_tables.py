"""A section that describes code follows an edit, or refuses it."""

import struct

import pytest

import gpuasm
from gpuasm.elf.reader import Elf

CODE = """
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
.type f,@function
f: s_mov_b32 s2, 0
s_endpgm
.size f, . - f
.type g,@function
g: s_endpgm
.size g, . - g
.section .table
"""


def source(options, lines):
    """That of a linked module whose section `.table` has these options and lines."""
    text = gpuasm.build(f"{CODE}.byte 0x77").disasm()
    text = text.replace(".section .table", f".section .table{options}").replace(".byte 0x77", lines)
    module = gpuasm.build(text)
    assert gpuasm.build(module.disasm()).data == module.data
    return module.disasm()


def longer(text):
    return text.replace("    s_mov_b32", "    s_nop 0\n    s_mov_b32")


def test_stack_sizes_follow():
    text = source(', name=".stack_sizes", link=.text', ".quad f\n.byte 0x80, 1\n.quad g\n.byte 4")
    elf = Elf(gpuasm.build(longer(text)).data)
    start = elf.find(".text").address
    assert struct.unpack("<QHQB", elf.contents(elf.find(".stack_sizes"))) == (start, 0x180, start + 12, 4)


@pytest.mark.parametrize(("options", "lines"), [(", link=.text", ".byte 4, 4"), ("", ".byte 1\n.quad g")])
def test_another_table_refuses_a_move(options, lines):
    text = source(options, lines)
    assert gpuasm.build(text.replace("s2, 0", "s2, 1"))
    with pytest.raises(gpuasm.AsmError, match=r"from 0x8 to 0xc, but the addresses in \.table cannot follow"):
        gpuasm.build(longer(text))
    with pytest.raises(gpuasm.AsmError, match=r"moves \.text, but the addresses in \.table cannot follow"):
        gpuasm.build(
            text.replace(".symbol g,", f'.symbol g, name="{"g" * 99}",').replace("buckets=1", "buckets=99")
        )


def test_other_data_holds_nothing_back():
    assert gpuasm.build(longer(source("", ".quad 7, 0")))
