"""The `gpuasm` command. Each subcommand is the `command` of the module with its name."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from gpuasm import __version__
from gpuasm.cli import streams
from gpuasm.errors import AsmError, Error, printable

#: Summaries stand here so that `--help` imports no command.
_COMMANDS = {
    "dis": "Disassemble a module, a library or bare code.",
    "asm": "Build a cubin, a code object or bare code.",
    "ls": "List the GPU modules in a file.",
    "extract": "Unpack the GPU modules of a file.",
    "replace": "Put edited modules back into a file.",
    "mc": "Stand in for llvm-mc on AMD targets.",
    "check": "Find missing waits and short stalls.",
    "diff": "Prove two versions equivalent, or show where they part.",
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
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports these signals


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _reporting():  # --help and --version write here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _reporting():
            return super().invoke(ctx)


@contextmanager
def _reporting() -> Iterator[None]:
    """Turns what can go wrong into a message and an exit status."""
    status = 1
    try:
        yield
        sys.stdout.flush()
        return
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        status = _PIPE_CLOSED
    except AsmError as error:
        click.echo(str(error).encode(errors="replace"), err=True)
    except Error as error:
        _complain(str(error))
    except OSError as error:
        place = "" if error.filename is None else f"{os.fsdecode(error.filename) or repr('')}: "
        _complain(f"{place}{error.strerror or error}")
    except MemoryError:
        _complain("out of memory")
    streams.abandon_output()
    sys.exit(status)


def _complain(message: str) -> None:
    click.echo("gpuasm: error: " + "\n".join(map(printable, message.split("\n"))), err=True)


@click.group("gpuasm", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="gpuasm", message="%(prog)s %(version)s")
def main() -> None:
    """Assemble, disassemble and look up GPU machine code: NVIDIA SASS, and AMD GCN, CDNA and RDNA.

    \b
    Example:
      gpuasm dis kernel.cubin -o kernel.s
      gpuasm asm kernel.s -o kernel.cubin
    """
