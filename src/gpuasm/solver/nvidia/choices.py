"""Turns decision trees into grammar: choices and names for text, requirements for refusals.

Where several arms spell the same text, the parser takes the first. So arms go in the order of preference.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple, TypeVar

from gpuasm.isa import grammar as g
from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.readers import slices_of
from gpuasm.solver.nvidia.trees import Cube, Split, cubes_of, decide, fixed, leaves_of, mask_of

T = TypeVar("T")

_MAX_NAMES_BITS, _MAX_REQUIRE_BITS = 9, 12
_MESSAGES = {
    layout.WRITE_BARRIER.mask: "this instruction cannot set a write barrier; use W-",
    layout.READ_BARRIER.mask: "this instruction cannot set a read barrier; use R-",
}


class Preference(NamedTuple):
    """Words that compilers emit, the form's default, and the reuse flags that a line should not set."""

    habits: Sequence[int]
    default: int
    shunned: int = 0

    def rank(self, cube: Cube) -> tuple[bool, int, int]:
        """The lowest is best: it sets no shunned flag, is emitted most, and is nearest to the default."""
        seen = 0
        if cube.mask & layout.OPERANDS:
            seen = sum(word & cube.mask == cube.value for word in self.habits)
        distance = ((cube.value ^ self.default) & cube.mask).bit_count()
        return bool(cube.value & self.shunned), -seen, distance


class Path(NamedTuple):
    """A way to a leaf. `excludes` rule out the special values that earlier paths take."""

    cube: Cube = Cube(0, 0)
    requires: tuple[g.Require, ...] = ()
    excludes: tuple[g.Require, ...] = ()
    node: g.Node = ""

    def within(self, mask: int, value: int) -> "Path":
        return self._replace(cube=Cube(self.cube.mask | mask, self.cube.value | value))


_ROOT = Path()


def field_of(mask: int) -> g.Field:
    return g.Field(slices_of(layout.set_bits(mask)))


def join(*nodes: g.Node) -> g.Node:
    """The nodes in order, without needless nesting."""
    merged: list[g.Node] = []
    for node in nodes:
        parts = node.children if isinstance(node, g.Seq) else (node,)
        for part in parts:
            if merged and isinstance(part, str) and isinstance(merged[-1], str):
                merged[-1] += part
            elif part != "":
                merged.append(part)
    if len(merged) > 1:
        return g.Seq(tuple(merged))
    return merged[0] if merged else ""


def spelling(tree: Split[str] | str, preference: Preference) -> g.Node:
    """A table of names where most of a tree's bits matter, and a choice otherwise."""
    cubes = set(cubes_of(tree))
    if cubes and all(cube.mask.bit_count() == 1 and cube.mask & layout.OPERANDS for cube in cubes):
        field = field_of(mask_of(cubes))
        if field.width <= _MAX_NAMES_BITS and 4 * len(list(leaves_of(tree))) > 1 << field.width:
            return _names(tree, field, preference)
    return choice(tree, lambda text: text, preference)


def _names(tree: Split[str] | str, field: g.Field, preference: Preference) -> g.Names:
    """The text of each value of the field. Of the values with one text, the preferred comes first."""
    raws: dict[str, list[int]] = {}
    for raw in range(1 << field.width):
        raws.setdefault(decide(tree, field.place(raw)), []).append(raw)
    entries = []
    for text, twins in raws.items():
        if len(twins) > 1:
            twins.sort(key=lambda raw: preference.rank(Cube(field.mask, field.place(raw))))
        entries += [(raw, text) for raw in twins]
    return g.Names(field, tuple(entries))


def modifier(tree: Split[str] | str, preference: Preference) -> g.Node:
    """Flags that no operand shows can cost a word its special spelling. A line must not set them that way."""
    printed, parsed = spelling(tree, preference), fixed(tree, layout.SCHEDULING, layout.PLAIN)
    if parsed == tree:
        return printed
    return g.choice(g.Arm(spelling(parsed, preference), use="parse"), g.Arm(printed, use="print"))


