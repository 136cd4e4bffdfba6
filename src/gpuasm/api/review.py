"""Checks what was built, and sorts the findings into the edit's and the original's."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from gpuasm.api import backend
from gpuasm.api.allowances import require_known
from gpuasm.api.assembly import Assembly, assemble
from gpuasm.api.sources import Source
from gpuasm.errors import AsmError, Diagnostic, Error, FormatError, warn_caller
from gpuasm.program import structure
from gpuasm.program.findings import Finding, count_by_rule
from gpuasm.program.novelty import new_findings
from gpuasm.program.routine import Routine

#: Functions that an edit has left alone are checked only to count their findings, and only up to this size.
_MAX_COUNTED_BYTES = 512 << 10
#: How `dis` began a source of format 1, and how it named a place: after its section and its offset then.
_PRINTED_HEADER = re.compile(rb"\.gpuasm 1\s*?\n\.target .*\n(\s*?\n|\.elf )")
_PRINTED_LABEL = re.compile(r"\.L(?:end|past|at|pc)?\d+_([0-9a-f]+)")
_WAY_PAST = "nothing was built; `.allow RULE` or --allow passes one rule, and --no-check (check=False) all"
_FORMAT_1 = (
    "a source of format 1 does not record its original, so these may be that one's own; "
    "`gpuasm dis` writes a source that does"
)


class _Found(NamedTuple):
    finding: Finding
    #: None for a finding about the whole module.
    routine: Routine | None
    is_new: bool


def findings(assembly: Assembly, routines: Sequence[Routine]) -> list[Finding]:
    """For `check`: all of the findings of the module and of some of its routines, with their lines."""
    found = _compare(assembly, routines, _originals(assembly))
    return [assembly.map.placed(each.finding, each.routine) for each in found]


def approve(assembly: Assembly, *, strict: bool = False, allowed: Collection[str] = ()) -> list[Diagnostic]:
    """What to tell the user of a build. Raises `AsmError` with that, if the edit has brought an error.

    With `strict`, the original's findings count too. The rules that are `allowed` count nowhere.
    """
    if allowed:
        require_known(allowed, backend.rules(assembly.reading.vendor))
    originals = _originals(assembly)
    routines = assembly.routines if strict else _worth_checking(assembly.routines, originals)
    found = _compare(assembly, routines, originals, allowed)
    counted = [each for each in found if strict or each.is_new]
    notes = []
    if known := len(found) - len(counted):
        is_partial = len(routines) < len(assembly.routines)
        notes.append(_known_note(known, is_partial))
    if counted and not strict and _is_printed_format_1(assembly):
        counted = _with_benefit_of_doubt(assembly, counted)
        notes.append(_FORMAT_1)
    shown = [assembly.map.placed(each.finding, each.routine) for each in counted]
    notes += count_by_rule(shown)
    is_refused = any(finding.severity == "error" for finding in shown)
    if is_refused:
        notes.append(_WAY_PAST)
    name = assembly.reading.source.name
    messages = [*assembly.messages, *(each.diagnostic for each in shown if each.diagnostic)]
    messages += [Diagnostic(name, 0, 0, note, severity="note") for note in notes]
    if is_refused:
        raise AsmError(messages)
    return messages


def _known_note(count: int, is_partial: bool) -> str:
    what = "1 finding" if count == 1 else f"{count} findings"
    where = " in the edited functions" if is_partial else ""
    return f"not shown: {what} that the original had too{where}; `gpuasm check` lists all"


def _originals(assembly: Assembly) -> dict[Routine, Routine | None] | None:
    """What each routine was before the edit, or None for a new one. None if the source has no record."""
    reading = assembly.reading
    if reading.source.bare and reading.original_data is not None:
        return {assembly.routines[0]: assembly.as_routine(reading.original_data)}
    try:
        before = reading.original.routines if reading.original else None
    except Error:
        return None
    if before is None:
        return None
    by_name = defaultdict(list)
    for routine in reversed(before):
        by_name[routine.name].append(routine)
    pairs = {each: by_name[each.name].pop() if by_name[each.name] else None for each in assembly.routines}
    # A function that was renamed, or that is named after its offset, is known by its position.
    gone = [routine for routine in before if routine in by_name[routine.name]]
    come = [routine for routine, original in pairs.items() if original is None]
    if len(gone) == len(come):
        pairs.update(zip(come, gone, strict=True))
    return pairs


def _is_unedited(routine: Routine, original: Routine | None) -> bool:
    return original is not None and routine.fingerprint == original.fingerprint


def _worth_checking(
    routines: Sequence[Routine], originals: dict[Routine, Routine | None] | None
) -> Sequence[Routine]:
    if originals is None or sum(len(routine.data) for routine in routines) <= _MAX_COUNTED_BYTES:
        return routines
    return [routine for routine in routines if not _is_unedited(routine, originals[routine])]


def _compare(
    assembly: Assembly,
    routines: Sequence[Routine],
    originals: dict[Routine, Routine | None] | None,
    allowed: Collection[str] = (),
) -> list[_Found]:
    """Leaves out what is allowed, and what compilers do on purpose unless the edit has brought it."""
    has_record = originals is not None
    found = []
    for each in (*_of_module(assembly, has_record), *_of_routines(assembly, routines, originals or {})):
        is_sure_to_be_new = each.is_new and has_record and not assembly.reading.source.bare
        is_sure_to_be_new |= _is_in_block(assembly, each) or _may_be_cut_short(assembly, each)
        if (is_sure_to_be_new or not each.finding.if_new) and not _is_allowed(assembly, each, allowed):
            found.append(each)
    lost = _losses(assembly, originals or {}, found)
    return found + [each for each in lost if not _is_allowed(assembly, each, allowed)]


def _may_be_cut_short(assembly: Assembly, found: _Found) -> bool:
    """A source that is cut short among its segments has lost its record too."""
    return found.is_new and found.finding.rule == structure.UNLOADED and not _is_printed_format_1(assembly)


def _losses(
    assembly: Assembly, originals: dict[Routine, Routine | None], found: Sequence[_Found]
) -> list[_Found]:
    """One mistake gives one finding. So a kernel that has another new error gets none."""
    old, new = assembly.reading.original, assembly.binary
    if not old or not new or assembly.data == assembly.reading.original_data:
        return []
    from gpuasm.program import losses

    def has_label(name: str) -> bool:
        return assembly.reading.built.assembler.symbol(name).kind == "label"

    # A function with another name and other code is no longer held to what its original declared.
    pairs = {
        routine: original
        for routine, original in originals.items()
        if original and (original.name == routine.name or original.data == routine.data)
    }
    try:
        lost = list(losses.findings(old.elf, new.elf, has_label))
        lost += assembly.reading.vendor.check_losses(old, new, pairs)
    except FormatError:  # of a part of the original that nothing else has read
        return []
    errors = [each.finding for each in found if each.is_new and each.finding.severity == "error"]
    explained = {error.kernel for error in errors} | {error.symbol for error in errors if error.symbol}
    by_name = {routine.name: routine for routine in pairs}
    unexplained = [each for each in dict.fromkeys(lost) if explained.isdisjoint([each.kernel, each.symbol])]
    return [_Found(each, by_name.get(each.kernel), True) for each in unexplained]


def _is_in_block(assembly: Assembly, found: _Found) -> bool:
    """Nothing in a `.kernel` is a compiler's habit. A `.function` may still read its arguments."""
    finding, routine, _ = found
    if not routine or not assembly.is_block(routine):
        return False
    return routine.is_kernel or finding.rule != "unwritten"


