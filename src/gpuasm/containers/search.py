"""Finds the containers of GPU code in a file: on their own, in a host ELF file, or in an archive."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpuasm.containers import bundle, fatbin, offload
from gpuasm.containers.container import Container, Entry, Kind, NoRoomError, Repacked
from gpuasm.elf import records
from gpuasm.elf.reader import Elf, is_elf
from gpuasm.errors import FormatError, damage

_ARCHIVE, _THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
#: A member's header: the length of a name that BSD puts before the contents, and at byte 48 the size.
_MEMBER = re.compile(rb"(?:#1/(\d{1,13}))?.*(?<=^.{48})(\d[\d ]{9})`\n", re.DOTALL)
_MEMBER_SIZE = 60
_MACHINES: dict[int, Kind] = {records.EM_CUDA: "cubin", records.EM_AMDGPU: "code object"}
_MAGICS = (fatbin.MAGIC, bundle.MAGIC, bundle.COMPRESSED_MAGIC)
_PTX, _PTX_HEADER_SIZE = rb"\.version \d+\.\d+\s+\.target ", 4096
_NOT_ZERO = re.compile(rb"[^\0]")
#: How a fatbin, a bundle and a module start, in enough detail that little else does.
_SIGNATURES = (
    re.escape(fatbin.MAGIC) + rb"\x01\0\x10\0",
    bundle.MAGIC + rb"[^\0].\0{6}",
    bundle.COMPRESSED_MAGIC + rb"[\x02\x03]\0[\0\x01]\0",
    re.escape(records.IDENTITY) + rb".{11}[%s]\0" % bytes(_MACHINES),
)
#: nvcc's link adds modules without code, which are smaller. A file with no others may keep its code as data.
_STUB_SIZE = 4096
#: A search ends after this many signatures that start nothing, since trying one may take long.
_MAX_FALSE_STARTS = 100
#: The sections in which clang keeps device code that is not yet linked.
_UNLINKED_SECTIONS = (".llvm.offloading", bundle.MAGIC.decode())


class Found(NamedTuple):
    """A container, and the bytes that it may take. `room` is None where it is the whole file."""

    container: Container
    room: int | None


def _target(kind: Kind, module: memoryview) -> str:
    if kind == "cubin":
        from gpuasm.nvidia.binary import cubin

        return cubin.target(cubin.read(module))
    from gpuasm.amd.binary.codeobject import target_id

    return target_id(Elf(module).header)


def machine_code_kind(data: bytes | memoryview) -> Kind | None:
    """Which vendor's module `data` is, if any."""
    machine = int.from_bytes(data[records.MACHINE_AT : records.MACHINE_AT + 2], "little")
    return _MACHINES.get(machine) if is_elf(data) else None


class _Bare:
    """A module with no container around it."""

    def __init__(self, file: memoryview, offset: int, end: int, kind: Kind) -> None:
        self.offset, self.size, data = offset, end - offset, file[offset:end]
        target = _target(kind, data)
        self.entries = [Entry(kind, target, offset, self.size, self.size, None, data.tobytes)]

    def repack(self, modules: Mapping[int, bytes], room: int | None) -> Repacked:
        if room is not None and len(modules[0]) > room:
            raise NoRoomError(len(modules[0]) - room)
        return Repacked(modules[0], [])


def find(file: memoryview) -> list[Found]:
    """Every container in the file's order. Raises FormatError if the file is damaged or has no module."""
    members = _members_or_all(file)
    searched = [(start, end, list(_search(file, start, end))) for start, end in members]
    found = [each for _, _, known in searched for each in known]
    if all(entry.size < _STUB_SIZE for each in found for entry in each.container.entries):
        found = [each for member in searched for each in _with_embedded(file, *member)]
    if not any(each.container.entries for each in found):
        hosts = (Elf(file[start:end], start) for start, end in members if is_elf(file[start:end]))
        if any(section.name.startswith(_UNLINKED_SECTIONS) for host in hosts for section in host.sections):
            raise FormatError("the GPU code here is no machine code until it is linked; open the result")
        raise FormatError("no GPU code: there is no fatbin, offload bundle or GPU module in this file")
    if len(found) == 1 and found[0].container.offset == 0:
        return [Found(found[0].container, None)]
    return found


