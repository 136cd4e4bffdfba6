"""Checks what the loader of any module needs of its ELF file: whole notes, and segments that hold it all."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Section, Segment
from gpuasm.errors import FormatError, printable
from gpuasm.program.findings import Finding

UNLOADED, MALFORMED, LOST, MOVED = "unloaded-section", "malformed", "lost-declaration", "moved-variable"
RULES = {
    UNLOADED: "A section that should be loaded lies in no segment",
    MALFORMED: "A note, a variable or a table of the loader is incomplete",
    LOST: "Something that the original declared is gone, and what it was about is still there",
    MOVED: "A variable has moved, and code addresses it by number",
}
#: Thread-local storage and a vendor's own kinds of section are loaded by other rules.
_SPECIAL_FLAGS = records.SHF_TLS | records.SHF_VENDOR_MASK
#: A loader finds these sections through a segment of their own kind.
_OWN_SEGMENTS = {
    records.SHT_DYNAMIC: (records.PT_DYNAMIC, "dynamic"),
    records.SHT_NOTE: (records.PT_NOTE, "note"),
}
#: The flag of a section, that of the segment which loads it, and their name in source.
_PERMISSIONS = (
    (records.SHF_ALLOC, records.PF_R, "read"),
    (records.SHF_WRITE, records.PF_W, "write"),
    (records.SHF_EXECINSTR, records.PF_X, "exec"),
)
_CUT_SHORT = "its source may have been cut short"


def of_module(rule: str, message: str, fix: str, symbol: str | None = None) -> Finding:
    """An error that is about no instruction. `symbol` is the label or section at whose line it stands."""
    return Finding(
        "", 0, "error", "declaration", printable(message), printable(fix), rule=rule, symbol=symbol
    )


def findings(elf: Elf) -> list[Finding]:
    found = list(_damaged_notes(elf))
    if elf.header.type != records.ET_REL:
        found += _unloaded(elf)
    return found


def _damaged_notes(elf: Elf) -> Iterator[Finding]:
    for section in elf.of_type(records.SHT_NOTE):
        try:
            elf.notes(section)
        except FormatError:
            message = f"{section.name} does not hold whole notes"
            yield of_module(MALFORMED, message, "make its lines agree with the sizes in them", section.name)


def _unloaded(elf: Elf) -> Iterator[Finding]:
    """Finds the sections that no segment loads. In a cubin most count only if new: old compilers differ."""
    loads = [segment for segment in elf.segments if segment.type == records.PT_LOAD]
    wanted = [
        section
        for section in elf.sections
        if section.size and section.flags & (records.SHF_ALLOC | _SPECIAL_FLAGS) == records.SHF_ALLOC
    ]
    if not loads:
        if wanted:
            yield of_module(UNLOADED, "no segment loads any of this module", _CUT_SHORT)
        return
    is_shared = elf.header.type == records.ET_DYN
    previous = None
    for section in wanted:
        name = section.name
        problem = _why_unloaded(section, loads)
        if problem and problem != previous:  # a run of sections with one fault has one cause
            message = problem.message.format(name)
            yield of_module(UNLOADED, message, problem.fix, name)._replace(if_new=not is_shared)
        elif not problem and is_shared and section.type in _OWN_SEGMENTS:
            kind, spelling = _OWN_SEGMENTS[section.type]
            if not any(segment.type == kind and _holds(segment, section) for segment in elf.segments):
                fix = f"add `.segment {spelling}, from={name}`"
                yield of_module(UNLOADED, f"a loader cannot find {name}", fix)
        previous = problem
    if not is_shared:
        starts = {segment.type for segment in elf.segments if segment.offset == elf.header.segments_offset}
        if not starts >= {records.PT_PHDR, records.PT_LOAD}:
            message = "the segment headers need a .segment phdr and a .segment load of their own"
            yield of_module(UNLOADED, message, _CUT_SHORT)._replace(if_new=True)


class _Fault(NamedTuple):
    #: With `{}` for the name of the section.
    message: str
    fix: str


def _why_unloaded(section: Section, loads: Sequence[Segment]) -> _Fault | None:
    holders = [segment for segment in loads if _holds(segment, section)]
    if not holders:
        fix = "put it between the from= and to= of a .segment load, by its index="
        return _Fault("no segment loads {}", fix)
    for wanted, given, name in _PERMISSIONS:
        if section.flags & wanted and not any(segment.flags & given for segment in holders):
            return _Fault(f"the segment that loads {{}} lacks the flag {name}", "add it to its flags=")
    return None


def _holds(segment: Segment, section: Section) -> bool:
    """A section of zeros is known by its address, or in a module with no addresses by its size."""
    if section.type != records.SHT_NOBITS:
        return 0 <= section.offset - segment.offset <= segment.file_size - section.size
    if not section.address:
        return section.size <= segment.memory_size - segment.file_size
    return 0 <= section.address - segment.address <= segment.memory_size - section.size
