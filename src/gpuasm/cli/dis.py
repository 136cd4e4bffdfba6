"""`gpuasm dis`."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from gpuasm.api import backend
from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser, UsageError
from gpuasm.cli.progress import progress_bar
from gpuasm.cli.terminal import wants_colour

if TYPE_CHECKING:
    from gpuasm.api.checking import Subject

Style = Literal["exact", "vendor", "llvm"]


def declare(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE")
    options.output(parser)
    options.several_targets(parser, "Only modules for this target or glob; with --raw, the code's target.")
    options.kernels(parser)
    parser.option(
        "--style",
        metavar="STYLE",
        choices=["exact", "vendor", "llvm"],
        default="exact",
        help="exact: source that builds the same file (the default); vendor: a listing; llvm: for clang.",
    )
    parser.flag("--live", help="End each instruction's line with the registers that are in use.")
    parser.flag("--lines", help="Show the source lines of code compiled with -lineinfo or -g.")
    options.as_json(parser, "Write structured instructions in place of text.")
    parser.flag("-f", "--force", help="Overwrite a source that has been edited.")
    options.bare_code(parser, "FILE is bare code.")


def command(
    file: str,
    output: str,
    arches: Sequence[str],
    kernels: Sequence[str],
    style: Style,
    live: bool,
    lines: bool,
    as_json: bool,
    force: bool,
    raw: bool,
    features: str,
    address: int,
) -> None:
    """Disassemble a cubin, a code object, a library that holds them, or bare code.

    Examples:
      gpuasm dis kernel.cubin -o kernel.s
      gpuasm dis libcurand.so --arch sm_90 --kernel '*Philox*' --style vendor
      gpuasm dis --raw --arch gfx1100 code.bin
    """
    options.check_bare_code(raw, features, address)
    if raw and (len(arches) != 1 or kernels or lines):
        raise UsageError("--raw needs one --arch, and takes no --kernel or --lines")
    if as_json and (live or style != "exact"):
        raise UsageError("--json takes no --style or --live")
    if not raw and os.path.isfile(file):
        backend.prefetch_table(file)
    streams.require_apart(file, output)
    if not force:
        streams.require_no_work(output, "pick another name, or overwrite it with --force")
    name = streams.shown_name(file)
    with streams.output(output) as out, progress_bar(not raw and not out.isatty()) as show:

        def progress(done: int, total: int) -> None:
            show(name, done, total)

        modules = [] if raw else streams.read_modules(file)
        chunks: Iterable[bytes]
        if raw and as_json:
            from gpuasm.api.checking import of_bare_code

            chunks = _json([of_bare_code(streams.read_bare_code(file), arches[0], features, address)])
        elif raw:
            from gpuasm.api import raw as bare_code

            chunks = bare_code.disassemble(
                streams.read_bare_code(file), arches[0], features, address, style, live
            )
        elif as_json:
            from gpuasm.api.checking import of_modules, with_kernels
            from gpuasm.cli.filters import reporting

            chunks = _json(
                reporting(with_kernels(of_modules(modules, name, arches, progress), kernels), kernels)
            )
        else:
            from gpuasm.api.listing import disassemble

            chunks = disassemble(
                modules, style, arches=arches, kernels=kernels, progress=progress, live=live, lines=lines
            )
        if not as_json and wants_colour(out.isatty()):
            from gpuasm.reference.lexers import coloured

            chunks = coloured(chunks)
        out.writelines(chunks)
    if not raw:
        from gpuasm.cli.filters import report_code

        report_code(modules, arches, () if as_json else kernels)


def _json(subjects: Iterable["Subject"]) -> Iterable[bytes]:
    from gpuasm.reference.stream import instructions

    return instructions(subjects, streams.warn)
