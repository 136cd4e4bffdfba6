"""Finds the sections that should be loaded, and that no segment of their module holds."""

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import printable
from gpuasm.program.findings import Finding

_RULE = "unloaded-section"
RULES = {_RULE: "A section that should be loaded lies in no segment."}
#: Thread-local storage and a vendor's own kinds of section are loaded by other rules.
_SPECIAL_FLAGS = records.SHF_TLS | records.SHF_VENDOR_MASK


def unloaded(elf: Elf) -> list[Finding]:
    loads = [segment for segment in elf.segments if segment.type == records.PT_LOAD]
    found = []
    for section in elf.sections if loads else ():
        is_plain = section.flags & (records.SHF_ALLOC | _SPECIAL_FLAGS) == records.SHF_ALLOC
        if is_plain and section.size and not any(_holds(segment, section) for segment in loads):
            message = f"no segment loads {printable(section.name)}"
            fix = "put it between the from= and to= of a .segment load, by its index="
            found.append(Finding("", 0, "error", "declaration", message, fix, rule=_RULE, if_new=True))
    return found


def _holds(segment: records.Segment, section: records.Section) -> bool:
    """A section of zeros is known by its address alone, and a module with no addresses has no use for it."""
    if section.type != records.SHT_NOBITS:
        return 0 <= section.offset - segment.offset <= segment.file_size - section.size
    return not section.address or 0 <= section.address - segment.address <= segment.memory_size - section.size
