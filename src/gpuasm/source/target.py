"""Finds the target that a source names, so that the right vendor can read it."""

import re
from typing import NamedTuple

_DIRECTIVE = re.compile(
    rb"""^(?:\xef\xbb\xbf)?[ \t]*\.(?:
        target[ \t]+"?([\w:+-]+)"?(?:[ \t]*,[ \t]*"?([\w,+-]*))?
        | amdgcn_target[ \t]+"(?:\w*-){4}([\w:+-]+)"
    )""",
    re.MULTILINE | re.VERBOSE,
)
_VERSION = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*\.gpuasm[ \t]", re.MULTILINE)


class Declared(NamedTuple):
    name: str
    features: str
    #: Whether `.gpuasm` comes first, as in exact source. If not, this is source in the vendor's own manner.
    is_exact: bool


def declared_target(source: bytes) -> Declared | None:
    """What the first `.target` or `.amdgcn_target` line says."""
    if not (found := _DIRECTIVE.search(source)):
        return None
    is_exact = bool(_VERSION.search(source, 0, found.start()))
    return Declared((found[1] or found[3]).decode(), (found[2] or b"").decode(), is_exact)