def _of_module(assembly: Assembly, has_record: bool) -> Iterator[_Found]:
    vendor, original = assembly.reading.vendor, assembly.reading.original
    found = backend.module_findings(vendor, assembly.binary) if assembly.binary else []
    known = backend.module_findings(vendor, original) if found and original and has_record else []
    messages = {finding.message for finding in known}
    return (_Found(finding, None, finding.message not in messages) for finding in found)


def _of_routines(
    assembly: Assembly, routines: Sequence[Routine], originals: dict[Routine, Routine | None]
) -> Iterator[_Found]:
    from gpuasm.program import leftovers

    vendor = assembly.reading.vendor
    changed = {routine for routine in routines if not _is_unedited(routine, originals.get(routine))}
    results = dict(zip(routines, vendor.check(routines, changed) if routines else (), strict=True))
    edited = {
        routine: original
        for routine, found in results.items()
        if found and routine in changed and (original := originals.get(routine))
    }
    before = list(edited.values())
    known = dict(zip(edited, vendor.check(before, set(before)) if before else (), strict=True))
    for routine, found in results.items():
        new: Iterable[Finding] = () if originals.get(routine) else found
        if routine in edited:
            new = new_findings(edited[routine], known[routine], routine, found)
        new = set(new)
        original = originals.get(routine)
        warnings = [finding for finding in new if finding.severity == "warning"]
        confirmed = set(vendor.confirm(original, routine, warnings) if original and warnings else ())
        graded = [
            _Found(each._replace(severity="error") if each in confirmed else each, routine, each in new)
            for each in found
        ]
        if original and original.data != routine.data:
            compared = [*leftovers.findings(original, routine), *vendor.check_edit(original, routine)]
            graded = _merged(graded, compared, routine)
        yield from graded


