"""The figures as one page that needs no other file and runs no script. Its template escapes all text."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import jinja2

from gpuasm import __version__
from gpuasm.api.measuring import Stats
from gpuasm.cli.figures import drawing, wording
from gpuasm.errors import printable
from gpuasm.host.demangle import demangle
from gpuasm.program.stats.figures import LineFigures

_PLOT_COLUMNS = 400
#: A module can name any file as its source. So that a page gives no other away, only these are read.
_SOURCE_SUFFIXES = (
    *(".cu", ".cuh", ".hip", ".cl", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inl", ".inc"),
    *(".py", ".rs", ".jl", ".f90", ".ptx", ".ll", ".s", ".asm", ".sass", ".amd"),
)
_LARGEST_SOURCE = 64 << 20
_LONGEST_LINE = 240


class Section(NamedTuple):
    """What the template shows of one function."""

    stats: Stats
    graph: drawing.Drawing
    #: By the address of each block: its lines, and how many loops lie around it.
    lines: dict[int, list[LineFigures]]
    depths: Counter[int]
    #: The line with the highest pressure in each column of the plot.
    plot: list[LineFigures]


def page(file: str, found: Iterable[Stats]) -> Iterator[str]:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "cell": wording.cell, "basename": os.path.basename}
    functions, read = list(found), cache(_read_source)

    def source_text(line: LineFigures) -> str:
        texts = read(line.file) if line.file else []
        return texts[line.line - 1].strip()[:_LONGEST_LINE] if line.line and line.line <= len(texts) else ""

    return environment.get_template("page.html").generate(
        file=file,
        version=__version__,
        functions=functions,
        titles=demangle([each.name for each in functions]),
        sections=map(_section, functions),
        source_text=source_text,
        wording=wording,
        drawing=drawing,
    )


def _section(stats: Stats) -> Section:
    lines = {block.address: block.lines for block in stats.blocks}
    every = [line for own in lines.values() for line in own]
    return Section(
        stats,
        drawing.draw({block.address: block.successors for block in stats.blocks}),
        lines,
        Counter(address for loop in stats.loops for address in loop.blocks),
        [every[index] for index in wording.peaks(stats.pressures, _PLOT_COLUMNS)],
    )


def _read_source(path: str) -> list[str]:
    """No lines for a file that is not there, or that is no source."""
    try:
        path = os.path.realpath(path)
        is_source = path.lower().endswith(_SOURCE_SUFFIXES) and os.path.isfile(path)
        if not is_source or os.path.getsize(path) > _LARGEST_SOURCE:
            return []
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read().expandtabs().split("\n")
    except (OSError, ValueError):
        return []
