"""`gpuasm stats`."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from gpuasm.cli import launching, options, streams
from gpuasm.cli.parser import Parser, UsageError
from gpuasm.cli.subjects import read_input
from gpuasm.errors import printable

if TYPE_CHECKING:
    from gpuasm.api.measuring import Stats

_PIPE_COLUMNS = 110


def declare(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("texts", metavar="ARG", nargs="*", default=[])
    options.several_targets(parser, "Only modules for this target or glob; or the target of a source.")
    options.kernels(parser)
    launching.shape(
        parser, "--block", "The threads of a block; by default, what the kernel declares, or 256."
    )
    launching.shape(parser, "--grid", "Run the kernel on so many blocks, as `gpuasm run` does.")
    launching.declare(parser)
    options.sources(parser)
    parser.flag("--lines", dest="with_lines", help="Add the figures of each instruction.")
    options.as_json(parser, "Write the figures as a JSON list.")
    parser.option("--html", metavar="PAGE", help="Write them as one self-contained page.")


def command(
    file: str,
    texts: Sequence[str],
    arches: Sequence[str],
    kernels: Sequence[str],
    block: list[int] | None,
    shared: int,
    grid: list[int] | None,
    seed: int,
    limit: int | None,
    ignore: Sequence[launching.Ignorable],
    include_dirs: Sequence[str],
    constants: dict[str, int],
    with_lines: bool,
    as_json: bool,
    html: str | None,
) -> None:
    """Show the occupancy, register pressure, instruction mix and cycles of each kernel and each loop.

    With --grid or ARGs, as for `gpuasm run`, it runs the kernel and adds each line's executions, sectors of
    global memory and conflicts in shared memory.

    Examples:
      gpuasm stats kernel.cubin --block 128
      gpuasm stats librocrand.so --arch gfx90a --kernel '*philox*' --html philox.html
      gpuasm stats saxpy.cubin --grid 4 --block 256 1000 2.0 random:1000 zeros:1000
    """
    from gpuasm.api import checking, measuring
    from gpuasm.cli import filters

    if block and not all(block):
        raise UsageError("--block needs at least one thread")
    if html and as_json:
        raise UsageError("give only one of --json and --html")
    for source in file, *texts:
        streams.require_apart(source, html or "-")
    streams.require_no_work(html or "-")
    name, setting = streams.shown_name(file), measuring.Setting(math.prod(block) if block else None, shared)
    if grid or texts:
        from gpuasm.cli import arrays

        arguments = [arrays.parse(text, position, seed) for position, text in enumerate(texts)]
        if not block or len(kernels) > 1 or len(arches) > 1:
            raise UsageError("a launch needs --block, and at most one --kernel and one --arch")
        glob, arch = next(iter(kernels), None), next(iter(arches), None)
        module, kernel = launching.Finder(glob, arch, include_dirs, constants, is_checked=False).find(file)
        launch = launching.Launch(grid or [1], block, shared, limit)
        report = launch.run(printable(name), module, kernel, arguments, {"ignore": ignore, "profile": True})
        subject = checking.of_module(module, name, "", is_alone=True)
        found, with_lines = measuring.measure([subject], setting._replace(report=report)), True
    else:
        subjects = measuring.subjects(read_input(file, arches, include_dirs, constants), name, arches)
        picked = filters.reporting(checking.with_kernels(subjects, kernels), kernels)
        found = measuring.measure(picked, setting, streams.warn)

    if html:
        from gpuasm.cli.figures.page import page

        with streams.output(html) as output:
            output.writelines(piece.encode(errors="replace") for piece in page(name, found))
    elif as_json:
        _write_json(found, with_lines)
    else:
        _write_text(found, with_lines)


def _write_json(found: Iterable["Stats"], with_lines: bool) -> None:
    import json

    import msgspec

    compact = json.dumps([each.as_json(with_lines=with_lines) for each in found])
    streams.say(msgspec.json.format(compact, indent=2))


def _write_text(found: Iterable["Stats"], with_lines: bool) -> None:
    import shutil

    from gpuasm.cli.figures import text, wording

    is_terminal = sys.stdout.isatty()
    columns = shutil.get_terminal_size().columns if is_terminal else _PIPE_COLUMNS
    methods: dict[tuple[str, str], None] = {}
    for each in found:
        streams.say("\n".join(text.lines(each, columns, with_listing=with_lines)))
        methods |= dict.fromkeys(wording.methods(each).items())
    streams.say("\n".join(text.footnotes(methods)) or "no code")
