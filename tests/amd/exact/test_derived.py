"""What an edit changes in descriptors and metadata is worked out and said, at the cost of the edit alone."""

import re
from collections import Counter
from pathlib import Path

import pytest

import gpuasm
from gpuasm.amd.binary.codeobject import CodeObject
from gpuasm.amd.binary.lift import LiftedCodeObject
from gpuasm.isa.codec import Codec

EXAMPLE = (Path(__file__).parents[3] / "examples" / "amd" / "kernels.gfx942.s").read_text()


def kernel(arch, code, *descriptor, size=".size k, . - k"):
    fields = "".join(f".amdhsa_{each}\n" for each in ("next_free_sgpr 16", *descriptor))
    text = (
        f'.amdgcn_target "amdgcn-amd-amdhsa--{arch}"\n.text\n.globl k\n.p2align 8\n.type k,@function\n'
        f"k: {code}\ns_endpgm\n{size}\n.rodata\n.p2align 6\n.amdhsa_kernel k\n{fields}.end_amdhsa_kernel\n"
    )
    return gpuasm.build(text, check=False)


def built(text):
    """The first kernel, and the notes about it."""
    messages = []
    routine = LiftedCodeObject(gpuasm.build(text, warn=messages.append).data).routines[0]
    return routine, [each.message for each in messages if each.line and each.severity == "note"]


def with_line(module, line):
    return module.disasm().replace("    s_endpgm", f"{line}\n    s_endpgm", 1)


@pytest.mark.parametrize(
    ("code", "line", "expected"),
    [
        ("v_mov_b32 v235, 0", "v_mov_b32 v236, 0", (256, 160)),
        ("v_mov_b32 v159, 0", "v_mov_b32 v160, 0", (256, 164)),
        ("v_mov_b32 v200, 0\nv_accvgpr_read_b32 v0, a40", "v_mov_b32 v236, 0", (256, 160)),
        ("v_mov_b32 v235, 0", "v_accvgpr_write_b32 a0, 0", (256, 236)),
        ("v_accvgpr_write_b32 a95, 0", "v_mov_b32 v160, 0", (264, 164)),
    ],
)
def test_registers_in_one_file(code, line, expected):
    module = kernel("gfx942", code, "next_free_vgpr 256", "accum_offset 160")
    routine, notes = built(with_line(module, line))
    fields = routine.descriptor.fields
    assert (fields["vgpr_count"], fields["accum_offset"]) == expected
    assert len(notes) == (expected != (256, 160))


def test_a_new_register_must_not_be_the_storage_of_another():
    code = "v_mov_b32 v200, 0\nv_accvgpr_write_b32 a76, 0"
    module = kernel("gfx942", code, "next_free_vgpr 256", "accum_offset 160")
    with pytest.raises(gpuasm.AsmError, match="v236, which with an accum_offset of 160 is also a76"):
        built(with_line(module, "v_mov_b32 v236, 0"))


def test_high_registers_count():
    module = kernel("gfx1250", "v_mov_b32 v7, 0", "next_free_vgpr 16")
    text = with_line(module, "s_set_vgpr_msb 0x40\nv_mov_b32 v7, 0\ns_set_vgpr_msb 0x4000")
    assert built(text)[0].descriptor.fields["vgpr_count"] == 272


def test_data_that_looks_like_many_registers_hides_no_new_one():
    module = kernel("gfx900", "s_branch 1f\n.long 0x7ffe0280\n1:", "next_free_vgpr 4")
    assert ".registers vgprs=256" in module.disasm()
    assert built(with_line(module, "v_mov_b32 v9, 0"))[0].descriptor.fields["vgpr_count"] == 12


def test_a_count_that_makes_the_metadata_longer():
    routine, notes = built(EXAMPLE.replace("    s_endpgm", "v_accvgpr_write_b32 a255, 0\ns_endpgm", 1))
    assert (routine.metadata[".agpr_count"], routine.metadata[".vgpr_count"]) == (256, 264)
    assert routine.descriptor.fields["vgpr_count"] == 264
    assert len(notes) == 1
    assert (
        routine.module.elf.find(".note").size
        > LiftedCodeObject(gpuasm.build(EXAMPLE).data).elf.find(".note").size
    )


def test_the_prefetch_follows_code_that_shrinks():
    text = kernel(
        "gfx1100", ".rept 100\nv_mov_b32 v1, 0\n.endr", "next_free_vgpr 4", "inst_pref_size 4"
    ).disasm()
    assert built(text.replace("    v_mov_b32_e32 v1, 0\n", "", 2))[1] == []
    routine, notes = built(text.replace("    v_mov_b32_e32 v1, 0\n", "", 60))
    assert routine.descriptor.fields["inst_pref_size"] == 2
    assert notes == ["the code is shorter, which lowers inst_pref_size from 4 to 2"]


