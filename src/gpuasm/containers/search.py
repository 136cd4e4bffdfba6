"""Finds the containers of GPU code in a file of any kind.

The sections that compilers use for GPU code are read first. If they hold next to nothing, or the file has no
sections that gpuasm knows, all of it is searched for the first bytes of a container or a module.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpuasm.containers import bundle, fatbin, hosts, offload
from gpuasm.containers.bare import MACHINES, Bare, machine_code_kind
from gpuasm.containers.container import Caveat, Container, Found
from gpuasm.containers.hosts import Host, Span
from gpuasm.elf import records
from gpuasm.elf.reader import Elf, is_elf
from gpuasm.errors import FormatError, damage

_MAGICS = (fatbin.MAGIC, bundle.MAGIC, bundle.COMPRESSED_MAGIC)
_KPACK_MAGIC = b"KPAK"
_NOT_ZERO = re.compile(rb"[^\0]")
#: How a fatbin, a bundle and a module start, in enough detail that little else does.
_SIGNATURES = (
    re.escape(fatbin.MAGIC) + rb"\x01\0\x10\0",
    bundle.MAGIC + rb"[^\0].\0{6}",
    bundle.COMPRESSED_MAGIC + rb"[\x02\x03]\0[\0\x01]\0",
    re.escape(records.IDENTITY) + rb".{11}[%s]\0" % bytes(MACHINES),
)
#: nvcc's link adds modules without code, which are smaller. A file with no others may keep its code as data.
_STUB_SIZE = 4096
#: A search ends after this many signatures that start nothing, since trying one may take long.
_MAX_FALSE_STARTS = 100

_CODE_SECTIONS = (*fatbin.SECTIONS, *bundle.SECTIONS)
#: The sections in which clang keeps device code that is not yet linked.
_UNLINKED_SECTIONS = (".llvm.offloading", bundle.MAGIC.decode())
#: In ROCm's split builds, this names the archives that hold a library's code.
_KPACK_SECTION = ".rocm_kpack_ref"

_DEAD_INPUT = Caveat(
    "this was an input of the device link, and never runs; edit the module that the link made", is_grave=True
)
_SIGNED = Caveat("the file's signature no longer holds; sign it again where Windows asks for one")
_UNKNOWN_HOST = Caveat("gpuasm does not know this kind of file; any checksum in it is left as it was")


class _Member(NamedTuple):
    """A file, or a member of an archive, with the containers at the places that its format gives."""

    span: Span
    host: Host | None
    found: list[Found]


def find(file: memoryview, path: str = "") -> list[Found]:
    """Every container in the file's order. Raises FormatError if the file is damaged or has no module."""
    if file[: len(_KPACK_MAGIC)] == _KPACK_MAGIC:
        from gpuasm.containers.kpack import Kpack

        members = []
        found = [Found(Kpack(file), None)]
    else:
        members = [_read_member(file, span, path) for span in hosts.members(file)]
        found = [each for member in members for each in member.found]
        if all(entry.size < _STUB_SIZE for each in found for entry in each.container.entries):
            found = [each for member in members for each in _with_embedded(file, member)]
    if not any(each.container.entries for each in found):
        raise FormatError(_why_no_code(file, members, path))
    if len(found) == 1 and found[0].container.offset == 0:
        return [Found(found[0].container, None)]
    return found


def _why_no_code(file: memoryview, members: list[_Member], path: str) -> str:
    from gpuasm.containers import foreign

    names = [name for member in members if member.host for name, _ in member.host.sections]
    if any(name.startswith(_UNLINKED_SECTIONS) for name in names):
        return "the GPU code here is no machine code until it is linked; open the result"
    kind = foreign.recognise(file, path)
    if kind:
        return str(kind)
    if foreign.is_gpu_source(file):
        return "this is source, not a module; `gpuasm asm` builds a module from it"
    if not file:
        return "no GPU code: the file is empty"
    return "no GPU code: there is no fatbin, offload bundle or GPU module in this file"


def _read_member(file: memoryview, span: Span, path: str) -> _Member:
    kind = machine_code_kind(file[span.start : span.end])
    if kind:
        return _Member(span, None, [Found(Bare(file, span.start, span.end, kind), span.end - span.start)])
    if _starts_container(file[span.start : span.end]):
        return _Member(span, None, list(_in_a_row(file, span)))
    host = hosts.read(file, span, (*_CODE_SECTIONS, *_UNLINKED_SECTIONS, _KPACK_SECTION))
    return _Member(span, host, list(_in_sections(file, host, path)) if host else [])


