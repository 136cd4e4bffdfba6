"""`gpuasm dis`."""

from collections.abc import Callable, Iterable
from typing import Literal

import click

from gpuasm.cli import options, streams
from gpuasm.cli.progress import progress_bar

Style = Literal["exact", "vendor", "llvm"]


@click.command("dis")
@click.argument("file", type=options.FILE)
@click.option(
    "-o", "--output", type=options.FILE, default="-", help="Where to write.  [default: standard output]"
)
@click.option(
    "--arch",
    "arches",
    multiple=True,
    metavar="TARGET",
    help="Only modules for this target or glob; with --raw, the code's target.",
)
@click.option("--kernel", "kernels", multiple=True, metavar="GLOB", help="Only the kernels whose names fit.")
@click.option(
    "--style",
    type=click.Choice(["exact", "vendor", "llvm"]),
    default="exact",
    show_default=True,
    help="Source that builds the same file, the vendor's listing, or AMD source for clang.",
)
@click.option("--live", is_flag=True, help="End each instruction's line with the registers that are in use.")
@click.option("--raw", is_flag=True, help="FILE is bare code.")
@options.bare_code
def command(
    file: str,
    output: str,
    arches: tuple[str, ...],
    kernels: tuple[str, ...],
    style: Style,
    live: bool,
    raw: bool,
    features: str,
    address: int,
) -> None:
    """Disassemble a cubin, a code object, a library that holds them, or bare code.

    \b
    Examples:
      gpuasm dis kernel.cubin -o kernel.s
      gpuasm dis libcurand.so --arch sm_90 --kernel '*philox*' --style vendor
      gpuasm dis --raw --arch gfx1100 code.bin
    """
    options.check_bare_code(raw, features, address)
    if raw and (len(arches) != 1 or kernels):
        raise click.UsageError("--raw needs one --arch, and takes no --kernel")
    with streams.output(output) as out, progress_bar(not raw and not out.isatty()) as show:
        if raw:
            chunks = _bare(file, arches[0], features, address, style, live)
        else:
            chunks = _modules(file, arches, kernels, style, live, lambda done, total: show(file, done, total))
        out.writelines(chunks)


def _bare(file: str, arch: str, features: str, address: int, style: Style, live: bool) -> Iterable[bytes]:
    from gpuasm.raw import disassemble

    return disassemble(streams.read_bytes(file), arch, features, address, style, live)


def _modules(
    file: str,
    arches: tuple[str, ...],
    kernels: tuple[str, ...],
    style: Style,
    live: bool,
    progress: Callable[[int, int], None],
) -> Iterable[bytes]:
    from gpuasm.listing import disassemble
    from gpuasm.module import load

    modules = load(streams.read_bytes(file) if file == "-" else file, name=streams.shown_name(file))
    return disassemble(modules, style, arches=arches, kernels=kernels, progress=progress, live=live)
