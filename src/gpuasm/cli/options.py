"""Options that several commands share."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

#: Checks nothing: a missing file is bad input, not wrong usage.
FILE = click.Path(readable=False, allow_dash=True)
FOLDER = click.Path(readable=False)

output = click.option(
    "-o", "--output", type=FILE, default="-", help="Where to write.  [default: standard output]"
)
include_dirs = click.option(
    "-I", "include_dirs", multiple=True, type=FOLDER, metavar="DIR", help="Look here for .include files."
)
kernels = click.option(
    "--kernel", "kernels", multiple=True, metavar="GLOB", help="Only the kernels whose mangled names fit."
)
allow = click.option(
    "--allow",
    "allowed",
    multiple=True,
    metavar="RULE",
    callback=lambda context, parameter, texts: [rule.strip() for text in texts for rule in text.split(",")],
    help="Pass over the findings of this rule.",
)

_DEFINITION = r"([^=]+)=(-?)(?:(0[0-7]*)|(0[xX][0-9a-fA-F]+|0[bB][01]+|[1-9][0-9]{0,19}))"

_Command = TypeVar("_Command", bound=Callable[..., None])


def _complete_target(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from gpuasm.api.backend import names

    return [name for name in (*names(is_nvidia=True), *names(is_nvidia=False)) if name.startswith(start)]


def target_option(*names: str, metavar: str = "TARGET", **settings: Any) -> Callable[[_Command], _Command]:
    """An option that takes a target, which a shell can complete."""
    return click.option(*names, metavar=metavar, shell_complete=_complete_target, **settings)


def several_targets(help: str, metavar: str = "TARGET") -> Callable[[_Command], _Command]:
    """An `--arch` that may be repeated."""
    return target_option("--arch", "arches", multiple=True, metavar=metavar, help=help)


arches = several_targets("Only modules for this target.", "GLOB")


def target(command: _Command) -> _Command:
    """Adds a required `--arch`, and `--features`."""
    arch = target_option("--arch", required=True, help="Such as sm_90a or gfx1100.")
    features = click.option(
        "--features", default="", metavar="+A,-B", help="AMD features, such as +wavefrontsize64."
    )
    return arch(features(command))


def bare_code(command: _Command) -> _Command:
    """Adds `--features` and `--address`."""
    features = click.option(
        "--features", default="", metavar="+A,-B", help="With --raw: AMD features, such as +wavefrontsize64."
    )
    start = click.option(
        "--address", default="0", metavar="N", callback=address, help="With --raw: where the code starts."
    )
    return features(start(command))


def constants(command: _Command) -> _Command:
    """Adds `--defsym`."""
    return click.option(
        "--defsym",
        "constants",
        multiple=True,
        metavar="NAME=N",
        callback=_definitions,
        help="Define a constant.",
    )(command)


def _definitions(
    context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, int]:
    constants = {}
    for text in texts:
        found = re.fullmatch(_DEFINITION, text)
        refusal = click.BadParameter(f"{text!r} is not NAME=INTEGER, with an integer of 64 bits")
        if not found:
            raise refusal
        name, minus, octal, digits = found.group(1, 2, 3, 4)
        value = int(octal, 8) if octal else int(digits, 0)
        if value >> 64:
            raise refusal
        constants[name] = -value if minus else value
    return constants


def check_bare_code(raw: bool, features: str, address: int) -> None:
    if not raw and (features or address):
        raise click.UsageError("--features and --address go with --raw; a module has its own")


def address(context: click.Context, parameter: click.Parameter, text: str) -> int:
    from gpuasm.isa.codec import checked_address

    try:
        return checked_address(int(text, 0))
    except ValueError as error:
        raise click.BadParameter(f"{text!r} is no address, such as 0x1000") from error
