"""Completes a command line in a shell."""

import os
from collections.abc import Mapping
from importlib import import_module

from argcomplete import autocomplete, shellcode

from gpuasm.cli import streams
from gpuasm.cli.parser import Parser, UsageError

_SHELLS = {"bash_source": "bash", "zsh_source": "zsh", "fish_source": "fish"}


def complete(commands: Mapping[str, str]) -> None:
    """Prints the script that a shell loads once, or answers that script. The environment says which."""
    if "_ARGCOMPLETE" in os.environ:
        autocomplete(_whole_parser(commands))
        return
    shell = _SHELLS.get(os.environ["_GPUASM_COMPLETE"])
    if not shell:
        raise UsageError(f"_GPUASM_COMPLETE must be one of {', '.join(_SHELLS)}")
    streams.say(shellcode(["gpuasm"], shell=shell))


def _whole_parser(commands: Mapping[str, str]) -> Parser:
    parser = Parser()
    choices = parser.add_subparsers()
    for name, summary in commands.items():
        import_module(f"gpuasm.cli.{name}").declare(choices.add_parser(name, help=summary))
    return parser
