"""Finds the sections that should be loaded, and that no segment of their module holds."""

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import printable
from gpuasm.program.findings import Finding

_RULE = "unloaded-section"
RULES = {_RULE: "A section that should be loaded lies in no segment."}
#: Thread-local storage and a vendor's own kinds of section are loaded by other rules.
_SPECIAL_FLAGS = records.SHF_TLS | records.SHF_VENDOR_MASK
#: A loader finds these sections through a segment of their own kind.
_OWN_SEGMENTS = {
    records.SHT_DYNAMIC: (records.PT_DYNAMIC, "dynamic"),
    records.SHT_NOTE: (records.PT_NOTE, "note"),
}


def unloaded(elf: Elf) -> list[Finding]:
    loads = [segment for segment in elf.segments if segment.type == records.PT_LOAD]
    wanted = [
        section
        for section in elf.sections
        if section.size and section.flags & (records.SHF_ALLOC | _SPECIAL_FLAGS) == records.SHF_ALLOC
    ]
    if not wanted or elf.header.type == records.ET_REL:
        return []
    if not loads:
        return [_finding("no segment loads any of this module", "its source may have been cut short")]
    is_shared = elf.header.type == records.ET_DYN
    types = {segment.type for segment in elf.segments}
    found = []
    for section in wanted:
        name, own = printable(section.name), _OWN_SEGMENTS.get(section.type)
        if not any(_holds(segment, section) for segment in loads):
            fix = "put it between the from= and to= of a .segment load, by its index="
            found.append(_finding(f"no segment loads {name}", fix)._replace(if_new=not is_shared))
        elif is_shared and own and own[0] not in types:
            found.append(_finding(f"a loader cannot find {name}", f"add `.segment {own[1]}, from={name}`"))
    return found


def _finding(message: str, fix: str) -> Finding:
    return Finding("", 0, "error", "declaration", message, fix, rule=_RULE)


def _holds(segment: records.Segment, section: records.Section) -> bool:
    """A section of zeros is known by its address alone, and a module with no addresses has no use for it."""
    if section.type != records.SHT_NOBITS:
        return 0 <= section.offset - segment.offset <= segment.file_size - section.size
    return not section.address or 0 <= section.address - segment.address <= segment.memory_size - section.size
