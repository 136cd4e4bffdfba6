"""Shows a routine's control-flow graph, its live registers and its source lines."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from typing import TYPE_CHECKING

from gpuasm.api.globs import matches
from gpuasm.elf.records import Remarks
from gpuasm.errors import printable
from gpuasm.program.routine import Binary, Routine

if TYPE_CHECKING:
    from gpuasm.elf.dwarf.locations import Locations

#: Within quotes, Graphviz gives a meaning to backslashes and to HTML's entities.
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
#: Longer text is wrapped: Graphviz cannot lay out a label as wide as the longest mangled names.
_DOT_WIDTH = 160


def live_comments(routine: Routine, start: int) -> dict[int, str]:
    """A comment to end each line with, by `start` plus the instruction's offset in the routine."""
    layout = routine.usage.layout
    comment = cache(lambda mask: f"  // live: {layout.spell(mask) or 'none'}")
    masks = zip(routine.scan.offsets, routine.live, strict=False)
    return {start + offset: comment(mask) for offset, mask in masks}


def line_comments(routine: Routine, locations: "Locations") -> dict[int, str]:
    """By offset in the section, a comment for each instruction at which the source line changes."""
    if not locations:
        return {routine.offset: "  // no line table; compile with -lineinfo or -g"}
    offsets = [routine.offset + offset for offset in routine.scan.offsets[:-1]]
    runs = groupby(offsets, partial(locations.at, routine.section))
    return {next(run): f"  // {location or 'no source line'}" for location, run in runs}


def remarks_on(binary: Binary, kernels: Sequence[str], *, live: bool, lines: bool) -> Remarks:
    """Gives a section's comments by offset, from its index. `kernels` are globs that pick routines."""
    locations = binary.locations if lines else None
    sections: dict[int, list[Routine]] = {}
    for routine in binary.routines:
        if not kernels or matches(routine.name, kernels):
            sections.setdefault(routine.section, []).append(routine)

    def remarks(section: int) -> dict[int, str]:
        comments: dict[int, str] = {}
        for routine in sections.get(section, ()):
            if live:
                comments |= live_comments(routine, routine.offset)
            if locations is not None:
                for offset, comment in line_comments(routine, locations).items():
                    comments[offset] = comments.get(offset, "") + comment
        return comments

    return remarks


def graphviz(routines: Iterable[tuple[str, Routine]]) -> Iterator[str]:
    """One `digraph`, with a cluster under the given title for each routine."""
    start = 'digraph cfg {\n  node [shape=box, fontname="monospace"];\n'  # held back in case the input is bad
    for number, (title, routine) in enumerate(routines):
        yield f"{start}  subgraph cluster_{number} {{\n    label={_quoted(title)};\n"
        yield from _cluster(f"r{number}b", routine)
        yield "  }\n"
        start = ""
    yield start + "}\n"


def _cluster(prefix: str, routine: Routine) -> Iterator[str]:
    for number, block in enumerate(routine.graph.blocks):
        lines = []
        for index in range(block.first, block.end):
            lines.append(_quoted(f"{routine.address_of(index):04x}  {routine.text(index)}", "\\l"))
        style = ", peripheries=2" if block.escapes else ""
        label = "\n      + ".join(lines)
        yield f"    {prefix}{number} [label={label}{style}];\n"
        for successor in block.successors:
            is_call = block.kind == "return" or (block.kind == "call" and not block.escapes)
            style = "solid" if successor == number + 1 else "bold"
            if is_call:
                style = "dashed"
            yield f"    {prefix}{number} -> {prefix}{successor} [style={style}];\n"


def _quoted(text: str, end: str = "") -> str:
    text = printable(text)
    lines = [text[at : at + _DOT_WIDTH].translate(_DOT_ESCAPES) for at in range(0, len(text), _DOT_WIDTH)]
    return '"' + '\\n" + "'.join(lines) + end + '"'
