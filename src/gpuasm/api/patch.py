"""Puts edited modules back into the file that they came from, unless the host code could not use them."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from gpuasm.api.module import File, Library, Module, kernel_names, load, open_library
from gpuasm.containers import ptx, second_form, signatures
from gpuasm.containers.bare import machine_code_kind
from gpuasm.containers.container import Caveat
from gpuasm.containers.rewrite import Change, rewrite
from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import Error, FormatError, TargetError, printable, warn_caller
from gpuasm.nvidia.binary import cubin

_MAX_REFUSALS_SHOWN = 10


class Patched(NamedTuple):
    """The new file, in pieces that mostly are views of the old one."""

    pieces: list[bytes | memoryview]
    warnings: list[str]


def replace(file: File, modules: Mapping[str, Module | bytes], *, force: bool = False) -> bytes:
    """The bytes of `file`, with each of `modules` in place of the module of that name.

    `file` is a path or the file's bytes, and is left as it is. `force` accepts a module that the host code
    may not be able to use, such as one with a kernel whose parameters differ.
    """
    if not isinstance(modules, Mapping) or not all(isinstance(name, str) for name in modules):
        raise TypeError("modules are given by name, as in {module.name: edited}")
    edited = {
        name: module.data if isinstance(module, Module) else memoryview(module).tobytes()
        for name, module in modules.items()
    }
    patched = patch(open_library(file), edited, force=force)
    for warning in patched.warnings:
        warn_caller(warning)
    return b"".join(patched.pieces)


def patch(library: Library, edited: Mapping[str, bytes], *, force: bool = False) -> Patched:
    """`edited` is keyed by paths that end in the names of modules. The part before the first dot is free."""
    changes, same, caveats = dict[int, Change](), list[str](), list[Caveat]()
    for index, path in by_index(library, edited).items():
        old, name = library.modules[index], printable(path)
        data = _contents(old, edited[path])
        if data is None:
            same.append(name)
        else:
            changes[index] = Change(name, data)
            caveats += [caveat.about(name) for caveat in _compare(old, data, name)]
    if same:
        text = f"the same as in {library.path or 'the file'}, so there is nothing to replace"
        caveats.append(Caveat(text).about(_first_of(same)))
    if not force:
        _refuse_grave(caveats)  # before the slow work of compressing

    with _naming(library.path):
        rewritten = rewrite(library.data, library.containers, changes)
    if not force:
        _refuse_grave(rewritten.caveats)
    return Patched(rewritten.pieces, [caveat.text for caveat in (*caveats, *rewritten.caveats)])


def by_index(library: Library, edited: Mapping[str, bytes]) -> dict[int, str]:
    """The path that replaces each module."""
    indices = {module.name.partition(".")[2]: index for index, module in enumerate(library.modules)}
    found: dict[int, str] = {}
    for path, data in edited.items():
        index = indices.get(os.path.basename(path).partition(".")[2])
        if index is None:
            problem = f"{library.path or 'the file'} has no module of this name"
            raise Error(f"{printable(path)}: {problem}; {_naming_advice(library, data)}")
        if index in found:
            raise Error(printable(f"{found[index]} and {path} both replace {library.modules[index].name}"))
        found[index] = path
    return found


def _naming_advice(library: Library, data: bytes) -> str:
    """What to do with a file whose name fits no module."""
    from gpuasm.containers import foreign

    if foreign.is_gpu_source(data):
        return (
            "it is source, so first build it with `gpuasm asm`, under the name that extract gave its module"
        )
    if machine_code_kind(data):
        with suppress(Error):
            (module,) = load(data)
            kernels = set(kernel_names([module]))
            for other in library.modules:
                is_alike = (other.kind, other.target) == (module.kind, module.target)
                if is_alike and kernels.intersection(kernel_names([other])):
                    return f"it has kernels of {other.name}, so give it that name"
    return f"keep the name that extract gave it, such as {library.modules[0].name}"


def _refuse_grave(caveats: Sequence[Caveat]) -> None:
    lines = [caveat.text for caveat in caveats if caveat.is_grave]
    if len(lines) > _MAX_REFUSALS_SHOWN:
        lines[_MAX_REFUSALS_SHOWN:] = [f"and {len(lines) - _MAX_REFUSALS_SHOWN} more"]
    if lines:
        raise Error("\n".join(lines) + "; to replace it all the same, use --force, or force=True in Python")


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise type(error)(f"{path}: {error}".removeprefix(": ")) from None


def _contents(old: Module, data: bytes) -> bytes | None:
    """What is to be stored in place of `old`; None if that is what the file has."""
    original = old.data
    if old.kind == "ptx" and data != original:
        data = data.removeprefix(BOM_UTF8).rstrip(b"\0")  # ptxas refuses a byte-order mark
    return None if data == original else data


def _compare(old: Module, data: bytes, path: str) -> Iterator[Caveat]:
    """Raises an error for a module that cannot stand in for `old` at all."""
    original = old.data
    if old.kind == "ptx":
        ptx.require_ascii(data, path)
        wanted = ptx.target(original)
        if ptx.target(data) != wanted:
            raise TargetError(f"{path}: its place at offset {old.offset:#x} takes PTX with .target {wanted}")
        yield from signatures.compare(signatures.read(original), signatures.read(data))
    elif machine_code_kind(original):
        yield from _compare_code(old, original, data, path)
    elif not data:
        raise FormatError(f"{path}: the file is empty")


def _compare_code(old: Module, original: bytes, data: bytes, path: str) -> Iterator[Caveat]:
    kind = machine_code_kind(original)
    if machine_code_kind(data) != kind:
        raise FormatError(f"{path}: offset 0x0: this is no {kind}; `gpuasm asm` builds one from source")
    # A container may name a target more closely than the module does, so the modules are compared.
    (was,), (new,) = load(original, name=old.name), load(data, name=path)
    if new.target != was.target:
        place = f"its place at offset {old.offset:#x}"
        raise TargetError(f"{path}: this is for {new.target}, but {place} is for {was.target}")
    before, after = Elf(original), Elf(data)
    with _naming(path):
        after.extent()
    if (after.header.type == records.ET_REL) != (before.header.type == records.ET_REL):
        yield Caveat(
            "one of this and the module that it replaces is linked, and the other is not", is_grave=True
        )
    with _naming(old.name):
        expected = signatures.read(original)
    with _naming(path):
        yield from signatures.compare(expected, signatures.read(data))
        yield from _compare_second_forms(before, after)


def _compare_second_forms(before: Elf, after: Elf) -> Iterator[Caveat]:
    if not any(map(cubin.is_second_form, after.sections)):
        if any(map(cubin.is_second_form, before.sections)):
            yield Caveat(f"this has no .nv.merc sections, so it runs only on {cubin.processor(after.header)}")
        return
    if second_form.is_stale(before, after):
        problem = "its .nv.merc sections hold a second form of the code, without the edit"
        done = "a fatbin now lists it as machine code only, but the sections stay"
        advice = "to leave them out, disassemble it and build it with original=0 on .nv.merc.symtab"
        yield Caveat(f"{problem}; {done}, and {cubin.use_of_second_form(after.header)}; {advice}")


def _first_of(names: Sequence[str]) -> str:
    return f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else names[0]
