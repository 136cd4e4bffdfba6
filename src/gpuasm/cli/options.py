"""Options that several commands share, and the readers of their values."""

import argparse
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from gpuasm.cli.parser import Parser, UsageError

_DEFINITION = r"([^=]+)=(-?)(?:(0[0-7]*)|(0[xX][0-9a-fA-F]+|0[bB][01]+|[1-9][0-9]{0,19}))"


def output(parser: Parser) -> None:
    parser.option(
        "-o", "--output", metavar="FILE", default="-", help="Where to write; by default, standard output."
    )


def kernels(parser: Parser, help: str = "Only the kernels whose mangled names fit.") -> None:
    parser.repeated("--kernel", dest="kernels", metavar="GLOB", help=help)


def allow(parser: Parser) -> None:
    parser.option(
        "--allow",
        dest="allowed",
        metavar="RULE",
        action="extend",
        default=[],
        type=lambda text: [rule.strip() for rule in text.split(",")],
        help="Pass over the findings of this rule.",
    )


def as_json(parser: Parser, help: str) -> None:
    parser.flag("--json", dest="as_json", help=help)


def _target_names() -> list[str]:
    from gpuasm.api.backend import names

    return [*names(is_nvidia=True), *names(is_nvidia=False)]


def one_target(parser: Parser, name: str, help: str, *, required: bool = False) -> None:
    parser.option(name, metavar="TARGET", choose=_target_names, required=required, help=help)


def several_targets(parser: Parser, help: str = "Only modules for this target or glob.") -> None:
    """An `--arch` that may be repeated."""
    parser.repeated("--arch", dest="arches", metavar="TARGET", choose=_target_names, help=help)


def target(parser: Parser) -> None:
    """A required `--arch`, and `--features`."""
    one_target(parser, "--arch", "Such as sm_90a or gfx1100.", required=True)
    parser.option("--features", metavar="+A,-B", default="", help="AMD features, such as +wavefrontsize64.")


def bare_code(parser: Parser, help: str) -> None:
    """`--raw`, which `help` explains, with `--features` and `--address`."""
    parser.flag("--raw", help=help)
    parser.option(
        "--features", metavar="+A,-B", default="", help="With --raw: AMD features, such as +wavefrontsize64."
    )
    parser.option(
        "--address", metavar="N", default=0, type=address, help="With --raw: where the code starts."
    )


def check_bare_code(raw: bool, features: str, address: int) -> None:
    if not raw and (features or address):
        raise UsageError("--features and --address go with --raw; a module has its own")


def sources(parser: Parser) -> None:
    """What the reading of a source may need: `-I` and `--defsym`."""
    parser.repeated("-I", dest="include_dirs", metavar="DIR", help="Look here for .include files.")
    parser.option(
        "--defsym",
        dest="constants",
        metavar="NAME=N",
        action=_Merge,
        default={},
        type=_definition,
        help="Define a constant.",
    )


class _Merge(argparse.Action):
    """Gathers the dictionaries of a repeated option into one."""

    def __call__(
        self, parser: Any, given: argparse.Namespace, values: Any, option: str | None = None
    ) -> None:
        setattr(given, self.dest, getattr(given, self.dest) | values)


def _definition(text: str) -> dict[str, int]:
    found = re.fullmatch(_DEFINITION, text)
    refusal = ArgumentTypeError(f"{text!r} is not NAME=INTEGER, with an integer of 64 bits")
    if not found:
        raise refusal
    name, minus, octal, digits = found.group(1, 2, 3, 4)
    value = int(octal, 8) if octal else int(digits, 0)
    if value >> 64:
        raise refusal
    return {name: -value if minus else value}


def address(text: str) -> int:
    from gpuasm.isa.codec import checked_address

    try:
        return checked_address(int(text, 0))
    except ValueError as error:
        raise ArgumentTypeError(f"{text!r} is no address, such as 0x1000") from error


def number(least: int, most: int | None = None) -> Callable[[str], int]:
    """Reads a whole number within these bounds."""

    def integer(text: str) -> int:  # argparse calls other text an "invalid integer value", by this name
        value = int(text)
        if value < least or (most is not None and value > most):
            bounds = f"at least {least}" if most is None else f"from {least} to {most}"
            raise ArgumentTypeError(f"{value} is not {bounds}")
        return value

    return integer


def existing_folder(text: str) -> str:
    if not os.path.isdir(text):
        raise ArgumentTypeError(f"{text!r} is no folder")
    return text
