"""The bits of a word that its text leaves open: those that nvdisasm ignores, and the scheduling.

The hardware may read ignored bits, so they take the compiler's values. Where no compiler was seen to
emit an opcode, they come from the same opcode on a related target, and then from related opcodes.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import not_
from typing import NamedTuple

from gpuasm.isa import grammar as g
from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.choices import join
from gpuasm.solver.nvidia.labels import Label
from gpuasm.solver.nvidia.model import Model
from gpuasm.solver.nvidia.oracle import Verdict
from gpuasm.solver.nvidia.readers import Reader
from gpuasm.solver.nvidia.trees import (
    Conflict,
    Index,
    Split,
    both,
    cubes_of,
    grow,
    leaves_of,
    mask_of,
    relabel,
    restrict,
    union,
)

#: ptxas loads the descriptor of global memory into this uniform register unless it is short of them.
DEFAULT_DESCRIPTOR = 4
_DESCRIBED = "desc[<UR>]["


class Descriptor(NamedTuple):
    """A descriptor register, and the words that use it without printing it."""

    reader: Reader
    hides: Split[bool] | bool


@dataclass(frozen=True, slots=True)
class Defaults:
    word: int
    #: The bits of `word` that were seen in compiler output for this opcode and target.
    observed: int
    #: Bits that no line of the opcode shows.
    ignored_always: int
    #: Ignored bits whose value depends on the rest of the word.
    exceptions: list[tuple[int, Split[int] | int]]
    habits: Sequence[int]
    descriptor: Descriptor | None

    def hidden(self, mask: int) -> g.Node:
        observed, inferred = mask & self.observed, mask & ~self.observed
        return join(
            g.Hidden(observed, self.word & observed, "observed") if observed else "",
            g.Hidden(inferred, self.word & inferred, "inferred") if inferred else "",
        )


class _Habit(NamedTuple):
    word: int
    ignored: int


def solve_defaults(models: Mapping[int, Model], habits: Sequence[Sequence[int]]) -> dict[int, Defaults]:
    """`habits` has the compiler's words for this target, then those for related ones, commonest first."""
    own: dict[int, list[_Habit]] = defaultdict(list)
    borrowed: dict[int, list[_Habit]] = defaultdict(list)
    by_name: dict[str, list[_Habit]] = defaultdict(list)
    for rank, words in enumerate(habits):
        for word in words:
            opcode = word & layout.OPCODE
            model = models.get(opcode)
            if model and model.verdict(word) == Verdict.PRINTED:
                habit = _Habit(word, layout.OPERANDS & ~model.shown(word))
                by_opcode = own if rank == 0 else borrowed
                by_opcode[opcode].append(habit)
                by_name[model.spell(word)[0]].append(habit)
    found = {}
    for opcode, model in models.items():
        name = next(leaves_of(model.head[0].tree))
        twin = by_name[name[1:] if name.startswith("U") else "U" + name]
        found[opcode] = _defaults(opcode, model, own[opcode], borrowed[opcode], by_name[name], twin)
    return found


def _defaults(
    opcode: int,
    model: Model,
    own: list[_Habit],
    borrowed: list[_Habit],
    named: list[_Habit],
    twin: list[_Habit],
) -> Defaults:
    """`named` are habits of opcodes with the same mnemonic; `twin`, of its uniform or non-uniform twin."""
    labels = [label for column in model.columns for label in column.labels()]
    readers = [reader for label in labels for reader in label.readers]
    fields = model.fields
    spelt = mask_of(cube for facet in model.text_facets() for cube in cubes_of(facet.tree))
    word = opcode
    for reader in readers:  # where all else is silent, an unused register field names the zero register
        if reader.zero and reader.defaults:
            word = word & ~reader.mask | reader.defaults[0]
    family = [habit for habit in named if (habit.word ^ opcode) & layout.FAMILY == 0]
    # An operand of another kind takes other bits, so only the predicates' half of a twin says anything.
    twin = [_Habit(habit.word, habit.ignored & layout.PREDICATES) for habit in twin]
    for habit in reversed([*own, *borrowed, *family, *named, *twin]):
        word = word & ~habit.ignored | habit.word & habit.ignored
    descriptor = _descriptor(model)
    if descriptor:
        word = word & ~descriptor.reader.mask | descriptor.reader.field.place(DEFAULT_DESCRIPTOR)
    habits = own or borrowed
    is_late = _is_late(model, [habit.word for habit in own + borrowed + named])
    legal = own[0].word if own else model.specimen
    descriptor_bits = descriptor.reader.mask if descriptor else 0
    return Defaults(
        word | _scheduling(model, legal, is_late),
        observed=union(habit.ignored for habit in own),
        ignored_always=layout.OPERANDS & ~fields & ~spelt,
        exceptions=list(_exceptions(model, habits, word, descriptor_bits)),
        habits=[habit.word for habit in habits or family],
        descriptor=descriptor,
    )


