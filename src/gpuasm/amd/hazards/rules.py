"""The pairs of instructions that the hardware does not keep apart by itself.

They follow "Manually Inserted Wait States" in AMD's instruction set manuals. A wait state is one instruction
between the two; `s_nop N` is N + 1 of them.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import EXEC, EXECZ, HWREG, M0, SCALAR, VCC, VCCZ, VECTOR, Operation
from gpuasm.program._flow import Word


class Side(NamedTuple):
    """Instructions of the operations that `fit`, with their registers that matter."""

    fits: Callable[[Operation], object]
    registers: Callable[[Word], int]
    #: A quick test: an instruction that reads none of the first, and writes none of the second, has none.
    only_if: tuple[int, int] = (-1, -1)


class Rule(NamedTuple):
    """Where the two sides share a register, `states` wait states must lie between them."""

    first: Side
    second: Side
    #: The most that any pair needs. `exactly` gives the number for a pair, where it varies.
    states: int
    exactly: Callable[[Word, Word], int] | None = None
    #: Whether the second side is the rarer one in code, and so the one to search from.
    from_second: bool = False
    #: What to call the register, where the masks only stand in for it.
    subject: str = ""
    #: The least that is no error: what LLVM leaves, where the manuals ask more; 0 where only LLVM asks any.
    compiled: Callable[[Word, Word], int] | None = None


def named(pattern: str) -> Callable[[Operation], object]:
    return lambda operation: re.match(pattern, operation.name)


def of_unit(*units: str) -> Callable[[Operation], bool]:
    return lambda operation: operation.unit in units


def reading(fits: Callable[[Operation], object], mask: int) -> Side:
    return Side(fits, lambda word: word.read & mask, (mask, 0))


def writing(fits: Callable[[Operation], object], mask: int) -> Side:
    return Side(fits, lambda word: word.written & mask, (0, mask))


_VALU = of_unit("valu")
_VALU_WRITES_SCALAR, _VALU_WRITES_VECTOR = writing(_VALU, SCALAR), writing(_VALU, VECTOR)
_SETS_HWREG = writing(named("s_setreg"), HWREG)
TRANSCENDENTAL = named(r"v_(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_")

_MODE, _TRAP_STATUS, _VSKIP_BIT = 1, 3, 28
_HIGH_RESULT = re.compile(r"dst_sel:(BYTE|WORD)|op_sel:\[[01,]+1\]")


def rules(chip: Processor) -> Iterator[Rule]:
    """Those of the matrix units are in `matrix`. From gfx10 the hardware checks nearly all of these."""
    if chip.version >= (12, 5, 0):
        yield from _beside_transcendentals()
    if chip.major >= 10:
        return
    yield from _hardware_registers()
    is_cdna3 = chip.version >= (9, 4, 0)

    flags = Side(
        _VALU, lambda word: (word.read & VCCZ and VCC) | (word.read & EXECZ and EXEC), (VCCZ | EXECZ, 0)
    )
    yield Rule(_VALU_WRITES_SCALAR, flags, 5, from_second=True)
    lane_select = Side(named("v_(read|write)lane"), lambda word: word.operand("src1"))
    yield Rule(_VALU_WRITES_SCALAR, lane_select, 4, from_second=True)
    yield Rule(_VALU_WRITES_SCALAR, reading(named("v_div_fmas"), VCC), 4, from_second=True)
    yield Rule(_VALU_WRITES_SCALAR, reading(of_unit("vmem"), SCALAR & ~(EXEC | M0)), 5, from_second=True)

    dpp = reading(lambda operation: "DPP16" in operation.traits, VECTOR | EXEC)
    yield Rule(_VALU_WRITES_VECTOR, dpp, 2, from_second=True)
    yield Rule(_VALU_WRITES_SCALAR, dpp, 5, from_second=True)

    wide_store = Side(lambda op: op.unit == "vmem" and re.search("store|cmpswap", op.name), _wide_data)
    yield Rule(wide_store, _VALU_WRITES_VECTOR, 2 if is_cdna3 else 1)
    yield Rule(writing(of_unit("salu"), M0), Side(lambda operation: True, lambda w: _early_m0(w, chip)), 1)

    if is_cdna3:
        yield from _cdna3_forwarding()
    if chip.version >= (9, 5, 0):
        swap = reading(named("v_permlane"), VECTOR | EXEC)
        yield Rule(_VALU_WRITES_VECTOR, swap, 2, from_second=True)
        yield Rule(writing(named("v_cmpx"), EXEC), swap, 4, from_second=True)


def _hardware_registers() -> Iterator[Rule]:
    def same_register(first: Word, second: Word) -> int:
        return 2 * (_hwreg(first) == _hwreg(second))

    uses = Side(named("s_[gs]etreg"), lambda word: HWREG)
    yield Rule(
        writing(named("s_set(reg|vskip)"), HWREG), uses, 2, same_register, subject="a hardware register"
    )
    returns = reading(named("s_rfe"), HWREG)
    yield Rule(_SETS_HWREG, returns, 1, lambda first, _: _hwreg(first) == _TRAP_STATUS, subject="TRAPSTS")
    skips = Side(named("s_setreg"), lambda word: EXEC * _sets_vskip(word))
    yield Rule(skips, reading(of_unit("valu", "vmem", "lds", "export"), EXEC), 2, subject="MODE.vskip")


def _cdna3_forwarding() -> Iterator[Rule]:
    yield Rule(_VALU_WRITES_SCALAR, Side(_VALU, _scalar_constants), 2)
    lanes = Side(named("v_(read|write|readfirst)lane"), lambda word: EXEC)
    yield Rule(writing(named("v_cmpx"), EXEC), lanes, 4)
    yield Rule(_VALU_WRITES_VECTOR, reading(named("v_read(first)?lane"), VECTOR), 1, from_second=True)
    shifts = Side(
        _may_shift_result, lambda word: word.written & VECTOR * bool(_HIGH_RESULT.search(word.text))
    )
    yield Rule(shifts, reading(_VALU, VECTOR), 1)
    yield Rule(writing(TRANSCENDENTAL, VECTOR), reading(_is_quick, VECTOR), 1)


def _beside_transcendentals() -> Iterator[Rule]:
    """On gfx1250, LLVM keeps the next vector instruction off a transcendental's registers."""
    yield Rule(writing(TRANSCENDENTAL, VECTOR), reading(_is_quick, VECTOR), 1, compiled=lambda *_: 0)
    single = writing(
        lambda operation: _is_quick(operation) and not operation.name.startswith("v_dual"), VECTOR
    )
    yield Rule(reading(TRANSCENDENTAL, VECTOR), single, 1, compiled=lambda *_: 0)


