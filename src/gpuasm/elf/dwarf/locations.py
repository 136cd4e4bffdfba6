"""Tells which line of which source file each instruction was compiled from, and where that was inlined."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from gpuasm.elf import records
from gpuasm.elf.dwarf import line_tables, units
from gpuasm.elf.dwarf.editor import LINKED, Address, DwarfError, Editor
from gpuasm.elf.dwarf.files import Strings, read_files
from gpuasm.elf.dwarf.opening import open_sections
from gpuasm.elf.dwarf.units import Attribute
from gpuasm.elf.reader import Elf
from gpuasm.errors import FormatError, printable

_INLINED_SUBROUTINE = 0x1D
_MAX_INLINING = 200


class Location(NamedTuple):
    """A line of a source file. `column` is 0 where the compiler gives none."""

    file: str
    line: int
    column: int = 0
    #: For code of a function that was inlined, the place of the call.
    inlined_at: "Location | None" = None

    def __str__(self) -> str:
        place = f"{printable(self.file)}:{self.line}"
        return f"{place} inlined at {self.inlined_at}" if self.inlined_at else place


class _Steps:
    """Locations by offset. Each holds up to the next, and of several at one offset the last counts."""

    def __init__(self) -> None:
        self._offsets: list[int] = []
        self._locations: list[Location | None] = []

    def add(self, offset: int, location: Location | None) -> None:
        """Offsets come in order. One that does not ends what was said of the code from there on."""
        while self._offsets and self._offsets[-1] >= offset:
            self._offsets.pop()
            self._locations.pop()
        self._offsets.append(offset)
        self._locations.append(location)

    def at(self, offset: int) -> Location | None:
        count = bisect_right(self._offsets, offset)
        return self._locations[count - 1] if count else None


class _Call(NamedTuple):
    """A range of inlined code. They sort with each before the ranges inside it."""

    start: int
    depth: int
    end: int
    site: Location


class Locations:
    """Those of one module. Raises `FormatError` if its debug information is damaged."""

    def __init__(self, elf: Elf) -> None:
        self._lines = defaultdict[int, _Steps](_Steps)
        self._calls = defaultdict[int, _Steps](_Steps)
        self._sections = elf.sections
        code = [(each.address, index) for index, each in enumerate(elf.sections) if records.is_code(each)]
        self._code = sorted(code)
        if not elf.find(".debug_line"):
            return
        try:
            # ptxas records inlining in the line table, and LLVM in the entries of `.debug_info`.
            self._read(open_sections(elf), reads_calls=elf.header.machine == records.EM_AMDGPU)
        except DwarfError as error:
            raise FormatError(
                f"the source lines in {error.section} cannot be read: {error.problem}"
            ) from None

    def __bool__(self) -> bool:
        return bool(self._lines)

    def at(self, section: int, offset: int) -> Location | None:
        """`section` is an index. Code that the compiler made up, such as a spill, may have none."""
        location = self._lines[section].at(offset) if section in self._lines else None
        if location and section in self._calls:
            return location._replace(inlined_at=self._calls[section].at(offset))
        return location

    def _read(self, editors: Mapping[str, Editor], reads_calls: bool) -> None:
        editor = editors[".debug_line"]
        strings = Strings(editors)
        tables = {table.offset: table for table in line_tables.read_tables(editor)}
        files: dict[int, dict[int, str]] = {}
        calls = defaultdict[int, list[_Call]](list)
        if ".debug_info" in editors:
            for unit in units.read_units(editors):
                entries = unit.entries()
                root = next(entries, None)
                table = tables.get(unit.line_table(root)) if root else None
                if root is None or table is None:
                    continue
                if table.offset not in files:
                    directory = unit.text(root, Attribute.COMP_DIR, strings.read)
                    files[table.offset] = read_files(editor, table, strings, directory)
                if reads_calls:
                    self._find_calls(unit, entries, files[table.offset], calls)
        runs = []
        for offset, table in tables.items():
            paths = files.get(offset) or read_files(editor, table, strings, "")
            runs += [(self._place(run.start), run, paths) for run in table.runs]
        for place, run, paths in sorted(runs, key=lambda each: each[0]):
            self._add_run(place, run, paths)
        for section, ranges in calls.items():
            self._add_calls(section, ranges)

    def _place(self, address: Address) -> Address:
        """The section of code and the offset in it. A linker leaves 0 for code that it has dropped."""
        section = address.space
        if section == LINKED:
            count = bisect_right(self._code, (address.value, len(self._sections)))
            section = self._code[count - 1][1] if count else 0
        if not 0 < section < len(self._sections):
            return Address(0, 0)
        return Address(section, address.value - self._sections[section].address)

    def _add_run(self, place: Address, run: line_tables.Run, paths: Mapping[int, str]) -> None:
        steps = self._lines[place.space]
        shift = place.value - run.start.value
        # By a row's number, from 1: its location, and how many calls that was inlined through.
        known: list[tuple[Location | None, int]] = [(None, 0)]
        for row in run.rows:
            site, depth = known[row.call] if row.call < len(known) else known[0]
            _require_shallow(depth, ".debug_line")
            location = Location(paths.get(row.file, ""), row.line, row.column, site) if row.line > 0 else None
            known.append((location, depth + 1))
            steps.add(row.address + shift, location)
        steps.add(run.final.address + shift, None)

    def _find_calls(
        self,
        unit: units.Unit,
        entries: units.Entries,
        paths: Mapping[int, str],
        found: dict[int, list[_Call]],
    ) -> None:
        # The inlined calls around the present entry, each with its depth in the tree.
        around: list[tuple[int, Location]] = []
        for entry in entries:
            while around and around[-1][0] >= entry.depth:
                around.pop()
            if entry.tag != _INLINED_SUBROUTINE:
                continue
            _require_shallow(len(around), ".debug_info")
            site = Location(
                paths.get(unit.constant(entry, Attribute.CALL_FILE), ""),
                unit.constant(entry, Attribute.CALL_LINE),
                unit.constant(entry, Attribute.CALL_COLUMN),
                around[-1][1] if around else None,
            )
            around.append((entry.depth, site))
            for address, length in unit.ranges(entry):
                section, start = self._place(address)
                found[section].append(_Call(start, entry.depth, start + length, site))

    def _add_calls(self, section: int, calls: list[_Call]) -> None:
        steps = self._calls[section]
        inside: list[_Call] = []

        def leave_up_to(offset: float) -> None:
            while inside and inside[-1].end <= offset:
                steps.add(inside.pop().end, inside[-1].site if inside else None)

        for call in sorted(calls, key=lambda call: (call.start, call.depth)):
            leave_up_to(call.start)
            end = min(call.end, inside[-1].end) if inside else call.end
            inside.append(call._replace(end=end))
            steps.add(call.start, call.site)
        leave_up_to(float("inf"))


def _require_shallow(depth: int, section: str) -> None:
    if depth > _MAX_INLINING:
        raise DwarfError(section, f"inlined calls nest deeper than the limit of {_MAX_INLINING}")
