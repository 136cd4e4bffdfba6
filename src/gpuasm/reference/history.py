"""Compares a form across targets: which have it, and how they encode it differently."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from typing import NamedTuple

from gpuasm.amd.isa.modes import TRUE16, WAVE64
from gpuasm.amd.isa.processors import processor
from gpuasm.api import backend
from gpuasm.isa.fields import Field, each_bit, place
from gpuasm.isa.forms import Catalog, Form, Shape, catalog_of
from gpuasm.isa.layout import is_source, relisted
from gpuasm.isa.specimen import trials_of
from gpuasm.reference import changes
from gpuasm.reference.changes import Change, Encoding

_FIRST_WITH_TRUE16 = 11
#: From this many bits, trying every value of a field takes longer than comparing its nodes.
_WIDE = 6

#: Most forms of most targets repeat a comparison that has been made.
_changes: dict[Hashable, tuple[Change, ...]] = {}
_copied_fields: dict[Shape, tuple[Field, ...]] = {}


class Family(NamedTuple):
    """Targets that have one table and the same modes, and so the same reference."""

    names: tuple[str, ...]
    catalog: Catalog


class Support(NamedTuple):
    """Targets that have a form, how they encode it differently, and the opcode there."""

    targets: tuple[str, ...]
    changes: tuple[Change, ...]
    opcode: int | None


class Difference(NamedTuple):
    """A form that a target added, removed or changed, against another."""

    change: str
    form: Form
    changes: tuple[Change, ...] = ()


@cache
def families(nvidia: bool) -> tuple[Family, ...]:
    members: dict[tuple[str, int], list[str]] = defaultdict(list)
    for name in backend.names(is_nvidia=nvidia):
        codec = backend.codec(name)
        members[codec.path, codec.modes].append(name)
    return tuple(Family(tuple(names), catalog_of(backend.codec(names[0]))) for names in members.values())


def holders_of(nvidia: bool, mnemonic: str) -> dict[str, tuple[str, ...]]:
    """By key, the targets that have each form of a mnemonic."""
    found: dict[str, list[str]] = defaultdict(list)
    for names, catalog in families(nvidia):
        for form in catalog.forms(mnemonic):
            found[form.key] += names
    return {key: tuple(sorted(names, key=_order(nvidia).__getitem__)) for key, names in found.items()}


class _Model:
    """A form as one target has it. Finding fields is slow, so those of a target that is alike are copied."""

    def __init__(self, catalog: Catalog, form: Form) -> None:
        self.fields = form.fields
        self._catalog = catalog
        self._form = form
        self._trials = trials_of(catalog.codec, form.bytes)

    def is_like(self, there: Catalog, other: Form) -> bool:
        """Whether each probe prints the same there, and assembles there if it does here."""
        own, theirs = self._catalog.shape(self._form), there.shape(other)
        if (own.outline, own.opcode, own.rules) != (theirs.outline, theirs.opcode, theirs.rules):
            return False
        flips = self._flips(_wide_modifiers(self._catalog, self._form) & _wide_modifiers(there, other))
        words, own_words = _flipped(other, flips), _flipped(self._form, flips)
        trials = trials_of(there.codec, other.bytes)
        if trials.texts(words) != self._trials.texts(own_words):
            return False
        return trials.assemble(words) == self._trials.assemble(own_words)

    def _flips(self, common: set[tuple[int, int]]) -> list[int]:
        """The masks to flip: one for each value of a field that lists its values, and one for each other bit.

        Sources are listed anew. A wide field needs no such search if its node is among the `common` ones.
        """
        word = int.from_bytes(self._form.bytes, "little")
        flips = []
        fixed, _ = self._catalog.fixed_bits(self._form)
        for field in self.fields:
            if field.kind in ("opcode", "scheduling", "guard") or is_source(field):
                continue
            mask = field.mask
            is_known = field.width >= _WIDE and any(own & mask == mask for own, _ in common)
            if field.values and not is_known:
                flips += [word & mask ^ place(field.slices, raw) for raw in range(1 << field.width)]
            else:
                flips += each_bit(mask & ~fixed)
        return flips


def _flipped(form: Form, flips: list[int]) -> list[int]:
    word = int.from_bytes(form.bytes, "little")
    return [word ^ flip for flip in flips]


def _wide_modifiers(catalog: Catalog, form: Form) -> set[tuple[int, int]]:
    """The mask and the fingerprint of each wide modifier."""
    modifiers = (span for span in catalog.codec.engine.spans(form.bytes) if span.kind == "modifier")
    return {(span.mask, span.fingerprint(0, 0)) for span in modifiers if span.mask.bit_count() >= _WIDE}


class History:
    """Compares the forms of `catalog` with those of other targets, and remembers what it has found."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        #: The form that was last compared, and the different ways in which targets have it.
        self._compared: Form | None = None
        self._models: list[_Model] = []

    def support(self, form: Form) -> list[Support]:
        """Every target that has the form. Those that agree with this one come first."""
        nvidia = backend.is_nvidia(self._catalog.codec.arch)
        groups: dict[tuple[tuple[Change, ...], int | None], list[str]] = {}
        groups[(), self._catalog.opcode(form)] = []
        for names, catalog in families(nvidia):
            there = _spelled_as(self._catalog, catalog)
            other = there.find(form.mnemonic, form.key)
            if other:
                groups.setdefault((self.changes(form, there, other), there.opcode(other)), []).extend(names)
        order = _order(nvidia).__getitem__
        return [Support(tuple(sorted(names, key=order)), *key) for key, names in groups.items() if names]

    def changes(self, form: Form, there: Catalog, other: Form) -> tuple[Change, ...]:
        """What becomes of `form` as `other`."""
        here = self._catalog
        if here.codec.path == there.codec.path:
            return ()
        same_lanes = not (here.codec.modes ^ there.codec.modes) & WAVE64
        fixed = here.fixed_bits(form)[1] ^ there.fixed_bits(other)[1]
        key = here.shape(form), there.shape(other), fixed, same_lanes
        found = _changes.get(key)
        if found is None:
            theirs = Encoding(other, self._fields(form, there, other))
            found = changes.between(Encoding(form, form.fields), theirs, same_lanes=same_lanes)
            _changes[key] = found
        opcode = there.opcode(other)
        if opcode is not None and opcode != here.opcode(form):
            found = (Change("opcode", "become", f"{opcode:#x}"), *found)
        return found

    def _fields(self, form: Form, there: Catalog, other: Form) -> tuple[Field, ...]:
        if self._compared != form:
            self._compared = form
            self._models = [_Model(self._catalog, form)]
        if there.is_laid_out(other):
            return other.fields
        shape = there.shape(other)
        if shape in _copied_fields:
            return _copied_fields[shape]
        for model in self._models:
            if model.is_like(there, other):
                _copied_fields[shape] = relisted(there.codec, other.bytes, model.fields)
                return _copied_fields[shape]
        self._models.append(_Model(there, other))
        return other.fields


