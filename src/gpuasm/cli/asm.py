"""`gpuasm asm`."""

from typing import TYPE_CHECKING

import click

from gpuasm.cli import options, streams

if TYPE_CHECKING:
    from gpuasm.isa.errors import Diagnostic


@click.command("asm")
@click.argument("source", type=options.FILE)
@click.option("-o", "--output", type=options.FILE, required=True, help="The file to write.")
@click.option("--arch", metavar="TARGET", help="For a source that names no target.")
@click.option("-I", "include_dirs", multiple=True, metavar="DIR", help="Look here for .include files.")
@click.option("--raw", is_flag=True, help="Write bare code, with no module around it.")
@options.bare_code
def command(
    source: str,
    output: str,
    arch: str | None,
    include_dirs: tuple[str, ...],
    raw: bool,
    features: str,
    address: int,
) -> None:
    """Build a cubin or a code object from exact source, a code object from LLVM's source, or bare code.

    \b
    Examples:
      gpuasm asm kernel.s -o kernel.cubin
      echo 'v_add_f32 v0, v1, v2' | gpuasm asm --raw --arch gfx1100 - -o code.bin
    """
    options.check_bare_code(raw, features, address)
    text, name = streams.read_bytes(source), streams.shown_name(source)
    if raw:
        from gpuasm.raw import codec_for
        from gpuasm.source.code import read_code

        assembler = read_code(codec_for(text, name, arch, features), text, address, name, include_dirs)
        for warning in assembler.finish():
            _warn(warning)
        data = assembler.sections[0].data
    else:
        from gpuasm.module import build

        data = build(text, arch=arch, name=name, include_dirs=include_dirs, warn=_warn).data
    with streams.output(output) as file:
        file.write(data)


def _warn(diagnostic: "Diagnostic") -> None:
    click.echo(str(diagnostic), err=True)