def _is_quick(operation: Operation) -> bool:
    return _VALU(operation) and not TRANSCENDENTAL(operation)


def _hwreg(word: Word) -> int:
    return _MODE if word.operation.name == "s_setvskip" else word.immediate & 63


def _sets_vskip(word: Word) -> bool:
    start, size = word.immediate >> 6 & 31, (word.immediate >> 11) + 1
    return _hwreg(word) == _MODE and start <= _VSKIP_BIT < start + size


def _wide_data(word: Word) -> int:
    """The data of a store of more than 64 bits, which is read a cycle after the rest."""
    data = word.operand("vdata")
    if "MIMG" in word.operation.traits:
        is_exempt = word.operand("srsrc").bit_count() == 8
    else:
        is_exempt = bool(word.operand("soffset"))
    return data if data.bit_count() > 2 and not is_exempt else 0


def _early_m0(word: Word, chip: Processor) -> int:
    """`m0`, for those that read it too early to see a scalar instruction just before them."""
    if not word.read & M0:
        return 0
    name = word.operation.name
    is_early = name.startswith(("s_sendmsg", "s_ttracedata")) or word.text.endswith(" gds")
    if chip.major == 9:
        is_early |= bool(re.match(r"s_movrel|v_interp|ds_\w+_addtid|\w+_lds_", name))
        is_early |= bool(re.search(r"\b(lds|src_lds_direct)\b", word.text))
    return M0 * is_early


def _scalar_constants(word: Word) -> int:
    """Scalar sources, other than a carry."""
    takes_carry = word.operation.name.startswith(("v_addc", "v_subb"))
    return word.operand("src0", "src1", *(() if takes_carry else ("src2",))) & SCALAR


def _may_shift_result(operation: Operation) -> bool:
    return "SDWA" in operation.traits or (
        "VOP3" in operation.traits and bool(re.search("16|[bf]p?8", operation.name))
    )
