"""Sums up the costs of a function's instructions, for the whole and for each loop."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from os.path import basename
from typing import NamedTuple, Protocol

from gpuasm.program import loops
from gpuasm.program.routine import Routine
from gpuasm.program.stats.costs import CONTROL, MATRIX, NO_OP, Costs, Spill

#: Gives the file and the line that an address of the function comes from.
Locate = Callable[[int], tuple[str, int] | None]


class Counted(Protocol):
    """What the warps of a launch did at one instruction."""

    @property
    def executed(self) -> int: ...
    @property
    def sectors(self) -> int: ...
    @property
    def conflicts(self) -> int: ...


class Launch(NamedTuple):
    """What a run on the emulator has counted."""

    #: Warp instructions.
    executed: int = 0
    #: The 32-byte sectors of global memory that its accesses touched.
    sectors: int = 0
    #: The extra passes over the banks of shared memory.
    shared_conflicts: int = 0


@dataclass(frozen=True)
class Place:
    address: int
    instruction: str
    file: str | None
    line: int | None

    def __str__(self) -> str:
        return f"{self.address:#x}" + (f" ({basename(self.file)}:{self.line})" if self.file else "")


@dataclass(frozen=True)
class Pressure(Place):
    """The most vector registers that are in use at once, and the first instruction with so many."""

    peak: int
    #: The peak of each file by itself.
    files: Mapping[str, int]


@dataclass(frozen=True)
class StrictWait(Place):
    message: str


@dataclass(frozen=True)
class Spills:
    stores: int
    loads: int


@dataclass(frozen=True)
class LineFigures(Place):
    unit: str
    #: The vector registers in use.
    pressure: int
    issue_cycles: int
    bank_conflicts: int
    reused: int
    spill: Spill | None
    strict_wait: str | None
    #: As in `Launch`. None without a run on the emulator.
    executed: int | None
    sectors: int | None
    shared_conflicts: int | None


class Study:
    """The columns, with a value for each instruction, that the figures of one function share."""

    def __init__(
        self, routine: Routine, costs: Costs, locate: Locate, counts: Mapping[int, Counted] | None = None
    ) -> None:
        """`counts` are those of a launch, by address."""
        self.routine = routine
        self.costs = costs
        self._locate = locate
        self._counts = counts

    @cached_property
    def size(self) -> int:
        """The number of instructions, without the branch and the no-ops that pad the end."""
        graph, units = self.routine.graph, self.costs.units
        reached = max((graph.blocks[number].end for number in graph.reachable()), default=0)
        size = self.routine.count
        while size > reached and units[size - 1] in (NO_OP, CONTROL):
            size -= 1
        return size

    @cached_property
    def live(self) -> dict[str, list[int]]:
        """How many registers are in use, for each file that the function uses."""
        layout = self.routine.usage.layout
        found: dict[str, list[int]] = {}
        for file in (*self.costs.vector_files, *self.costs.other_files):
            members = layout.file_mask(file)
            counts = [(mask & members).bit_count() for mask in self.routine.live]
            if any(counts) or not found:
                found[file] = counts
        return found

    @cached_property
    def pressure(self) -> list[int]:
        columns = [counts for file, counts in self.live.items() if file in self.costs.vector_files]
        return list(map(sum, zip(*columns, strict=True)))

    @cached_property
    def launch(self) -> list[Launch] | None:
        if self._counts is None:
            return None
        counts = [self._counts.get(self.routine.address_of(index)) for index in range(self.routine.count)]
        return [Launch(each.executed, each.sectors, each.conflicts) if each else Launch() for each in counts]

    def place(self, index: int) -> tuple[int, str, str | None, int | None]:
        """The fields of a `Place`."""
        address = self.routine.address_of(index)
        file, line = self._locate(address) or (None, None)
        return address, self.routine.text(index), file, line

    def line(self, index: int) -> LineFigures:
        costs = self.costs
        executed, sectors, conflicts = self.launch[index] if self.launch else (None, None, None)
        return LineFigures(
            *self.place(index),
            unit=costs.units[index],
            pressure=self.pressure[index],
            issue_cycles=costs.cycles[index],
            bank_conflicts=costs.bank_conflicts.get(index, 0),
            reused=costs.reused.get(index, 0) if costs.reused else 0,
            spill=costs.spills.get(index),
            strict_wait=costs.strict_waits.get(index),
            executed=executed,
            sectors=sectors,
            shared_conflicts=conflicts,
        )


class Figures:
    """The sums over some instructions of a function. Each counts once, however often it may run."""

    def __init__(self, study: Study) -> None:
        self._study = study

    @cached_property
    def _indices(self) -> Sequence[int]:
        return range(self._study.size)

    @property
    def instructions(self) -> int:
        return len(self._indices)

    @cached_property
    def mix(self) -> dict[str, int]:
        """How many instructions go to each unit, the busiest first."""
        return dict(Counter(map(self._study.costs.units.__getitem__, self._indices)).most_common())

    @cached_property
    def pressure(self) -> Pressure:
        study = self._study
        index = max(self._indices, key=study.pressure.__getitem__)
        files = {file: max(map(counts.__getitem__, self._indices)) for file, counts in study.live.items()}
        return Pressure(*study.place(index), study.pressure[index], files)

    @cached_property
    def spills(self) -> Spills:
        counts = Counter(map(self._study.costs.spills.get, self._indices))
        return Spills(counts["store"], counts["load"])

    @cached_property
    def issue_cycles(self) -> int:
        return sum(map(self._study.costs.cycles.__getitem__, self._indices))

    @cached_property
    def matrix_cycles(self) -> int | None:
        """How long the matrix unit works. None if the code does not tell."""
        if MATRIX not in self.mix:
            return 0
        total = 0
        for index in self._indices:
            cycles = self._study.costs.matrix_cycles.get(index, 0)
            if cycles is None:
                return None
            total += cycles
        return total

    @property
    def matrix_share(self) -> float | None:
        """The part of the issue cycles in which the matrix unit is busy, from 0 to 1."""
        if self.matrix_cycles is None:
            return None
        return round(self.matrix_cycles / max(self.issue_cycles, self.matrix_cycles, 1), 3)

    @cached_property
    def bank_conflicts(self) -> int:
        return self._sum(self._study.costs.bank_conflicts)

    @cached_property
    def reused(self) -> int | None:
        """The sources that come from the reuse cache. None on AMD, which has none."""
        reused = self._study.costs.reused
        return None if reused is None else self._sum(reused)

    @cached_property
    def strict_waits(self) -> list[StrictWait]:
        waits = self._study.costs.strict_waits
        return [StrictWait(*self._study.place(at), waits[at]) for at in self._indices if at in waits]

    @cached_property
    def launch(self) -> Launch | None:
        """None unless a launch was given."""
        if not self._study.launch:
            return None
        rows = [self._study.launch[index] for index in self._indices]
        return Launch(*(sum(column) for column in zip(*rows, strict=True)))

    @property
    def lines(self) -> list[LineFigures]:
        return list(map(self._study.line, self._indices))

    def as_json(self) -> dict[str, object]:
        return {
            "instructions": self.instructions,
            "mix": self.mix,
            "issue_cycles": self.issue_cycles,
            "matrix_cycles": self.matrix_cycles,
            "matrix_share": self.matrix_share,
            "bank_conflicts": self.bank_conflicts,
            "reused": self.reused,
            "pressure": asdict(self.pressure),
            "spills": asdict(self.spills),
            "strict_waits": [asdict(each) for each in self.strict_waits],
            "launch": self.launch._asdict() if self.launch else None,
        }

    def _sum(self, column: Mapping[int, int]) -> int:
        return sum(column.get(index, 0) for index in self._indices) if column else 0


class LoopFigures(Figures):
    """The figures of a loop, with the loops inside it. Control enters at `address`; `depth` counts from 1."""

    def __init__(self, study: Study, cycle: loops.Cycle, depth: int) -> None:
        super().__init__(study)
        self._cycle = cycle
        graph = study.routine.graph
        self.address = graph.address_of(graph.blocks[cycle.header].first)
        self.depth = depth
        #: The addresses of its basic blocks.
        self.blocks = [graph.address_of(graph.blocks[number].first) for number in cycle.blocks]

    def __repr__(self) -> str:
        return f"<LoopFigures {self.address:#x}: {self.instructions} instructions>"

    @cached_property
    def _indices(self) -> Sequence[int]:
        blocks = [self._study.routine.graph.blocks[number] for number in self._cycle.blocks]
        return [index for block in blocks for index in range(block.first, block.end)]

    def as_json(self) -> dict[str, object]:
        return {"address": self.address, "depth": self.depth, **super().as_json()}


class BlockFigures(Figures):
    """The figures of a basic block. It and its `successors` are known by their addresses."""

    def __init__(self, study: Study, number: int) -> None:
        super().__init__(study)
        graph = study.routine.graph
        self._block = graph.blocks[number]
        self.address = graph.address_of(self._block.first)
        starts = [graph.blocks[each].first for each in self._block.successors]
        self.successors = [graph.address_of(start) for start in starts if start < study.size]

    @cached_property
    def _indices(self) -> Sequence[int]:
        return range(self._block.first, min(self._block.end, self._study.size))


def of_blocks(study: Study) -> list[BlockFigures]:
    blocks = study.routine.graph.blocks
    return [BlockFigures(study, number) for number, block in enumerate(blocks) if block.first < study.size]


def of_loops(study: Study) -> Iterator[LoopFigures]:
    """Each comes before the loops inside it."""
    depths: list[int] = []
    for cycle in loops.find(study.routine.graph):
        depths.append(1 if cycle.parent is None else depths[cycle.parent] + 1)
        yield LoopFigures(study, cycle, depths[-1])