def starts_library(start: bytes) -> bool:
    """Whether these are the first bytes of an ELF file, an archive or a container."""
    data = memoryview(start)
    return is_elf(data) or hosts.is_archive(data) or _starts_container(data) or start.startswith(_KPACK_MAGIC)


def _starts_container(data: memoryview) -> bool:
    return bytes(data[: len(bundle.MAGIC)]).startswith(_MAGICS)


def _in_sections(file: memoryview, host: Host, path: str) -> Iterator[Found]:
    reference = dict(host.sections).get(_KPACK_SECTION)
    if reference:
        from gpuasm.containers.kpack import where_is_the_code

        raise where_is_the_code(file[reference.start : reference.end], reference.start, path)
    covered = 0
    for name, span in sorted(host.sections, key=lambda section: section[1]):
        if name not in _CODE_SECTIONS or span.start == span.end:
            continue
        if span.start < covered:
            raise damage(span.start, f"section {name} overlaps another")
        covered = span.end
        caveats = _caveats(host)
        if name == fatbin.UNLINKED_SECTION and host.is_linked:
            caveats += (_DEAD_INPUT,)
        for found in _in_a_row(file, span):
            yield found._replace(caveats=caveats)


def _caveats(host: Host | None) -> tuple[Caveat, ...]:
    if not host:
        return (_UNKNOWN_HOST,)
    return (_SIGNED,) if host.is_signed else ()


def _in_a_row(file: memoryview, span: Span) -> Iterator[Found]:
    """A linker joins the containers of its inputs, with zeros between them."""
    at = _skip_zeros(file, span.start, span.end)
    while at < span.end:
        if not _starts_container(file[at:]):
            raise damage(at, "a fatbin or an offload bundle should start here")
        container = _open(file, at, span.end)
        following = _skip_zeros(file, at + container.size, span.end)
        yield Found(container, following - at)
        at = following


def _with_embedded(file: memoryview, member: _Member) -> Iterator[Found]:
    """The member's known containers, and those that lie before, between and after them."""
    start, caveats = member.span.start, _caveats(member.host)
    for known in member.found:
        yield from _embedded(file, Span(start, known.container.offset), caveats)
        yield known
        start = known.container.offset + (known.room or 0)
    yield from _embedded(file, Span(start, member.span.end), caveats)


def _embedded(file: memoryview, span: Span, caveats: tuple[Caveat, ...]) -> Iterator[Found]:
    """What a program embeds as an array, clang in `.llvm.offloading`, or a profiler in its report.

    Zeros after it may be in use, unless an offload binary counts them as part of its image.
    """
    if span.start == span.end:
        return
    covered, false_starts = span.start, 0
    for at in _signatures(file, span):
        if at < covered:
            continue
        try:
            container = _open(file, at, span.end)
        except FormatError:
            false_starts += 1
            if false_starts > _MAX_FALSE_STARTS:
                return
            continue
        stated_end = offload.image_end(file, covered, at, span.end)
        covered = at + container.size
        if stated_end and stated_end > covered and _skip_zeros(file, covered, stated_end) == stated_end:
            covered = stated_end
        if container.entries:
            yield Found(container, covered - at, caveats)


def _signatures(file: memoryview, span: Span) -> Iterator[int]:
    """The offset of each, in order. A search for each one apart is much faster than one for all of them."""
    from heapq import merge

    searches = [re.compile(signature, re.DOTALL).finditer(file, *span) for signature in _SIGNATURES]
    return merge(*(map(re.Match.start, search) for search in searches))


def _open(file: memoryview, at: int, end: int) -> Container:
    """What starts at `at`, and may be followed by something else."""
    kind = machine_code_kind(file[at:end])
    if kind:
        return Bare(file, at, at + Elf(file[at:end], at).extent(), kind)
    is_fatbin = file[at : at + len(fatbin.MAGIC)] == fatbin.MAGIC
    return fatbin.Fatbin(file, at, end) if is_fatbin else bundle.Bundle(file, at, end)


def _skip_zeros(file: memoryview, start: int, end: int) -> int:
    found = _NOT_ZERO.search(file, start, end)
    return found.start() if found else end
