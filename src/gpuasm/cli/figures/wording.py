"""The sentences and the tables that the terminal and the page share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from gpuasm.api.measuring import Stats
from gpuasm.program.stats.figures import Figures, LineFigures, LoopFigures
from gpuasm.program.stats.occupancy import Occupancy, spell

#: Ends the label of an estimate.
ESTIMATE = "~"
_IN_BYTES = "shared memory", "local memory", "LDS", "scratch"


class Row(NamedTuple):
    label: str
    #: The name of its method in `Stats.estimates`, if it may have one.
    figure: str
    value: Callable[[Figures], int | str | None]


def _share(figures: Figures) -> str | None:
    if figures.matrix_share is None:
        return "unknown"
    return f"{figures.matrix_share:.0%}" if figures.matrix_cycles else None


_ROWS = [
    Row("instructions", "", lambda each: each.instructions),
    Row("peak pressure", "", lambda each: each.pressure.peak),
    Row("  at", "", lambda each: f"{each.pressure.address:#x}"),
    Row("  on line", "", lambda each: each.pressure.line and str(each.pressure.line)),
    Row("spill stores", "spills", lambda each: each.spills.stores),
    Row("spill loads", "spills", lambda each: each.spills.loads),
    Row("issue cycles", "issue_cycles", lambda each: each.issue_cycles),
    Row("matrix unit busy", "matrix_share", _share),
    Row("bank conflicts", "bank_conflicts", lambda each: each.bank_conflicts),
    Row("reused sources", "reused", lambda each: each.reused),
    Row("strict waits", "strict_waits", lambda each: len(each.strict_waits)),
    Row("executed", "", lambda each: each.launch and each.launch.executed),
    Row("global sectors", "", lambda each: each.launch and each.launch.sectors),
    Row("shared conflicts", "shared_conflicts", lambda each: each.launch and each.launch.shared_conflicts),
]


def rows(stats: Stats) -> list[Row]:
    """Those that apply to a function, with the instruction mix under the number of instructions."""
    mix = [Row(f"  {unit}", "", _count_of(unit)) for unit in stats.mix]
    return [row for row in (_ROWS[0], *mix, *_ROWS[1:]) if row.value(stats) is not None]


def _count_of(unit: str) -> Callable[[Figures], int | None]:
    return lambda figures: figures.mix.get(unit)


def table(stats: Stats, columns: Sequence[Figures]) -> Iterator[tuple[str, list[str]]]:
    for row in rows(stats):
        label = f"{row.label} {ESTIMATE}" if row.figure in stats.estimates else row.label
        yield label, [cell(row.value(each)) for each in columns]


def methods(stats: Stats) -> dict[str, str]:
    """Those of the estimates that are shown, by the figure's name."""
    shown = {"occupancy", *(row.figure for row in rows(stats))}
    return {name.replace("_", " "): method for name, method in stats.estimates.items() if name in shown}


def cell(value: int | str | None) -> str:
    return f"{value:,}" if isinstance(value, int) else value or ""


def summary(stats: Stats) -> Iterator[tuple[str, str]]:
    """What holds for the function as a whole, each with its label."""
    if stats.resources:
        yield "resources", ", ".join(amounts(stats.resources))
    if stats.occupancy:
        label = f"occupancy {ESTIMATE}" if "occupancy" in stats.estimates else "occupancy"
        yield label, _occupancy(stats.occupancy)
        yield "next step", _next_step(stats.occupancy)
    files = ", ".join(f"{count} {file}" for file, count in stats.pressure.files.items())
    yield "pressure", f"{stats.pressure.peak} registers at {stats.pressure}; peaks by file: {files}"


def amounts(resources: Mapping[str, int]) -> Iterator[str]:
    for name, count in resources.items():
        noun, rest = ("bytes", f" of {name}") if name in _IN_BYTES else (name, "")
        yield f"{count:,} {noun.removesuffix('s') if count == 1 else noun}{rest}"


def _occupancy(occupancy: Occupancy) -> str:
    size = f"{occupancy.threads} threads" + (" (assumed; give --block)" if occupancy.is_assumed else "")
    if not occupancy.waves:
        return f"a block of {size} cannot start, because of its {occupancy.limiter}"
    full = f"{occupancy.waves} of {occupancy.most_waves} warps"
    if occupancy.measure == "waves":
        full = f"of {occupancy.most_waves}"
    return f"{occupancy} ({full}) with {size}, limited by {occupancy.limiter}"


def _next_step(occupancy: Occupancy) -> str:
    if occupancy.next is None:
        return "none; fewer registers or bytes gain nothing at this size of block"
    return f"free {' and '.join(amounts(occupancy.to_free))} for {spell(occupancy.measure, occupancy.next)}"


def remarks(line: LineFigures) -> Iterator[str]:
    if line.spill:
        yield f"spill {line.spill}"
    if line.bank_conflicts:
        yield "bank conflict"
    if line.strict_wait:
        yield line.strict_wait


def peaks(values: Sequence[int], most: int) -> list[int]:
    """For a plot of at most so many columns: where in `values` the largest of each column is."""
    width = min(len(values), most)
    edges = [len(values) * column // width for column in range(width + 1)]
    return [max(range(start, end), key=values.__getitem__) for start, end in pairwise(edges)]


def title(loop: LoopFigures) -> str:
    return f"{'loop' if loop.depth == 1 else 'inner'} {loop.address:#x}"
