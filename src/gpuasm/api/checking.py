"""Opens a source, a module, a library or bare code as routines, for the commands that study code."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gpuasm.api import backend
from gpuasm.api.globs import matches, no_kernel_error
from gpuasm.api.module import Module, for_arches
from gpuasm.errors import FormatError, TargetError, printable
from gpuasm.program.findings import Finding
from gpuasm.program.routine import Binary, Routine

if TYPE_CHECKING:
    from gpuasm.api.sourcemap import SourceMap
    from gpuasm.api.sources import Source

#: The rule of a module that cannot be decoded.
UNKNOWN_TARGET = "unknown-target"
#: The attributes of a finding that `check --json` writes.
_JSON_KEYS = (
    *("kernel", "address", "severity", "kind", "rule", "message", "fix", "register", "consumer", "producer"),
    *("producer_address", "module", "producer_line", "file", "line", "column"),
)


class Subject(NamedTuple):
    """The code of one module. `name` is empty unless the file has several."""

    name: str
    routines: Sequence[Routine]
    #: Gives the findings of the module and of some of its routines.
    check: Callable[[Sequence[Routine]], Iterable[Finding]]
    #: None for bare code.
    binary: Binary | None = None
    #: Why a library's module has no routines, if it cannot be decoded.
    refusal: str = ""
    #: The line of each instruction, for code that was just built.
    source: "SourceMap | None" = None


def of_source(source: "Source") -> Subject:
    """What `asm` would build; for a source that describes no module, what `asm --raw` would."""
    from gpuasm.api import review
    from gpuasm.api.assembly import assemble
    from gpuasm.api.sources import describes_module

    assembly = assemble(source._replace(bare=not describes_module(source)), check=True)
    check = partial(review.findings, assembly)
    return Subject("", assembly.routines, check, assembly.binary, source=assembly.map)


def of_bare_code(code: bytes, arch: str, features: str, address: int) -> Subject:
    vendor = backend.for_target(arch)
    routine = vendor.lift_code(backend.codec(arch, features), code, address)
    return Subject("", [routine], partial(backend.findings, vendor, None))


def with_code(modules: Sequence[Module], file: str, arches: Sequence[str]) -> list[Module]:
    """Those with machine code for one of the globs."""
    chosen = [module for module in for_arches(modules, arches) if module.kind in ("cubin", "code object")]
    if not chosen:
        raise TargetError(f"{printable(file)}: there is no machine code here, only PTX or bitcode")
    return chosen


def of_module(module: Module, file: str, name: str, *, is_alone: bool) -> Subject:
    """A target that cannot be decoded is an error only for a module that `is_alone`."""
    vendor, data = backend.for_target(module.arch), module.data
    binary = None
    try:
        binary = vendor.lift(data)
        check = partial(backend.findings, vendor, binary)
        return Subject(name, binary.routines, check, binary, source=module._source)
    except (FormatError, TargetError) as error:
        if is_alone or isinstance(error, FormatError):
            raise type(error)(": ".join(filter(None, [printable(file), name, str(error)]))) from None
        return Subject(name, [], lambda routines: (), binary, str(error))


def of_modules(
    modules: Sequence[Module], file: str, arches: Sequence[str], progress: Callable[[int, int], None]
) -> Iterator[Subject]:
    """Those with machine code for one of the globs, one at a time. `progress` gets bytes done and in all."""
    chosen = with_code(modules, file, arches)
    done, total = 0, sum(module.size for module in chosen)
    for module in chosen:
        yield of_module(module, file, module.name if len(modules) > 1 else "", is_alone=len(chosen) == 1)
        done += module.size
        progress(done, total)


def with_kernels(subjects: Iterable[Subject], globs: Sequence[str]) -> Iterator[Subject]:
    """Keeps the routines whose names fit one of the globs; all of them if there is no glob."""
    found = not globs
    names: list[str] = []
    for subject in subjects:
        if not found:
            names += [routine.name for routine in subject.routines]
        routines = [routine for routine in subject.routines if not globs or matches(routine.name, globs)]
        found |= bool(routines)
        yield subject._replace(routines=routines)
    if not found:
        raise no_kernel_error(globs, names)


def findings(subjects: Iterable[Subject]) -> Iterator[Finding]:
    for subject in subjects:
        module = subject.name or None
        if subject.refusal:
            message = f"not checked: {subject.refusal}"
            yield Finding("", 0, "warning", "unchecked", message, rule=UNKNOWN_TARGET, module=module)
        for finding in subject.check(subject.routines):
            yield finding._replace(module=module)


def as_json(finding: Finding) -> dict[str, object]:
    """Every key is always there, as null where it does not apply."""
    fields = {key: getattr(finding, key) for key in _JSON_KEYS}
    return {key: None if value == "" and key != "kernel" else value for key, value in fields.items()}
