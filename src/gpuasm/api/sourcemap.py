"""Ties the instructions of a file that was just built to their lines of source."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Literal

from gpuasm.api.allowances import Allowances
from gpuasm.errors import Diagnostic
from gpuasm.program.findings import Finding, Omitted
from gpuasm.program.routine import Routine
from gpuasm.source.built import Built, Piece
from gpuasm.source.names import Use
from gpuasm.source.sections import Section, SourceLine

Severity = Literal["error", "warning", "note"]


class SourceMap:
    """`name` is what to call the source where no line is known."""

    def __init__(self, built: Built, name: str) -> None:
        self._assembler = built.assembler
        self._pieces = built.pieces
        self._name = name

    def locate(self, routine: Routine, address: int) -> tuple[Section, int] | None:
        """The section of the source that holds an address, and the offset in it."""
        pieces = self._pieces.get(routine.section, ())
        offset = routine.offset + address - routine.address
        count = bisect_right(pieces, offset, key=attrgetter("offset"))
        if not count:
            return None
        piece = pieces[count - 1]
        return piece.section, offset - piece.offset

    def line(self, routine: Routine, address: int) -> SourceLine | None:
        """The line that made the byte at an address."""
        found = self.locate(routine, address)
        return found[0].line_at(found[1]) if found else None

    def diagnostic(self, routine: Routine, address: int, message: str, severity: Severity) -> Diagnostic:
        if line := self.line(routine, address):
            return self._assembler.diagnostic(line.place, message, severity)
        return Diagnostic(self._name, 0, 0, f"{routine.name} at {address:#x}: {message}", severity=severity)

    def placed(self, finding: Finding, routine: Routine | None) -> Finding:
        """The finding with its line of source, and with its producer's line among that one's notes."""
        if finding.symbol or not routine:
            return finding._replace(diagnostic=self._at_symbol(finding))
        if name := self.names(routine, finding.address).get(finding.register or ""):
            finding = finding._replace(message=f"{finding.message} ({finding.register} is {name})")
        shown = self.diagnostic(routine, finding.address, finding.advice, finding.severity)
        if finding.producer_address is None or not self.line(routine, finding.producer_address):
            return finding._replace(diagnostic=shown)
        note = f"the hazard on {finding.register} starts here" if finding.register else "it starts here"
        origin = self.diagnostic(routine, finding.producer_address, note, "note")
        notes = (*shown.notes, origin._replace(notes=()), *origin.notes)
        return finding._replace(diagnostic=shown._replace(notes=notes), producer_line=origin.line)

    def is_allowed(self, allowances: Allowances, rule: str, routine: Routine, address: int) -> bool:
        """Whether the source allows a rule at an address."""
        place = self.locate(routine, address)
        if not place:
            return False
        section, offset = place
        start = offset - (address - routine.address)
        return allowances.covers(rule, section, offset, range(start, start + len(routine.data)))

    @cached_property
    def uses(self) -> list[Use]:
        """Of names, in the order of reading."""
        return self._assembler.names.uses()

    @cached_property
    def _uses_by_section(self) -> dict[int, tuple[list[int], list[int]]]:
        """The offsets of the uses in each section, in order, and their positions in `uses`."""
        found: dict[int, tuple[list[int], list[int]]] = {}
        for position, use in enumerate(self.uses):
            offsets, positions = found.setdefault(use.section, ([], []))
            offsets.append(use.offset)
            positions.append(position)
        return found

    def uses_in(self, routine: Routine, addresses: range | None = None) -> Iterator[tuple[int, int]]:
        """The position in `uses`, and the address, of each use in a routine or at some of its addresses."""
        addresses = addresses or range(routine.address, routine.address + len(routine.data))
        for piece in self._pieces.get(routine.section, ()):
            offsets, positions = self._uses_by_section.get(piece.section.index, ([], []))
            base = routine.address - routine.offset + piece.offset
            first, end = (bisect_left(offsets, at - base) for at in (addresses.start, addresses.stop))
            yield from ((positions[each], base + offsets[each]) for each in range(first, end))

    def named_registers(self, routine: Routine, address: int) -> dict[str, list[tuple[int, int]]]:
        """By register of the names that a line uses: their declarations, and how far into each it is."""
        found: dict[str, list[tuple[int, int]]] = {}
        for position, _ in self.uses_in(routine, range(address, address + 1)):
            use = self.uses[position]
            declaration = self._assembler.names.declarations[use.declaration]
            if declaration.file:
                for step in range(declaration.size):
                    register = f"{declaration.file}{use.number - use.first + step}"
                    found.setdefault(register, []).append((use.declaration, step))
        return found

    def names(self, routine: Routine, address: int) -> dict[str, str]:
        """What a line calls its registers, as in `{"R8": "acc[3]"}`. Of two names for one, the first."""
        declarations = self._assembler.names.declarations
        return {
            register: declarations[number].element(step)
            for register, [(number, step), *_] in self.named_registers(routine, address).items()
        }

    def register_map(self, routine: Routine) -> list[tuple[str, str]]:
        """Each name that a routine uses, in the order of declaration, with its registers."""
        firsts = {}
        for position, _ in self.uses_in(routine):
            use = self.uses[position]
            firsts[use.declaration] = use.number - use.first
        rows = []
        for number, first in sorted(firsts.items()):
            declaration = self._assembler.names.declarations[number]
            if declaration.file:
                last = f"-{first + declaration.size - 1}" if declaration.size > 1 else ""
                rows.append((declaration.shown, f"{declaration.file}{first}{last}"))
        return rows

    def _at_symbol(self, finding: Finding) -> Diagnostic:
        name = finding.symbol or finding.kernel
        place = self._assembler.symbol(name).place if name else None
        if place:
            return self._assembler.diagnostic(place, finding.advice, finding.severity)
        return Diagnostic(self._name, 0, 0, finding.advice, severity=finding.severity)

    def omitted(
        self, routines: Sequence[Routine], derived: dict[str, list[tuple[int, int]]]
    ) -> list[Omitted]:
        """What the SASS lines of each routine leave out. `derived` adds those that a `.derive` names."""
        prefixes, hidden = _by_section(derived["prefix"]), _by_section(derived["hidden"])
        found = []
        for routine in routines:
            bare_lines: set[int] = set()
            plain_lines: set[int] = set()
            for piece in self._pieces.get(routine.section, ()):
                section = piece.section
                lacking = _where_zero(section.prefixed(), section) + prefixes.get(section.index, [])
                bare_lines.update(_addresses(routine, piece, sorted(lacking)))
                if routine.has_context_fields:
                    lacking = _where_zero(section.annotated(), section) + hidden.get(section.index, [])
                    plain_lines.update(_addresses(routine, piece, sorted(lacking)))
            found.append(Omitted(bare_lines, plain_lines))
        return found


def _by_section(places: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for section, offset in places:
        found.setdefault(section, []).append(offset)
    return found


def _where_zero(flags: bytes, section: Section) -> list[int]:
    """The offsets of the instructions whose flag is 0."""
    if 0 not in flags:
        return []
    offsets = section.instructions().offsets
    return [offset for offset, flag in zip(offsets, flags, strict=True) if not flag]


def _addresses(routine: Routine, piece: Piece, offsets: Sequence[int]) -> list[int]:
    """Those of the sorted offsets in a piece that lie in the routine, as its addresses."""
    start = routine.offset - piece.offset
    inside = offsets[bisect_left(offsets, start) : bisect_left(offsets, start + len(routine.data))]
    return [routine.address + offset - start for offset in inside]
