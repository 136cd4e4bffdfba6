"""Describes AMD instructions to the native analyses: their registers, and what they keep of those."""

import re
from collections.abc import Callable
from functools import cache, partial, reduce
from operator import or_

from gpuasm.amd.isa import facts, modes, processors
from gpuasm.amd.isa.registers import BANK_SIZE, EXEC, LAYOUT, NAMED, REGISTERS, VGPRS, bits
from gpuasm.isa._engine import Engine
from gpuasm.isa.codec import Codec
from gpuasm.program.patterns import WRITES, Description, Vocabulary, When, field, form, has

IMMEDIATE = ((0, 16),)
#: In VOP3, the bit of `op_sel` that puts the result in the upper half.
HIGH_RESULT = ((14, 1),)
HWREG_NUMBER = ((0, 6),)
MODE = field(HWREG_NUMBER, 1)
_VSKIP_BIT = 28
_SDWA_UNUSED, _PRESERVE = ((43, 2),), 2

#: The roles that the four parts of the operand of `s_set_vgpr_msb` extend.
_BANKS = (
    ("src0", "src0x", "src0y", "addr", "vaddr"),
    ("src1", "src1x", "src1y", "data0"),
    ("src2", "src2x", "src2y", "data1"),
    ("vdst", "vdstx", "vdsty"),
)
_FLAGS = {"scc0": "scc", "scc1": "scc", "vccz": "vcc", "vccnz": "vcc", "execz": "exec", "execnz": "exec"}
_COMPARISON = re.compile(r"s_(cmpk?)_(eq|lg|lt|ge|gt|le)_([iu])(\d+)")
_INVERSES = {"lg": "eq", "ge": "lt", "le": "gt"}


@cache
def named(pattern: str) -> When:
    """The operations whose names start so."""
    matches = re.compile(pattern).match
    return form(lambda operation: matches(operation.name))


@cache
def encoded(*traits: str) -> When:
    return form(lambda operation: not operation.traits.isdisjoint(traits))


def gds_bit(major: int) -> int:
    return 16 if major < 10 else 17


def _describe(codec: Codec, major: int, number: int) -> Description:
    operation = facts.operation(codec, number)
    reads = [bits(name) for name in operation.reads if name != "hwreg"]
    writes = [bits(name) for name in operation.writes if name != "hwreg"]
    function, is_negated = _function(operation)
    condition = operation.name.removeprefix("s_cbranch_")
    return Description(
        operation,
        operation.name,
        reads,
        writes,
        reads_if_set=[(gds_bit(major), bits("m0"))] if "DS" in operation.traits and major < 12 else [],
        # From gfx11 a compiler allocates each half of a register on its own.
        half=operation.half if major >= 11 else "",
        banks=_banks(operation),
        flag=reads[0] if condition in _FLAGS else range(0),
        is_taken_if_set=condition.endswith(("1", "nz")),
        function=function,
        is_negated=is_negated,
    )


def _banks(operation: facts.Operation) -> list[tuple[str, ...]]:
    first, second, third, result = _BANKS
    if operation.space == "buffer":
        return [first, second, third, (*result, "vdata")]
    if operation.name.startswith("v_fmamk"):  # its literal stands second
        return [first, (), (*second, *third), result]
    return [first, (*second, "vdata"), third, result]


def _function(operation: facts.Operation) -> tuple[str, bool]:
    """How it computes a flag, so that `s_cmp_lg_u32` is known for the inverse of `s_cmp_eq_i32`."""
    if found := _COMPARISON.fullmatch(operation.name):
        family, relation, sign, width = found.groups()
        plain = _INVERSES.get(relation, relation)
        ignores_sign = plain == "eq" and family == "cmp"
        return f"{family} {plain} {'' if ignores_sign else sign}{width}", relation in _INVERSES
    if operation.name.startswith("s_bitcmp"):
        return operation.name.replace("cmp0", "cmp1"), "cmp0" in operation.name
    is_pure = operation.unit == "salu" and not operation.has_effects and not operation.keeps_destination
    return (operation.name if is_pure and not operation.reads_pc else ""), False


