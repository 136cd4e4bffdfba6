"""Named registers get places that keep every value, in as few registers as will do."""

import random
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import gpuasm
from gpuasm.api.assembly import assemble
from gpuasm.api.sources import Source
from tests import commands

EXAMPLES = Path(__file__).parents[2] / "examples"
MODULES = {
    "sm_80": "cuda/kernels.sm_80.s",
    "sm_120": "cuda/kernels.sm_120.s",
    "gfx942": "amd/kernels.gfx942.s",
    "gfx1100": "amd/kernels.gfx1100.s",
}


@cache
def module(arch):
    return gpuasm.build(EXAMPLES / MODULES[arch])


def places(arch, text, **options):
    """The registers of each name in bare code, whose lines are parted by ` | `."""
    assembly = assemble(Source(text.replace(" | ", "\n").encode(), arch=arch, bare=True), **options)
    return dict(assembly.map.register_map(assembly.routines[0]))


def error(arch, text):
    with pytest.raises(gpuasm.AsmError) as caught:
        places(arch, text)
    return caught.value.diagnostics[0]


def number(registers):
    return int(re.search(r"\d+", registers)[0])


class RandomProgram:
    """Sums, pairs, guarded writes, branches and loops over names, which end in the register `result`."""

    def __init__(self, arch, seed, result):
        self.rng, self.is_sass, self.bits = (
            random.Random(seed),
            arch[0] == "s",
            64 if arch == "gfx942" else 32,
        )
        self.declared, self.lines, self.labels = [], [], 0
        start = self.name()
        self.lines.append(f"MOV {start}, {result};" if self.is_sass else f"v_mov_b32 {start}, {result}")
        ready = self.block([start], 25, depth=2)
        for each in ready[-6:]:
            self.add(result, result, each)

    def source(self, *, pinned):
        """Pinned, each name has registers of its own."""
        free = {".reg": 24, ".pred": 1 if self.is_sass else 24}
        declarations = []
        for directive, name, size in self.declared:
            file = {".reg": "Rv", ".pred": "Ps"}[directive][not self.is_sass]
            pin = f" = {file}{free[directive]}" if pinned else ""
            free[directive] += 1 if file == "P" else 2
            declarations.append(f"{directive} {name}{f'[{size}]' if size > 1 else ''}{pin}")
        return "\n".join(declarations + self.lines)

    def name(self, directive=".reg", size=1):
        self.declared.append((directive, f"n{len(self.declared)}", size))
        return self.declared[-1][1]

    def predicate(self):
        known = [name for directive, name, _ in self.declared if directive == ".pred"]
        return self.rng.choice(known) if self.is_sass and len(known) == 6 else self.name(".pred")

    def emit(self, sass, amd):
        self.lines += (sass if self.is_sass else amd).split(" | ")

    def add(self, target, a, b, guard=""):
        odd = self.rng.randrange(1, 64, 2)
        self.emit(f"{guard} IMAD {target}, {a}, {odd}, {b};", f"v_mad_u32_u24 {target}, {a}, {odd}, {b}")

    def block(self, ready, length, depth):
        """Gives the names that are written on every path."""
        ready = list(ready)
        for _ in range(length):
            a, b = self.rng.choice(ready[-8:]), self.rng.choice(ready[-8:])
            has_room = len(self.declared) < 36
            kind = (
                self.rng.choice(["sum"] * 3 + ["update", "pair", "branch", "loop"]) if has_room else "update"
            )
            if kind == "update" or (kind in ("branch", "loop") and not depth):
                self.add(a, a, b)
            elif kind == "sum":
                ready.append(self.name())
                self.add(ready[-1], a, b)
            elif kind == "pair":
                pair, result = self.name(size=2), self.name()
                self.emit(
                    f"IMAD.WIDE.U32 {pair}, {a}, {b}, RZ; | IMAD {result}, {pair}[0], 3, {pair}[1];",
                    f"v_mov_b32 {pair}[0], {a} | v_mov_b32 {pair}[1], {b} | v_lshlrev_b64 {pair}, 7, {pair}"
                    f" | v_xor_b32 {result}, {pair}[0], {pair}[1]",
                )
                ready.append(result)
            else:
                ready.append(getattr(self, kind)(ready, a, b, depth))
        return ready

    def label(self):
        self.labels += 1
        return f"L{self.labels}"

    def branch(self, ready, a, b, depth):
        """Both arms write one new name."""
        result, taken, other, end, bits = self.name(), self.predicate(), self.label(), self.label(), self.bits
        mask = "exec" if bits == 64 else "exec_lo"
        self.emit(
            f"ISETP.LT.U32.AND {taken}, PT, {a}, {b}, PT; | @{taken} BRA {other};",
            f"v_cmp_lt_u32 {taken}, {a}, {b} | s_and_saveexec_b{bits} {taken}, {taken}",
        )
        self.add(result, *self.rng.choices(self.block(ready, 3, depth - 1)[-3:], k=2))
        self.block(ready, 3, 0)
        self.emit(f"BRA {end}; | {other}:", f"s_xor_b{bits} {mask}, {mask}, {taken}")
        self.add(result, *self.rng.choices(self.block(ready, 3, depth - 1)[-3:], k=2))
        self.emit(f"{end}:", f"s_or_b{bits} {mask}, {mask}, {taken}")
        return result

    def loop(self, ready, a, b, depth):
        """Each thread has its own number of turns, and the result is that of its last."""
        result, count, again, top, bits = self.name(), self.name(), self.predicate(), self.label(), self.bits
        saved, mask = None if self.is_sass else self.predicate(), "exec" if bits == 64 else "exec_lo"
        self.emit(
            f"LOP3.LUT {count}, {a}, 3, RZ, 0xc0, !PT; | {top}:",
            f"v_and_b32 {count}, 3, {a} | s_mov_b{bits} {saved}, {mask} | {top}:",
        )
        inner = self.block(ready, 3, depth - 1)
        self.add(result, inner[-1], count)
        self.block(inner, 2, 0)
        self.emit(
            f"IADD3 {count}, PT, PT, {count}, -1, RZ; | ISETP.GE.AND {again}, PT, {count}, RZ, PT;"
            f" | @{again} BRA {top};",
            f"v_add3_u32 {count}, {count}, -1, 0 | v_cmp_ge_i32 {again}, {count}, 0"
            f" | s_and_b{bits} {mask}, {mask}, {again} | s_cbranch_execnz {top}"
            f" | s_or_b{bits} {mask}, {mask}, {saved}",
        )
        return result


