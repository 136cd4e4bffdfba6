"""`gpuasm dis`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import click

from gpuasm.cli import options, streams
from gpuasm.cli.progress import progress_bar
from gpuasm.cli.terminal import wants_colour

if TYPE_CHECKING:
    from gpuasm.api.checking import Subject

Style = Literal["exact", "vendor", "llvm"]


@click.command("dis")
@click.argument("file", type=options.FILE)
@options.output
@options.several_targets("Only modules for this target or glob; with --raw, the code's target.")
@options.kernels
@click.option(
    "--style",
    type=click.Choice(["exact", "vendor", "llvm"]),
    default="exact",
    show_default=True,
    help="Source that builds the same file, the vendor's listing, or AMD source for clang.",
)
@click.option("--live", is_flag=True, help="End each instruction's line with the registers that are in use.")
@click.option("--lines", is_flag=True, help="Show the source lines of code compiled with -lineinfo or -g.")
@click.option("--json", "as_json", is_flag=True, help="Write structured instructions in place of text.")
@click.option("-f", "--force", is_flag=True, help="Overwrite a source that has been edited.")
@click.option("--raw", is_flag=True, help="FILE is bare code.")
@options.bare_code
def command(
    file: str,
    output: str,
    arches: tuple[str, ...],
    kernels: tuple[str, ...],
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

    \b
    Examples:
      gpuasm dis kernel.cubin -o kernel.s
      gpuasm dis libcurand.so --arch sm_90 --kernel '*Philox*' --style vendor
      gpuasm dis --raw --arch gfx1100 code.bin
    """
    options.check_bare_code(raw, features, address)
    if raw and (len(arches) != 1 or kernels or lines):
        raise click.UsageError("--raw needs one --arch, and takes no --kernel or --lines")
    if as_json and (live or style != "exact"):
        raise click.UsageError("--json takes no --style or --live")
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

            chunks = _json([of_bare_code(streams.read_bytes(file), arches[0], features, address)])
        elif raw:
            from gpuasm.api import raw as bare_code

            chunks = bare_code.disassemble(
                streams.read_bytes(file), arches[0], features, address, style, live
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
