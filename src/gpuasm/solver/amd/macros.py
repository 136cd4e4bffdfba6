"""The symbolic spellings of scalar immediates: counters, hardware registers, messages, delays and modes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal as OneOf

from gpuasm.isa.fields import each_bit
from gpuasm.isa.grammar import Arm, Choice, Field, Names, Node, Number, Set, bits, choice, seq
from gpuasm.solver.amd import numbers
from gpuasm.solver.amd.layout import Pattern, each_value, holding, joined, ones
from gpuasm.solver.amd.probing import Job, as_word
from gpuasm.solver.amd.separators import COMMA, Member, none_of, some_of
from gpuasm.solver.amd.survey import Survey

_CALL = re.compile(r"(\w+)\(([^)]*)\)")
_LARGEST = (1 << 63) - 1


@dataclass(frozen=True, slots=True)
class _Operand:
    survey: Survey
    position: int
    field: Field

    async def texts(self, raws: Iterable[int]) -> dict[int, str]:
        raws = list(raws)
        lines = await self.survey.oracle.decode(
            [holding(self.field, raw).put(self.survey.word) for raw in raws]
        )
        return {raw: line.operands[self.position] for raw, line in zip(raws, lines, strict=True) if line}

    async def raws(self, texts: Iterable[str]) -> dict[str, int]:
        """What the assembler makes of each text that it takes."""
        texts = list(texts)
        lines = [self.survey.line.with_operand(self.position, text) for text in texts]
        words = map(as_word, await self.survey.oracle.encode(lines))
        return {
            text: self.field.raw(word) for text, word in zip(texts, words, strict=True) if word is not None
        }

    def part(self, start: int, width: int, bias: int = 0) -> Field:
        return bits(self.field.slices[0][0] + start, width, bias=bias)

    def number(self, style: OneOf["dec", "hex"] = "dec", signed: bool = False) -> Number:
        accept = (-(1 << self.field.width - 1), ones(0, self.field.width)) if signed else None
        return Number(self.field, style, accept)


def probe(survey: Survey, position: int, field: Field, seen: str) -> Node | None:
    """The operand's syntax, if the texts that were `seen` of it are those of a macro."""
    syntaxes: dict[str, Callable[[_Operand], Job[Node]]] = {
        "depctr_": _counters,
        "vmcnt(": _counters,
        "hwreg(": _hardware_register,
        "sendmsg(": _message,
        "instid": _delay,
        "gpr_idx(": _index_mode,
        "UC_VERSION": _version,
    }
    for mark, solve in syntaxes.items():
        if mark in seen:
            return survey.oracle.once((mark, field), partial(solve, _Operand(survey, position, field)))
    return None


async def _counters(operand: _Operand) -> Node:
    """`vmcnt(0) lgkmcnt(1)`. A counter at its largest value is not printed, unless all of them are."""
    texts = await operand.texts([0, *each_bit(operand.field.mask)])
    counts = {raw: dict(_CALL.findall(text)) for raw, text in texts.items()}
    fields = {}
    for name in counts[0]:
        # A counter of one bit is at its largest when that is set, and so vanishes.
        weights = {
            int(shown.get(name, 1)): raw for raw, shown in counts.items() if shown and shown.get(name) != "0"
        }
        fields[name] = joined(weights[weight] for weight in sorted(weights))
    used = sum(field.mask for field in fields.values())
    unused = sum(raw for raw, shown in counts.items() if not shown)
    first = next(iter(fields))
    taken = await operand.raws([f"{first}(0)", f"{first}_sat(0)"])
    rest = taken[f"{first}(0)"] & ~used

    def counter(name: str, field: Field) -> Node:
        arms = [Arm(seq(f"{name}(", Number(field, "dec"), ")"))]
        if len(taken) == 2:
            too_large = Number(Field(()), "dec", (1 << field.width, _LARGEST))
            clamped = choice(Number(field, "dec"), Arm(too_large, field.mask, field.mask))
            arms.append(Arm(seq(f"{name}_sat(", clamped, ")"), use="parse"))
        return Choice(tuple(arms))

    given = [counter(name, field) for name, field in fields.items()]
    optional = [
        choice(Arm("", field.mask, field.mask), each)
        for field, each in zip(fields.values(), given, strict=True)
    ]
    # One counter at least is given.
    parsed = choice(
        *(Set((*optional[:n], each, *optional[n + 1 :]), " ", "&") for n, each in enumerate(given))
    )
    printed = choice(Arm(Set(tuple(given), " "), used, used), Set(tuple(optional), " "))
    return choice(
        Arm(printed, unused, 0, use="print"),
        Arm(parsed, operand.field.mask & ~used, rest, use="parse"),
        seq(operand.number("hex", signed=True), " "),  # a comma may follow a number
    )