def before_store(arch, make_source):
    """saxpy with source before its store. `make_source` is given the register that is stored."""
    program = module(arch).program()
    kernel = program["saxpy"]
    store = next(line for line in kernel.lines if re.match("STG|global_store", line.instruction.mnemonic))
    kernel.insert(make_source(store.instruction.operands[1].name), before=store)
    return program.build(schedule=arch[0] == "g")


def results(built):
    x, y = np.random.default_rng(1).random((2, 64), np.float32)
    args = [64, 3.0, x, y] if built.arch[0] == "s" else [3.0, x, y, 64]
    built.run("saxpy", grid=1, block=64, args=args)
    return y.view(np.uint32).tolist()


def registers(built):
    return next(kernel.registers for kernel in built.kernels if kernel.name == "saxpy")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("arch", MODULES)
def test_random_programs_compute_the_same_as_with_one_register_a_name(arch, seed):
    def built(pinned):
        return before_store(arch, lambda result: RandomProgram(arch, seed, result).source(pinned=pinned))

    allocated, pinned = built(False), built(True)
    assert results(allocated) == results(pinned) != results(module(arch))
    assert registers(allocated) < registers(pinned) / 2


@pytest.mark.parametrize("arch", MODULES)
def test_an_edit_takes_a_free_register_and_keeps_the_count(arch):
    copy = "MOV {}, {};" if arch[0] == "s" else "v_mov_b32 {}, {}"
    built = before_store(arch, lambda data: f".reg t\n{copy.format('t', data)}\n{copy.format(data, 't')}")
    assert (results(built), registers(built)) == (results(module(arch)), registers(module(arch)))


def test_a_name_lasts_for_later_edits_and_may_be_declared_again():
    program = module("sm_80").program()
    kernel = program["saxpy"]
    store = next(line for line in kernel.lines if line.instruction.mnemonic == "STG")
    data, live = store.instruction.operands[1].name, store.live
    kernel.insert(".reg t\nMOV t, 7;", before=kernel.lines[1])
    (copy,) = kernel.insert(f"MOV {data}, t;", before=store)
    kernel.insert(copy.instruction, before=store)
    kernel.insert(f".reg t\nMOV t, 1;\nIADD3 {data}, {data}, t, RZ;", before=store)
    assert store.live == live
    assert set(results(program.build())) == {8}


