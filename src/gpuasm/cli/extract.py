"""`gpuasm extract`: each module of a file as a file of its own."""

import os
from collections.abc import Sequence

import click

from gpuasm.cli import options, streams
from gpuasm.isa.errors import printable


@click.command("extract")
@click.argument("file", type=options.FILE)
@click.option(
    "-o",
    "--output",
    "folder",
    type=options.FOLDER,
    required=True,
    metavar="DIR",
    help="Where to write; made if missing.",
)
@options.arches
@click.option("--kernel", "globs", multiple=True, metavar="GLOB", help="Only modules with such a kernel.")
def command(file: str, folder: str, arches: Sequence[str], globs: Sequence[str]) -> None:
    """Unpack the GPU modules of a file, and print the path of each.

    \b
    Example:
      gpuasm extract libcurand.so --arch sm_90 --kernel '*Philox*' -o modules
    """
    from gpuasm.module import for_arches, with_kernels

    if folder == "-":
        raise click.UsageError("-o takes a folder, since each module is a file of its own")
    modules = for_arches(streams.read_modules(file), arches)
    for module in with_kernels(modules, globs):
        data, path = module.data, os.path.join(folder, module.name)
        os.makedirs(folder or ".", exist_ok=True)
        with streams.output(path) as output:
            output.write(data)
        click.echo(printable(path))
