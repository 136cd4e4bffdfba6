"""Opens a source, a module, a library or bare code for `check` and `cfg`, and words what is found."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuasm.api import flow, vendors
from gpuasm.api.module import Module, for_arches, matches, no_kernel_error
from gpuasm.errors import FormatError, TargetError, printable
from gpuasm.program.records import Finding, Routine
from gpuasm.program.vendor import Analyzer

_MODULE_HEADER = re.compile(rb"^[ \t]*\.elf\b", re.MULTILINE)


class Subject(NamedTuple):
    """The code of one module. `name` is empty unless the file has several."""

    name: str
    analyzer: Analyzer
    routines: Sequence[Routine]
    findings: Callable[[Routine], Iterable[Finding]]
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
    is_exact = (declared and declared.is_exact) or vendors.is_nvidia(target)
    is_bare = is_exact and not _MODULE_HEADER.search(text)
    built = assemble(Source(text, name, arch, include_dirs, is_bare, constants=constants))
    return Subject("", built.analyzer, built.routines, built.findings)


def of_bare_code(code: bytes, arch: str, features: str, address: int) -> Subject:
    routine, analysis = flow.bare_routine(vendors.codec(arch, features), code, address), flow.analyzer(arch)
    return Subject("", analysis, [routine], analysis.check)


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
        analysis, data = flow.analyzer(module.arch), module.data
        try:
            subject = Subject(name, analysis, analysis.routines(data), analysis.check)
        except (FormatError, TargetError) as error:
            if len(chosen) == 1 or isinstance(error, FormatError):
                raise type(error)(": ".join(filter(None, [printable(file), name, str(error)]))) from None
            subject = Subject(name, analysis, [], analysis.check, str(error))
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
        for routine in subject.routines:
            yield from (finding._replace(module=subject.name) for finding in subject.findings(routine))


def as_json(finding: Finding) -> dict[str, object]:
    """Every key is always there, as null where it does not apply."""
    fields = {key: None if value == "" else value for key, value in finding._asdict().items()}
    place = fields.pop("diagnostic")
    fields |= {key: getattr(place, key, None) for key in ("file", "line", "column")}
    return fields | {"kernel": finding.kernel}
