"""Reads an instruction's bits as the vendors' tools print them."""

import re
from typing import NamedTuple

from gpuasm.errors import FormatError

_SASS_ADDRESS = re.compile(r"/\*([0-9a-f]{4,15})\*/", re.IGNORECASE)
_SASS_WORD = re.compile(r"/\*\s*(0x[0-9a-f]{16})\s*\*/", re.IGNORECASE)
_ENCODING = re.compile(r"encoding:\s*\[([^]]*)\]")
_OBJDUMP = re.compile(
    r"(?://|^)\s*([0-9a-f]{1,15}):((?:[ \t]+(?:[0-9a-f]{8}|[0-9a-f]{2})\b)+)", re.IGNORECASE
)
_GROUP = re.compile(r"0x[0-9a-f]+|(?:[0-9a-f]{2}|(?:[0-9a-f]{8})+)", re.IGNORECASE)
_SEPARATORS = re.compile(r"[\s,\[\]]+")


class Pasted(NamedTuple):
    """The bytes, if the text gives them, and the address that it gives."""

    code: bytes | None
    address: int | None = None


def read(text: str, unit: int) -> Pasted:
    """`unit` is the size of the target's shortest instruction."""
    found = _SASS_ADDRESS.search(text)
    address = int(found[1], 16) if found else None
    words = _SASS_WORD.findall(text)
    if len(words) > 1 or (words and not _SASS_WORD.sub("", text).strip()):
        return Pasted(_bytes(words, unit), address)
    found = _ENCODING.search(text)
    if found:
        groups = _groups(found[1])
        if groups is None:
            raise FormatError("this encoding has bytes that a fixup fills in; give a number for the symbol")
        return Pasted(_bytes(groups, unit))
    found = _OBJDUMP.search(text)
    if found:
        return Pasted(_bytes(found[2].split(), unit), int(found[1], 16))
    groups = _groups(text)
    return Pasted(_bytes(groups, unit) if groups else None, address)


def _groups(text: str) -> list[str] | None:
    groups = list(filter(None, _SEPARATORS.split(text)))
    return groups if all(map(_GROUP.fullmatch, groups)) else None


def _bytes(groups: list[str], unit: int) -> bytes:
    """A group is a number, low byte first, unless it is bare and longer than the vendor's words."""
    word = min(unit, 8)
    code = b""
    for group in groups:
        digits = group.lower().removeprefix("0x")
        size = (len(digits) + 1) // 2
        if len(digits) == len(group) and size > word:
            code += bytes.fromhex(digits)
        else:  # a number may have lost its leading zeros
            size = size if size == 1 or size % 4 == 0 else -(-size // word) * word
            code += int(digits, 16).to_bytes(size, "little")
    return code
