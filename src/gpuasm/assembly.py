"""From source to a module or to bare code, with its scheduling filled in and its hazards found."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from gpuasm import vendors
from gpuasm.isa.errors import AsmError, Diagnostic, TargetError, printable
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Instructions, Section
from gpuasm.source.target import declared_target

if TYPE_CHECKING:
    from gpuasm.analysis.records import Edit, Finding, Routine
    from gpuasm.analysis.vendor import Analyzer
    from gpuasm.module import Module


class Source(NamedTuple):
    """What to assemble. `features` and `address` count only for `bare` code."""

    text: bytes
    name: str = "<source>"
    arch: str | None = None
    include_dirs: Sequence[str] = ()
    bare: bool = False
    features: str = ""
    address: int = 0


class _Insertion(NamedTuple):
    """Bytes that go before the instruction line with this position in its section."""

    section: int
    ordinal: int
    data: bytes


class _Home(NamedTuple):
    """The source of some code: its section, the offset there, and the offset in the output."""

    section: Section
    offset: int
    position: int


class Assembly:
    """The output of one pass over a source, which still knows the line of each instruction."""

    _assembler: Assembler

    def __init__(self, source: Source, insertions: Sequence[_Insertion] = ()) -> None:
        self._source, self._insertions = source, insertions
        self._lines: dict[int, Instructions] = {}
        #: The assembler's warnings, and then a note for each line that scheduling changed.
        self.messages: list[Diagnostic] = []
        self.data = self._bare_code() if source.bare else self._module()

    @cached_property
    def analyzer(self) -> "Analyzer":
        from gpuasm.flow import analyzer

        return analyzer(self._arch)

    @cached_property
    def routines(self) -> Sequence["Routine"]:
        from gpuasm.flow import bare_routine

        if self._source.bare and self._assembler.codec:
            return [bare_routine(self._assembler.codec, self.data, self._source.address)]
        return self.analyzer.routines(self.data)

    def findings(self, routine: "Routine") -> Iterator["Finding"]:
        """The hazards of one of `routines`, with their lines."""
        for finding in self.analyzer.check(routine):
            shown = self._diagnostic(routine, finding.address, finding.advice, finding.severity)
            if shown and finding.producer_address not in (None, finding.address):
                note = f"the hazard on {finding.register} starts here"
                if origin := self._diagnostic(routine, finding.producer_address or 0, note, "note"):
                    finding = finding._replace(producer_line=origin.line)
                    shown = shown._replace(notes=(*shown.notes, origin._replace(notes=())))
            yield finding._replace(diagnostic=shown)

    def scheduled(self, afresh: bool) -> "Assembly":
        """With the scheduling of the lines that have no prefix filled in; or `afresh`, that of all lines."""
        if not afresh and not self._lacks_prefixes():
            return self
        patched, insertions, notes = bytearray(self.data), [], []
        for routine in self.routines:
            home = self._home(routine)
            unscheduled = None if afresh else self._unprefixed(routine)
            if not home or unscheduled == set():
                continue
            for edit in self.analyzer.schedule(routine, unscheduled):
                ordinal = self._ordinal(routine, edit.address)
                if edit.inserted and ordinal is None:  # written as data, so it stays a finding
                    continue
                if edit.inserted and ordinal is not None:
                    insertions.append(_Insertion(home.section.index, ordinal, edit.data))
                else:
                    start = home.position + edit.address - routine.address
                    patched[start : start + len(edit.data)] = edit.data
                notes += self._notes(routine, edit)
        result = self
        if insertions:
            result = Assembly(self._source, insertions)
            self._require_same_branches(result)
        else:
            self.data = bytes(patched)
            del self.routines
        result.messages += notes
        return result

    def _watch(self, assembler: Assembler) -> None:
        self._assembler = assembler
        for insertion in self._insertions:
            assembler.insert_before(*insertion)

    def _bare_code(self) -> bytes:
        from gpuasm.raw import codec_for
        from gpuasm.source.code import read_code

        text, name, arch, include_dirs, _, features, address = self._source
        codec = codec_for(text, name, arch, features)
        self._arch = codec.arch
        self.messages += read_code(codec, text, address, name, include_dirs, self._watch).finish()
        return self._assembler.sections[0].data

    def _module(self) -> bytes:
        text, name, arch, include_dirs, *_ = self._source
        declared = declared_target(text)
        if not (target := declared.name if declared else arch):
            problem = "the source names no target; start it with .target or .amdgcn_target, or give the arch"
            raise AsmError([Diagnostic(name, 1, 1, problem)])
        if declared and declared.is_exact and arch and target.partition(":")[0] != arch.partition(":")[0]:
            raise TargetError(printable(f"{name} is for {target}, not {arch}"))
        self._arch = target
        if vendors.is_nvidia(target):
            from gpuasm.nvidia import module as nvidia

            return nvidia.assemble(text, name, include_dirs, self.messages.append, self._watch)
        if declared and declared.is_exact:
            from gpuasm.amd import module as amd

            return amd.assemble(text, name, include_dirs, self.messages.append, self._watch)
        from gpuasm.amd.linker import build as link

        return link(text, name, arch, include_dirs, self.messages.append, self._watch)

    def _instructions(self, section: Section) -> Instructions:
        if section.index not in self._lines:
            self._lines[section.index] = section.instructions()
        return self._lines[section.index]

    def _lacks_prefixes(self) -> bool:
        sections = self._assembler.sections if vendors.is_nvidia(self._arch) else []
        return any(0 in self._instructions(section).prefixed for section in sections)

    @cached_property
    def _homes(self) -> dict[int, list[_Home]]:
        """By the index of a section in the file: the source's sections within it, each at its offset."""
        if self._source.bare:
            return {0: [_Home(self._assembler.sections[0], 0, 0)]}
        from gpuasm.elf.reader import Elf
        from gpuasm.elf.records import is_code

        elf = Elf(self.data)
        left = {section.name: section for section in self._assembler.sections if section.size}
        homes: dict[int, list[_Home]] = {}
        for index, header in enumerate(elf.sections):
            if not is_code(header):
                continue
            same = left.get(header.name)
            inside = [same] if same and same.size == header.size else []
            if not inside and header.address:  # several were linked into one
                span = range(header.address, header.address + header.size)
                inside = [each for each in left.values() if (each.address or -1) in span]
            elif not inside:  # its name is not its own alone
                contents = elf.contents(header)
                inside = [
                    each for each in left.values() if each.size == header.size and each.data == contents
                ][:1]
            for section in inside:
                offset = (section.address or 0) - header.address if len(inside) > 1 else 0
                homes.setdefault(index, []).append(
                    _Home(left.pop(section.name), offset, header.offset + offset)
                )
        return homes

    def _home(self, routine: "Routine") -> _Home | None:
        for section, offset, position in self._homes.get(routine.section, ()):
            if 0 <= (inner := routine.offset - offset) < section.size:
                return _Home(section, inner, position + inner)
        return None

    def _unprefixed(self, routine: "Routine") -> set[int]:
        """The addresses of the lines that had no prefix."""
        if not (home := self._home(routine)) or 0 not in (lines := self._instructions(home.section)).prefixed:
            return set()
        bare = (
            at - home.offset
            for at, prefixed in zip(lines.offsets, lines.prefixed, strict=True)
            if not prefixed
        )
        return {routine.address + at for at in bare if 0 <= at < len(routine.code)}

    def _ordinal(self, routine: "Routine", address: int) -> int | None:
        """The position among its section's instruction lines of the one at `address`, unless that is data."""
        if not (home := self._home(routine)):
            return None
        offsets, offset = self._instructions(home.section).offsets, home.offset + address - routine.address
        ordinal = bisect_left(offsets, offset)
        return ordinal if ordinal < len(offsets) and offsets[ordinal] == offset else None

    def _diagnostic(
        self, routine: "Routine", address: int, message: str, severity: Literal["error", "warning", "note"]
    ) -> Diagnostic | None:
        home, ordinal = self._home(routine), self._ordinal(routine, address)
        if not home or ordinal is None:
            return None
        return self._assembler.diagnostic(self._instructions(home.section).places[ordinal], message, severity)

    def _notes(self, routine: "Routine", edit: "Edit") -> list[Diagnostic]:
        note = self._diagnostic(routine, edit.address, edit.message, "note") if edit.message else None
        return [note] if note else []

    def _require_same_branches(self, moved: "Assembly") -> None:
        """A branch that is written with a number does not follow its target when lines are inserted."""
        problem = (
            "scheduling inserts instructions between this branch and its target; give the target a label"
        )
        errors = []
        for before, after in zip(self.routines, moved.routines, strict=False):
            wanted, got = self._branches(before), moved._branches(after)
            for line, (address, target) in wanted.items():
                if got.get(line, (0, None))[1] != target:
                    errors.append(self._diagnostic(before, address, problem, "error"))
        if any(errors):
            raise AsmError([error for error in errors if error])

    def _branches(self, routine: "Routine") -> dict[int, tuple[int, int]]:
        """By the ordinal of each branch: its address, and the ordinal of the line at or after its target."""
        if not (home := self._home(routine)):
            return {}
        offsets, shift = self._instructions(home.section).offsets, home.offset - routine.address
        return {
            bisect_left(offsets, address + shift): (address, bisect_left(offsets, target + shift))
            for address, target in routine.codec.scan(routine.code, routine.address).targets
        }


def assemble(source: Source, *, schedule: bool = False) -> Assembly:
    """Lines with no prefix are always scheduled; with `schedule`, all are. Raises `AsmError`."""
    return Assembly(source).scheduled(afresh=schedule)


def build(
    source: str | bytes | os.PathLike[str],
    *,
    arch: str | None = None,
    name: str = "<source>",
    include_dirs: Sequence[str] = (),
    warn: Callable[[Diagnostic], None] | None = None,
    schedule: bool = False,
) -> "Module":
    """The cubin or code object of exact source, or the code object of AMD source in LLVM's manner.

    `source` is the text, or a path object. `arch` is needed only where the source names no target. SASS lines
    with no prefix are scheduled; `schedule` does that for all of them, and inserts the waits that AMD code
    lacks. `warn` gets the warnings, and a note for each line that scheduling changed.
    """
    from gpuasm.module import load

    if isinstance(source, os.PathLike):
        with open(source, "rb") as file:
            name, source = os.fspath(source), file.read()
    text = source.encode(errors="surrogateescape") if isinstance(source, str) else source
    built = assemble(Source(text, name, arch, include_dirs), schedule=schedule)
    if warn:
        for message in built.messages:
            warn(message)
    return load(built.data, name=name)[0]