def test_a_register_with_a_load_in_flight_is_not_taken():
    lines = ".reg t | global_load_dword v1, v0, s[0:1] | v_mov_b32 t, v0 | v_add_f32 v0, t, v0 | s_endpgm"
    assert places("gfx942", lines) == {"t": "v2"}


def test_a_result_takes_the_place_of_a_source_that_is_read_last():
    chain = " | ".join(f".reg w{n + 1} | IADD3 w{n + 1}, w{n}, 1, RZ;" for n in range(50))
    assert set(places("sm_90", f".reg w0 | MOV w0, RZ; | {chain}").values()) == {"R0"}


def test_wide_operands_are_aligned_even_inside_a_name():
    found = places("sm_90", ".reg a, q[5] | MOV a, RZ; | LDS.128 q[1:4], [a]; | STS [a], q[2];")
    assert number(found["q"]) % 4 == 3


def test_a_guarded_write_keeps_the_old_value():
    found = places("sm_90", ".reg a, b | MOV a, 1; | MOV b, 2; | STS [RZ], b; | @P0 MOV a, 3; | STS [RZ], a;")
    assert found["a"] != found["b"]


@pytest.mark.parametrize(
    ("arch", "size", "load"),
    [
        ("gfx1200", 32, "global_load_block data, v0, s[0:1]"),
        ("gfx1200", 2, "buffer_load_b32 data, off, s[0:3], s4 tfe"),
        ("gfx1200", 2, "image_load data, v0, s[0:7] dmask:1 dim:1D tfe"),
        ("gfx1100", 2, "buffer_load_b32 data, off, s[0:3], s4 tfe"),
        ("gfx900", 2, "buffer_load_dword data, off, s[0:3], s4 tfe"),
        ("gfx900", 2, "image_load data, v0, s[0:7] dmask:1 tfe"),
    ],
)
def test_a_load_that_may_write_nothing_keeps_the_old_value(arch, size, load):
    between = "v_mov_b32 t, 7 | v_readfirstlane_b32 s9, t"
    lines = (
        f".reg data[{size}], t | v_mov_b32 data[0], 0 | {between} | {load} | v_readfirstlane_b32 s9, data[0]"
    )
    found = places(arch, lines)
    assert number(found["t"]) != number(found["data"])


def test_parted_threads_never_share_a_uniform_register():
    arm = ".ureg {0} | UMOV {0}, 1; | MOV R0, {0};"
    together = f"{arm.format('a')} | {arm.format('b')}"
    assert len(set(places("sm_90", together).values())) == 1
    parted = f"@P0 BRA other; | {arm.format('a')} | EXIT; | other: | {arm.format('b')} | EXIT;"
    assert len(set(places("sm_90", parted).values())) == 2


def test_sources_are_spread_over_the_banks_where_that_is_free():
    lines = ".reg a, b, c, d, e | " + " | ".join(f"MOV {name}, 1;" for name in "abcde")
    found = places("sm_90", f"{lines} | FFMA a, a, c, e; | FFMA a, a, b, d; | STS [RZ], a;")
    assert sorted(map(number, found.values())) == [0, 2, 3, 4, 5]
    for group in "ace", "abd":
        assert len({number(found[name]) % 2 for name in group}) == 2


def test_the_halves_of_a_dual_instruction_get_different_banks():
    fills = " | ".join(f"v_mov_b32 {name}, 0" for name in "bcdef")
    uses = "v_dual_add_f32 x, b, c :: v_dual_mul_f32 y, f, d | v_fma_f32 x, x, y, e"
    found = places("gfx1100", f".reg b, c, d, e, f, x, y | {fills} | {uses}")
    assert number(found["b"]) % 4 != number(found["f"]) % 4
    assert number(found["x"]) % 2 != number(found["y"]) % 2


def test_pins_parts_macros_and_expressions():
    found = places(
        "sm_90",
        ".reg t = R8, acc[8], high[4] = acc[4:7] | .macro bump n | .reg own | MOV own, \\n;"
        " | MOV R[acc + \\n], own; | .endm"
        " | .set i, 0 | .rept 8 | bump i | .set i, i + 1 | .endr | MOV t, RZ; | STS.128 [t], high;",
    )
    assert found["t"] == "R8"
    assert number(found["high"]) == number(found["acc"]) + 4
    assert gpuasm.asm("MOV R[2 * 3], UR[1 + 3];", arch="sm_90") == gpuasm.asm("MOV R6, UR4;", arch="sm_90")


