"""`gpuasm cfg`."""

from typing import Any

from gpuasm.cli import options, streams, subjects
from gpuasm.cli.parser import Parser


def declare(parser: Parser) -> None:
    subjects.declare(parser)
    options.output(parser)


def command(file: str, output: str, **choice: Any) -> None:
    """Write the control-flow graph of a source, a module or a library as Graphviz text.

    Taken branches are bold, and calls and returns dashed. A block with a double border may go on in code
    that is not known.

    Example:
      gpuasm cfg kernel.cubin --kernel '*saxpy*' | dot -Tsvg -o saxpy.svg
    """
    from gpuasm.api.flow import graphviz

    streams.require_apart(file, output)
    streams.require_no_work(output)
    picked = subjects.picked(file, **choice)
    graphs = (
        (f"{subject.name}: {routine.name}".removeprefix(": "), routine)
        for subject in picked
        for routine in subject.routines
    )
    with streams.output(output) as out:
        out.writelines(text.encode() for text in graphviz(graphs))
