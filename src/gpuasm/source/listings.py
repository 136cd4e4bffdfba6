"""Finds one target's code in the whole output of cuobjdump or nvdisasm.

What is dropped leaves its line ends behind, so that errors still have the listing's line numbers.
"""

import re
from itertools import pairwise

from gpuasm.errors import TargetError
from gpuasm.source.target import find_directives

#: cuobjdump starts each entry of a fatbin, member of an archive, table and cubin with one of these.
_HEADING = re.compile(
    rb"""Fatbin\ \w+\ code: | member\ \S+:\s | Resource\ usage: | 64-?bit\ (?:ELF|elf):
    | symbols:(?=\s+(?:STT_)?(?:OBJECT|FUNC|NOTYPE)\b) | code\ for\ (sm_\w+)""",
    re.VERBOSE,
)
_SECTION = re.compile(rb"\.section[ \t\xc2\xa0]+\"?(\.text)?")
#: Only nvdisasm writes this.
_FILE_TYPE = re.compile(rb"\.elftype\b")
_NOT_LINE_ENDS = bytes(set(range(256)) - set(b"\r\n"))


def listed_targets(text: bytes) -> list[str]:
    """The targets of the cubins in cuobjdump's listing, each once."""
    names = (found[1] for found in _headings(text))
    return list(dict.fromkeys(name.decode() for name in names if name))


def only_code(text: bytes, arch: str) -> bytes:
    """`text` without headings, data sections, and the code of other targets."""
    if headings := _headings(text):
        wanted = _choose(listed_targets(text), arch).encode()
        text = _drop(text, [(found.start(), found[1] == wanted) for found in headings])
    if b".elftype" in text and any(find_directives(_FILE_TYPE, text)):
        text = _drop(text, [(found.start(), bool(found[1])) for found in find_directives(_SECTION, text)])
    return text


def _headings(text: bytes) -> list[re.Match[bytes]]:
    return list(find_directives(_HEADING, text)) if b"code for sm_" in text else []


def _choose(listed: list[str], arch: str) -> str:
    """Older listings call `sm_90a` just `sm_90`. The only target of a listing is taken for any other."""
    for name in (arch, arch.rstrip("af")):
        if name in listed:
            return name
    if len(listed) > 1:
        raise TargetError(f"this listing has code for {' and '.join(listed)}, but none for {arch}")
    return listed[0] if listed else arch


def _drop(text: bytes, starts: list[tuple[int, bool]]) -> bytes:
    """`starts` gives the offset at which each part begins, and whether to keep it."""
    pieces = []
    for (start, is_kept), (end, _) in pairwise([(0, True), *starts, (len(text), True)]):
        part = text[start:end]
        pieces.append(part if is_kept else part.translate(None, _NOT_LINE_ENDS))
    return b"".join(pieces)
