"""Picks a plain word for each operand signature of an opcode, for the reference to show."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.defaults import Defaults
from gpuasm.solver.nvidia.lexer import ARTEFACT, Section
from gpuasm.solver.nvidia.model import Model
from gpuasm.solver.nvidia.oracle import Verdict
from gpuasm.solver.nvidia.readers import Reader
from gpuasm.solver.nvidia.trees import Cube, cubes_of, decide, mask_of

#: How far apart an example's registers are: enough for most operands not to overlap.
_STRIDES = {"R": 4, "UR": 4}
_OFFSET = 0x10
#: A number up to this wide is a count or a selector, and no offset.
_SELECTOR_BITS = 8
#: Every setting of a facet of up to this many bits is tried.
_SMALL_FACET_BITS = 4


class _Clutter(NamedTuple):
    """How many unnamed values and parts a word prints, and how many bits it sets outside its numbers."""

    unnamed: int
    parts: int
    bits: int


def _signature(model: Model, word: int) -> tuple[str, ...]:
    """The mnemonic and each operand's shape; all names are one kind."""
    labels = [label for label in model.labels(word) if label.section == Section.OPERAND]
    return model.spell(word)[0], *(label.shape if label.readers else "" for label in labels)


def examples(model: Model, candidates: Iterable[int], defaults: Defaults) -> list[int]:
    """One word for each signature among the candidates that has a word without unnamed values."""
    best: dict[tuple[str, ...], tuple[_Clutter, int]] = {}
    waiting = [word & layout.OPERATION | layout.PLAIN & defaults.word for word in candidates]
    numeric = [column for column in model.columns if any(label.readers for label in column.labels())]
    toggles = sorted({cube for column in numeric for cube in cubes_of(column.core.tree)})
    for word in waiting:
        if model.verdict(word) == Verdict.PRINTED:
            entry, key = (_clutter(model, word), word), _signature(model, word)
            # Operands that come and go need not have met in a probe.
            if key not in best and not entry[0].unnamed:
                waiting += [_toggled(word, cube) for cube in toggles]
            best[key] = min(best.get(key, entry), entry)
    plain = [_tidy(model, word, defaults) for _, word in best.values()]
    ranked = sorted((_clutter(model, word), word) for word in plain)
    return [word for clutter, word in ranked if not clutter.unnamed]


def _toggled(word: int, cube: Cube) -> int:
    """The word moved into a cube, or just out of it if it was inside."""
    inside = word & ~cube.mask | cube.value
    lowest_bit = cube.mask & -cube.mask
    return inside ^ lowest_bit if inside == word else inside


def _clutter(model: Model, word: int) -> _Clutter:
    head = model.spell(word)
    text = []
    for column in model.columns:
        if label := decide(column.core.tree, word):
            text += [label.shape if "?" in label.shape or not label.readers else "<>"]
            text += [decide(facet.tree, word) for facet in column.trims]
    unnamed = len(ARTEFACT.findall("".join([*head, *text])))
    stray = word & ~model.fields & layout.OPERANDS
    return _Clutter(unnamed, len(head) + sum(map(bool, text)), stray.bit_count())


def _tidy(model: Model, word: int, defaults: Defaults) -> int:
    """A word of the same signature with fewer modifiers, pleasant numbers and the default hidden bits."""
    key, clutter = _signature(model, word), _clutter(model, word)

    def fits(tried: int) -> bool:
        return model.verdict(tried) == Verdict.PRINTED and _signature(model, tried) == key

    moves = list(_moves(model))
    for _ in range(2):
        for mask, value in moves:
            tried = word & ~mask | value
            if tried == word:
                continue
            less = _clutter(model, tried)
            if less < clutter and fits(tried):
                word, clutter = tried, less
    used: dict[str, int] = {}
    for reader in (r for label in model.labels(word) for r in label.readers if r.mask):
        used[reader.kind] = used.get(reader.kind, -1) + 1
        for raw in (_pleasant(reader, used[reader.kind]), 3):
            tried = word & ~reader.mask | reader.field.place(raw)
            if fits(tried) and _clutter(model, tried)[:2] <= clutter[:2]:
                word = tried
                break
    ignored = layout.OPERANDS & ~model.shown(word)
    for mask in (ignored | layout.SCHEDULING, ignored, defaults.ignored_always):
        tried = word & ~mask | defaults.word & mask
        if fits(tried):
            return tried
    return word


def _moves(model: Model) -> Iterator[tuple[int, int]]:
    """No guard, then each setting of each small facet, and each other bit cleared."""
    yield layout.GUARD.mask, layout.GUARD.place(layout.TRUE)
    supports = {
        mask_of(c for c in cubes_of(f.tree) if c.mask.bit_count() == 1) & layout.OPERANDS
        for f in model.text_facets()
    }
    for mask in sorted(supports):
        if mask.bit_count() <= _SMALL_FACET_BITS:
            yield from ((mask, value) for value in layout.subsets(mask))
        else:
            yield from ((1 << bit, value << bit) for bit in layout.set_bits(mask) for value in (0, 1))


def _pleasant(reader: Reader, nth: int) -> int:
    """The raw value of the nth number of its kind in a line."""
    field = reader.field
    if reader.kind == "float":  # 0.5
        bias = (1 << (reader.exponent - 1)) - 1
        mantissa_bits = field.width - 1 - reader.exponent
        return (bias - 1) << mantissa_bits
    if reader.kind == "hex":
        return max(_OFFSET // abs(field.scale), 1) if field.width > _SELECTOR_BITS else 1
    if reader.kind == "UR":
        nth += 1
    number = _STRIDES.get(reader.kind, 1) * nth
    return (number - field.bias) // field.scale
