"""Text for a reader at a terminal, or for a pipe."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuasm.reference.terminal import Screen


def wants_colour(is_terminal: bool) -> bool:
    return is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def styled(text: str, style: str) -> str:
    """In a style such as "bold red", if standard output shows colour."""
    if not wants_colour(sys.stdout.isatty()):
        return text
    from rich.style import Style

    return Style.parse(style).render(text)


def screen() -> "Screen":
    """That of standard output. A pipe gets the same lines on any machine."""
    from gpuasm.reference.terminal import Screen

    if not sys.stdout.isatty():
        return Screen()
    return Screen(os.get_terminal_size().columns or 100, wants_colour(True))


def write_lines(lines: Iterable[str]) -> None:
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
