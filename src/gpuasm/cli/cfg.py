"""`gpuasm cfg`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from gpuasm.cli import options, streams
from gpuasm.cli.subjects import takes_subjects

if TYPE_CHECKING:
    from gpuasm.api.checking import Subject


@click.command("cfg")
@takes_subjects
@options.output
def command(name: str, subjects: Iterable["Subject"], output: str) -> None:
    """Write the control-flow graph of a source, a module or a library as Graphviz text.

    Taken branches are bold, and calls and returns dashed. A block with a double border may go on in code
    that is not known.

    \b
    Example:
      gpuasm cfg kernel.cubin --kernel '*saxpy*' | dot -Tsvg -o saxpy.svg
    """
    from gpuasm.api.flow import graphviz

    streams.require_no_work(output)
    graphs = (
        (f"{subject.name}: {routine.name}".removeprefix(": "), routine)
        for subject in subjects
        for routine in subject.routines
    )
    with streams.output(output) as file:
        file.writelines(text.encode() for text in graphviz(graphs))