def choice(
    tree: Split[T] | T,
    build: Callable[[T], g.Node],
    preference: Preference,
    blank: g.Node | None = None,
    provisos: Sequence[g.Require] = (),
) -> g.Node:
    """Arms that lead to `blank` are parsed last, so that a lone predicate fills the first of two places.

    An arm for ordinary values also parses special ones, as in `[R2+0x0]`. Where other bits also pick
    the arm, that waits until no arm has matched the line exactly. It must meet the `provisos` to do so.
    """
    ordered = list(_preferred(list(paths(tree, build)), preference))
    if len(ordered) == 1:
        return ordered[0].node
    has_modes = any(cube.mask.bit_count() == 1 for cube in cubes_of(tree))
    arms: list[g.Arm] = []
    last: list[g.Arm] = []
    for path in ordered:
        node = join(*path.requires, path.node)
        if path.node == blank:
            arms.append(g.Arm(node, *path.cube, use="print"))
            last.append(g.Arm(node, *path.cube, use="parse"))
        elif blank is None and path.excludes and (has_modes or provisos):
            arms.append(g.Arm(join(*path.excludes, node), *path.cube))
            last.append(g.Arm(join(node, *provisos), *path.cube, use="parse"))
        else:
            arms.append(g.Arm(node, *path.cube))
    return g.Choice((*arms, *last))


def paths(tree: Split[T] | T, build: Callable[[Any], g.Node], way: Path = _ROOT) -> Iterator[Path]:
    """Each way to a leaf. The values of a field that lead to the same place share one."""
    if not isinstance(tree, Split):
        yield way._replace(node=build(tree))
        return
    mask = tree.cube.mask
    if mask.bit_count() == 1:
        yield from paths(tree.inside, build, way.within(mask, tree.cube.value))
        yield from paths(tree.outside, build, way.within(mask, mask ^ tree.cube.value))
        return
    field = field_of(mask)
    raws: dict[Split[T] | T, list[int]] = {}
    while isinstance(tree, Split) and tree.cube.mask == mask:
        raws.setdefault(tree.inside, []).append(field.raw(tree.cube.value))
        tree = tree.outside
    for inside, alike in raws.items():
        if len(alike) == 1:
            yield from paths(inside, build, way.within(mask, field.place(alike[0])))
        else:
            one_of = g.Require(field, tuple((raw, raw) for raw in sorted(alike)))
            yield from paths(inside, build, way._replace(requires=(*way.requires, one_of)))
    edges = [-1, *sorted(raw for alike in raws.values() for raw in alike), 1 << field.width]
    none_of = g.Require(field, tuple((low + 1, high - 1) for low, high in pairwise(edges) if high - low > 1))
    yield from paths(tree, build, way._replace(excludes=(*way.excludes, none_of)))


def _preferred(waiting: list[Path], preference: Preference) -> Iterator[Path]:
    """The paths by preference, except that none passes an earlier one that it overlaps."""
    ranks = {path.cube: preference.rank(path.cube) for path in waiting}
    while waiting:
        for at in sorted(range(len(waiting)), key=lambda at: ranks[waiting[at].cube]):
            mask, value = waiting[at].cube
            if all((value ^ other.cube.value) & mask & other.cube.mask for other in waiting[:at]):
                yield waiting.pop(at)
                break


def requirements(refused: Split[bool] | bool, preference: Preference) -> Iterator[g.Node]:
    """Nodes that fail where a tree says so. Independent conditions stay apart, so each has its own error."""
    while isinstance(refused, Split) and refused.outside is True and refused.cube.mask in _MESSAGES:
        yield _require(Split(refused.cube, False, True))
        refused = refused.inside
    if mask_of(cubes_of(refused)).bit_count() > _MAX_REQUIRE_BITS:
        yield choice(refused, lambda leaf: g.Invalid() if leaf else "", preference)
    elif refused is not False:
        yield _require(refused)


@cache
def _require(refused: Split[bool] | bool) -> g.Require:
    mask = mask_of(cubes_of(refused))
    field = g.Field(field_of(mask & layout.SCHEDULING).slices + field_of(mask & layout.OPERANDS).slices)
    ranges: list[tuple[int, int]] = []
    for is_refused, run in groupby(
        range(1 << field.width), key=lambda raw: decide(refused, field.place(raw))
    ):
        if not is_refused:
            raws = list(run)
            ranges.append((raws[0], raws[-1]))
    return g.Require(field, tuple(ranges), _MESSAGES.get(mask, ""))
