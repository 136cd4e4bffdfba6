"""`gpuasm explain`."""

import sys
from collections.abc import Sequence

from gpuasm.cli import options, terminal
from gpuasm.cli.parser import Parser


def declare(parser: Parser) -> None:
    parser.add_argument("words", metavar="TEXT_OR_HEX", nargs="+")
    options.target(parser)
    parser.option(
        "--address",
        metavar="N",
        type=options.address,
        help="Where the instruction is, for branches; by default, as the pasted line says, or 0.",
    )


def command(words: Sequence[str], arch: str, features: str, address: int | None) -> None:
    """Take one instruction apart: what it does, and each field's bits, value and meaning.

    Give its text, or its bits as nvdisasm, cuobjdump, llvm-mc or llvm-objdump print them; `-` reads standard
    input. For a word that is no instruction, show the nearest one and the bits that differ, and exit with 1.

    Examples:
      gpuasm explain --arch sm_90a '@P0 LOP3.LUT R0, R1, 0xff, RZ, 0xc0, !PT'
      gpuasm explain --arch sm_90a 0x00000a00ff017b82 0x000fe20000000800
      gpuasm explain --arch gfx1100 '[0x01,0x05,0x00,0x06]'
    """
    from gpuasm.api.instruction_set import ISA
    from gpuasm.reference.explain import LONGEST_INPUT, explain

    isa, given = ISA(arch, features), " ".join(words)
    if given == "-":
        given = sys.stdin.buffer.read(4 * LONGEST_INPUT + 1).decode("utf-8-sig", errors="replace")
    lines, valid = explain(terminal.screen(), isa, given, address)
    terminal.write_lines(lines)
    if not valid:
        sys.exit(1)