async def _hardware_register(operand: _Operand) -> Node:
    """`hwreg(HW_REG_MODE, 0, 4)`: a register, and optionally the offset and size of some of its bits."""
    register, offset, size = operand.part(0, 6), operand.part(6, 5), operand.part(11, 5, bias=1)
    texts = await operand.texts(raw | size.mask for raw in range(1 << register.width))
    names = {register.raw(raw): text[len("hwreg(") : -1] for raw, text in texts.items() if "HW_REG" in text}
    variants = {
        variant
        for name in names.values()
        for variant in (name.replace("_WAVE", ""), name.replace("HW_REG", "HW_REG_WAVE"), name.rstrip("1"))
    }
    aliases = await operand.raws(f"hwreg({name})" for name in sorted(variants - set(names.values())))
    entries = (
        *names.items(),
        *((register.raw(raw), text[len("hwreg(") : -1]) for text, raw in aliases.items()),
    )
    which = choice(Names(register, entries), Number(register, "dec"))
    some = seq(COMMA, Number(offset, "dec"), COMMA, Number(size, "dec"))
    call = seq("hwreg(", which, choice(Arm("", offset.mask | size.mask, size.mask), some), ")")
    members = (
        Member(seq("id:", which), holding(register, 0)),
        Member(seq("offset:", Number(offset, "dec")), holding(offset, 0)),
        Member(seq("size:", Number(size, "dec")), Pattern(size.mask, size.mask)),
    )
    structure = seq("{", choice(some_of(members, ","), none_of(members)), "}")
    return choice(call, Arm(structure, use="parse"), Arm(operand.number(), use="parse"))


@dataclass(frozen=True, slots=True)
class _MessageFields:
    """From gfx11 the identity fills the low byte, and there are no operations."""

    identity: Field
    operation: Field
    stream: Field
    has_operations: bool

    @property
    def arguments(self) -> int:
        return self.operation.mask | self.stream.mask if self.has_operations else 0

    @property
    def any_stream(self) -> Node:
        return choice(seq(COMMA, Number(self.stream, "dec")), Arm("", self.stream.mask, 0))


async def _message(operand: _Operand) -> Node:
    """`sendmsg(MSG_GS, GS_OP_CUT, 0)`: a message, and for some an operation and a stream."""
    field = operand.field
    texts = await operand.texts(range(min(1 << field.width, 1 << 10)))
    has_operations = texts[1 << 4].startswith("sendmsg(0")
    identity = operand.part(0, 4 if has_operations else 8)
    operation, stream = operand.part(4, 3), operand.part(8, 2)
    fields = _MessageFields(identity, operation, stream, has_operations)
    whole = joined(each_bit(identity.mask | fields.arguments))
    rest = field.mask & ~whole.mask

    named = {raw: text for raw, text in texts.items() if "MSG_" in text}
    printed = Names(whole, tuple((whole.raw(raw), text) for raw, text in named.items() if not raw & rest))
    shown = (Number(operation, "dec"), Number(stream, "dec")) if has_operations else ("0", "0")
    numeric = seq(COMMA, shown[0], COMMA, shown[1])
    arms = [
        Arm(printed, use="print"),
        Arm(seq("sendmsg(", Number(identity, "dec"), numeric, ")"), rest, 0),
        Arm(seq("sendmsg(", _message_arguments(fields, named), ")"), rest, 0, use="parse"),
    ]
    if not has_operations and field.width == 16:  # the older numbers are still taken
        older = seq(Number(operand.part(0, 4), "dec"), COMMA, Number(operation, "dec"), fields.any_stream)
        unused = field.mask & ~(ones(0, 7) | stream.mask)
        arms.append(Arm(seq("sendmsg(", older, ")"), unused, 0, use="parse"))
    return Choice((*arms, Arm(operand.number())))


