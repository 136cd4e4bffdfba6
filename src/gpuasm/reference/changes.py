"""Tells how two targets encode one form differently, by comparing their fields."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from gpuasm.isa.fields import Field, Value
from gpuasm.isa.forms import Form
from gpuasm.isa.operands import Operand, Register
from gpuasm.reference.phrases import NOTHING, bit_ranges, in_a_row, spelling

#: A modifier with such a name has only its place in the text to go by, which may differ between targets.
_NUMBERED = re.compile(r"mod\d+")
#: A longer list of values is cut short.
_MOST_NAMED = 5
#: The sentence of a change that has no verb, by its `rest`.
_WITHOUT_VERB = {
    "absent": "lacks {}",
    "new": "adds {}",
    "defaults": "other defaults in the hidden bits",
    "values": "other fixed bits",
}


class Change(NamedTuple):
    """What the other target does with a field: `op1`, `widen`, `from 6 to 8 bits`."""

    field: str
    verb: str
    rest: str
    #: The file of a register field, by which several such fields are named at once.
    file: str = ""


class Encoding(NamedTuple):
    form: Form
    fields: tuple[Field, ...]


def between(here: Encoding, there: Encoding, *, same_lanes: bool) -> tuple[Change, ...]:
    """The changes to all but the opcode. Without `same_lanes`, a lane mask's other width is no change."""
    spare = [field for field in there.fields if _has_meaning(field)]
    pairs = zip(here.form.operands, there.form.operands, strict=False)
    resized = {one.role for one, other in pairs if not same_lanes and _count(one) != _count(other)}
    own = [field for field in here.fields if _has_meaning(field)]
    partners = _partners(own, spare)
    found = [Change("fixed", "", "values")] if _common_bits_differ(here, there, "fixed") else []
    for field in own:
        partner = partners.get(field.name)
        if not partner:
            found.append(Change(_label(field), "", "absent"))
            continue
        found += _placing(field, partner)
        if field.name not in resized:
            found += _contents(field, partner)
    found += [Change(_label(field), "", "new") for field in spare if field not in partners.values()]
    if _common_bits_differ(here, there, "hidden"):
        found.append(Change("hidden", "", "defaults"))
    if len(here.form.bytes) != len(there.form.bytes):
        found.append(Change("size", "become", f"{len(there.form.bytes)} bytes"))
    return _merged(found)


@lru_cache(maxsize=1 << 12)
def sentences(changes: tuple[Change, ...]) -> tuple[str, ...]:
    """A sentence for each change. Fields that change alike share one."""
    alike: dict[tuple[str, str], list[Change]] = {}
    for change in changes:
        alike.setdefault((change.verb, change.rest), []).append(change)
    found = []
    for (verb, rest), own in alike.items():
        names = in_a_row([change.field for change in own])
        files = {change.file for change in own}
        if not verb:
            found.append(_WITHOUT_VERB[rest].format(names))
        elif len(own) == 1:
            found.append(f"{names} {verb}s {rest}")
        elif len(files) == 1 and own[0].file:
            found.append(f"the {own[0].file} fields {names} {verb} {rest}")
        else:
            found.append(f"{names} {verb} {rest}")
    return tuple(found)


def _has_meaning(field: Field) -> bool:
    return field.kind in ("guard", "operand", "flag", "modifier") or field.name == "desc"


def _count(operand: Operand) -> int:
    return operand.count if isinstance(operand, Register) else 0


def _partners(own: list[Field], others: list[Field]) -> dict[str, Field]:
    """By name, the field of the other target that has the same job."""
    by_name = {field.name: field for field in others if not _NUMBERED.fullmatch(field.name)}
    found = {field.name: by_name[field.name] for field in own if field.name in by_name}
    for field in own:
        if field.name in found:
            continue
        spare = [each for each in others if each.kind == field.kind and each not in found.values()]
        likeness = {_likeness(field, each): each for each in spare}
        if likeness and any(max(likeness)):
            found[field.name] = likeness[max(likeness)]
    return found


def _likeness(one: Field, other: Field) -> tuple[int, bool]:
    shared = {value.text for value in one.values} & {value.text for value in other.values} - {""}
    is_in_place = one.slices == other.slices and one.operand == other.operand
    return len(shared) if one.kind == "modifier" else 0, is_in_place


def _label(field: Field) -> str:
    """The name of a field that one target lacks. A numbered field goes by its values instead."""
    if not _NUMBERED.fullmatch(field.name) or not field.values:
        return field.name
    texts = [spelling(value) for value in field.values if value.text]
    return "/".join(texts if len(texts) <= _MOST_NAMED else [*texts[:_MOST_NAMED], "\u2026"])


