"""Compares a form across targets: which have it, and in which bits they read it differently.

Two targets agree on a form if its example, and each word that is one bit away, print the same on both.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from typing import NamedTuple

from gpuasm.api import backend
from gpuasm.isa import _engine
from gpuasm.isa.codec import word_bytes
from gpuasm.isa.fields import each_bit
from gpuasm.isa.forms import Catalog, Form, catalog_of

#: Stands for a change that is not confined to some fields.
LAYOUT = "layout"


class Family(NamedTuple):
    """Targets that have one table and the same modes, and so the same reference."""

    names: tuple[str, ...]
    catalog: Catalog


class Support(NamedTuple):
    """Targets that have a form, the fields that they encode differently, and the opcode there."""

    targets: tuple[str, ...]
    changes: tuple[str, ...]
    opcode: int | None


class Difference(NamedTuple):
    """A form that a target added, removed or changed, against another."""

    change: str
    form: Form
    fields: tuple[str, ...] = ()


@cache
def families(nvidia: bool) -> tuple[Family, ...]:
    members: dict[tuple[str, int], list[str]] = defaultdict(list)
    for name in backend.names(is_nvidia=nvidia):
        codec = backend.codec(name)
        members[codec.path, codec.modes].append(name)
    return tuple(Family(tuple(names), catalog_of(backend.codec(names[0]))) for names in members.values())


class History:
    """Compares the forms of `catalog` with those of other targets, and remembers what it has found."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._changed: dict[Hashable, int | None] = {}
        self._neighbours: tuple[Hashable, dict[int, list[tuple[int, str] | None]]] = None, {}

    def support(self, form: Form) -> list[Support]:
        """Every target that has the form. Those that agree with this one come first."""
        nvidia = backend.is_nvidia(self._catalog.codec.arch)
        groups: dict[tuple[tuple[str, ...], int | None], list[str]] = {((), self._catalog.opcode(form)): []}
        for names, there in families(nvidia):
            other = there.find(form.mnemonic, form.key)
            if other:
                groups.setdefault((self.changes(form, there, other), there.opcode(other)), []).extend(names)
        order = _order(nvidia).__getitem__
        return [Support(tuple(sorted(names, key=order)), *key) for key, names in groups.items() if names]

    def changes(self, form: Form, there: Catalog, other: Form) -> tuple[str, ...]:
        """The fields of `form` that hold other values, or mean something else, in `other`."""
        here = self._catalog
        if here.codec.path == there.codec.path:
            return ()
        (mask, value), (other_mask, other_value) = here.pattern(form), there.pattern(other)
        moved = (value ^ other_value) & mask & other_mask
        key = (here.shape(form), there, there.shape(other))
        if key not in self._changed:
            self._changed[key] = self._changed_bits(form, there, moved)
        changed = self._changed[key]
        if changed is None:
            return (LAYOUT,)
        changed = changed | moved
        if not changed:
            return ()
        return tuple(dict.fromkeys(field.name for field in form.fields if field.mask & changed))

    def _changed_bits(self, form: Form, there: Catalog, moved: int) -> int | None:
        """None if the example itself, with the other's opcode, is another instruction there."""
        here, word = self._catalog, int.from_bytes(form.bytes, "little")
        bits = [0, *each_bit(_probed_bits(here, form))]
        if self._neighbours[0] != form:
            self._neighbours = form, {}
        known = self._neighbours[1]
        # Modes change only spellings, such as `vcc_lo` for `vcc`, and a table may know just its own.
        for modes in dict.fromkeys((here.codec.modes, there.codec.modes)):
            ours, theirs = (_engine_for(catalog.codec.table, modes) for catalog in (here, there))
            example = ours.decode_each([form.bytes])
            if example[0] and theirs.decode_each([word_bytes(word ^ moved)]) == example:
                if modes not in known:
                    known[modes] = ours.decode_each([word_bytes(word ^ bit) for bit in bits])
                others = theirs.decode_each([word_bytes(word ^ moved ^ bit) for bit in bits])
                answers = zip(bits, known[modes], others, strict=True)
                return sum(bit for bit, own, other in answers if own != other)
        return None


def _probed_bits(catalog: Catalog, form: Form) -> int:
    """All that the table does not fix, but for the scheduling and the middle of a number."""
    probed = (1 << 8 * len(form.bytes)) - 1 & ~catalog.pattern(form)[0]
    for field in form.fields:
        if field.type or field.kind == "guard":
            mask = field.mask
            probed &= ~(mask & mask << 1 & mask >> 1)
    return probed & ~sum(catalog.notation.SCHEDULING.values())


@cache
def _engine_for(table: _engine.Table, modes: int) -> _engine.Engine:
    return _engine.Engine(table, modes)


@cache
def _order(nvidia: bool) -> dict[str, int]:
    return {name: position for position, name in enumerate(backend.names(is_nvidia=nvidia))}


def differences(new: Catalog, old: Catalog, mnemonics: list[str]) -> Iterator[Difference]:
    """What `new` added, removed or changed among the forms of these mnemonics."""
    history = History(new)
    for mnemonic in mnemonics:
        for form in new.forms(mnemonic):
            other = old.find(mnemonic, form.key)
            if not other:
                yield Difference("added", form)
            elif fields := history.changes(form, old, other):
                yield Difference("changed", form, fields)
        yield from (
            Difference("removed", form) for form in old.forms(mnemonic) if not new.find(mnemonic, form.key)
        )
