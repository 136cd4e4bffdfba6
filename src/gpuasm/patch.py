"""Puts edited modules back into the file that they came from, and moves nothing else in it."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from gpuasm import containers
from gpuasm.elf import records
from gpuasm.elf.container import NoRoomError
from gpuasm.elf.reader import Elf, is_elf
from gpuasm.elf.records import Kernel
from gpuasm.isa.errors import Error, FormatError, TargetError, printable
from gpuasm.module import Library, Module, load, ptx_kernels
from gpuasm.nvidia import cubin, fatbin

_PTX_TARGET = re.compile(rb"^[ \t]*\.target[ \t]+(\w+)", re.MULTILINE)


class Patched(NamedTuple):
    """The new file, in pieces that mostly are views of the old one."""

    pieces: list[bytes | memoryview]
    warnings: list[str]


def replace(library: Library, edited: Mapping[str, bytes]) -> Patched:
    """`edited` is keyed by paths that end in the names of modules. The part before the first dot is free."""
    paths = _by_index(library, edited)
    texts = [path for index, path in paths.items() if library.modules[index].kind == "ptx"]
    edited = {**edited, **{path: edited[path].removeprefix(BOM_UTF8) for path in texts}}  # ptxas refuses one
    warnings = [
        warning
        for index, path in paths.items()
        if edited[path] != library.modules[index].data
        for warning in _compare(library.modules[index], edited[path], printable(path))
    ]
    pieces: list[bytes | memoryview] = []
    first = copied = 0
    for container, room in library.containers:
        changed = {
            number: path
            for number, entry in enumerate(container.entries)
            if (path := paths.get(first + number)) and edited[path] != entry.read()
        }
        first += len(container.entries)
        if not changed:
            continue
        names = printable(", ".join(changed.values()))
        try:
            repacked = container.repack({number: edited[path] for number, path in changed.items()}, room)
        except NoRoomError as error:
            place = f"{library.path}: offset {container.offset:#x}"
            raise Error(f"{place}: no room for {names}: {error}") from None
        except FormatError as error:
            raise FormatError(f"{library.path}: {error}") from None
        found = [*dict.fromkeys(repacked.warnings), *_unused(library, container.offset)]
        warnings += [f"{names}: {warning}" for warning in found]
        pieces += [library.data[copied : container.offset], repacked.data.ljust(room or 0, b"\0")]
        copied = len(library.data) if room is None else container.offset + room
    return Patched([*pieces, library.data[copied:]], warnings)


def _by_index(library: Library, paths: Iterable[str]) -> dict[int, str]:
    """The path that replaces each module."""
    indices = {module.name.partition(".")[2]: index for index, module in enumerate(library.modules)}
    found: dict[int, str] = {}
    for path in paths:
        index = indices.get(os.path.basename(path).partition(".")[2])
        if index is None:
            problem = f"{library.path} has no module of this name; keep the name that extract gave it"
            raise Error(f"{printable(path)}: {problem}, such as {library.modules[0].name}")
        if index in found:
            raise Error(printable(f"{found[index]} and {path} both replace {library.modules[index].name}"))
        found[index] = path
    return found


def _unused(library: Library, offset: int) -> Iterator[str]:
    """A program that was built with `-rdc` keeps the inputs of its device link beside the result."""
    if not is_elf(library.data) or (host := Elf(library.data)).header.type == records.ET_REL:
        return
    section = host.find(fatbin.UNLINKED_SECTION)
    if section and 0 <= offset - section.offset < section.size:
        yield "this was an input of the device link; to change what runs, edit the module that the link made"


def _ptx_target(ptx: bytes) -> str:
    found = _PTX_TARGET.search(ptx)
    return found[1].decode() if found else ""


def _compare(old: Module, data: bytes, path: str) -> Iterator[str]:
    """Refuses a module that cannot stand in for `old`, and warns of one that may not."""
    if old.kind == "ptx":
        yield from _compare_ptx(old, data, path)
    elif containers.machine_code_kind(old.data):
        yield from _compare_code(old, data, path)
    elif not data:
        raise FormatError(f"{path}: the file is empty")


def _compare_ptx(old: Module, text: bytes, path: str) -> Iterator[str]:
    if (zero := text.rstrip(b"\0").find(0)) >= 0:
        raise FormatError(f"{path}: offset {zero:#x}: PTX cannot hold a zero byte; save it as ASCII")
    if _ptx_target(text) != (wanted := _ptx_target(old.data)):
        raise TargetError(f"{path}: its place at offset {old.offset:#x} takes PTX with .target {wanted}")
    yield from _lost_kernels(old.kernels, ptx_kernels(text), path)


def _compare_code(old: Module, data: bytes, path: str) -> Iterator[str]:
    original = old.data
    if containers.machine_code_kind(data) != (kind := containers.machine_code_kind(original)):
        raise FormatError(f"{path}: offset 0x0: this is no {kind}; `gpuasm asm` builds one from source")
    # A container may name a target more closely than the module does, so the modules are compared.
    (new,), (was,) = load(data, name=path), load(original, name=old.name)
    if new.target != was.target:
        raise TargetError(
            f"{path}: this is for {new.target}, but its place at offset {old.offset:#x} is for {was.target}"
        )
    elf = Elf(data)
    try:
        elf.extent()
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
    if (elf.header.type == records.ET_REL) != (Elf(original).header.type == records.ET_REL):
        yield f"{path}: one of this and the module that it replaces is linked, and the other is not"
    yield from _lost_kernels(was.kernels, new.kernels, path)
    if any(map(cubin.is_second_form, elf.sections)):
        yield (
            f"{path}: its .nv.merc sections hold a second form of the code, without the edit; the driver may "
            f"run that on a GPU other than {new.target}"
        )


def _lost_kernels(old: Iterable[Kernel], new: Iterable[Kernel], path: str) -> Iterator[str]:
    if lost := sorted({kernel.name for kernel in old} - {kernel.name for kernel in new}):
        others = f" and {len(lost) - 1} more" * (len(lost) > 1)
        yield f"{path}: the host code may launch what this module no longer has: {printable(lost[0])}{others}"
