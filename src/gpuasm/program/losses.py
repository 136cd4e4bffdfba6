"""Finds what an edit has taken from a module's ELF file, although what it was about is still there.

A file that lacks a symbol or a relocation is still well formed, so only its original shows the loss. Each
vendor's `hazards/` does the same for its own declarations. Parts that have not changed are not read.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Section, Symbol
from gpuasm.errors import FormatError
from gpuasm.program.findings import Finding
from gpuasm.program.routine import Routine
from gpuasm.program.structure import LOST, MALFORMED, of_module

PUT_BACK = "put it back"
#: A section that loses one of these flags only takes more room.
_HARMLESS_FLAGS = records.SHF_MERGE | records.SHF_STRINGS
#: The notes of this owner, such as a build id, are for tools and not for a loader.
_TOOL_NOTES = "GNU"
#: The bits of a symbol's `other` above its visibility are the vendor's.
_VENDOR_BITS = 0xFC


def of_routine(routine: Routine, message: str, fix: str = PUT_BACK) -> Finding:
    """A declaration of one function is gone."""
    finding = of_module(LOST, message, fix, routine.name)
    return finding._replace(kernel=routine.name, address=routine.address)


def lost_padding(routine: Routine) -> Finding:
    """It is only a warning, since no manual asks for the padding."""
    message = f"the padding after {routine.name} is gone, which compilers put there for the prefetch of code"
    return of_routine(routine, message)._replace(severity="warning")


def first_uncovered(
    old: Iterable[tuple[int, int]], new: Iterable[tuple[int, int]], size: int
) -> range | None:
    """The first bytes below `size` that an old parameter held and no new one does. Each is (offset, size)."""
    covered = sorted(new)
    for offset, length in old:
        start, stop = offset, min(offset + length, size)
        for other, other_length in covered:
            if other <= start:
                start = max(start, other + other_length)
        if start < stop:
            return range(start, stop)
    return None


def findings(old: Elf, new: Elf, has_label: Callable[[str], bool]) -> Iterator[Finding]:
    """`has_label` tells whether the source of `new` defines a name."""
    for field in ("type", "os_abi", "abi_version"):
        if getattr(old.header, field) and not getattr(new.header, field):
            yield of_module(LOST, f".elf has lost its {field}=", PUT_BACK)
    for section in old.sections[1:]:
        now = new.find(section.name)
        if old.find(section.name) is not section:  # a second of one name
            continue
        if now and (lost := _lost_option(section, now)):
            yield of_module(LOST, f"{section.name} has lost its {lost}", PUT_BACK, section.name)
        elif section.type == records.SHT_NOTE:
            yield from _notes(old, section, new, now)
        elif section.stored_type in (records.SHT_REL, records.SHT_RELA):
            yield from _relocations(old, section, new, now)
        elif section.type in records.SYMBOL_TABLES:
            yield from _symbols(old, section, new, now, has_label)
    yield from _short_variables(old, new)


def _lost_option(old: Section, new: Section) -> str:
    """The option that its `.section` line has lost, or "". Comments and debug information need none."""
    if old.type == records.SHT_PROGBITS and not old.flags & records.SHF_ALLOC:
        return ""
    if new.type != old.type:
        return "type="
    if old.flags & ~new.flags & ~_HARMLESS_FLAGS:
        return "flags=, or one of them"
    if old.entry_size and not new.entry_size:
        return f"entry_size={old.entry_size}"
    if new.align < old.align:
        return f"align={old.align}"
    if old.link and not new.link:
        return "link="
    return "info=" if old.info and not new.info else ""


def _notes(old: Elf, section: Section, new: Elf, now: Section | None) -> Iterator[Finding]:
    try:
        before, after = old.notes(section), new.notes(now) if now else new.notes()
    except FormatError:  # that has a finding of its own
        return
    kept = {(note.owner, note.type) for note in after}
    for note in before:
        if (note.owner, note.type) not in kept and note.owner != _TOOL_NOTES:
            yield of_module(
                LOST, f"the note of {note.owner} in {section.name} is gone", PUT_BACK, section.name
            )
            return


def _relocations(old: Elf, table: Section, new: Elf, now: Section | None) -> Iterator[Finding]:
    """A section that has the same bytes as before needs as many relocations. Changed code has other rules."""
    if now and now.size >= table.size:
        return
    kept = _relocated_sections(new, now) if now else {}
    for name, count in _relocated_sections(old, table).items():
        before, after = old.find(name), new.find(name)
        if not before or not after or not before.flags & records.SHF_ALLOC or kept.get(name, 0) >= count:
            continue
        is_same_data = not records.is_code(before) and after.size >= before.size
        if is_same_data or old.contents(before) == new.contents(after):
            message = f"a .reloc for {name} is gone from {table.name}, so nothing fills its address in"
            yield of_module(LOST, message, PUT_BACK, table.name)


def _relocated_sections(elf: Elf, table: Section) -> dict[str, int]:
    """How many of a table's relocations each section has. A loader's relocations go by address."""
    relocations = elf.relocations(table)
    if not table.flags & records.SHF_ALLOC:
        is_pending = elf.header.type != records.ET_DYN and table.info < len(elf.sections)
        return {elf.sections[table.info].name: len(relocations)} if is_pending else {}
    counts = {}
    for section in elf.sections:
        if section.flags & records.SHF_ALLOC:
            counts[section.name] = sum(
                0 <= each.offset - section.address < section.size for each in relocations
            )
    return counts


def _symbols(
    old: Elf, table: Section, new: Elf, now: Section | None, has_label: Callable[[str], bool]
) -> Iterator[Finding]:
    """The losses among the symbols that a host or a linker may look up. A whole `.symtab` may be stripped."""
    if not now or _identities(old, table) == _identities(new, now):
        return
    before = {symbol.name: symbol for symbol in old.symbols(table)}
    after = {symbol.name: symbol for symbol in new.symbols(now)}
    added = {(each.type, each.size) for name, each in after.items() if name not in before}
    is_cubin = old.header.machine == records.EM_CUDA
    for name, symbol in before.items():
        is_variable = symbol.type not in (records.STT_FUNC, records.STT_SECTION, records.STT_NOTYPE)
        if symbol.binding == records.STB_LOCAL and not (is_cubin and is_variable):
            continue
        if name in after:
            home = _lost_home(old, symbol, new, after[name])
            if home:
                message = f"the .section line of {home} is gone, so {name} lies in another section"
                yield of_module(LOST, message, PUT_BACK, name)
                return
            if lost := _lost_symbol_option(symbol, after[name]):
                yield of_module(
                    LOST, f"the .symbol {name} of {table.name} has lost its {lost}", PUT_BACK, name
                )
            continue
        is_for_driver = not symbol.section and name.startswith(".nv.")
        if (has_label(name) or is_for_driver) and (symbol.type, symbol.size) not in added:
            message = f"the .symbol {name} is gone from {table.name}, so nothing can find it by name"
            yield of_module(LOST, message, PUT_BACK, name)


def _lost_home(old: Elf, symbol: Symbol, new: Elf, now: Symbol) -> str:
    """The name of a symbol's section, if that is gone and the symbol now lies in another old section."""
    if not (0 < symbol.section < len(old.sections) and 0 < now.section < len(new.sections)):
        return ""
    before, after = old.sections[symbol.section].name, new.sections[now.section].name
    return before if not new.find(before) and old.find(after) else ""