def _merged(found: list[_Found], compared: list[Finding], routine: Routine) -> list[_Found]:
    """Adds what a comparison with the original shows. One mistake still gives one finding."""
    named = {(each.finding.address, each.finding.register) for each in found if each.finding.register}
    compared = [each for each in compared if (each.address, each.register) not in named]
    new = [each.finding for each in found if each.is_new] + compared
    # A wait that kept an order for other waves may have served a register too, whose finding then stands.
    if any(each.kind == "wait" and each.severity == "error" for each in new):
        compared = [each for each in compared if each.kind != "order"]
    ordered = {each.address for each in compared if each.kind == "order"}
    kept = [
        each
        for each in found
        if not (each.is_new and each.finding.severity == "warning" and each.finding.address in ordered)
    ]
    return kept + [_Found(each, routine, True) for each in compared]


def _is_allowed(assembly: Assembly, found: _Found, allowed: Collection[str]) -> bool:
    finding, routine, _ = found
    if finding.rule in allowed:
        return True
    allowances = assembly.reading.allowances
    return routine is not None and assembly.map.is_allowed(allowances, finding.rule, routine, finding.address)


def _is_printed_format_1(assembly: Assembly) -> bool:
    return bool(_PRINTED_HEADER.search(assembly.reading.source.text, 0, 1024))


def _with_benefit_of_doubt(assembly: Assembly, found: Sequence[_Found]) -> list[_Found]:
    """A source of format 1 must still build. So a finding is an error only where the source shows an edit."""
    built = assembly.reading.built
    edited = set(built.edited)
    for symbol in built.assembler.symbols(temporary=True):
        printed = _PRINTED_LABEL.fullmatch(symbol.name)
        if printed and symbol.section and symbol.value != int(printed[1], 16):
            edited.add(symbol.section.index)
    judged = []
    for each in found:
        place = assembly.map.locate(each.routine, each.routine.address) if each.routine else None
        is_edited = place and place[0].index in edited
        judged.append(each if is_edited else each._replace(finding=each.finding._replace(severity="warning")))
    return judged


def checked_build(
    source: Source,
    *,
    schedule: bool,
    check: bool,
    allow: str | Collection[str],
    warn: Callable[[Diagnostic], None] | None,
) -> Assembly:
    """As `asm`, for a caller in Python. See `gpuasm.build`."""
    assembly = assemble(source, schedule=schedule, check=check)
    allowed = [allow] if isinstance(allow, str) else allow
    for message in approve(assembly, allowed=allowed) if check else assembly.messages:
        if warn:
            warn(message)
        elif message.severity == "warning":
            warn_caller(message)
    return assembly
