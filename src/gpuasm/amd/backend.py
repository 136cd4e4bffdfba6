"""AMD's side of `api.backend.Backend`. Each function imports only what it needs."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from gpuasm.amd.isa import targets

if TYPE_CHECKING:
    from collections.abc import Container, Iterator, Mapping, Sequence

    from gpuasm.amd.binary.codeobject import CodeObject, Function
    from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
    from gpuasm.elf.records import Kernel
    from gpuasm.emulator.launch import Launch, Semantics
    from gpuasm.emulator.launch import Request as LaunchRequest
    from gpuasm.exact.revision import ParameterPlace
    from gpuasm.exact.view import View
    from gpuasm.isa.codec import Codec
    from gpuasm.program.allocation.rules import Rules
    from gpuasm.program.comparison.behaviour import Behaviour
    from gpuasm.program.findings import Edit, Finding, Omitted
    from gpuasm.program.request import Request
    from gpuasm.program.routine import Binary, Routine
    from gpuasm.program.stats.costs import Costs
    from gpuasm.source.built import Built
    from gpuasm.source.signature import Parameter

VENDOR = "AMD"
HAS_PREFIXES = False
#: The modules that take long to import, and that the check of a build will need.
_CHECKER = (
    *("amd.hazards.check", "amd.hazards.soundness.check", "amd.hazards.soundness.losses", "amd.binary.usage"),
    *("amd.isa.notation", "amd.isa.settings", "program.leftovers", "program.losses"),
)
_REHEARSED_BYTES = 32 << 10
codec = targets.codec
names = targets.names


def target(data: bytes | memoryview) -> str:
    from gpuasm.amd.binary.codeobject import CodeObject, target_id

    return target_id(CodeObject(data).elf.header)


def kernels(data: bytes | memoryview) -> list[Kernel]:
    from gpuasm.amd.binary.kernels import kernels
    from gpuasm.amd.binary.lift import LiftedCodeObject

    return kernels(LiftedCodeObject(data))


def lift(data: bytes | memoryview) -> Binary:
    from gpuasm.amd.binary.lift import LiftedCodeObject

    return LiftedCodeObject(data)


def lift_code(codec: Codec, data: bytes, address: int) -> Routine:
    from gpuasm.amd.binary.lift import AmdRoutine

    return AmdRoutine(".text", codec, data, address)


def listing(data: bytes | memoryview, view: View) -> Iterator[bytes]:
    from gpuasm.amd.binary.codeobject import CodeObject
    from gpuasm.amd.binary.objdump import listing

    module = CodeObject(data)
    return listing(module, _select(module, module.spans, view.kernels), view.remarks)


def _select(module: CodeObject, functions: Sequence[Function], globs: Sequence[str]) -> Sequence[Function]:
    module.codec(module.wave_size)  # fails here, before any text, if the target has no table
    if not globs:
        return functions
    from fnmatch import fnmatchcase

    return [
        function
        for function in functions
        if any(name == glob or fnmatchcase(name, glob) for name in function.names for glob in globs)
    ]


def disassemble(binary: Binary, view: View) -> Iterator[bytes]:
    from gpuasm.amd.binary.lift import LiftedCodeObject

    assert isinstance(binary, LiftedCodeObject)
    functions = _select(binary, binary.functions, view.kernels)
    if view.style == "llvm":
        from gpuasm.amd.llvm.llvm_source import source

        return source(binary, functions, view.remarks)
    from gpuasm.amd.binary.code import survey
    from gpuasm.host.parallel import meanwhile
    from gpuasm.isa.code import batches, rehearse, total_size

    # The other cores decode the code in the order in which the printer will need it.
    routines = [binary.code[function.location] for function in functions]
    tasks = [(work, batch) for work in (survey, rehearse) for batch in batches(routines)]
    with meanwhile(lambda task: task[0](task[1]), tasks, lambda task: total_size(task[1]), finish=False):
        from gpuasm.amd.exact.printer import CodeObjectPrinter

        return CodeObjectPrinter(binary, functions if view.kernels else None, view).text()


def build(request: Request) -> tuple[Built, Binary]:
    if request.is_exact:
        from gpuasm.amd.exact import builder

        return builder.build(request)
    from gpuasm.amd.binary.hints import Hints, Lines
    from gpuasm.amd.binary.lift import LiftedCodeObject
    from gpuasm.amd.llvm import linker

    built = linker.build(request)
    if built is None:
        from gpuasm.amd.kernels import builder as kernel_builder

        built = kernel_builder.build(request)
    return built, LiftedCodeObject(built.data, Hints(Lines(built)))


def study(original: Binary) -> None:
    from importlib import import_module

    from gpuasm.amd.binary.lift import LiftedCodeObject

    assert isinstance(original, LiftedCodeObject)
    original.read_declarations()
    for name in _CHECKER:
        import_module(f"gpuasm.{name}")
    _rehearse_check(original)


def _rehearse_check(original: LiftedCodeObject) -> None:
    """A first check spends most of its time on learning the rules and the operations."""
    from gpuasm.amd.binary.lift import AmdRoutine

    for span in original.spans[:1]:
        code = original.contents(span.section)[span.code_start : span.end or span.limit][:_REHEARSED_BYTES]
        routine = AmdRoutine("", codec(original.target.id, ""), bytes(code))
        check([routine])
        check_edit(routine, routine)
        _ = routine.usage


def rules() -> Mapping[str, str]:
    from gpuasm.amd.hazards import rules
    from gpuasm.amd.hazards.soundness.rules import RULES

    return {**{name: rule.summary for name, rule in rules.RULES.items()}, **RULES}


def check(routines: Sequence[Routine], edited: Container[Routine] = ()) -> list[list[Finding]]:
    from gpuasm.amd.hazards import check
    from gpuasm.amd.hazards.soundness.check import findings

    timing = check.findings(cast("Sequence[AmdRoutine]", routines))
    soundness = findings(cast("Sequence[AmdRoutine]", routines))
    return [
        sorted([*first, *second], key=lambda finding: finding.address)
        for first, second in zip(soundness, timing, strict=True)
    ]


def check_edit(original: Routine, edited: Routine) -> list[Finding]:
    from gpuasm.amd.hazards import check

    return check.check_edit(cast("AmdRoutine", original), cast("AmdRoutine", edited))


def confirm(original: Routine, edited: Routine, warnings: Sequence[Finding]) -> list[Finding]:
    from gpuasm.amd.hazards import check
    from gpuasm.amd.hazards.soundness import limits

    old, new = cast("AmdRoutine", original), cast("AmdRoutine", edited)
    return [*limits.confirmed(old, new, warnings), *check.confirmed(old, new, warnings)]


def check_path(routine: Routine, path: Sequence[int] | None) -> list[Finding]:
    from gpuasm.amd.hazards import check

    if path is None:
        return list(check.findings([cast("AmdRoutine", routine)])[0])
    return check.check_path(cast("AmdRoutine", routine), path)


def check_module(binary: Binary) -> list[Finding]:
    from gpuasm.amd.hazards.soundness.check import module_findings

    return module_findings(cast("LiftedCodeObject", binary))


def check_losses(original: Binary, edited: Binary, pairs: Mapping[Routine, Routine]) -> list[Finding]:
    from gpuasm.amd.hazards.soundness import losses

    old, new = cast("tuple[LiftedCodeObject, LiftedCodeObject]", (original, edited))
    return list(losses.findings(old, new, cast("Mapping[AmdRoutine, AmdRoutine]", pairs)))


def behaviour(routine: Routine) -> Behaviour:
    from gpuasm.amd.binary.behaviour import behaviour

    return behaviour(cast("AmdRoutine", routine))


def register_rules(routine: Routine) -> Rules:
    from gpuasm.amd.binary.allocation import rules

    return rules(cast("AmdRoutine", routine))


def place_parameter(kernel: Routine, added: Sequence[Parameter], size: int, alignment: int) -> ParameterPlace:
    from gpuasm.amd.exact.parameters import place

    return place(cast("AmdRoutine", kernel), added, size, alignment)


def costs(routine: Routine) -> Costs:
    from gpuasm.amd.stats.costs import AmdCosts

    return AmdCosts(cast("AmdRoutine", routine))


def schedule(work: Sequence[tuple[Routine, Omitted]]) -> list[list[Edit]]:
    from gpuasm.amd.hazards.schedule import edits

    # An AMD line has no prefix to leave out, so only a whole routine is ever scheduled.
    found = iter(edits([cast("AmdRoutine", routine) for routine, omitted in work if omitted.afresh]))
    return [next(found) if omitted.afresh else [] for _, omitted in work]


def semantics(codec: Codec) -> Semantics:
    from gpuasm.amd.semantics import instructions

    return instructions.semantics(codec)


def launch(binary: Binary, kernel: Routine, request: LaunchRequest) -> Launch:
    from gpuasm.amd.semantics.launch import prepare

    return prepare(cast("LiftedCodeObject", binary), cast("AmdRoutine", kernel), request)
