"""Puts edited modules back into the file that they came from, and moves nothing else in it."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuasm.api.module import Library, Module, load, ptx_kernels
from gpuasm.containers import fatbin
from gpuasm.containers import search as containers
from gpuasm.containers.container import NoRoomError
from gpuasm.elf import records
from gpuasm.elf.reader import Elf, is_elf
from gpuasm.elf.records import Kernel
from gpuasm.errors import Error, FormatError, TargetError, printable
from gpuasm.nvidia.binary import cubin

_PTX_TARGET = re.compile(rb"^[ \t]*\.target[ \t]+(\w+)", re.MULTILINE)
_NOT_ASCII = re.compile(rb"[\x80-\xff]")


class Patched(NamedTuple):
    """The new file, in pieces that mostly are views of the old one."""

    pieces: list[bytes | memoryview]
    warnings: list[str]


def replace(library: Library, edited: Mapping[str, bytes]) -> Patched:
    """`edited` is keyed by paths that end in the names of modules. The part before the first dot is free."""
    paths = _by_index(library, edited)
    changes = {
        index: data
        for index, path in paths.items()
        if (data := _change(library.modules[index], edited[path])) is not None
    }
    warnings = [
        warning
        for index, data in changes.items()
        for warning in _compare(library.modules[index], data, printable(paths[index]))
    ]
    if same := [printable(path) for index, path in paths.items() if index not in changes]:
        warnings.append(f"{_first_of(same)}: the same as in {library.path}, so there is nothing to replace")
    pieces: list[bytes | memoryview] = []
    first = copied = 0
    for container, room in library.containers:
        changed = {
            number: first + number for number in range(len(container.entries)) if first + number in changes
        }
        first += len(container.entries)
        if not changed:
            continue
        names = printable(", ".join(paths[index] for index in changed.values()))
        try:
            repacked = container.repack({number: changes[index] for number, index in changed.items()}, room)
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


def _change(old: Module, data: bytes) -> bytes | None:
    """What is to be stored in place of `old`; None if that is what the file has."""
    if data == (original := old.data):
        return None
    if old.kind == "ptx":
        data = data.removeprefix(BOM_UTF8).rstrip(b"\0")  # ptxas refuses a byte-order mark
    return None if data == original else data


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
    if (zero := text.find(0)) >= 0:
        raise FormatError(f"{path}: offset {zero:#x}: PTX cannot hold a zero byte; save it as ASCII")
    if found := _NOT_ASCII.search(text):
        at = found.start()
        line, column = text.count(b"\n", 0, at) + 1, at - text.rfind(b"\n", 0, at)
        problem = f"byte {text[at]:#x} is not ASCII, which ptxas refuses even in a comment or a string"
        raise FormatError(f"{path}:{line}:{column}: {problem}")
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
    before = Elf(original)
    if (elf.header.type == records.ET_REL) != (before.header.type == records.ET_REL):
        yield f"{path}: one of this and the module that it replaces is linked, and the other is not"
    yield from _lost_kernels(was.kernels, new.kernels, path)
    if any(map(cubin.is_second_form, elf.sections)):
        problem = "its .nv.merc sections hold a second form of the code, without the edit"
        yield f"{path}: {problem}; {cubin.use_of_second_form(elf.header)}"
    elif any(map(cubin.is_second_form, before.sections)):
        yield f"{path}: this has no .nv.merc sections, so it runs only on {cubin.processor(elf.header)}"


def _lost_kernels(old: Iterable[Kernel], new: Iterable[Kernel], path: str) -> Iterator[str]:
    if lost := sorted({kernel.name for kernel in old} - {kernel.name for kernel in new}):
        yield f"{path}: the host code may launch what this module no longer has: {printable(_first_of(lost))}"


def _first_of(names: Sequence[str]) -> str:
    return names[0] + f" and {len(names) - 1} more" * (len(names) > 1)
