"""`gpuasm replace`: a copy of a file with some of its modules replaced."""

from collections.abc import Sequence

import click

from gpuasm.cli import options, streams


@click.command("replace")
@click.argument("file", type=options.FILE)
@click.argument("modules", metavar="MODULE...", nargs=-1, required=True, type=options.FILE)
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    required=True,
    metavar="OUT",
    help="The patched file; it may be FILE itself.",
)
def command(file: str, modules: Sequence[str], output: str) -> None:
    """Put edited modules back, each by the name that extract gave it.

    Nothing else in the file moves. A module that has grown is compressed harder to fit its place.

    \b
    Example:
      gpuasm replace libcurand.so modules/libcurand.12.sm_90.cubin -o patched.so
    """
    from gpuasm.api import patch
    from gpuasm.api.module import open_library

    for path in modules:
        streams.require_apart(path, output)
    library = open_library(streams.read_bytes(file), "<stdin>") if file == "-" else open_library(file)
    patched = patch.replace(library, {path: streams.read_bytes(path) for path in modules})
    with streams.output(output, like=file) as target:
        target.writelines(patched.pieces)
    for warning in patched.warnings:
        streams.warn(warning)