def _message_arguments(fields: _MessageFields, named: dict[int, str]) -> Node:
    """A named message takes only its own operations. Each part may be a name or a number."""
    tails: dict[tuple[int, str], dict[int, Arm]] = defaultdict(dict)
    no_stream = choice(Arm("", fields.stream.mask, 0))
    for raw, text in named.items():
        name, *arguments = text[len("sendmsg(") : -1].split(", ")
        operations, code = tails[fields.identity.raw(raw), name], fields.operation.raw(raw)
        if arguments:
            stream = fields.any_stream if len(arguments) > 1 else no_stream
            tail = seq(COMMA, choice(arguments[0], numbers.exactly(code)), stream)
            operations[code] = Arm(tail, *holding(fields.operation, code))

    bare = Arm("", fields.arguments, 0)
    arms = []
    for (number, name), operations in tails.items():
        message = seq(choice(name, numbers.exactly(number)), choice(*(operations.values() or [bare])))
        arms.append(Arm(message, *holding(fields.identity, number)))
    any_operation = Arm(seq(COMMA, Number(fields.operation, "dec")), fields.stream.mask, 0)
    ending = choice(bare, any_operation) if fields.has_operations else choice(bare)
    return choice(*arms, seq(Number(fields.identity, "dec"), ending))


async def _delay(operand: _Operand) -> Node:
    """`instid0(VALU_DEP_1) | instskip(NEXT) | instid1(SALU_CYCLE_1)`."""
    parts = {
        "instid0": (operand.part(0, 4), "NO_DEP"),
        "instskip": (operand.part(4, 3), "SAME"),
        "instid1": (operand.part(7, 4), "NO_DEP"),
    }
    members = []
    for name, (field, zero) in parts.items():
        texts = await operand.texts(field.place(raw) for raw in range(1, 1 << field.width))
        entries = [
            (field.raw(raw), text[len(name) + 1 : -1]) for raw, text in texts.items() if "?" not in text
        ]
        members.append(Member(seq(f"{name}(", Names(field, ((0, zero), *entries)), ")"), holding(field, 0)))
    used = sum(field.mask for field, _ in parts.values())
    return choice(
        Arm("0", used, 0, use="print"),
        Arm(Set(tuple(member.optional for member in members), " | "), use="print"),
        Arm(some_of(tuple(members), "|"), use="parse"),
        operand.number("hex", signed=True),
    )


def _flags(names: dict[int, str]) -> tuple[Member, ...]:
    return tuple(Member(choice(Arm(name, bit, bit)), Pattern(bit, 0)) for bit, name in names.items())


async def _index_mode(operand: _Operand) -> Node:
    """`gpr_idx(SRC0,DST)`."""
    texts = await operand.texts(1 << n for n in range(operand.field.width))
    flags = {
        operand.field.place(raw): text[len("gpr_idx(") : -1] for raw, text in texts.items() if "(" in text
    }
    members = _flags(flags)
    listed = choice(
        Arm(Set(tuple(member.optional for member in members), ","), use="print"),
        Arm(choice(none_of(members), some_of(members, ",")), use="parse"),
    )
    number = Number(operand.field, "hex", (0, ones(0, len(flags))))
    return choice(Arm(seq("gpr_idx(", listed, ")"), operand.field.mask & ~sum(flags), 0), number)


async def _version(operand: _Operand) -> Node:
    """`UC_VERSION_GFX12|UC_VERSION_W32_BIT`."""
    low = operand.part(0, 8)
    texts = await operand.texts([*range(1 << low.width), *each_bit(operand.field.mask & ~low.mask)])
    versions = tuple((raw, text) for raw, text in texts.items() if raw <= low.mask and "UC_" in text)
    flags = {raw: text.rpartition("|")[2] for raw, text in texts.items() if "_BIT" in text}
    unknown = operand.field.mask & ~low.mask & ~sum(flags)
    version = choice(Names(low, versions), Number(low, "digits"))  # an expression would swallow the flags
    arms = []
    for value in each_value(sum(flags)):  # an expression, with brackets around each left side
        names = [name for bit, name in flags.items() if bit & value]
        printed = seq("(" * (len(names) - 1), version, ")".join(f"|{name}" for name in names))
        arms.append(Arm(printed, sum(flags), value))
    members = (Member(version, holding(low, 0)), *_flags(flags))
    symbolic = choice(*arms, Arm(some_of(members, "|"), use="parse"))
    return choice(Arm(symbolic, unknown, 0), numbers.small_in_decimal(operand.number("hex", signed=True), 64))
