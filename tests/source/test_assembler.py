"""What a module's builder gets from the assembler."""

import pytest

from gpuasm import AsmError
from gpuasm.amd.isa import targets as amd
from gpuasm.nvidia.isa import targets as nvidia
from gpuasm.source.assembler import Assembler
from gpuasm.source.code import read_code
from gpuasm.source.sections import Value
from gpuasm.source.statement import quote, quote_bytes
from gpuasm.source.target import Declared, declared_target


@pytest.fixture
def assembler():
    assembler = Assembler(find_codec=amd.codec)
    assembler.directives[".part"] = lambda statement: assembler.switch(
        assembler.add_section(statement.symbol())
    )
    return assembler


def test_sections_are_placed_before_references_are_resolved(assembler):
    assembler.read(
        ".target gfx900\n.part a\nx: s_mov_b32 s0, y@rel32@lo+4\n.part b\n.long 0\ny: .quad x - y, y >> 4"
    )
    code, data = assembler.sections
    code.place_at(0x1000)
    data.place_at(0x2000)
    assert assembler.resolve() == []
    assert code.data[4:] == (0x1004).to_bytes(4, "little")
    assert data.data[4:] == (-0x1004).to_bytes(8, "little", signed=True) + (0x200).to_bytes(8, "little")
    assert [(s.name, s.section, s.value) for s in assembler.symbols()] == [("x", code, 0), ("y", data, 4)]


def test_what_has_no_address_is_a_fixup(assembler):
    assembler.read(".target gfx900\n.part a\nx: s_branch x\ns_mov_b32 s0, u@abs32@hi+8\n.long u - x")
    found = [(f.offset, f.start, f.width, f.kind, f.value) for f in assembler.resolve()]
    assert found == [
        (4, 32, 32, "operand", Value(8, "u", "", "abs32@hi")),
        (12, 0, 32, "data", Value(0, "u", "x")),
    ]


def test_a_directive_keeps_an_expression_for_later(assembler):
    kept = []
    assembler.directives[".keep"] = lambda statement: kept.append(statement.expression())
    assembler.read(".part a\nn = 1\nx: .keep y - . + n\n.zero 6\nn = 2\ny: .keep 300")
    assert [assembler.number(expression, 0, 255) for expression in kept] == [7, 0]
    with pytest.raises(AsmError, match="6:10: error: 300 is out of range"):
        assembler.finish()


def test_a_raw_block_takes_macro_arguments_and_keeps_its_places(assembler):
    blocks = []
    assembler.directives[".raw"] = lambda statement: blocks.append(assembler.raw_block(statement, ".end_raw"))
    assembler.read(".macro m v\n.raw\né: \\v ; kept\n  .end_raw\n.endm\nm 7")
    assert blocks[0].text == "é: 7 ; kept\n"
    place = assembler.diagnostic(assembler.within(blocks[0], 3), "")
    assert (place.line, place.column, place.notes[0].line) == (3, 4, 6)


def test_an_instruction_needs_a_target(assembler):
    with pytest.raises(AsmError, match=r"add a \.target") as caught:
        assembler.read(".part a\ns_nop 0\ns_nop 1")
    assert len(caught.value.diagnostics) == 1


def test_each_instruction_has_its_line_and_its_prefix():
    assembler = read_code(nvidia.codec("sm_90"), "NOP\n.zero 16\n\n[B------:R-:W-:Y:S01] EXIT ;")
    offsets, prefixed, places = assembler.sections[0].instructions()
    assert (list(offsets), prefixed) == ([0, 32], b"\0\1")
    assert [assembler.diagnostic(place, "").line for place in places] == [1, 4]


def test_inserted_code_follows_labels():
    codec, nop = amd.codec("gfx900"), bytes.fromhex("000080bf")
    assembler = read_code(codec, "s_nop 1\nl: s_branch l", watch=lambda fresh: fresh.insert_before(0, 1, nop))
    assert assembler.sections[0].data == read_code(codec, "s_nop 1\nl: s_nop 0\ns_branch l").sections[0].data


def test_a_line_tells_whether_it_gave_its_hidden_fields():
    lines = ["LDG.E R0, [R2.64]", "LDG.E R0, [R2.64] {desc=UR4}", "DEPBAR.LE SB0, 0x1, {2,1}"] * 20
    section = read_code(nvidia.codec("sm_80"), "\n".join(lines)).sections[0]
    assert section.annotated() == b"\0\1\0" * 20


def test_data_in_code_has_lines_that_take_insertions():
    codec, nop = amd.codec("gfx900"), bytes.fromhex("000080bf")
    source = ".macro m\n.long 1, 2\n.endm\ns_endpgm\n.p2align 2\nm\n.fill 2, 4, 3\ns_endpgm"
    assembler = read_code(codec, source)
    lines = [assembler.sections[0].line_at(offset) for offset in range(0, 24, 4)]
    places = [assembler.diagnostic(line.place, "") for line in lines]
    assert [(at.line, at.column) for at in places] == [(4, 1), (2, 1), (2, 10), (7, 1), (7, 1), (8, 1)]
    assert [line.offset for line in lines] == [0, 4, 8, 12, 12, 20]
    assert assembler.sections[0].line_at(24) is None

    def insert(fresh):
        for line in lines[1:4]:
            fresh.insert_before(line.section, line.ordinal, nop)

    expected = "s_endpgm\ns_nop 0\n.long 1\ns_nop 0\n.long 2\ns_nop 0\n.long 3, 3\ns_endpgm"
    assert (
        read_code(codec, source, watch=insert).sections[0].data == read_code(codec, expected).sections[0].data
    )


def test_the_format_and_the_included_files_are_known(tmp_path):
    (tmp_path / "a.s").write_text('.incbin "b.bin"')
    (tmp_path / "b.bin").write_bytes(b"1234")
    assembler = read_code(amd.codec("gfx900"), '.gpuasm 1\n.include "a.s"', include_dirs=[str(tmp_path)])
    assert assembler.format_version == 1
    assert assembler.included == [str(tmp_path / "a.s"), str(tmp_path / "b.bin")]


@pytest.mark.parametrize("name", ["a", "$a.b", ".", ".5", "1x", "a b", 'a"\\;//', "é\n", "\udcff"])
def test_any_name_can_be_written(assembler, name):
    data = bytes(range(256))
    assembler.read(
        f".part a\n{quote(name)}: .ascii {quote_bytes(data)}\n.byte end - {quote(name)} - 1\nend = . - 1"
    )
    assembler.resolve_all()
    assert assembler.finish() == []
    assert (assembler.symbols()[0].name, assembler.sections[0].data) == (name, data + b"\xff")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (b"\xef\xbb\xbf.gpuasm 1\r\n.target sm_90a\r\n", Declared("sm_90a", "", True)),
        (b'// .target x\n\t.target gfx1100, "-real-true16"', Declared("gfx1100", "-real-true16", False)),
        (b'.amdgcn_target "amdgcn-amd-amdhsa--gfx90a:xnack-"', Declared("gfx90a:xnack-", "", False)),
        (b'.amdgcn_target "amdgcn-amd-amdhsa--gfx9-4-generic"', Declared("gfx9-4-generic", "", False)),
        (b"s_nop 0", None),
    ],
)
def test_declared_target(source, expected):
    assert declared_target(source) == expected
