"""An edit that lets a function run past its end, or parts a kernel from its metadata, gets a warning."""

import re

import pytest

import gpuasm
from gpuasm.elf.reader import Elf

CALL = "s_swappc_b64 s[30:31], s[4:5]"
FAR = (
    "s_getpc_b64 s[4:5] | 1: s_add_u32 s4, s4, lit(2f - 1b) | s_addc_u32 s5, s5, lit(0)"
    " | s_setpc_b64 s[4:5] | 2: s_nop 1"
)


def warnings(text):
    found = []
    gpuasm.build(text, warn=found.append)
    return [(each.source.strip(), each.message) for each in found]


@pytest.mark.parametrize("followed", [{}, {"next": "s_endpgm_saved"}])
@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("v_mov_b32 v1, 1 | s_endpgm", "v_mov_b32_e32 v1, 1"),
        ("s_mov_b32 s0, lit(0) | s_endpgm", "s_mov_b32 s0, lit(0x0)"),
        (f"{CALL} | s_endpgm", CALL),
        ("1: s_cbranch_scc0 2f | s_branch 1b | 2: s_endpgm", "s_cbranch_scc0"),
        (f"{FAR} | s_endpgm", "s_nop 1"),
        ("s_endpgm", ".registers"),
    ],
)
def test_a_deleted_end(code_object, code, line, followed):
    text = code_object("gfx900", k=code, **followed).disasm()
    assert ".open_end" not in text
    ((source, message),) = warnings(text := text.replace("    s_endpgm\n", ""))
    assert source.startswith(line)
    assert "can run past its end" in message
    assert warnings(text.replace("k:\n", "k:\n.open_end\n")) == []


def test_a_deleted_return(code_object):
    after = "s_endpgm | .type f,@function | f: v_mov_b32 v1, 1 | s_setpc_b64 s[30:31]"
    text = code_object("gfx900", k=after).disasm().replace("s_setpc_b64 s[30:31]", "")
    assert [source for source, _ in warnings(text)] == ["v_mov_b32_e32 v1, 1"]


@pytest.mark.parametrize("code", ["s_trap 2", CALL, "s_cbranch_scc0 1f | s_endpgm | 1:"])
def test_an_end_that_was_open_stays_silent(code_object, code):
    text = code_object("gfx900", k=code, next="s_endpgm").disasm()
    assert text.count(".open_end") == 1
    assert warnings(text.replace(".open_end", ".open_end\ns_nop 1")) == []


@pytest.mark.parametrize(
    "code", ["s_endpgm | v_mov_b32 v1, 1", "1: s_branch 1b", "s_nop 1 | .type o,@object | o: s_endpgm"]
)
def test_an_end_that_no_path_passes(code_object, code):
    assert ".open_end" not in code_object("gfx900", k=code).disasm()


def test_a_renamed_kernel(code_object):
    text = code_object("gfx900", old="s_endpgm", other="s_endpgm").disasm().replace("old", "new")
    assert warnings(text) == []
    assert warnings(text.replace(".symbol: new", ".symbol: old")) == [
        (".symbol: old.kd", "the metadata names old.kd, which .dynsym does not define; is it now new.kd?")
    ]


def test_a_deleted_kernel(code_object):
    text = code_object("gfx900", gone="s_endpgm", other="s_endpgm").disasm()
    ((source, message),) = warnings(re.sub(r"\.symbol gone\.kd.*", "", text))
    assert source == ".symbol: gone.kd"
    assert "delete its entry" in message


@pytest.mark.parametrize(("described", "name"), [(["a"], "b"), (["a", "b", "c"], "c")])
def test_names_that_never_matched(code_object, described, name):
    text = code_object("gfx900", described, a="s_endpgm", b="s_endpgm").disasm()
    ((_, message),) = warnings(text.replace(f'.unmatched "{name}.kd"', ""))
    assert f"{name}.kd" in message


def test_bytes_cannot_follow_zeros_in_a_segment():
    source = '.amdgcn_target "amdgcn-amd-amdhsa--gfx900"\ns_endpgm\n.bss\n.globl counter\ncounter: .zero 8\n'
    text = gpuasm.build(source).disasm()
    index = int(re.search(r"\.section \.bss.*index=(\d+)", text)[1])

    def with_data(place, span):
        data = f".section .data, flags=alloc|write, align=8, index={place}\n.quad 1\n"
        return text.replace("from=.bss", span) + data

    with pytest.raises(gpuasm.AsmError, match=r"\.data would overlap \.bss; give it an index= before"):
        gpuasm.build(with_data(index, "from=.bss, to=.data"))
    elf = Elf(gpuasm.build(with_data(index - 1, "from=.data, to=.bss")).data)
    assert elf.find(".bss").address == elf.find(".data").address + 8