def _exceptions(
    model: Model, habits: list[_Habit], word: int, named: int
) -> Iterator[tuple[int, Split[int] | int]]:
    """Ignored bits on which the compiler's words disagree, where the text tells which value it takes."""
    varying = union((habit.word ^ word) & habit.ignored for habit in habits) & ~named
    if not varying:
        return
    index = Index()
    index.extend([habit.word for habit in habits])
    cubes = sorted({cube for facet in model.text_facets() for cube in cubes_of(facet.tree)})
    groups: dict[tuple[int, int], int] = defaultdict(int)
    for bit in layout.set_bits(varying):
        ignoring = sum((habit.ignored >> bit & 1) << number for number, habit in enumerate(habits))
        odd = sum(((habit.word ^ word) >> bit & 1) << number for number, habit in enumerate(habits))
        groups[ignoring, odd & ignoring] |= 1 << bit
    for (ignoring, odd), mask in groups.items():
        conflicts: list[Conflict] = []
        telling = [(cube, index[cube]) for cube in cubes if not cube.mask & (varying | layout.SCHEDULING)]
        tree = grow(ignoring, [(word & mask, ~odd & ignoring), (~word & mask, odd)], telling, conflicts)
        if not conflicts:
            yield mask, tree


def _descriptor(model: Model) -> Descriptor | None:
    """Before Hopper, one bit only decides whether `desc[URn]` is printed: the register is used either way."""
    for column in model.columns:
        described = relabel(column.core.tree, _is_described)
        for cube in sorted(set(cubes_of(described))):
            plain = relabel(restrict(described, cube, False), not_)
            hides = both(restrict(described, cube, True), plain)
            if cube.mask & layout.ANNOTATIONS and hides:
                label = next(filter(_is_described, column.labels()))
                return Descriptor(label.readers[0], Split(cube, False, hides))
    return None


def _is_described(label: Label | None) -> bool:
    return label is not None and label.shape.startswith(_DESCRIBED)


def _is_late(model: Model, habits: list[int]) -> bool:
    """Whether its results or its reads complete at an unknown time."""
    if habits:
        barriers = layout.DEFAULT_BARRIERS
        return any(field.raw(habit) != layout.NO_BARRIER for habit in habits for field in barriers)

    def has(place: int, shape: str) -> bool:
        if place >= len(model.columns):
            return False
        return any(label.shape == shape for label in model.columns[place].labels())

    # Without compiler output, the sign is that it has no reuse cache. The uniform datapath never has one,
    # and there it is the lack of a register result.
    if has(0, "<UP>"):
        return not has(1, "<UR>")
    return not any(".reuse" in leaves_of(column.reuse.tree) for column in model.columns)


def _scheduling(model: Model, legal: int, is_late: bool) -> int:
    """Safe in any sequence of such lines: wait for every barrier, stall longest, and set barriers if late."""
    schedule = layout.WAIT.mask | layout.STALL.mask | layout.WRITE_BARRIER.mask | layout.READ_BARRIER.mask
    if is_late:
        for field, barrier in layout.DEFAULT_BARRIERS.items():
            tried = schedule & ~field.mask | field.place(barrier)
            if model.verdict(legal & layout.OPERATION | tried) == Verdict.PRINTED:
                schedule = tried
    return schedule
