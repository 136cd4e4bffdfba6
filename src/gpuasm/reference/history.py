"""Compares a form across targets: which have it, and how they encode it differently."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from typing import NamedTuple

from gpuasm.amd.isa.modes import TRUE16, WAVE64
from gpuasm.amd.isa.processors import processor
from gpuasm.api import backend
from gpuasm.isa.forms import Catalog, Form, catalog_of
from gpuasm.reference import changes
from gpuasm.reference.changes import Change

_FIRST_WITH_TRUE16 = 11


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


class History:
    """Compares the forms of `catalog` with those of other targets, and remembers what it has found."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._changes: dict[Hashable, tuple[Change, ...]] = {}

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
        key = id(here.layout(form)), id(there.layout(other))
        if key not in self._changes:
            same_lanes = not (here.codec.modes ^ there.codec.modes) & WAVE64
            self._changes[key] = changes.between(form, other, same_lanes=same_lanes)
        found = self._changes[key]
        if form.bytes != other.bytes and changes.fixed_bits_differ(form, other):
            found = (Change("fixed", "", "values"), *found)
        opcode = there.opcode(other)
        if opcode is not None and opcode != here.opcode(form):
            found = (Change("opcode", "become", f"{opcode:#x}"), *found)
        return found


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
        yield from (
            Difference("removed", form) for form in old.forms(mnemonic) if not new.find(mnemonic, form.key)
        )
