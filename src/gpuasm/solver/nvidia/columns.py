"""Sorts an opcode's labels into ordered columns, such that a line has at most one label from each."""

from collections.abc import Iterable, Iterator, Sequence

from gpuasm.solver.nvidia.labels import Label
from gpuasm.solver.nvidia.lexer import Section


def arrange(lines: Iterable[Sequence[Label]], swaps: Sequence[tuple[Label, Label]]) -> list[list[Label]]:
    """The columns in print order. `swaps` are labels seen to replace each other, the surest first.

    Labels join unless one must print before the other. Nothing is kept from earlier calls, so a join that
    new lines contradict is undone.
    """
    later: dict[Label, int] = {}
    for line in lines:
        following = 0
        for label in reversed(line):
            later[label] = later.get(label, 0) | following
            following |= 1 << label.number
    columns = []
    for section in Section:
        labels = sorted(
            (label for label in later if label.section == section), key=lambda label: label.number
        )
        order = _Order(labels, later)
        for first, second in _kin(labels, swaps):
            order.join(first, second)
        columns += order.columns()
    return columns


def _kin(labels: list[Label], swaps: Sequence[tuple[Label, Label]]) -> Iterator[tuple[Label, Label]]:
    """Pairs that probably share a column, likeliest first."""
    numeric = [label for label in labels if label.mask]
    overlapping: list[tuple[Label, Label]] = []
    for at, label in enumerate(numeric):
        overlapping += [(other, label) for other in numeric[:at] if other.mask & label.mask]
    yield from ((first, second) for first, second in overlapping if first.shape == second.shape)
    yield from swaps
    yield from overlapping
    names = [label for label in labels if not label.mask]
    by_causes: dict[int, Label] = {}
    for label in names:
        yield from ((other, label) for causes, other in by_causes.items() if causes & label.causes)
        by_causes.setdefault(label.causes, label)
    if labels and labels[0].section == Section.GUARD:
        yield from ((labels[0], label) for label in labels)


class _Order:
    """Groups of labels under a partial order, both as sets of label numbers."""

    def __init__(self, labels: list[Label], later: dict[Label, int]) -> None:
        self._group = {label: label.number for label in labels}
        self._members = {label.number: [label] for label in labels}
        self._sets = {label.number: 1 << label.number for label in labels}
        within = sum(self._sets.values())
        self._later = {label.number: later[label] & within for label in labels}
        for middle, reached in self._later.items():
            if reached:
                self._reach(1 << middle, reached)

    def _reach(self, through: int, reached: int) -> None:
        for group, later in self._later.items():
            if later & through:
                self._later[group] = later | reached

    def join(self, first: Label, second: Label) -> None:
        kept, gone = self._group.get(first), self._group.get(second)
        if kept is None or gone is None or kept == gone:
            return
        if self._later[kept] & self._sets[gone] or self._later[gone] & self._sets[kept]:
            return
        kept, gone = min(kept, gone), max(kept, gone)
        for label in self._members[gone]:
            self._group[label] = kept
        self._members[kept] += self._members.pop(gone)
        self._sets[kept] |= self._sets.pop(gone)
        self._later[kept] |= self._later.pop(gone)
        self._reach(self._sets[kept], self._sets[kept] | self._later[kept])

    def columns(self) -> list[list[Label]]:
        for label, group in self._group.items():
            label.column = self._sets[group]
        groups = sorted(self._members, key=lambda group: -self._later[group].bit_count())
        return [sorted(self._members[group], key=lambda label: label.number) for group in groups]
