"""`gpuasm extract`: each module of a file as a file of its own."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser, UsageError
from gpuasm.errors import Error, printable

if TYPE_CHECKING:
    from gpuasm.api.module import Module


def declare(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.option(
        "-o", "--output", dest="folder", metavar="DIR", required=True, help="Where to write; made if missing."
    )
    options.several_targets(parser)
    options.kernels(parser, "Only modules with such a kernel.")
    parser.flag("-f", "--force", help="Overwrite files that differ from their modules.")


def command(file: str, folder: str, arches: Sequence[str], kernels: Sequence[str], force: bool) -> None:
    """Unpack the GPU modules of a file, and print the path of each.

    If DIR has a file of a module's name with other contents, such as an edit, nothing is written.

    Example:
      gpuasm extract libcurand.so --arch sm_90 --kernel '*Philox*' -o modules
    """
    from gpuasm.api.module import for_arches, with_kernels
    from gpuasm.cli import filters

    if folder == "-":
        raise UsageError("-o takes a folder, since each module is a file of its own")
    streams.require_folder(folder)
    modules = for_arches(streams.read_modules(file), arches)
    chosen = {os.path.join(folder, module.name): module for module in with_kernels(modules, kernels)}
    edits = [] if force else [path for path, module in chosen.items() if _differs(path, module)]
    if edits:
        others = f" and {len(edits) - 1} more" if len(edits) > 1 else ""
        problem = "already there with other contents; pick another folder, or overwrite with --force"
        raise Error(f"{printable(edits[0])}{others}: {problem}")
    for path, module in chosen.items():
        data = module.data
        os.makedirs(folder or ".", exist_ok=True)
        with streams.output(path) as output:
            output.write(data)
        streams.say(printable(path))
    filters.report(modules, arches, kernels)


def _differs(path: str, module: "Module") -> bool:
    if not os.path.isfile(path):
        return False
    data = module.data
    return os.path.getsize(path) != len(data) or streams.read_bytes(path) != data
