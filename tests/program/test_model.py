"""`Module.program()`: reading functions, editing them, and building the result."""

import gc
import weakref
from functools import cache
from pathlib import Path

import pytest

import gpuasm

EXAMPLES = Path(__file__).parents[2] / "examples"
SASS, GCN, RDNA = "cuda/kernels.sm_90.s", "amd/kernels.gfx942.s", "amd/kernels.gfx1100.s"
MODULES = ["cuda/kernels.sm_80.s", SASS, GCN, RDNA]


@cache
def module(name):
    return gpuasm.build(EXAMPLES / name)


def kernel_of(lines, arch="gfx900"):
    """The function of an AMD module with these lines, which are parted by ` | `, and its program."""
    text = (
        f".text | .globl k | .p2align 8 | .type k,@function | k: {lines} | .size k, . - k | .rodata"
        " | .p2align 6 | .amdhsa_kernel k | .amdhsa_next_free_vgpr 16 | .amdhsa_next_free_sgpr 16"
        " | .end_amdhsa_kernel"
    )
    program = gpuasm.build(text.replace(" | ", "\n"), arch=arch, check=False).program()
    return program, program["k"]


def texts(function):
    return [line.instruction.text for line in function.lines]


def built(program, name="k", **options):
    return program.build(**options).program()[name]


def first(function, mnemonic):
    return next(line for line in function.lines if line.instruction.mnemonic.startswith(mnemonic))


def shape(function):
    """Each block's instructions other than no-ops, with the blocks that follow it."""
    numbers = {block: number for number, block in enumerate(function.blocks)}
    return [
        (
            [each.instruction.mnemonic for each in block.lines if each.instruction.mnemonic not in NOPS],
            [numbers[each] for each in block.successors],
        )
        for block in function.blocks
    ]


NOPS = "NOP", "s_nop"
COUNTDOWN = "s_mov_b32 s0, 3 | 1: s_sub_u32 s0, s0, 1 | v_mov_b32 v1, s0 | s_cbranch_scc0 1b | s_endpgm"


@pytest.mark.parametrize("name", MODULES)
def test_an_unedited_program_builds_the_same_file(name):
    again = module(name).program().build()
    assert (again.data, again.name) == (module(name).data, module(name).name)


@pytest.mark.parametrize("name", MODULES)
def test_what_a_kernel_tells(name):
    program = module(name).program()
    saxpy = program["saxpy"]
    assert saxpy.is_kernel
    assert [each.size for each in saxpy.parameters].count(8) == 2
    assert [line for block in saxpy.blocks for line in block.lines] == list(saxpy.lines)
    assert saxpy.lines[0].instruction.address == saxpy.address
    assert saxpy.loops == ()
    assert any(function.loops for function in program) == ("amd" in name)  # only that has `horner`
    store = first(saxpy, "STG" if "cuda" in name else "global_store")
    assert store.live >= store.instruction.regs_read - {"exec"}


def test_a_missing_function_names_the_nearest():
    with pytest.raises(KeyError, match=r"no function saxpi; did you mean saxpy\?$") as caught:
        module(SASS).program()["saxpi"]
    assert isinstance(caught.value, gpuasm.Error)


def test_loops_nest_and_calls_are_none():
    _, kernel = kernel_of(
        "1: s_nop 1 | 2: s_nop 2 | s_cbranch_scc0 2b | s_call_b64 s[4:5], 3f | s_cbranch_scc0 1b"
        " | s_call_b64 s[4:5], 3f | s_call_b64 s[4:5], 3f | s_endpgm | 3: s_setpc_b64 s[4:5]"
    )
    outer, inner = kernel.loops
    assert (outer.depth, len(outer.lines), outer.header.lines[0].instruction.text) == (1, 5, "s_nop 1")
    assert (inner.parent, inner.depth, len(inner.lines)) == (outer, 2, 2)


@pytest.mark.parametrize("name", MODULES)
def test_no_ops_everywhere_change_no_path(name):
    program = module(name).program()
    nop = "NOP ;" if "cuda" in name else "s_nop 0"
    for function in program:
        for block in function.blocks:
            for line in block.lines[:-1]:
                if line.instruction.mnemonic.startswith(("v_", "I", "F", "LD", "MOV")):
                    function.insert(nop, after=line)
    edited = program.build()
    assert edited.size > module(name).size or "amd" in name
    for old, new in zip(module(name).program(), edited.program(), strict=True):
        assert len(new.lines) > len(old.lines)
        assert [block for block in shape(new) if block[0]] == [block for block in shape(old) if block[0]]


def test_a_branch_runs_what_is_inserted_before_its_line_and_not_after_the_one_above():
    program, kernel = kernel_of(COUNTDOWN)
    kernel.insert("s_nop 1", after=kernel.lines[0])
    kernel.insert("s_nop 2", before=first(kernel, "s_sub"))
    for function in kernel, built(program):
        assert [each.instruction.mnemonic for each in function.loops[0].lines][:2] == ["s_nop", "s_sub_u32"]
        assert texts(function)[1:3] == ["s_nop 1", "s_nop 2"]