def _identities(elf: Elf, table: Section) -> tuple[list[int], list[bool]]:
    """A quick digest of a table: each symbol without its value and size, and whether it has a size."""
    data = elf.contents(table)
    words = data[: len(data) - len(data) % records.SYMBOL.size].cast("Q")
    return words[::3].tolist(), list(map(bool, words[2::3]))


def _lost_symbol_option(old: Symbol, new: Symbol) -> str:
    if old.type and not new.type:
        return "type="
    if old.binding and not new.binding:
        return "bind="
    if old.other & ~new.other & _VENDOR_BITS:
        return "other="
    return "size" if old.size and not new.size else ""


def _short_variables(old: Elf, new: Elf) -> Iterator[Finding]:
    """A line of data has been deleted from a variable whose `size=` is a number."""
    shrunk = set()
    for section in new.sections:
        was = old.find(section.name) if section.flags & records.SHF_ALLOC else None
        if was and section.size < was.size and not records.is_code(section):
            shrunk.add(section.name)
    if not shrunk:
        return
    before, after = _variables(old, shrunk), _variables(new, shrunk)
    for section_name, variables in after.items():
        old_offsets = {each.name: each.offset for each in before.get(section_name, ())}
        known = _lacking_room(before.get(section_name, []), old_offsets)
        for name, (size, room) in _lacking_room(variables, old_offsets).items():
            if name not in known:
                message = f"{name} has {size} bytes by its symbol, but only {room} are there"
                yield of_module(MALFORMED, message, "put its data back, or lower its size=", name)


class _Variable(NamedTuple):
    name: str
    offset: int
    size: int


def _variables(elf: Elf, names: set[str]) -> dict[str, list[_Variable]]:
    """The variables of each named section. One without a name marks the section's end."""
    sections = {index: each for index, each in enumerate(elf.sections) if each.name in names}
    found = {section.name: [_Variable("", section.size, 0)] for section in sections.values()}
    for symbol in elf.symbols(in_sections=True):
        section = sections.get(symbol.section)
        if section and symbol.size and symbol.type != records.STT_SECTION:
            start = section.address if elf.header.type == records.ET_DYN else 0
            found[section.name].append(_Variable(symbol.name, symbol.value - start, symbol.size))
    return found


def _lacking_room(variables: list[_Variable], old_offsets: Mapping[str, int]) -> dict[str, tuple[int, int]]:
    """The size and the room of each variable that runs into the next. Old aliases may share a place."""

    def place(variable: _Variable) -> tuple[int, int]:
        return variable.offset, old_offsets.get(variable.name, variable.offset)

    places = sorted(map(place, variables))
    found = {}
    for variable in variables:
        following = bisect_right(places, place(variable))
        room = places[following][0] - variable.offset if following < len(places) else 0
        if variable.size > room:
            found[variable.name] = variable.size, room
    return found
