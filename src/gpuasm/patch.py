"""Puts edited modules back into the file that they came from, and moves nothing else in it."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpuasm import containers
from gpuasm.elf.container import NoRoomError
from gpuasm.elf.reader import Elf
from gpuasm.isa.errors import Error, FormatError, TargetError, printable
from gpuasm.module import Library, Module, load

_PTX_TARGET = re.compile(rb"^[ \t]*\.target[ \t]+(\w+)", re.MULTILINE)
#: Sections with a second form of a cubin's code.
_MERCURY = (".nv.merc.", ".nv.capmerc.")


class Patched(NamedTuple):
    """The new file, in pieces that mostly are views of the old one."""

    pieces: list[bytes | memoryview]
    warnings: list[str]


def replace(library: Library, edited: Mapping[str, bytes]) -> Patched:
    """`edited` is keyed by paths that end in the names of modules. The part before the first dot is free."""
    places = {module.name.partition(".")[2]: i for i, module in enumerate(library.modules)}
    paths: dict[int, str] = {}
    warnings: list[str] = []
    for path, data in edited.items():
        index = places.get(os.path.basename(path).partition(".")[2])
        if index is None:
            problem = f"{library.path} has no module of this name; keep the name that extract gave it"
            raise Error(f"{printable(path)}: {problem}, such as {library.modules[0].name}")
        if index in paths:
            raise Error(printable(f"{paths[index]} and {path} both replace {library.modules[index].name}"))
        paths[index] = path
        warnings += _compare(library.modules[index], data, printable(path))
    pieces: list[bytes | memoryview] = []
    first = copied = 0
    for container, room in library.containers:
        inside = {i - first: paths[i] for i in range(first, first + len(container.entries)) if i in paths}
        first += len(container.entries)
        changed = {
            i: edited[path] for i, path in inside.items() if edited[path] != container.entries[i].read()
        }
        if not changed:
            continue
        names = printable(", ".join(inside[i] for i in changed))
        try:
            repacked = container.repack(changed, room)
        except NoRoomError as error:
            raise Error(
                f"{library.path}: offset {container.offset:#x}: no room for {names}: {error}"
            ) from None
        except FormatError as error:
            raise FormatError(f"{library.path}: {error}") from None
        warnings += [f"{names}: {warning}" for warning in dict.fromkeys(repacked.warnings)]
        pieces += [library.data[copied : container.offset], repacked.data.ljust(room or 0, b"\0")]
        copied = len(library.data) if room is None else container.offset + room
    return Patched([*pieces, library.data[copied:]], warnings)


def _compare(old: Module, data: bytes, path: str) -> Iterator[str]:
    """Refuses a module that cannot stand in for `old`, and warns of one that may not."""
    original = old.data
    if old.kind == "ptx":
        before, after = (
            found[1].decode() if (found := _PTX_TARGET.search(ptx)) else "" for ptx in (original, data)
        )
        if after != before:
            raise TargetError(f"{path}: its place at offset {old.offset:#x} takes PTX with .target {before}")
    if not (kind := containers.machine_code_kind(original)):
        if not data:
            raise FormatError(f"{path}: the file is empty")
        return
    if containers.machine_code_kind(data) != kind:
        raise FormatError(f"{path}: offset 0x0: this is no {kind}; `gpuasm asm` builds one from source")
    # A container may name a target more closely than the module does, so the modules are compared.
    (new,), (was,) = load(data, name=path), load(original, name=old.name)
    if new.target != was.target:
        raise TargetError(
            f"{path}: this is for {new.target}, but its place at offset {old.offset:#x} is for {was.target}"
        )
    if lost := sorted({kernel.name for kernel in was.kernels} - {kernel.name for kernel in new.kernels}):
        others = f" and {len(lost) - 1} more" * (len(lost) > 1)
        yield f"{path}: the host code may launch what this module no longer has: {printable(lost[0])}{others}"
    if data != original and any(section.name.startswith(_MERCURY) for section in Elf(data).sections):
        yield (
            f"{path}: its .nv.merc sections hold a second form of the code, without the edit; the driver may "
            f"run that on a GPU other than {new.target}"
        )
