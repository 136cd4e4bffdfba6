"""Picks a vendor's analyzer, and shows what it knows: the control-flow graph and the live registers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from gpuasm.api import vendors
from gpuasm.errors import printable
from gpuasm.isa.codec import Codec
from gpuasm.program import liveness
from gpuasm.program.graph import Graph
from gpuasm.program.records import Routine
from gpuasm.program.vendor import Analyzer

#: Within quotes, Graphviz gives a meaning to backslashes and to HTML's entities.
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
#: Longer text is wrapped: Graphviz cannot lay out a label as wide as the longest mangled names.
_DOT_WIDTH = 160


def analyzer(arch: str) -> Analyzer:
    """A fresh one, for one module."""
    if vendors.is_nvidia(arch):
        from gpuasm.nvidia.hazards.analyzer import Analyzer as Nvidia

        return Nvidia()
    from gpuasm.amd.hazards.analyzer import Analyzer as Amd

    return Amd()


def bare_routine(codec: Codec, code: bytes, address: int) -> Routine:
    return Routine(".text", codec, code, address)


def live_comments(analysis: Analyzer, routine: Routine, start: int) -> dict[int, str]:
    """A comment to end each line with, by `start` plus the instruction's offset in the routine."""
    graph, usage = analysis.graph(routine), analysis.usage(routine)
    comment = cache(lambda mask: f"  // live: {usage.layout.spell(mask) or 'none'}")
    taken = liveness.live(graph, usage)
    return {start + offset: comment(mask) for offset, mask in zip(graph.offsets, taken, strict=False)}


def live_remarks(module: bytes, arch: str, kernels: Sequence[str] = ()) -> Callable[[int], dict[int, str]]:
    """Gives a section's `live_comments` by offset, from its index. `kernels` are globs that pick routines."""
    from gpuasm.api.module import matches

    analysis = analyzer(arch)
    sections: dict[int, list[Routine]] = {}
    for routine in analysis.routines(module):
        if not kernels or matches(routine.name, kernels):
            sections.setdefault(routine.section, []).append(routine)

    def remarks(section: int) -> dict[int, str]:
        comments: dict[int, str] = {}
        for routine in sections.get(section, ()):
            comments |= live_comments(analysis, routine, routine.offset)
        return comments

    return remarks


def graphviz(graphs: Iterable[tuple[str, Routine, Graph]]) -> Iterator[str]:
    """One `digraph`, with a cluster under the given title for each routine."""
    start = 'digraph cfg {\n  node [shape=box, fontname="monospace"];\n'  # held back in case the input is bad
    for number, (title, routine, graph) in enumerate(graphs):
        yield f"{start}  subgraph cluster_{number} {{\n    label={_quoted(title)};\n"
        yield from _cluster(f"r{number}b", routine, graph)
        yield "  }\n"
        start = ""
    yield start + "}\n"


def _cluster(prefix: str, routine: Routine, graph: Graph) -> Iterator[str]:
    offsets, text = graph.offsets, routine.codec.engine.text
    for number, block in enumerate(graph.blocks):
        lines = []
        for index in range(block.first, block.end):
            address, code = graph.address_of(index), routine.code[offsets[index] : offsets[index + 1]]
            lines.append(_quoted(f"{address:04x}  {text(code, address)}", "\\l"))
        style = ", peripheries=2" if block.escapes else ""
        label = "\n      + ".join(lines)
        yield f"    {prefix}{number} [label={label}{style}];\n"
        for successor in block.successors:
            is_call = block.kind == "return" or (block.kind == "call" and not block.escapes)
            style = "dashed" if is_call else "solid" if successor == number + 1 else "bold"
            yield f"    {prefix}{number} -> {prefix}{successor} [style={style}];\n"


def _quoted(text: str, end: str = "") -> str:
    text = printable(text)
    lines = [text[at : at + _DOT_WIDTH].translate(_DOT_ESCAPES) for at in range(0, len(text), _DOT_WIDTH)]
    return '"' + '\\n" + "'.join(lines) + end + '"'