def _placing(field: Field, other: Field) -> Iterator[Change]:
    file = field.type if field.type.isupper() else ""
    if field.slices == other.slices:
        return
    if field.width == other.width or field.slices[0][0] != other.slices[0][0]:
        bits = "bit" if other.width == 1 else "bits"
        yield Change(field.name, "move", f"to {bits} {bit_ranges(other.slices)}")
    elif abs(field.width - other.width) == 1:
        yield Change(field.name, "gain" if other.width > field.width else "lose", "a bit")
    else:
        verb = "widen" if other.width > field.width else "narrow"
        yield Change(field.name, verb, f"from {field.width} to {other.width} bits", file)


def _contents(field: Field, other: Field) -> Iterator[Change]:
    if field.type and other.type:
        if field.signed != other.signed:
            yield Change(field.name, "become", "signed" if other.signed else "unsigned")
        if field.scale != other.scale:
            yield Change(field.name, "count", f"in steps of {other.scale}")
    if not field.values or not other.values or field.values == other.values:
        return
    if field.kind == "flag":  # its values repeat the example's operand, and only a suffix tells more
        if field.name.endswith(".suffix"):
            yield from _values(field.name, _suffixes(field.values), _suffixes(other.values))
        return
    found = _values(field.name, field.values, other.values)
    if field.kind == "operand" and len(found) > 1:  # generations differ in many special registers
        yield Change(field.name, "take", "other values")
    else:
        yield from found


def _suffixes(values: tuple[Value, ...]) -> tuple[Value, ...]:
    found = []
    for value in values:
        _, dot, suffix = value.text.strip("|").partition(".")
        found.append(Value(value.raw, dot + suffix, value.raw, dot + suffix))
    return tuple(found)


@lru_cache(maxsize=1 << 12)
def _values(name: str, old: tuple[Value, ...], new: tuple[Value, ...]) -> tuple[Change, ...]:
    ours, theirs = _spelled(old), _spelled(new)
    lost = {raw: text for text, raw in ours.items() if text not in theirs}
    gained = {raw: text for text, raw in theirs.items() if text not in ours}
    changes = []
    both = lost.keys() & gained.keys()
    if len(both) == 1:
        raw = both.pop()
        text, respelled = lost.pop(raw), gained.pop(raw) or NOTHING
        if text == name:
            changes.append(Change(name, "become", respelled))
        else:
            changes.append(Change(name, "write", f"{respelled} for {text or NOTHING}"))
    if lost:
        changes.insert(0, Change(name, "lose", _named(lost, old)))
    if gained:
        changes.insert(0, Change(name, "gain", _named(gained, new)))
    moved = {raw: text for text, raw in theirs.items() if ours.get(text, raw) != raw}
    if moved:
        changes.append(Change(name, "renumber", _named(moved, new)))
    return tuple(changes)


@lru_cache(maxsize=1 << 10)
def _spelled(values: tuple[Value, ...]) -> dict[str, int]:
    """The raw value of each spelling."""
    return {text: raw for value in values for raw, text in value.members()}


def _named(texts: dict[int, str], values: Sequence[Value]) -> str:
    """Some of a field's values, with those of one run as a range."""
    names = []
    for value in values:
        own = [texts[raw] or NOTHING for raw in value.raws if raw in texts]
        names += [f"{own[0]} \u2026 {own[-1]}"] if len(own) > 2 else own
    if len(names) > _MOST_NAMED + 1:
        names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
    return in_a_row(names)


def _common_bits_differ(here: Encoding, there: Encoding, kind: str) -> bool:
    own_mask = sum(field.mask for field in here.fields if field.name == kind)
    other_mask = sum(field.mask for field in there.fields if field.name == kind)
    difference = int.from_bytes(here.form.bytes, "little") ^ int.from_bytes(there.form.bytes, "little")
    return bool(difference & own_mask & other_mask)


def _merged(changes: list[Change]) -> tuple[Change, ...]:
    """`gains a bit` and `gains .U8x4` are one change."""
    merged: dict[tuple[str, str], Change] = {}
    for change in changes:
        earlier = merged.get((change.field, change.verb))
        if earlier and change.verb:
            joint = ", " if " and " in change.rest else " and "
            change = earlier._replace(rest=earlier.rest + joint + change.rest)
        merged[change.field, change.verb] = change
    return tuple(merged.values())