def _writes_every_lane(start: int) -> When:
    """`start` is the bit of a DPP word. Each lane must have a source lane, or take 0 without one."""
    control = ((start + 8, 9),)
    permutes = field(control, 0, 0xFF) | field(control, 0x150, 0x16F)
    rotates = field(control, 0x121, 0x12F) | field(control, 0x134) | field(control, 0x13C)
    mirrors, broadcasts = field(control, 0x140, 0x141), field(control, 0x142, 0x143)
    all_rows_and_banks = field(((start + 24, 8),), 0xFF)
    return all_rows_and_banks & (permutes | rotates | mirrors | (_takes_zero(start) & ~broadcasts))


def _takes_zero(start: int) -> When:
    return field(((start + 19, 1),), 1)


def _in_dpp_word(test: Callable[[int], When]) -> When:
    is_long = encoded("VOP3", "VOP3P")
    return encoded("DPP16") & ((is_long & test(64)) | (~is_long & test(32)))


def _sets_vskip() -> When:
    """The operand of `s_setreg` holds the register, the first bit that is set, and one less than how many."""
    first_bit, size = ((6, 5),), ((11, 5),)
    covers = [
        field(first_bit, first) & field(size, _VSKIP_BIT - first, 31) for first in range(_VSKIP_BIT + 1)
    ]
    return named("s_setreg") & MODE & When("any", parts=tuple(covers))


_OVERWRITES = ~form(lambda operation: operation.accumulates)
_KEEPS = form(lambda operation: operation.keeps_destination)
_PLAIN_DPP = encoded("DPP16", "DPP8") & _OVERWRITES & ~_KEEPS
_FULL_DPP = _PLAIN_DPP & (encoded("DPP8") | _in_dpp_word(_writes_every_lane))
#: These write every lane, unless `exec` has switched off the source lane of one.
SPARES_IDLE_LANES = _FULL_DPP & encoded("DPP16") & ~_in_dpp_word(_takes_zero)
SETS_VSKIP = _sets_vskip()


def _may_fail(major: int) -> When:
    """With `tfe`, a load that fails leaves its data as it was, and one that does not may leave its status."""
    if major >= 12:
        places = {"MUBUF": 22, "MTBUF": 22, "VIMAGE": 55, "VSAMPLE": 3}
    elif major == 11:
        places = {"MUBUF": 53, "MTBUF": 53, "MIMG": 53}
    else:
        places = {"MUBUF": 55, "MTBUF": 55, "MIMG": 16}
    is_set = reduce(or_, (encoded(trait) & field(((bit, 1),), 1) for trait, bit in places.items()))
    return is_set & has(WRITES, VGPRS)  # gfx90a and its successors pick the AGPRs with that bit


def hardware_engine(codec: Codec) -> Engine:
    """The older spelling of 16-bit operands hides which half they are, so the analyses read the newer."""
    has_halves = processors.processor(codec.arch).major >= 11
    return Engine(codec.table, codec.modes | modes.TRUE16) if has_halves else codec.engine


def vocabulary(codec: Codec) -> Vocabulary:
    major = processors.processor(codec.arch).major
    in_part = _KEEPS | (encoded("SDWA") & ~encoded("VOPC") & field(_SDWA_UNUSED, _PRESERVE))
    if major < 11:
        in_part |= form(lambda operation: operation.places_result) & field(HIGH_RESULT, 1)
    in_part |= _may_fail(major)
    return Vocabulary(
        describe=partial(_describe, codec, major),
        size=len(LAYOUT.names),
        live=REGISTERS & ~EXEC,
        files={file: range(first, first + size) for file, (first, size) in LAYOUT.ranges.items()},
        names=NAMED,
        # The facts give the others. Whether `m0` is read can depend on a flag, such as `lds`.
        implicit_names={"m0": [bits("m0")]},
        implicit_roles=("m0", "exec", "scc", "vcc"),
        data_roles=("vdst", "vdata", "data0", "sdst"),
        keeps=_PLAIN_DPP | (_OVERWRITES & in_part),
        fills=_FULL_DPP,
        idles=named("s_nop"),
        idle_states=((0, 4),),
        sets_bank=named("s_set_vgpr_msb"),
        bank=((0, 8),),
        banked=range(LAYOUT.files["v"]),
        bank_size=BANK_SIZE,
        bank_roles=tuple(role for roles in _BANKS for role in roles),
        writes_any=named("s_movrel(d|sd)"),
    )