@cache
def _spelled_as(model: Catalog, catalog: Catalog) -> Catalog:
    """`catalog`, with the model's spelling of 16-bit registers if both targets have a choice of it."""
    codecs = model.codec, catalog.codec
    if not (model.codec.modes ^ catalog.codec.modes) & TRUE16:
        return catalog
    if any(processor(codec.arch).major < _FIRST_WITH_TRUE16 for codec in codecs):
        return catalog
    sign = "+" if model.codec.modes & TRUE16 else "-"
    return catalog_of(backend.codec(catalog.codec.arch, f"{sign}real-true16"))


@cache
def _order(nvidia: bool) -> dict[str, int]:
    return {name: position for position, name in enumerate(backend.names(is_nvidia=nvidia))}


def differences(new: Catalog, old: Catalog, mnemonics: list[str]) -> Iterator[Difference]:
    """What `new` added, removed or changed among the forms of these mnemonics."""
    old = _spelled_as(new, old)
    history = History(old)
    for mnemonic in mnemonics:
        for form in new.forms(mnemonic):
            other = old.find(mnemonic, form.key)
            found = history.changes(other, new, form) if other else ()
            if found or not other:
                yield Difference("changed" if other else "added", form, found)
        for form in old.forms(mnemonic):
            if not new.find(mnemonic, form.key):
                yield Difference("removed", form)
