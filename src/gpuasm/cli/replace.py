"""`gpuasm replace`: a copy of a file with some of its modules replaced."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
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
    from gpuasm.containers.bare import machine_code_kind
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
        streams.require_no_work(output, writes="module" if machine_code_kind(library.data) else "library")
        patched = patch(library, edited, force=force)
        patched.warnings.extend(_dropped_edits(library, edited, output))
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


def _dropped_edits(library: "Library", edited: Mapping[str, bytes], output: str) -> list[str]:
    """A warning if an earlier run has left modules in `output` that this run does not put there again."""
    from gpuasm.api.module import open_library
    from gpuasm.api.patch import by_index

    if output == "-" or not os.path.isfile(output):
        return []
    replaced = by_index(library, edited)
    try:
        earlier = open_library(output)
        if [each.target for each in earlier.modules] != [each.target for each in library.modules]:
            return []
        kept = [index for index in range(len(library.modules)) if index not in replaced]
        dropped = [library.modules[index].name for index in _changed(library, earlier, kept)]
    except (Error, OSError):  # it is some other file
        return []
    if not dropped:
        return []
    names = dropped[0] + (f" and {len(dropped) - 1} more" if len(dropped) > 1 else "")
    advice = "to keep several edits, give all their modules in one run"
    return [f"{printable(output)} had an edit of {names}, which is now gone; {advice}"]


def _changed(old: "Library", new: "Library", indices: Sequence[int]) -> list[int]:
    """Those of the modules that differ. One that is stored as the same bytes need not be decompressed."""
    from zlib import crc32

    @cache  # modules that are compressed together share one place
    def is_stored_alike(offset: int, size: int) -> bool:
        return crc32(old.data[offset : offset + size]) == crc32(new.data[offset : offset + size])

    suspects = [i for i in indices if not is_stored_alike(old.modules[i].offset, old.modules[i].stored_size)]
    # Each file is read through in one go, because a compressed bundle can be read only from its start.
    before = {index: crc32(old.modules[index].data) for index in suspects}
    return [index for index in suspects if crc32(new.modules[index].data) != before[index]]


def _require_other_modules(first: "Library", current: "Library", edited: Mapping[str, bytes]) -> None:
    """A run that had its turn while this one waited must not have changed a module that this one changes."""
    from gpuasm.api.patch import by_index

    before = {path: first.modules[index] for index, path in by_index(first, edited).items()}
    for index, path in by_index(current, edited).items():
        if current.modules[index].data not in (before[path].data, edited[path]):
            problem = f"another run has just replaced this module in {current.path}, so nothing was written"
            raise Error(f"{printable(path)}: {problem}")