@pytest.mark.parametrize(
    ("arch", "pin", "line"),
    [
        ("sm_90", "x = R2", "IMAD.WIDE R2, x, 4, RZ;"),
        ("sm_90", "x[2] = R2", "LDS.64 x, [R2];"),
        ("gfx942", "x = v2", "global_load_dword x, v[2:3], off"),
    ],
)
def test_a_pin_may_stand_beside_its_register_in_another_width(arch, pin, line):
    assert number(places(arch, f".reg {pin} | {line}")["x"]) == 2


def test_a_name_may_look_like_a_bank_a_file_or_a_keyword():
    assert "c" in places("sm_90", ".reg c | LDC c, c[0x0][0x10]; | STS [c], c;")
    lines = (
        ".reg a, offset | v_mov_b32 offset, 0 | ds_read_b32 a, offset offset:4 | v_accvgpr_write_b32 a[1], a"
    )
    assert set(places("gfx942", lines)) == {"a", "offset"}


@pytest.mark.parametrize(
    ("arch", "text", "message", "marked", "declared"),
    [
        ("sm_90", ".reg total | MOV totl, RZ;", "totl is not declared; did you mean total?", "totl", None),
        ("gfx942", ".reg u | v_mov_b32 w, 0", "w is not declared", "w", None),
        ("sm_90", ".reg a | .pred a", "a is already declared", "a", 1),
        ("sm_90", ".reg b | .reg a[2] | MOV a, RZ;", "takes 1 register, but this use of a has 2", "a", 2),
        ("sm_90", ".reg a[4] | LDS.128 a[2], [RZ];", "takes 4 registers, but a has only 2", "a[2]", 1),
        ("sm_90", ".reg a = R4 | LDS.64 a, [RZ];", "takes 2 registers", "a", 1),
        ("gfx942", ".reg long[2] | v_mov_b32 long, 0", "wrong width", "long", 1),
        ("gfx942", ".reg a[2] | v_mov_b32 a[1 + 1], 0", "index 2 is out of range", "a[1 + 1]", 1),
        ("sm_90", ".reg a, sum | MOV a, 1; | FADD sum, a, sum;", "sum is read before any write", "sum", 1),
        ("sm_90", ".reg a[4] = R8 | .reg b = R9", "R9 is already pinned to a", "R9", 1),
        ("sm_90", ".reg R4", "R4 is a register's own name", "R4", None),
        ("sm_90", ".reg a = UR4", "expected one of the R registers", "UR4", None),
        ("gfx1100", ".areg a", "this target has no such registers", ".areg", None),
        ("sm_90", "MOV R[255], RZ;", "there is no register R255", "R[255]", None),
        ("sm_90", ".reg q[3] | LDS.64 q[0:1], [RZ]; | LDS.64 q[1:2], [RZ];", "multiple of 2", "q[1:2]", 1),
    ],
)
def test_a_mistake_has_its_caret_and_the_place_of_the_declaration(arch, text, message, marked, declared):
    found = error(arch, text)
    assert message in found.message
    assert found.source[found.column - 1 :][: found.length] == marked
    assert [note.line for note in found.notes] == ([declared] if declared else [])


def test_running_out_shows_what_is_live_at_the_worst_line():
    sets = " | ".join(f".pred p{n} | ISETP.EQ.AND p{n}, PT, R0, {n}, PT;" for n in range(8))
    found = error("sm_90", sets + " | " + " | ".join(f"@p{n} EXIT;" for n in range(8)))
    assert found.message.startswith("out of P registers: 8 are live here, and there are 7; live are p0, p1")
    assert found.line == 16


def test_the_map_and_findings_use_the_names(tmp_path):
    source = tmp_path / "k.s"
    source.write_text(".reg x, pair[2]\nds_read_b64 pair, v0\nv_mov_b32 x, pair[1]\ns_endpgm\n")
    command = ["asm", "--raw", "--arch", "gfx942", str(source), "-o", str(tmp_path / "k.bin"), "--map"]
    assert "(v3 is pair[1])" in commands.invoke(command).output
    assert commands.invoke([*command, "--no-check"]).output == ".text:\n  x     v0\n  pair  v2-3\n"


