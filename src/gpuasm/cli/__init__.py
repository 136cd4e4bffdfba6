"""The `gpuasm` command.

Each subcommand is the module with its name. That has `declare`, which adds the options to a parser, and
`command`, which takes their values. The docstring of `command` is the text of `--help`.
"""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from gpuasm import __version__
from gpuasm.cli import streams
from gpuasm.cli.parser import Parser, UsageError
from gpuasm.errors import AsmError, Error, printable

#: Summaries stand here so that `--help` imports no command.
COMMANDS = {
    "dis": "Disassemble a module, a library or bare code.",
    "asm": "Build a cubin, a code object or bare code.",
    "ls": "List the GPU modules in a file.",
    "extract": "Unpack the GPU modules of a file.",
    "replace": "Put edited modules back into a file.",
    "mc": "Stand in for llvm-mc on AMD targets.",
    "check": "Find missing waits and short stalls.",
    "diff": "Prove two versions equivalent, or show the first difference.",
    "stats": "Show occupancy, register pressure, instruction mix and cycles.",
    "cfg": "Write the control-flow graph as Graphviz text.",
    "run": "Run a kernel without a GPU, and stop at its first fault.",
    "isa": "List a target's instruction forms.",
    "explain": "Take one instruction apart, bit by bit.",
    "docs": "Write the instruction reference as a static site.",
    "targets": "List the supported targets.",
    "solve": "Regenerate a target's table from the vendor's tool.",
    "latencies": "Regenerate the SASS latencies from compiler output.",
}
_MANUAL = """Assemble, disassemble and look up GPU machine code: NVIDIA SASS, and AMD GCN, CDNA and RDNA.

Commands:
{commands}

Example:
  gpuasm dis kernel.cubin -o kernel.s
  gpuasm asm kernel.s -o kernel.cubin
"""
_FAILED, _WRONG_USAGE = 1, 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports these signals


def main(words: Sequence[str]) -> int:
    """Runs a command line, and gives its exit status. Whatever can go wrong becomes a message."""
    status = _FAILED
    try:
        ending = _run(words)
        sys.stdout.flush()
        return ending
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        status = _PIPE_CLOSED
    except UsageError as error:
        status = _WRONG_USAGE
        command = [word for word in words[:1] if word in COMMANDS]
        _complain(f"{error}\nTry `{' '.join(['gpuasm', *command])} --help`.")
    except AsmError as error:
        streams.tell(error)
    except Error as error:
        _complain(str(error))
    except OSError as error:
        place = "" if error.filename is None else f"{os.fsdecode(error.filename) or repr('')}: "
        _complain(f"{place}{error.strerror or error}")
    except MemoryError:
        _complain("out of memory")
    streams.abandon_output()
    return status


def _run(words: Sequence[str]) -> int:
    try:
        if "_GPUASM_COMPLETE" in os.environ or "_ARGCOMPLETE" in os.environ:
            from gpuasm.cli.completion import complete

            complete(COMMANDS)
        elif words and words[0] in COMMANDS:
            module = import_module(f"{__name__}.{words[0]}")
            parser = Parser(f"gpuasm {words[0]}", module.command.__doc__)
            module.declare(parser)
            module.command(**parser.read(words[1:]))
        else:
            _without_command(words)
    except SystemExit as ending:
        return int(ending.code or 0)
    return 0


def _without_command(words: Sequence[str]) -> None:
    commands = "\n".join(f"  {name:10} {summary}" for name, summary in COMMANDS.items())
    parser = Parser("gpuasm", _MANUAL.format(commands=commands))
    parser.usage = "gpuasm COMMAND ..."
    parser.add_argument("--version", action="version", version=f"gpuasm {__version__}")
    if not words:
        parser.exit(_WRONG_USAGE, parser.format_help())
    parser.parse_known_args(words[:1])
    from gpuasm.source.diagnostics import nearest

    raise UsageError(f"there is no command {words[0]!r}{nearest(words[0], COMMANDS)}")


def _complain(message: str) -> None:
    streams.tell("gpuasm: error: " + "\n".join(map(printable, message.split("\n"))))
