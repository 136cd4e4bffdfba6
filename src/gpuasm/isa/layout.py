"""The fields of a form: the groups of bits that `survey` finds, with their names, types and values."""

import re
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

from gpuasm.isa import spellings
from gpuasm.isa._engine import Span
from gpuasm.isa.codec import Codec
from gpuasm.isa.fields import Field, Slices, Value, each_bit, mask_of, place, slices_of
from gpuasm.isa.operands import Register
from gpuasm.isa.specimen import Specimen
from gpuasm.isa.survey import ACCUMULATES, LISTED_BITS, NUMBERS, Group, Survey

#: A number with such a spelling for some of its values has them listed.
_NAME = re.compile(r"[A-Z]{2}")
#: Many AMD forms share the node of an operand. From this width, its values are listed once for them all.
_SHARED_BITS = 6
#: In an AMD source of this width, the highest bit picks between vector registers and all else.
_SOURCE_BITS = 9

_shared_values: dict[Hashable, tuple[Value, ...]] = {}


class Layout(NamedTuple):
    """Fields in the order of their lowest bits, and each one's place in the example's text.

    Places count from the end of the mnemonic, so that forms which differ only in opcode can share a layout.
    """

    fields: tuple[Field, ...]
    places: tuple[tuple[int, int], ...]


def lay_out(codec: Codec, code: bytes) -> Layout:
    """`code` is one valid instruction."""
    specimen = Specimen(codec, code)
    survey = Survey(specimen)
    groups = sorted(survey.groups, key=lambda group: (group.start, group.slices))
    describer = _Describer(specimen, groups)
    fields = _distinct([describer.field(group) for group in groups])
    origin = specimen.line.name.end
    found = [
        (describer.completed(field, group, fields), (group.start - origin, group.end - origin))
        for field, group in zip(fields, groups, strict=True)
    ]
    plain = [*_fixed_fields(specimen, survey), *_scheduling(specimen), *_hidden_fields(specimen, survey)]
    found += [(field, (0, 0)) for field in plain]
    found.sort(key=lambda pair: min(pair[0].slices))
    return Layout(tuple(field for field, _ in found), tuple(at for _, at in found))


def is_source(field: Field) -> bool:
    """Whether it is a whole operand with a long list of values, as AMD's sources and destinations are."""
    is_whole = field.kind == "operand" and "." not in field.name
    return is_whole and bool(field.values) and field.width >= _SHARED_BITS


def relisted(codec: Codec, code: bytes, fields: tuple[Field, ...]) -> tuple[Field, ...]:
    """The fields of a form that is known to have these, but for the values of each one that `is_source`."""
    if not any(map(is_source, fields)):
        return fields
    specimen = Specimen(codec, code)
    found = []
    for field in fields:
        if is_source(field) and field.operand is not None:
            found.append(field._replace(values=_of_source(specimen, field.name, field.slices, field.operand)))
        else:
            found.append(field)
    return tuple(found)


class _Describer:
    """Makes a field of each group of one specimen."""

    def __init__(self, specimen: Specimen, groups: list[Group]) -> None:
        self._specimen = specimen
        registers = (group for group in groups if group.leaf and group.leaf.node == "register")
        self._registers = {group.mask: group.name for group in registers}

    def field(self, group: Group) -> Field:
        """With the values that are legal in the example."""
        is_plain = self._specimen.notation.PLAIN_NUMBERS
        leaf = group.leaf = group.leaf or self._omitted_number(group)
        field = Field(group.name, group.kind, group.slices, group.operand)
        if leaf and leaf.mask == group.mask and leaf.field:
            _, signed, scale, bias = leaf.field
            file = leaf.label if leaf.node == "register" and is_plain else ""
            number = NUMBERS.get(leaf.node, file)
            if number:
                field = field._replace(type=number, signed=signed, scale=scale, bias=bias)
        if field.width > LISTED_BITS:
            return field._replace(type=field.type or "int")
        if field.type and is_plain and field.type != "int":
            return field
        values = self._values_in_example(group)
        is_complete = sum(len(value.raws) for value in values) == 1 << field.width
        if field.type and is_complete and not any(_NAME.search(value.text) for value in values):
            return field
        spelled = {value.text for value in values} - {""}
        name = spelled.pop().lstrip(".") if len(spelled) == 1 and not field.name else field.name
        return field._replace(name=name, values=values)

    def completed(self, field: Field, group: Group, fields: list[Field]) -> Field:
        """With what depends on the other fields."""
        values = list(field.values)
        if not values and (field.type or not group.settings):
            return field
        specimen = self._specimen
        for setting in group.settings:
            others = (each for each in fields if each.mask & (setting ^ specimen.word) & ~field.mask)
            needs = tuple((each.name, each.read(specimen.code(setting))) for each in others)
            known = {raw for value in values for raw in value.raws}
            more = [value for value in self._values(group, setting) if not known.issuperset(value.raws)]
            values += [value._replace(needs=needs) for value in more]
        if field.kind == "operand":
            for flag in fields:
                if flag.name.endswith(f".{ACCUMULATES}"):
                    values = self._with_accumulators(values, field, flag)
        return field._replace(values=tuple(sorted(values)))

    def _with_accumulators(self, values: list[Value], field: Field, flag: Field) -> list[Value]:
        """Notes what each run of registers is with the flag flipped, if the flag applies to this operand."""
        specimen, position = self._specimen, field.operand
        assert position is not None

        def flipped(raw: int) -> str:
            word = (specimen.word ^ flag.mask) & ~field.mask | place(field.slices, raw)
            operands = specimen.codec.reader.operands(specimen.code(word), 0)
            return operands[position].text if operands else ""

        raw = flag.read(specimen.code(specimen.word ^ flag.mask))
        noted = []
        for value in values:
            first = flipped(value.raw)
            if value.last != value.raw and first not in (value.text, ""):
                note = f"{first} \u2026 {flipped(value.last)} if {flag.name} is {raw}"
                noted.append(value._replace(note=note))
            else:
                noted.append(value)
        return noted

    def _omitted_number(self, group: Group) -> Span | None:
        """The node of a number that is outside the operands, or that the example leaves out."""
        if group.kind == "guard" or group.mask.bit_count() < 2:
            return None
        specimen = self._specimen
        spans = specimen.codec.engine.spans(specimen.code(specimen.word ^ group.mask & -group.mask))
        return next((span for span in spans if span.node in NUMBERS and span.mask == group.mask), None)

    def _values_in_example(self, group: Group) -> tuple[Value, ...]:
        specimen = self._specimen
        if group.operand is not None and "." not in group.name:
            return _of_source(specimen, group.name, group.slices, group.operand)
        return _shared(specimen, group.name, group.slices, specimen.word, lambda: self._values(group))

    def _values(self, group: Group, base: int | None = None) -> tuple[Value, ...]:
        specimen, where = self._specimen, range(group.start, group.end)
        if group.kind == "guard":
            return spellings.of_guard(specimen, group.slices)
        if group.operand is None:
            return spellings.of_modifier(specimen, group.slices, where, self._registers, base)
        is_listed_register = "." in group.name and group.leaf and group.leaf.node == "register"
        part = where if is_listed_register else None
        return spellings.of_operand(specimen, group.slices, group.operand, part, base)


