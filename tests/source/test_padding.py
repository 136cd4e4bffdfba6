"""A branch offset of 0x3f is padded on gfx1010 to gfx1013, and yet any bytes come back."""

import pytest

from gpuasm import ISA, AsmWarning, build


def branch(words, label="L"):
    return f"s_cbranch_scc1 {label}\n.fill {words}, 4, 0xbf800001\n{label}: s_endpgm"


PADDED = "s_cbranch_scc1 64\ns_nop 0\n.fill 63, 4, 0xbf800001\ns_endpgm"
FAULTY = "s_cbranch_scc1 63\n.fill 63, 4, 0xbf800001\ns_endpgm"


@pytest.mark.parametrize(("arch", "meant"), [("gfx1010", PADDED), ("gfx1013", PADDED), ("gfx1030", FAULTY)])
@pytest.mark.parametrize("heading", ["", ".gpuasm 1\n"])
def test_a_branch_to_a_label_is_padded(arch, meant, heading):
    assert ISA(arch).asm(heading + branch(63)) == ISA(arch).asm(meant)


def test_padding_may_call_for_more(capsys):
    source = '.print "once"\ns_branch 1f\ns_branch 2f\n.fill 61, 4, 0\n1: .long 0, 0\n2:'
    meant = "s_branch 64\ns_nop 0\ns_branch 64\ns_nop 0\n.fill 63, 4, 0"
    assert ISA("gfx1010").asm(source) == ISA("gfx1010").asm(meant)
    assert capsys.readouterr().out == "once\n"


def test_code_that_has_the_fault_comes_back():
    isa = ISA("gfx1010")
    code = isa.asm("s_branch 0\n" + FAULTY)
    assert isa.asm(isa.disasm(code)) == code


def test_format_1_keeps_the_fault_of_its_original():
    with pytest.warns(AsmWarning, match="mishandles"):
        assert ISA("gfx1010").asm(".gpuasm 1\n" + branch(63, ".L0")) == ISA("gfx1010").asm(FAULTY)


def kernel(body):
    return f'.amdgcn_target "amdgcn-amd-amdhsa--gfx1010"\n.type f, @function\nf:\n{body}\n.size f, . - f'


def test_a_module_that_has_the_fault_comes_back():
    module = build(kernel(FAULTY), check=False)
    assert build(module.disasm()).data == module.data


def test_an_edit_of_a_module_is_padded():
    text = build(kernel(branch(62))).disasm().replace("    s_nop 1\n", "    s_nop 1\n" * 2, 1)
    assert ISA("gfx1010").asm(PADDED) in build(text).data


def test_a_branch_that_scheduling_moves_onto_the_fault_is_padded():
    load = (
        "s_load_dword s4, s[0:1], 0\ns_cbranch_scc1 L\ns_mov_b32 s5, s4\n.fill 61, 4, 0xbf800001\nL: s_endpgm"
    )
    assert "s_cbranch_scc1 64" in build(kernel(load), schedule=True).disasm("vendor")
