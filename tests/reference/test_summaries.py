"""The one-line summaries: put together from a name's parts, and absent where the meaning is not known."""

from pathlib import Path

import pytest

import gpuasm
from gpuasm.amd.isa.facts import stem
from gpuasm.reference.summaries import summary


@pytest.mark.parametrize(
    ("mnemonic", "line"),
    [
        ("v_subrev_f32_e64_dpp", "Computes b - a on 32-bit floats."),
        ("v_cvt_f32_u32_e32", "Converts unsigned 32-bit integers to 32-bit floats."),
        ("s_andn2_b64", "Computes a & ~b on 64-bit values, on the scalar unit."),
        (
            "global_load_d16_hi_u8",
            "Loads an unsigned byte from global memory into the high half of a register.",
        ),
        ("v_dual_mul_f32", "Multiplies 32-bit floats. A second operation issues with it."),
        ("DMUL", "Multiplies 64-bit floats."),
        ("v_screen_partition_4se_b32_e32", None),
        ("v_dual_unheard_f32", None),
        ("F2FP", "Converts floats to or from a narrower format, two to a register."),
        ("CSMTEST", None),
    ],
)
def test_lines(mnemonic, line):
    assert summary(mnemonic) == line


@pytest.mark.parametrize("arch", ["sm_90a", "gfx900", "gfx950", "gfx1200"])
def test_most_mnemonics_have_one_whole_sentence(arch):
    lines = [summary(mnemonic) for mnemonic in {form.mnemonic for form in gpuasm.ISA(arch).forms()}]
    known = list(filter(None, lines))
    assert len(known) > 0.75 * len(lines)
    assert all(line[0].isupper() and line.endswith(".") and "  " not in line for line in known)


def test_only_undocumented_amd_mnemonics_have_none():
    mnemonics = {form.mnemonic for arch in ("gfx950", "gfx1250") for form in gpuasm.ISA(arch).forms()}
    lacking = {stem(mnemonic) for mnemonic in mnemonics if not summary(mnemonic)}
    assert lacking == {"tensor_save", "tensor_stop", "v_screen_partition_4se_b32"}


def test_every_mnemonic_that_a_compiler_was_seen_to_emit_has_one():
    seen = set()
    for path in (Path(gpuasm.__file__).parent / "solver" / "nvidia" / "habits").glob("sm_*.txt"):
        code = b"".join(int(word, 16).to_bytes(16, "little") for word in path.read_text().split())
        seen |= {each.mnemonic for each in gpuasm.ISA(path.stem).decode(code) if each.valid}
    assert len(seen) > 150
    assert [mnemonic for mnemonic in seen if not summary(mnemonic)] == []