def test_moving_or_removing_a_line_keeps_the_branches_to_its_place():
    program, kernel = kernel_of(COUNTDOWN)
    kernel.move(first(kernel, "s_sub"), after=first(kernel, "v_mov"))
    assert texts(built(program).loops[0])[:2] == ["v_mov_b32_e32 v1, s0", "s_sub_u32 s0, s0, 1"]
    kernel.remove(first(kernel, "v_mov"))
    assert texts(built(program).loops[0]) == ["s_sub_u32 s0, s0, 1", "s_cbranch_scc0 65534"]


def test_source_with_a_label_can_be_inserted_many_times():
    program, kernel = kernel_of(COUNTDOWN)
    for line in kernel.lines[:2]:
        added = kernel.insert("s_cbranch_execz skip\n.rept 2\nv_nop\n.endr\nskip:", before=line)
    assert len(added) == 3
    assert texts(built(program)).count("s_cbranch_execz 2") == 2
    assert shape(built(program)) == shape(kernel)


def test_a_replaced_branch_goes_to_the_line_at_its_new_address():
    program, kernel = kernel_of(COUNTDOWN)
    branch, move = first(kernel, "s_cbranch"), first(kernel, "v_mov")
    kernel.replace(branch, branch.instruction.replace(target=move.instruction.address))
    kernel.insert("s_nop 0", before=kernel.lines[0])
    assert texts(built(program).loops[0]) == ["v_mov_b32_e32 v1, s0", "s_cbranch_scc0 65534"]


def test_a_retyped_branch_counts_its_distance_from_the_line_that_it_replaces():
    program, kernel = kernel_of(COUNTDOWN)
    branch = first(kernel, "s_cbranch")
    with pytest.raises(gpuasm.Error, match="counts from a place that it does not have yet"):
        kernel.insert(branch.instruction.text, before=branch)
    kernel.replace(branch, "s_nop 0\n" + branch.instruction.text.replace("scc0", "scc1"))
    loop = texts(built(program).loops[0])
    assert (loop[0], loop[-1]) == ("s_sub_u32 s0, s0, 1", "s_cbranch_scc1 65532")


def test_a_parameter_cannot_have_the_name_of_a_register():
    with pytest.raises(gpuasm.Error, match="R0 is a register's own name"):
        module(SASS).program()["saxpy"].add_parameter("R0", "ptr")


def test_inserted_sass_is_scheduled_and_a_replaced_instruction_keeps_its_prefix():
    program = module(SASS).program()
    saxpy = program["saxpy"]
    load, fma = first(saxpy, "LDG"), first(saxpy, "FFMA")
    loaded = load.instruction.operands[0].name
    saxpy.insert(f"FMUL {loaded}, {loaded}, 2 ;", after=load)
    control = fma.instruction.control
    assert saxpy.replace(fma, fma.instruction.replace(modifiers=["FTZ"])) == [fma]
    edited = built(program, "saxpy")
    assert first(edited, "FMUL").instruction.control.wait_mask
    assert first(edited, "FFMA").instruction.modifiers == ("FTZ",)
    assert first(edited, "FFMA").instruction.control.wait_mask == control.wait_mask


def test_a_replaced_return_offset_still_follows_its_call():
    program = module(SASS).program()
    collatz = program["collatz"]
    call = first(collatz, "CALL")
    end = call.instruction.address + 16
    move = next(each for each in collatz.lines if each.instruction.text.endswith(f", {end:#x}"))
    collatz.replace(move, move.instruction.replace())
    collatz.insert("NOP ;", before=collatz.lines[0])
    assert move.instruction.text.replace(hex(end), hex(end + 16)) in texts(built(program, "collatz"))


def test_an_edit_that_brings_a_hazard_is_refused():
    program = module(GCN).program()
    saxpy = program["saxpy"]
    saxpy.remove(next(line for line in saxpy.lines if "vmcnt" in line.instruction.text))
    with pytest.raises(gpuasm.AsmError, match="vmcnt") as caught:
        program.build()
    assert "v_fmac" in program.source().splitlines()[caught.value.line - 1]
    (finding, *_) = program.build(check=False).check()
    assert (finding.severity, finding.kernel, finding.line) == ("error", "saxpy", None)
    assert program.build(schedule=True).check() == []


def test_rename_exchanges_registers_everywhere():
    program, kernel = kernel_of("v_mov_b32 v1, 1 | v_mov_b32 v2, 2 | v_sub_f32 v3, v1, v2 | s_endpgm")
    kernel.rename({"v1": "v2", "V2": "v1", "v3": "v40"})
    edited = program.build(warn=lambda message: None)
    assert texts(edited.program()["k"])[:3] == texts(kernel)[:3]
    assert texts(kernel)[2] == "v_sub_f32_e32 v40, v2, v1"
    assert edited.kernels[0].registers > 40


