"""Finds the target that a source names, so that the right vendor can read it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

#: The newest `.gpuasm` version that this release reads, and the one that it writes.
FORMAT_VERSION = 2
_TARGET = re.compile(
    rb"""\.(?:
        target[ \t\xc2\xa0]+"?([\w:+-]+)"?(?:[ \t\xc2\xa0]*,[ \t\xc2\xa0]*"?([\w,+-]*))?
        | amdgcn_target[ \t\xc2\xa0]+"(?:[\w.]*-){4}([\w:+-]+)"
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_VERSION = re.compile(rb"\.gpuasm[ \t\xc2\xa0]", re.IGNORECASE)
#: The last two are the bytes of a no-break space.
_INDENTATION = b" \t\xc2\xa0"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
#: UTF-16, and every binary format that holds GPU code, have a zero byte this early.
SNIFFED_BYTES = 256


class Declared(NamedTuple):
    name: str
    features: str
    #: Whether `.gpuasm` comes first, as in exact source. If not, this is source in the vendor's own manner.
    is_exact: bool


def is_text(start: bytes) -> bool:
    return 0 not in start[:SNIFFED_BYTES]


def declared_target(source: bytes) -> Declared | None:
    """What the first `.target` or `.amdgcn_target` line says. cuobjdump's listing of several names none."""
    directives = find_directives(_TARGET, source)
    found = next(directives, None)
    if not found:
        return None
    is_exact = any(find_directives(_VERSION, source[: found.start()]))
    is_listing = not is_exact and b"code for sm_" in source
    if is_listing and any(other[1] != found[1] for other in directives):
        return None
    return Declared((found[1] or found[3]).decode(), (found[2] or b"").decode(), is_exact)


def find_directives(pattern: re.Pattern[bytes], source: bytes) -> Iterator[re.Match[bytes]]:
    """The matches that start a line. This is for what must be known before the source can be read."""
    first = len(_BYTE_ORDER_MARK) if source.startswith(_BYTE_ORDER_MARK) else 0
    for found in pattern.finditer(source):
        start = found.start()
        while start > first and source[start - 1] in _INDENTATION:
            start -= 1
        if start == first or source[start - 1] in b"\r\n":
            yield found
