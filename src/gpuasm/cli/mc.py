"""`gpuasm mc`."""

import sys
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gpuasm import __version__
from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser, UsageError
from gpuasm.errors import AsmError, Diagnostic, TargetError

if TYPE_CHECKING:
    from gpuasm.amd.llvm.program import Options


class _Result(NamedTuple):
    chunks: Iterable[bytes]
    warnings: Sequence[Diagnostic]
    #: Whether llvm-mc writes its output, and yet exits with status 1.
    has_failed: bool = False


def declare(parser: Parser) -> None:
    parser.takes_any_dashes = True
    parser.add_argument("file", metavar="FILE", nargs="?", default="-")
    parser.option("--triple", metavar="TRIPLE", help="Such as amdgcn-amd-amdhsa, the default.")
    parser.option(
        "--arch", metavar="amdgcn", choices=["amdgcn", "amdgpu"], help="Alone, the same as --triple=amdgcn."
    )
    parser.option("--mcpu", metavar="TARGET", help="The processor; by default, that of .amdgcn_target.")
    parser.repeated("--mattr", metavar="+A,-B", help="Features, such as +wavefrontsize64.")
    parser.option(
        "--filetype",
        metavar="asm|obj|null",
        choices=["asm", "obj", "null"],
        default="asm",
        help="What to write.",
    )
    parser.flag("--show-encoding", help="End each instruction's line with its bytes.")
    parser.flag("--disassemble", help="Read bytes, such as 0x00,0x00,0x80,0xbf.")
    parser.add_argument(
        "--assemble", dest="disassemble", action="store_false", help="Read source: the default."
    )
    options.sources(parser)
    parser.option(
        "--amdhsa-code-object-version",
        dest="code_object_version",
        metavar="N",
        type=options.number(4, 6),
        default=6,
    )
    parser.flag("-g", dest="describes_source", help="Add debug information about the source.")
    parser.flag("--fatal-warnings", help="Treat warnings as errors.")
    parser.flag("-W", "--no-warn", help="Print no warnings.")
    parser.add_argument(
        "--version", action="version", version=f"gpuasm mc {__version__}, in place of LLVM version 22.1.8"
    )
    parser.option("-o", dest="output", metavar="FILE", default="-", help="The file to write.")


def command(
    file: str,
    triple: str | None,
    arch: str | None,
    mcpu: str | None,
    mattr: Sequence[str],
    filetype: str,
    show_encoding: bool,
    disassemble: bool,
    include_dirs: Sequence[str],
    constants: dict[str, int],
    code_object_version: int,
    describes_source: bool,
    fatal_warnings: bool,
    no_warn: bool,
    output: str,
) -> None:
    """Stand in for llvm-mc on AMD targets. Flags take one dash or two.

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
        raise UsageError("-disassemble writes text, not -filetype=obj")
    triple = triple or arch or HSA_TRIPLE
    implied = triple_processor(triple)
    mcpu = mcpu or implied
    streams.require_apart(file, output)
    source, name = streams.read_bytes(file), streams.shown_name(file)
    if not mcpu:
        declared = declared_target(source)
        if not declared:
            raise UsageError("name the processor with -mcpu, as in -mcpu=gfx942")
        mcpu, mattr = declared.name, (declared.features, *mattr)
    settings = Options(
        mcpu, ",".join(mattr), triple, code_object_version, include_dirs, constants, describes_source
    )
    if disassemble:
        result = _disassemble(source, name, settings, show_encoding)
    else:
        try:
            result = _assemble(source, name, settings, filetype, show_encoding)
        except (AsmError, TargetError):
            streams.refuse_foreign(source, name)
            raise
    warnings = [] if no_warn else result.warnings
    if fatal_warnings and warnings:
        raise AsmError([warning._replace(severity="error") for warning in warnings])
    for warning in warnings:
        streams.tell(warning)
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
