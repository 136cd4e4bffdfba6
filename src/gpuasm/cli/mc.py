"""`gpuasm mc`."""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import click

from gpuasm import __version__
from gpuasm.cli import options, streams
from gpuasm.errors import AsmError, Diagnostic

if TYPE_CHECKING:
    from gpuasm.amd.llvm.program import Options


class _Result(NamedTuple):
    chunks: Iterable[bytes]
    warnings: Sequence[Diagnostic]
    #: Whether llvm-mc writes its output, and yet exits with status 1.
    has_failed: bool = False


class _LlvmCommand(click.Command):
    """Takes each flag with one dash or two. Else click would read `-output-asm-variant` as `-o FILE`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        valued = {
            name for p in self.params if isinstance(p, click.Option) and not p.is_flag for name in p.opts
        }
        spelled: list[str] = []
        rest = iter(args)
        for word in rest:
            if word == "--":
                spelled += [word, *rest]
            elif word == "-" or not word.startswith("-"):
                spelled.append(word)
            elif found := re.fullmatch(r"--?(o)=(.*)|--?(I)=?(.+)", word, re.DOTALL):
                spelled += [f"-{found[1] or found[3]}", found[4] or found[2]]
            else:
                name = word.removeprefix("-").removeprefix("-")
                flag = f"-{name}" if len(name) == 1 else f"--{name}"
                spelled.append(flag)
                if flag in valued:  # its value may start with a dash too
                    spelled += islice(rest, 1)
        return super().parse_args(ctx, spelled)


@click.command("mc", cls=_LlvmCommand)
@click.argument("file", type=options.FILE, default="-")
@click.option("--triple", metavar="TRIPLE", help="Such as amdgcn-amd-amdhsa, the default.")
@click.option("--arch", type=click.Choice(["amdgcn", "amdgpu"]), help="Alone, the same as --triple=amdgcn.")
@click.option("--mcpu", metavar="TARGET", help="The processor; by default, that of .amdgcn_target.")
@click.option("--mattr", multiple=True, metavar="+A,-B", help="Features, such as +wavefrontsize64.")
@click.option("--filetype", type=click.Choice(["asm", "obj", "null"]), default="asm", help="What to write.")
@click.option("--show-encoding", is_flag=True, help="End each instruction's line with its bytes.")
@click.option("--disassemble/--assemble", help="Read bytes, such as 0x00,0x00,0x80,0xbf; or source.")
@options.include_dirs
@options.constants
@click.option(
    "--amdhsa-code-object-version", "code_object_version", type=click.IntRange(4, 6), default=6, metavar="N"
)
@click.option("-g", "describes_source", is_flag=True, help="Add debug information about the source.")
@click.option("--fatal-warnings", is_flag=True, help="Treat warnings as errors.")
@click.option("--no-warn", "-W", is_flag=True, help="Print no warnings.")
@click.version_option(__version__, message="gpuasm mc %(version)s, in place of LLVM version 22.1.8")
@click.option("-o", "output", type=options.FILE, default="-", help="The file to write.")
def command(
    file: str,
    triple: str | None,
    arch: str | None,
    mcpu: str | None,
    mattr: tuple[str, ...],
    filetype: str,
    show_encoding: bool,
    disassemble: bool,
    include_dirs: tuple[str, ...],
    constants: dict[str, int],
    code_object_version: int,
    describes_source: bool,
    fatal_warnings: bool,
    no_warn: bool,
    output: str,
) -> None:
    """Stand in for llvm-mc on AMD targets. Flags take one dash or two.

    \b
    Examples:
      gpuasm mc -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj kernel.s -o kernel.o
      echo 'v_add_f32 v0, v1, v2' | gpuasm mc -mcpu=gfx1100 -show-encoding
    """
    from gpuasm.amd.isa import targets
    from gpuasm.host.parallel import prefetch

    if mcpu:
        prefetch(partial(targets.codec, mcpu))
    from gpuasm.amd.llvm.object import HSA_TRIPLE, triple_processor
    from gpuasm.amd.llvm.program import Options
    from gpuasm.source.target import declared_target

    if disassemble and filetype == "obj":
        raise click.UsageError("-disassemble writes text, not -filetype=obj")
    triple = triple or arch or HSA_TRIPLE
    implied = triple_processor(triple)
    mcpu = mcpu or implied
    source, name = streams.read_bytes(file), streams.shown_name(file)
    if not mcpu:
        declared = declared_target(source)
        if not declared:
            raise click.UsageError("name the processor with -mcpu, as in -mcpu=gfx942")
        mcpu, mattr = declared.name, (declared.features, *mattr)
    settings = Options(
        mcpu, ",".join(mattr), triple, code_object_version, include_dirs, constants, describes_source
    )
    if disassemble:
        result = _disassemble(source, name, settings, show_encoding)
    else:
        result = _assemble(source, name, settings, filetype, show_encoding)
    warnings = [] if no_warn else result.warnings
    if fatal_warnings and warnings:
        raise AsmError([warning._replace(severity="error") for warning in warnings])
    for warning in warnings:
        click.echo(str(warning).encode(errors="replace"), err=True)
    with streams.output(output) as stream:
        stream.writelines([] if filetype == "null" else result.chunks)
    if result.has_failed:
        sys.exit(1)


def _assemble(source: bytes, name: str, settings: "Options", filetype: str, show_encoding: bool) -> _Result:
    from gpuasm.amd.llvm.object import write
    from gpuasm.amd.llvm.program import Program
    from gpuasm.source.assembler import Assembler

    if filetype != "asm":
        program = Program(source, name, settings)
        code = program.object()
        warnings = program.assembler.finish()
        return _Result([write(code)], warnings)
    from gpuasm.amd.llvm.listing import assembly

    program = Program(source, name, settings, Assembler.keep_listing)
    warnings = program.assembler.finish()
    lines = assembly(program, show_encoding=show_encoding)
    return _Result((line.encode(errors="surrogateescape") for line in lines), warnings)


def _disassemble(source: bytes, name: str, settings: "Options", show_encoding: bool) -> _Result:
    from gpuasm.amd.llvm.listing import Disassembly

    disassembly = Disassembly(source, name, settings.arch, settings.features)
    text = "".join(disassembly.lines(show_encoding=show_encoding))
    return _Result([text.encode()], disassembly.warnings, disassembly.has_failed)
