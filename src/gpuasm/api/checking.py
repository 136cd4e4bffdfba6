"""Opens a source, a module, a library or bare code for `check` and `cfg`, and words what is found."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from gpuasm.api import backend
from gpuasm.api.globs import matches, no_kernel_error
from gpuasm.api.module import Module, for_arches
from gpuasm.errors import FormatError, TargetError, printable
from gpuasm.program.findings import Finding
from gpuasm.program.routine import Routine

_MODULE_HEADER = re.compile(rb"^[ \t]*\.elf\b", re.MULTILINE)


class Subject(NamedTuple):
    """The code of one module. `name` is empty unless the file has several."""

    name: str
    routines: Sequence[Routine]
    findings: Callable[[Sequence[Routine]], Iterable[Finding]]
    #: Why a library's module has no routines, if it cannot be decoded.
    refusal: str = ""


def of_source(
    text: bytes, name: str, arch: str | None, include_dirs: Sequence[str], constants: Mapping[str, int]
) -> Subject:
    """What `asm` would build; for exact source or SASS that describes no module, what `asm --raw` would."""
    from gpuasm.api.assembly import Source, assemble
    from gpuasm.source.target import declared_target

    declared = declared_target(text)
    target = declared.name if declared else arch or ""
    is_exact = (declared and declared.is_exact) or backend.is_nvidia(target)
    is_bare = is_exact and not _MODULE_HEADER.search(text)
    built = assemble(Source(text, name, arch, include_dirs, is_bare, constants=constants))
    return Subject("", built.routines, built.findings)


def of_bare_code(code: bytes, arch: str, features: str, address: int) -> Subject:
    vendor = backend.for_target(arch)
    routine = vendor.lift_code(backend.codec(arch, features), code, address)
    return Subject("", [routine], partial(_check, vendor))


def _check(vendor: backend.Backend, routines: Sequence[Routine]) -> Iterator[Finding]:
    for found in vendor.check(routines):
        yield from (finding for finding in found if not finding.if_new)


def of_modules(
    modules: Sequence[Module], file: str, arches: Sequence[str], progress: Callable[[int, int], None]
) -> Iterator[Subject]:
    """Those with machine code for one of the globs, one at a time. `progress` gets bytes done and in all."""
    chosen = [module for module in for_arches(modules, arches) if module.kind in ("cubin", "code object")]
    if not chosen:
        raise TargetError(f"{printable(file)}: there is no machine code here, only PTX or bitcode")
    done, total = 0, sum(module.size for module in chosen)
    for module in chosen:
        name = module.name if len(modules) > 1 else ""
        vendor, data = backend.for_target(module.arch), module.data
        try:
            subject = Subject(name, vendor.lift(data).routines, partial(_check, vendor))
        except (FormatError, TargetError) as error:
            if len(chosen) == 1 or isinstance(error, FormatError):
                raise type(error)(": ".join(filter(None, [printable(file), name, str(error)]))) from None
            subject = Subject(name, [], partial(_check, vendor), str(error))
        yield subject
        progress(done := done + module.size, total)


def with_kernels(subjects: Iterable[Subject], globs: Sequence[str]) -> Iterator[Subject]:
    """Keeps the routines whose names fit one of the globs; all of them if there is no glob."""
    found = not globs
    for subject in subjects:
        routines = [routine for routine in subject.routines if not globs or matches(routine.name, globs)]
        found |= bool(routines)
        yield subject._replace(routines=routines)
    if not found:
        raise no_kernel_error(globs)


def findings(subjects: Iterable[Subject]) -> Iterator[Finding]:
    for subject in subjects:
        if subject.refusal:
            message = f"not checked: {subject.refusal}"
            yield Finding("", 0, "warning", "unchecked", message, module=subject.name)
        for finding in subject.findings(subject.routines):
            yield finding._replace(module=subject.name)


def as_json(finding: Finding) -> dict[str, object]:
    """Every key is always there, as null where it does not apply."""
    fields = {key: None if value == "" else value for key, value in finding._asdict().items()}
    del fields["if_new"], fields["symbol"]
    place = fields.pop("diagnostic")
    fields |= {key: getattr(place, key, None) for key in ("file", "line", "column")}
    return fields | {"kernel": finding.kernel}