NESTED_CALLS = """
.macro call target, back
    MOV \\back[0], 32@lo(1f) ; MOV \\back[1], 32@hi(1f) ; CALL.ABS.NOINC \\target ; 1:
.endm
.reg value = R4, outer[2] = R20, inner[2] = R22
.kernel k
    .param data, ptr
    .reg address[2], kept
    LDC.64 address, data ; MOV kept, 100 ; MOV value, 1 ;
    call middle, outer
    IADD3 kept, kept, value, RZ ; STG.E [address.64], kept ; EXIT ;
.end_kernel
.function middle
    .reg saved
    MOV saved, 20 ;
    call CALLEE, inner
    IADD3 value, value, saved, RZ ; RET.ABS.NODEC outer 0x0 ;
.end_function
.function leaf
    .reg step
    MOV step, 2 ; IADD3 value, value, step, RZ ; RET.ABS.NODEC inner 0x0 ;
.end_function
"""


def test_names_outlast_calls_by_address():
    result = np.zeros(1, "u4")
    module = gpuasm.build(NESTED_CALLS.replace("CALLEE", "leaf"), arch="sm_90", warn=lambda message: None)
    module.run("k", grid=1, block=1, args=[result])
    assert result[0] == 123


def test_no_name_outlasts_a_recursive_call():
    with pytest.raises(gpuasm.AsmError, match="saved must outlast this call"):
        gpuasm.build(NESTED_CALLS.replace("CALLEE", "middle"), arch="sm_90")


FIVES = "v_mov_b32 a, 5 | v_mov_b32 junk, 77 | v_add_nc_u32 junk, junk, junk"
IN_LANE_0 = "s_mov_b32 exec_lo, 1 | v_mov_b32 a, 6"


@pytest.mark.parametrize("pin", ["", "= v1"])
@pytest.mark.parametrize(
    "lines",
    [
        f"s_mov_b32 old, exec_lo | {IN_LANE_0} | s_mov_b32 mask, old | s_mov_b32 exec_lo, mask",
        f"s_mov_b32 s20, exec_lo | {IN_LANE_0} | s_mov_b32 s21, s20 | s_mov_b32 exec_lo, s21",
        f"{IN_LANE_0} | s_not_b32 s20, exec_lo | s_or_b32 exec_lo, exec_lo, s20",
        f"{IN_LANE_0} | s_mov_b32 mask, -1 | s_mov_b32 exec_lo, mask",
    ],
)
def test_idle_lanes_keep_their_values_however_the_mask_is_made(lines, pin):
    assert stored(f".reg a {pin} | {FIVES} | {lines} | v_mov_b32 result, a")[:2] == [6, 5]


def test_a_read_of_an_idle_lane():
    lines = f"{IN_LANE_0} | v_readlane_b32 s20, a, 3 | s_mov_b32 exec_lo, -1 | v_mov_b32 result, s20"
    assert stored(f".reg a | {FIVES} | {lines}")[0] == 5


def test_an_element_that_is_picked_at_run_time():
    lines = "v_mov_b32 row[0], 0 | v_mov_b32 row[1], 1 | v_mov_b32 row[2], 2"
    picked = "s_mov_b32 m0, 2 | v_movrels_b32 result, row[0]"
    assert stored(f".reg a, row[3] | {lines} | {FIVES} | {picked}")[0] == 2


def test_a_recursive_macro_cannot_take_its_own_name_away():
    macro = r".macro m n | .reg t | v_mov_b32 t, 1 | .if \n | m 0 | .endif | v_mov_b32 result, t | .endm"
    with pytest.raises(gpuasm.AsmError, match="t is already declared"):
        stored(f"{macro} | m 1")


def stored(lines):
    """What each lane of a wave on gfx1100 leaves in `result`."""
    source = (
        ".kernel k | .param data, ptr | .reg junk, result, slot | .ureg base[2] | .pred old, mask"
        f" | s_load_b64 base, kernarg, data | {lines}"
        " | v_lshlrev_b32 slot, 2, workitem_id.x | global_store_b32 slot, result, base"
        " | s_endpgm | .end_kernel"
    )
    results = np.zeros(32, "u4")
    gpuasm.build(source.replace(" | ", "\n"), arch="gfx1100").run("k", grid=1, block=32, args=[results])
    return results.tolist()
