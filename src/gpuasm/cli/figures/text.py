"""The figures of a function as lines for a terminal."""

from collections.abc import Iterator, Mapping, Sequence

from gpuasm.api.measuring import Stats
from gpuasm.cli.figures import wording
from gpuasm.cli.terminal import styled
from gpuasm.errors import printable
from gpuasm.program.stats.figures import Figures, LineFigures

_LABEL_WIDTH, _CELL_WIDTH = 22, 13
_PLOT_WIDTH, _PLOT_HEIGHT = 64, 3
#: From empty to full.
_BARS = " ▁▂▃▄▅▆▇█"
#: The JSON has the rest.
_MOST_WAITS = 10


def lines(stats: Stats, columns: int, *, with_listing: bool) -> Iterator[str]:
    title = printable(": ".join(filter(None, [stats.module, stats.name])))
    yield f"{styled(title, 'bold')} ({stats.arch})"
    for label, sentence in wording.summary(stats):
        yield f"  {label:11}{printable(sentence)}"
    yield from _plot(stats)
    yield from _tables(stats, max((columns - _LABEL_WIDTH - 2) // (_CELL_WIDTH + 1), 1))
    if with_listing:
        yield ""
        yield from _listing(stats)
    elif stats.strict_waits:
        yield ""
        for wait in stats.strict_waits[:_MOST_WAITS]:
            yield printable(f"  strict wait at {wait}: {wait.message}")
        if len(stats.strict_waits) > _MOST_WAITS:
            yield f"  and {len(stats.strict_waits) - _MOST_WAITS} more, which --lines shows"
    yield ""


def footnotes(methods: Mapping[tuple[str, str], None]) -> Iterator[str]:
    if methods:
        yield f"{wording.ESTIMATE} marks an estimate:"
    for name, method in methods:
        yield styled(f"  {name}: {method}", "dim")


def _plot(stats: Stats) -> Iterator[str]:
    """The pressure from the first instruction to the last. A column shows the peak of those that it spans."""
    values, peak = stats.pressures, max(stats.pressure.peak, 1)
    steps = len(_BARS) - 1
    heights = [round(values[at] * steps * _PLOT_HEIGHT / peak) for at in wording.peaks(values, _PLOT_WIDTH)]
    for row in reversed(range(_PLOT_HEIGHT)):
        bars = "".join(_BARS[min(max(height - row * steps, 0), steps)] for height in heights)
        mark = {_PLOT_HEIGHT - 1: stats.pressure.peak, 0: 0}.get(row, "")
        yield f"  {mark:>9} │{styled(bars.rstrip(), 'cyan')}"


def _tables(stats: Stats, room: int) -> Iterator[str]:
    """A column for the whole and for each loop, in as many tables as the screen needs."""
    columns: list[tuple[str, Figures]] = [("all", stats)]
    columns += [(wording.title(loop), loop) for loop in stats.loops]
    for start in range(0, len(columns), room):
        titles, figures = zip(*columns[start : start + room], strict=True)
        yield ""
        yield styled(_row("", titles), "bold")
        for label, cells in wording.table(stats, figures):
            if any(cells):
                yield _row(label, cells)


def _row(label: str, cells: Sequence[str]) -> str:
    return (f"  {label:{_LABEL_WIDTH}}" + "".join(f" {cell:>{_CELL_WIDTH}}" for cell in cells)).rstrip()


def _listing(stats: Stats) -> Iterator[str]:
    titles = ["live", f"cycles{wording.ESTIMATE}"]
    if stats.launch:
        titles += "executed", "sectors", f"conflicts{wording.ESTIMATE}"
    yield styled(f"  address {' '.join(titles)}", "bold")
    for line in stats.lines:
        values = (
            line.pressure,
            line.issue_cycles,
            line.executed,
            line.sectors or None,
            line.shared_conflicts or None,
        )
        cells = (wording.cell(value).rjust(len(title)) for title, value in zip(titles, values, strict=False))
        yield f"   {line.address:06x} {' '.join(cells)}  {line.instruction}{_remarks(line)}"


def _remarks(line: LineFigures) -> str:
    remarks = "; ".join(wording.remarks(line))
    return styled(f"  // {remarks}", "yellow") if remarks else ""
