"""The links from a page to the same page of the other targets.

Each family of targets has a letter: NVIDIA's are upper case, and AMD's lower case. A string of letters tells
the site's scripts where a mnemonic or a form exists.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from gpuasm.api import backend
from gpuasm.reference.history import families

#: Lower-case letters continue with Greek ones, for more families than the Latin alphabet has.
_LETTERS = "abcdefghijklmnopqrstuvwxyz" + "".join(map(chr, range(0x3B1, 0x3C2)))


class Switcher(NamedTuple):
    #: The name of the page without `.html`.
    page: str
    #: The letters of the families that have it.
    on: str
    #: The targets in the site that have it.
    links: list[str]


def switcher(target: str, linked: frozenset[str], page: str, on: str | None = None) -> Switcher:
    """By default, all of the vendor's targets have the page."""
    letters = _letters(backend.is_nvidia(target))
    on = letters_of(letters) if on is None else on
    return Switcher(page, on, [name for name, own in letters.items() if name in linked and own in on])


def letter(target: str) -> str:
    return _letters(backend.is_nvidia(target))[target]


def letters_of(targets: Iterable[str]) -> str:
    return "".join(sorted(set(map(letter, targets))))


@cache
def _letters(nvidia: bool) -> dict[str, str]:
    """By target, oldest first."""
    alphabet = _LETTERS.upper() if nvidia else _LETTERS
    found = {name: alphabet[at] for at, family in enumerate(families(nvidia)) for name in family.names}
    return {name: found[name] for name in backend.names(is_nvidia=nvidia)}