def test_rename_reaches_addresses_and_the_hidden_descriptor():
    program = module("cuda/kernels.sm_80.s").program()
    saxpy = program["saxpy"]
    old = sorted(first(saxpy, "STG").instruction.regs_read)
    saxpy.rename({name: name.rstrip("0123456789") + str(int(name.lstrip("UR")) + 20) for name in old})
    store = first(built(program, "saxpy", warn=lambda message: None), "STG").instruction
    assert store.regs_read >= {"UR24", "UR25"}
    assert store.regs_read.isdisjoint(old)


PAIR = "v_mov_b32 v2, v0 | v_mov_b32 v3, 0 | global_store_dword v[2:3], v3, off | s_endpgm"


@pytest.mark.parametrize(
    ("lines", "names", "cause"),
    [
        (PAIR, {"v2": "v4"}, "wide operand"),
        (PAIR, {"v2": "v3", "v3": "v2"}, "wide operand"),
        (PAIR, {"v0": "v9"}, "given a value in v0"),
        (PAIR, {"v2": "s2"}, "another register file"),
        (PAIR, {"v[2:3]": "v[4:5]"}, "no single numbered register"),
        (
            "v_mov_b32 v1, 1 | v_mov_b32 v2, 2 | v_sub_f32 v3, v1, v2 | s_endpgm",
            {"v1": "v2"},
            "both are in use",
        ),
        ("v_mov_b32 v1, 1 | s_swappc_b64 s[4:5], s[4:5] | s_endpgm", {"v1": "v2"}, "with other code"),
        ("s_mov_b32 s9, 1 | s_movrels_b32 s4, s5 | s_endpgm", {"s9": "s8"}, "without naming it"),
    ],
)
def test_a_rename_that_could_change_a_result_is_refused(lines, names, cause):
    _, kernel = kernel_of(lines)
    before = texts(kernel)
    with pytest.raises(gpuasm.Error, match=cause):
        kernel.rename(names)
    assert texts(kernel) == before


def test_a_bad_edit_changes_nothing():
    program = module(SASS).program()
    saxpy, other = program["saxpy"], program["collatz"].lines[0]
    line = saxpy.lines[2]
    (gone,) = saxpy.insert("NOP ;", before=line)
    saxpy.remove(gone)
    (foreign,) = gpuasm.ISA("gfx900").decode(gpuasm.asm("s_nop 0", "gfx900"))
    for edit, cause in [
        (lambda: saxpy.move(line, before=other), "a line of collatz"),
        (lambda: saxpy.remove(module(SASS).program()["saxpy"].lines[0]), "another program"),
        (lambda: saxpy.move(line, after=gone), "has been removed"),
        (lambda: gone.live, "has been removed"),
        (lambda: saxpy.insert("NOP ;"), "one of before= and after="),
        (lambda: saxpy.insert("NOP ;\nFADD R1 ;", after=line), "<edit>:2:"),
        (lambda: saxpy.insert("BRA nowhere ;", after=line), "nowhere"),
        (lambda: saxpy.insert("BRA 0x4000 ;", after=line), "no instruction of saxpy starts at 0x4000"),
        (lambda: saxpy.replace(line, "// nothing"), "no instruction"),
        (lambda: saxpy.replace(line, foreign), "another target"),
    ]:
        with pytest.raises(gpuasm.Error, match=cause):
            edit()
    assert program.build().data == module(SASS).data


@pytest.mark.parametrize("edits", [False, True])
def test_a_line_keeps_its_function_only_as_long_as_it_lasts(edits):
    program, kernel = kernel_of("v_mov_b32 v1, 0 | v_mov_b32 v2, v1 | s_endpgm")
    line = kernel.lines[1]
    if edits:
        kernel.insert("v_mov_b32 v3, v2", after=line)
    routine = weakref.ref(line._code)
    del program, kernel
    gc.collect()
    assert {"v1", "v2"} <= line.live
    del line
    gc.collect()
    assert routine() is None


@pytest.mark.parametrize("directive", [".allow", ".allow_in_function"])
@pytest.mark.parametrize("is_apart", [False, True])
def test_inserted_source_can_allow_a_rule(directive, is_apart):
    program = module(SASS).program()
    kernel = program["saxpy"]
    (reader,) = kernel.insert("MOV R6, R9 ;", after=kernel.lines[0])
    with pytest.raises(gpuasm.AsmError, match="unwritten"):
        program.build()
    with pytest.raises(gpuasm.AsmError, match="did you mean unwritten"):
        kernel.insert(f"{directive} unwriten", before=reader)
    if is_apart:
        assert kernel.insert(f"{directive} unwritten", before=reader) == []
    else:
        kernel.replace(reader, f"{directive} stack, unwritten\nMOV R6, R9 ;")
    assert texts(built(program, "saxpy"))[1] == "MOV R6, R9"