def _members_or_all(file: memoryview) -> list[tuple[int, int]]:
    """Where each member of an archive starts and ends. Any other file is its own one member."""
    if file[: len(_ARCHIVE)] == _THIN_ARCHIVE:
        raise FormatError("a thin archive only names its members; open those")
    if file[: len(_ARCHIVE)] == _ARCHIVE:
        return list(_members(file))
    if is_elf(file) or _starts_container(file, 0):
        return [(0, len(file))]
    if re.search(_PTX, file[:_PTX_HEADER_SIZE]):
        raise FormatError("this is PTX, which is text already and no machine code")
    if file[: len(bundle.BITCODE_MAGIC)] == bundle.BITCODE_MAGIC:
        raise FormatError("this is LLVM bitcode, and no machine code")
    raise FormatError("no GPU code: this is no ELF file, archive, fatbin or offload bundle")


def _starts_container(file: memoryview, offset: int) -> bool:
    return bytes(file[offset : offset + len(bundle.MAGIC)]).startswith(_MAGICS)


def _members(file: memoryview) -> Iterator[tuple[int, int]]:
    at = len(_ARCHIVE)
    while at < len(file):
        header = _MEMBER.fullmatch(bytes(file[at : at + _MEMBER_SIZE]))
        if not header or not header[2].rstrip().isdigit():
            raise damage(at, "the header of an archive's member is damaged")
        start, size = at + _MEMBER_SIZE, int(header[2])
        if start + size > len(file):
            raise damage(at, f"a member says that it takes {size} bytes, but {len(file) - start} are left")
        yield start + min(int(header[1] or 0), size), start + size
        at = records.align_up(start + size, 2)


def _search(file: memoryview, start: int, end: int) -> Iterator[Found]:
    data = file[start:end]
    if kind := machine_code_kind(data):
        yield Found(_Bare(file, start, end, kind), end - start)
    elif is_elf(data):
        yield from _in_sections(file, Elf(data, start))
    elif _starts_container(data, 0):
        yield from _in_a_row(file, start, end)


def _in_sections(file: memoryview, host: Elf) -> Iterator[Found]:
    sections, covered = [s for s in host.sections if s.name in (*fatbin.SECTIONS, *bundle.SECTIONS)], 0
    for section in sorted(sections, key=lambda section: section.offset):
        if size := len(host.contents(section)):
            if section.offset < covered:
                raise host.damage(section.offset, f"section {section.name} overlaps another")
            covered = section.offset + size
            yield from _in_a_row(file, host.base + section.offset, host.base + covered)


def _in_a_row(file: memoryview, start: int, end: int) -> Iterator[Found]:
    """A linker joins the containers of its inputs, with zeros between them."""
    at = _skip_zeros(file, start, end)
    while at < end:
        if not _starts_container(file, at):
            raise damage(at, "a fatbin or an offload bundle should start here")
        container = _open(file, at, end)
        following = _skip_zeros(file, at + container.size, end)
        yield Found(container, following - at)
        at = following


def _with_embedded(file: memoryview, start: int, end: int, known: list[Found]) -> Iterator[Found]:
    """The `known` containers of an ELF file, and those that lie before, between and after them."""
    if not is_elf(file[start:end]):
        yield from known
        return
    for each in known:
        yield from _embedded(file, start, each.container.offset)
        yield each
        start = each.container.offset + (each.room or 0)
    yield from _embedded(file, start, end)


def _embedded(file: memoryview, start: int, end: int) -> Iterator[Found]:
    """What a program embeds as an array, or clang in `.llvm.offloading`.

    Zeros after it may be in use, unless an offload binary counts them as part of its image.
    """
    from heapq import merge

    patterns = (re.compile(signature, re.DOTALL) for signature in _SIGNATURES)
    covered, false_starts = start, 0
    for at in merge(*(map(re.Match.start, pattern.finditer(file, start, end)) for pattern in patterns)):
        if at < covered:
            continue
        try:
            container = _open(file, at, end)
        except FormatError:
            if (false_starts := false_starts + 1) > _MAX_FALSE_STARTS:
                return
            continue
        stated, covered = offload.image_end(file, covered, at, end), at + container.size
        if stated and stated > covered and _skip_zeros(file, covered, stated) == stated:
            covered = stated
        if container.entries:
            yield Found(container, covered - at)


def _open(file: memoryview, at: int, end: int) -> Container:
    """What starts at `at`, and may be followed by something else."""
    if kind := machine_code_kind(file[at:end]):
        return _Bare(file, at, at + Elf(file[at:end], at).extent(), kind)
    is_fatbin = file[at : at + len(fatbin.MAGIC)] == fatbin.MAGIC
    return fatbin.Fatbin(file, at, end) if is_fatbin else bundle.Bundle(file, at, end)


def _skip_zeros(file: memoryview, start: int, end: int) -> int:
    found = _NOT_ZERO.search(file, start, end)
    return found.start() if found else end
