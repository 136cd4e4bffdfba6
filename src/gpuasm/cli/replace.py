"""`gpuasm replace`: a copy of a file with some of its modules replaced."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from gpuasm.cli import streams
from gpuasm.cli.parser import Parser
from gpuasm.errors import Error, printable

if TYPE_CHECKING:
    from gpuasm.api.module import Library


def declare(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("modules", metavar="MODULE", nargs="+")
    parser.option(
        "-o", "--output", metavar="OUT", required=True, help="The patched file; it may be FILE itself."
    )
    parser.flag("-f", "--force", help="Accept what may break the host code, such as other parameters.")


def command(file: str, modules: Sequence[str], output: str, force: bool) -> None:
    """Put edited modules back, each by the name that extract gave it.

    Nothing else in the file moves. A module that has grown is compressed harder to fit its place.

    Example:
      gpuasm replace libcurand.so modules/libcurand.12.sm_90.cubin -o patched.so
    """
    from gpuasm.api.module import open_library
    from gpuasm.api.patch import patch
    from gpuasm.host import inplace

    for path in modules:
        streams.require_apart(path, output)
    library = open_library(streams.read_bytes(file), "<stdin>") if file == "-" else open_library(file)
    edited = {path: streams.read_bytes(path) for path in modules}
    if _is_in_place(file, output):
        with inplace.turn(file) as turn:
            current = open_library(file)
            _require_other_modules(library, current, edited)
            patched = patch(current, edited, force=force)
            with streams.output(output, like=file) as target:
                target.writelines(patched.pieces)
                turn.require_unchanged()
    else:
        patched = patch(library, edited, force=force)
        with streams.output(output, like=file) as target:
            target.writelines(patched.pieces)
    for warning in patched.warnings:
        streams.warn(warning)


def _is_in_place(file: str, output: str) -> bool:
    """By name too: another run may put a new file there between the two looks of `samefile`."""
    if "-" in (file, output) or not os.path.isfile(file):
        return False
    with suppress(OSError):
        return os.path.realpath(file) == os.path.realpath(output) or os.path.samefile(file, output)
    return False


def _require_other_modules(first: "Library", current: "Library", edited: Mapping[str, bytes]) -> None:
    """A run that had its turn while this one waited must not have changed a module that this one changes."""
    from gpuasm.api.patch import by_index

    before = {path: first.modules[index] for index, path in by_index(first, edited).items()}
    for index, path in by_index(current, edited).items():
        if current.modules[index].data not in (before[path].data, edited[path]):
            problem = f"another run has just replaced this module in {current.path}, so nothing was written"
            raise Error(f"{printable(path)}: {problem}")
