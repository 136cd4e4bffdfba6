"""The grammar of a register or source operand, from what probing learnt of it."""

from dataclasses import replace
from functools import cache
from itertools import product
from typing import Literal as OneOf

from gpuasm.amd.isa.modes import XNACK
from gpuasm.isa.fields import each_bit
from gpuasm.isa.grammar import (
    EXPLICIT,
    Arm,
    Choice,
    Const,
    Field,
    Literal,
    Names,
    Node,
    Register,
    Require,
    bits,
    choice,
    seq,
)
from gpuasm.solver.amd import spaces
from gpuasm.solver.amd.constants import LITERAL_CODES, Constants
from gpuasm.solver.amd.layout import Pattern, joined
from gpuasm.solver.amd.operands import Source, Vectors
from gpuasm.solver.amd.probing import Use

#: The marks of literals, with the width of the literal that prints behind each.
_MARKS = {"lit": 32, "lit64": 64}
_NO_LITERAL = Require(
    Field(()),
    ((1, 1),),
    "lit() asks for a literal, and this encoding has no room for one on this processor; "
    "write the constant without lit(), or move it to a register",
)
#: Follows a spelling that has one clear encoding, and that LLVM's assembler refuses all the same.
_NOT_IN_LLVM = Require(Field(()), ((0, 0),), "LLVM's assembler does not take one of these operands here")


def one_of(arms: list[Arm]) -> Node:
    """A choice, or the node alone if it is the only arm and always applies."""
    return arms[0].node if len(arms) == 1 and arms[0] == Arm(arms[0].node) else Choice(tuple(arms))


def kind(source: Source) -> str:
    """`vgpr` or `sgpr` if the operand is always that, else `source`."""
    if source.constants or (source.vectors and source.scalars):
        return "source"
    return "vgpr" if source.vectors else "sgpr"


@cache
def node(source: Source) -> Node:
    named, constants = _registers(source), _constants(source)
    plain = one_of(named[:2] + constants + named[2:] + _folded(source) + _unextended(source))
    neg, neg_use = source.neg
    absolute, abs_use = source.abs
    sext, sext_use = source.sext
    mask = neg | absolute | sext
    if not mask:
        unprinted = (
            Arm(seq(left, plain, right), bit, bit, use="parse") for left, right, bit in source.unprinted
        )
        return one_of([Arm(plain), *unprinted])
    arms = [Arm(plain, mask, 0)]
    bars = _absolute(source, plain)
    if neg:
        # A minus sign ahead of a number would be read as part of it.
        arms.append(Arm(seq("-", one_of(named + _marked(source) + _no_room(source))), mask, neg, use=neg_use))
        arms.append(Arm(seq("neg(", plain, ")"), mask, neg, use=neg_use))
    if absolute:
        arms.append(Arm(bars, mask, absolute, use=abs_use))
    if neg and absolute:
        both = choice(seq("-", bars), Arm(seq("neg(", bars, ")"), use="parse"))
        arms.append(Arm(both, mask, neg | absolute, use="print" if "print" in (neg_use, abs_use) else "both"))
    if sext:
        arms.append(Arm(seq("sext(", plain, ")"), mask, sext, use=sext_use))
    return Choice(tuple(arms))


@cache
def vector(vectors: Vectors, width: int, parity: int = 0) -> Node:
    """Vector registers alone."""
    arms = []
    for file, guard, use in vectors.files:
        plain = Register(file, vectors.index, vectors.limit, width, ranged=True, align=vectors.align)
        registers: Node = plain
        if parity:
            odd, even = (
                Register(file, replace(vectors.index, bias=bias), vectors.limit, ranged=True)
                for bias in (1, 0)
            )
            registers = choice(Arm(odd, parity, 0), Arm(even, parity, parity))
        if vectors.half is not None:
            halves = Names(joined([vectors.half]), ((0, ".l"), (1, ".h"))) if vectors.half else ".l"
            registers = seq(registers, halves)
        arms.append(Arm(registers, *guard, use=use))
        if file == "a" and use == "both":
            arms.append(Arm(replace(plain, file="acc"), *guard, use="parse"))
    return one_of(arms)


def _registers(source: Source) -> list[Arm]:
    """An arm for each kind of register that the source may be, the commonest first."""
    arms = []
    if source.vectors:
        arms.append(Arm(vector(source.vectors, source.width, source.slot.parity), *source.slot.vector))
    guard, groups = source.slot.not_vector, dict(source.scalars)
    if use := groups.get("sgpr"):
        scalars, ttmps = _scalar_files(source.space, source.slot.field, source.width)
        arms.append(Arm(scalars, *guard, use=use))
        arms.append(Arm(seq(ttmps, _NOT_IN_LLVM) if source.lacks_ttmps else ttmps, *guard, use=use))
    field = source.slot.field
    entries: dict[tuple[Use, int], list[tuple[int, str]]] = {}
    for name in source.space.named(source.width):
        raw, rest = divmod(name.code, field.scale)
        use = groups.get(name.group)
        if not use or rest or raw >> field.width:
            continue
        spelled = [(raw, spelling) for spelling in name.spellings]
        if name.spellings[0].startswith("xnack_mask"):  # printed on all, taken only by those that have it
            entries.setdefault((use, XNACK), []).extend(spelled)
            use = "print"
        entries.setdefault((use if name.assembles else "print", 0), []).extend(spelled)
    for (use, mode), spelled in entries.items():
        arms.append(Arm(Names(Field(field.slices), tuple(spelled)), *(guard | Pattern(mode, mode)), use=use))
    return arms