@pytest.mark.parametrize(
    ("field", "key"),
    [
        ("group_segment_fixed_size", ".group_segment_fixed_size"),
        ("private_segment_fixed_size", ".private_segment_fixed_size"),
        ("kernarg_size", ".kernarg_segment_size"),
    ],
)
@pytest.mark.parametrize("side", ["descriptor", "metadata"])
def test_the_copy_of_an_edited_size_follows(field, key, side):
    if side == "metadata":
        text = re.sub(rf"{key}: \d+", f"{key}: 4000", EXAMPLE, count=1)
    else:
        size = "" if field == "kernarg_size" else ".kernarg_size 28"
        text = EXAMPLE.replace(".kernarg_size 28", f"{size}\n.{field} 4000")
    routine, notes = built(text)
    assert routine.descriptor.fields[field] == routine.metadata[key] == 4000
    assert f"follows the {side}" in notes[0]
    assert routine.descriptor.fields.get("enable_private_segment", 0) == field.startswith("private")


@pytest.mark.parametrize(
    ("use", "is_pinned"),
    [
        ("s_prefetch_inst s[4:5], 0, null, 1", False),
        ("s_add_co_u32 s4, s4, s8\ns_add_co_ci_u32 s5, s5, 0\ns_prefetch_inst s[4:5], 0, null, 1", False),
        ("s_add_nc_u64 s[4:5], s[4:5], 0x400000\ns_prefetch_inst s[4:5], 0, null, 1", False),
        ("s_prefetch_inst s[4:5], 0, null, 1\ns_load_b32 s0, s[4:5], 0", True),
        (
            "s_prefetch_inst s[4:5], 0, null, 1\ns_mov_b32 s6, s4\ns_cbranch_scc0 1f\nv_mov_b32 v0, s6\n1:",
            True,
        ),
    ],
)
def test_a_program_counter_that_feeds_only_a_prefetch_pins_nothing(use, is_pinned):
    text = kernel("gfx1250", f"s_get_pc_i64 s[4:5]\n{use}", "next_free_vgpr 16").disasm()
    assert (".pin" in text) == is_pinned


def test_the_figures_of_a_kernel_that_does_not_declare_them():
    code = "v_accvgpr_write_b32 a9, s20"
    (found,) = kernel("gfx942", code, "next_free_vgpr 64", "accum_offset 16", size="").kernels
    assert (found.code_size, found.accumulator_registers) == (12, 48)
    (found,) = kernel("gfx942", "", "next_free_vgpr 4", "accum_offset 4").kernels
    assert found.accumulator_registers == 0
    assert (
        kernel("gfx908", "v_accvgpr_write_b32 a9, 0", "next_free_vgpr 16").kernels[0].accumulator_registers
        == 10
    )
    assert kernel("gfx1100", "s_mov_b32 s20, 0", "next_free_vgpr 16").kernels[0].scalar_registers == 21


@pytest.fixture
def scans(monkeypatch):
    """How often each run of code is split into instructions."""
    counts, scan = Counter(), Codec.scan

    def counted(codec, code, address=0):
        counts[bytes(code)] += 1
        return scan(codec, code, address)

    monkeypatch.setattr(Codec, "scan", counted)
    return counts


@pytest.mark.parametrize(("line", "schedule"), [("v_mov_b32 v30, 0", False), ("s_nop 1", True)])
def test_a_build_decodes_each_function_once(scans, line, schedule):
    text = EXAMPLE.replace("    s_endpgm", f"{line}\n    s_endpgm", 1)
    if schedule:
        text = text.replace("    s_waitcnt vmcnt(0)\n", "", 1)
    gpuasm.build(text, schedule=schedule, warn=print)
    assert 1 <= max(scans.values()) <= 1 + schedule


@pytest.mark.parametrize(("line", "schedule"), [("v_mov_b32 v30, 0", False), ("s_nop 1", True)])
def test_a_build_lifts_the_original_once_and_each_reading_once(monkeypatch, line, schedule):
    text = gpuasm.build(EXAMPLE).disasm().replace("    s_endpgm", f"{line}\n    s_endpgm", 1)
    if schedule:
        text = text.replace("    s_waitcnt vmcnt(0)\n", "", 1)
    lifted, lift = [], CodeObject.__init__
    monkeypatch.setattr(CodeObject, "__init__", lambda self, data: lifted.append(data) or lift(self, data))
    gpuasm.build(text, schedule=schedule, warn=print)
    assert len(lifted) == 2 + schedule


def test_a_build_decodes_only_what_was_edited(code_object, scans):
    filler = ".rept 20000 | v_mov_b32 v1, 0x1234 | .endr"
    kernels = {f"k{number}": f"s_mov_b32 s0, {number} | {filler} | s_endpgm" for number in range(4)}
    text = code_object("gfx900", small="s_endpgm", **kernels).disasm()
    scans.clear()
    gpuasm.build(text.replace("    s_endpgm", "v_mov_b32 v30, 0\n    s_endpgm", 1), warn=print)
    assert 0 < sum(map(len, scans)) < 100