def _of_source(specimen: Specimen, name: str, slices: Slices, position: int) -> tuple[Value, ...]:
    """The values of a whole operand. Many that differ in their scalars have the same vector registers."""

    def listed(own: Slices, base: int) -> tuple[Value, ...]:
        listing = partial(spellings.of_operand, specimen, own, position, None, base)
        return _shared(specimen, name, own, base, listing)

    *earlier, (start, width) = slices
    if mask_of(slices).bit_count() != _SOURCE_BITS or not name.startswith("src"):
        return listed(slices, specimen.word)
    index, is_vector = (*earlier, (start, width - 1)), 1 << start + width - 1
    scalars, vectors = listed(index, specimen.word & ~is_vector), listed(index, specimen.word | is_vector)
    first = 1 << _SOURCE_BITS - 1
    return scalars + tuple(each._replace(raw=first + each.raw, last=first + each.last) for each in vectors)


def _shared(
    specimen: Specimen, name: str, slices: Slices, base: int, listing: Callable[[], tuple[Value, ...]]
) -> tuple[Value, ...]:
    """What `listing` gives for these slices of the word `base`, unless their node's values are known."""
    mask = mask_of(slices)
    owners = [span for span in specimen.spans if span.node == "operand" and span.label == name]
    if len(owners) != 1 or mask.bit_count() < _SHARED_BITS:
        return listing()
    key = owners[0].fingerprint(base, owners[0].mask & ~mask), slices, specimen.circumstances(mask)
    if key not in _shared_values:
        _shared_values[key] = listing()
    return _shared_values[key]


def _distinct(fields: list[Field]) -> list[Field]:
    """Numbers the modifiers that have no name, and the fields that share one."""
    spare = (f"mod{number}" for number in count(1))
    names = [field.name or next(spare) for field in fields]
    named = []
    for position, (field, name) in enumerate(zip(fields, names, strict=True)):
        number = names[:position].count(name) if names.count(name) > 1 else ""
        named.append(field._replace(name=f"{name}{number}"))
    return named


def _fixed_fields(specimen: Specimen, survey: Survey) -> Iterator[Field]:
    opcode = specimen.notation.opcode(specimen.codec.table.traits(specimen.line.form), survey.pattern)
    if opcode:
        yield Field("opcode", "opcode", opcode)
    for run in slices_of(survey.pattern & ~mask_of(opcode) | survey.fixed):
        yield Field("fixed", "fixed", (run,))


def _scheduling(specimen: Specimen) -> Iterator[Field]:
    notation = specimen.notation
    control = notation.control(specimen.word)
    if not control:
        return
    word = notation.with_control(specimen.word, control._replace(stall=1))  # legal with either yield
    for name, mask in notation.SCHEDULING.items():
        flips = (each ^ bit for each in (word, specimen.word) for bit in each_bit(mask))
        is_free = any(specimen.texts([flip])[0] for flip in flips)
        yield Field(name, "scheduling" if is_free else "fixed", slices_of(mask))


def _hidden_fields(specimen: Specimen, survey: Survey) -> Iterator[Field]:
    left, code = survey.silent, specimen.code(specimen.word)
    observed = left if specimen.notation.ORIGIN == "observed" else 0
    for span in specimen.spans:
        if span.node == "hidden" and span.label == "observed":
            observed |= span.mask
        elif span.node == "hidden" and span.label:
            observed &= ~span.mask
    if isinstance(specimen.codec.reader.slots(code, 0).get("desc"), Register):
        for file, _, _, _, mask in specimen.codec.engine.effects(code):
            if mask and left & mask == mask:
                left &= ~mask
                origin = "observed" if observed & mask else "inferred"
                yield Field("desc", "hidden", slices_of(mask), type=file, origin=origin)
    for origin, mask in (("observed", left & observed), ("inferred", left & ~observed)):
        yield from (Field("hidden", "hidden", (run,), origin=origin) for run in slices_of(mask))