def alignment(width: int) -> int:
    return min(4, 1 << (width - 1).bit_length())


def _scalar_files(space: spaces.Space, field: Field, width: int) -> list[Register]:
    """A tuple of scalar registers is aligned, and the disassembler rounds down one that is not."""
    index = aligned(field, width)
    return [
        Register("s", index, space.sgprs, width, True),
        Register("ttmp", replace(index, bias=-space.first_ttmp), space.ttmps, width, True),
    ]


def aligned(field: Field, width: int) -> Field:
    step = max(alignment(width), field.scale)
    return joined(list(each_bit(field.mask))[(step // field.scale).bit_length() - 1 :], scale=step)


def _inline(field: Field, constants: Constants, suffix: str = "") -> Node:
    entries = [
        (code, spelling, spaces.inline_pattern(code, constants.type))
        for code, spelling in zip(spaces.INLINE_CODES, constants.spellings, strict=True)
    ]
    taken = Const(
        field, constants.type + suffix, tuple(each for each in entries if each[0] not in constants.refused)
    )
    refused = replace(taken, entries=tuple(each for each in entries if each[0] in constants.refused))
    return choice(taken, seq(refused, _NOT_IN_LLVM)) if refused.entries else taken


def _constants(source: Source, suffix: str = "", literals: bool = True) -> list[Arm]:
    constants = source.constants
    if not constants:
        return []
    inline = Arm(_inline(source.slot.field, constants, suffix), *source.slot.not_vector, use=constants.inline)
    if not literals:
        return [inline]
    return [inline, *_marked(source, suffix), *_bare(source, suffix), *_no_room(source, suffix)]


def _literal(source: Source, constants: Constants, width: int, suffix: str) -> Arm:
    """A literal of `width` bits behind the instruction. `suffix` ends the name of its type."""
    literal = Literal(bits(constants.start, width), constants.type + suffix)
    return Arm(literal, *source.slot.scalar(LITERAL_CODES[width]), size=(constants.start + width) // 8)


def _marked(source: Source, suffix: str = "") -> list[Arm]:
    """`lit(...)` marks a literal whose bare value would be an inline constant, or a shorter literal."""
    constants = source.constants
    if not constants:
        return []
    arms = []
    for width, (mark, own_width) in product(constants.printed, _MARKS.items()):
        prints, parses = width == own_width, (mark, width) in constants.marks
        if prints or parses:
            arm = _literal(source, constants, width, (f".{mark}" if prints else ".lit") + suffix)
            use: OneOf["both", "parse", "print"] = "print"
            if parses:
                use = "both" if prints else "parse"
            arms.append(replace(arm, node=seq(f"{mark}(", arm.node, ")"), use=use))
    return arms


def _bare(source: Source, suffix: str = "") -> list[Arm]:
    constants = source.constants
    if not constants:
        return []
    arms = []
    for width in constants.printed:
        is_short = width < max(constants.bare, default=0)
        arm = _literal(source, constants, width, (".short" if is_short else "") + suffix)
        arms.append(arm if width in constants.bare else replace(arm, use="print"))
    return arms


def _no_room(source: Source, suffix: str = "") -> list[Arm]:
    """Never assembles, and says why. LLVM writes a literal's code for this, and leaves the literal out."""
    constants = source.constants
    if not constants or constants.bare:
        return []
    spelled = seq("lit(", _inline(source.slot.field, constants, suffix), ")", _NO_LITERAL)
    return [Arm(spelled, *source.slot.not_vector, use="parse")]


def _unextended(source: Source) -> list[Arm]:
    """A whole constant has no sign left to extend."""
    if not source.constants or not source.constants.ignores_sext:
        return []
    return [Arm(seq("sext(", one_of(_constants(source)), ")"), use="parse")]


def _absolute(source: Source, plain: Node) -> Node:
    """Between bars LLVM takes no notice of `lit`, so only `abs(...)` can keep such a literal."""
    arms = []
    if marked := _marked(source):
        arms.append(Arm(seq("abs(", one_of(marked), ")"), EXPLICIT, EXPLICIT, use="print"))
    if source.constants:
        unmarked = one_of(_constants(source, literals=False) + _bare(source))
        arms.append(Arm(seq("|lit(", unmarked, ")|"), use="parse"))
    return choice(*arms, seq("|", plain, "|"), Arm(seq("abs(", plain, ")"), use="parse"))


def _folded(source: Source) -> list[Arm]:
    """Without bits for them, `neg` and `abs` of a constant are worked into its value."""
    if not source.constants or not source.constants.folds_inline:
        return []
    literals = source.constants.folds_literal
    neg, absolute, both = (
        one_of(_constants(source, suffix, literals)) for suffix in (".neg", ".abs", ".abs.neg")
    )
    bars = choice(seq("|", both, "|"), seq("abs(", both, ")"))
    spellings = (
        seq("neg(", neg, ")"),
        seq("|", absolute, "|"),
        seq("abs(", absolute, ")"),
        seq("-", bars),
        seq("neg(", bars, ")"),
    )
    return [Arm(choice(*spellings), use="parse")]
