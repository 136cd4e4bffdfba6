"""From source to a module or to bare code, with its scheduling filled in and its hazards found."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from gpuasm.api import backend
from gpuasm.api.sourcemap import Line, SourceMap
from gpuasm.elf.reader import is_elf
from gpuasm.errors import AsmError, Diagnostic, TargetError, printable
from gpuasm.host import whole
from gpuasm.program.findings import Finding, Omitted
from gpuasm.program.request import Request
from gpuasm.program.routine import Binary, Routine
from gpuasm.source.assembler import Assembler
from gpuasm.source.built import Built, Piece
from gpuasm.source.target import declared_target, is_text

if TYPE_CHECKING:
    from gpuasm.api.module import Module

_UNNAMED = "<source>"
_MAY_BE_MODULE = rb"(?i)\.(elf|include)\b"


class Source(NamedTuple):
    """What to assemble. `features` and `address` count only for `bare` code."""

    text: bytes
    name: str = _UNNAMED
    arch: str | None = None
    include_dirs: Sequence[str] = ()
    bare: bool = False
    features: str = ""
    address: int = 0
    constants: Mapping[str, int] = MappingProxyType({})


class Assembly:
    """The output of one pass over a source, which still knows the line of each instruction."""

    def __init__(
        self, source: Source, insertions: Sequence[tuple[Line, bytes]] = (), *, afresh: bool = False
    ) -> None:
        _require_one_source(source)
        self._source, self._insertions, self._afresh = source, insertions, afresh
        self._binary: Binary | None = None
        self._built = self._bare_code() if source.bare else self._module()
        self._map = SourceMap(self._built)
        self.data = self._built.data
        #: The assembler's warnings, and then a note for each line that scheduling changed.
        self.messages = list(self._built.messages)

    @cached_property
    def routines(self) -> Sequence[Routine]:
        if self._binary:
            return self._binary.routines
        codec = self._built.assembler.codec
        assert codec
        return [self._vendor.lift_code(codec, self.data, self._source.address)]

    def findings(self, routines: Sequence[Routine]) -> Iterator[Finding]:
        """Those of some of `routines`, with their lines."""
        for routine, found in zip(routines, self._vendor.check(routines), strict=True):
            for finding in found:
                if not finding.if_new:
                    yield self._placed(routine, finding)

    def _placed(self, routine: Routine, finding: Finding) -> Finding:
        shown = self._map.diagnostic(routine, finding.address, finding.advice, finding.severity)
        if shown and finding.producer_address is not None:
            note = f"the hazard on {finding.register} starts here" if finding.register else "it starts here"
            if origin := self._map.diagnostic(routine, finding.producer_address, note, "note"):
                finding = finding._replace(producer_line=origin.line)
                shown = shown._replace(notes=(*shown.notes, origin._replace(notes=()), *origin.notes))
        return finding._replace(diagnostic=shown)

    def scheduled(self) -> "Assembly":
        """With the scheduling of the lines that have no prefix filled in; or `afresh`, that of all lines."""
        if not self._afresh and not self._lacks_prefixes():
            return self
        work = [
            (routine, Omitted(set(self._map.unprefixed(routine)), afresh=self._afresh))
            for routine in self.routines
        ]
        patched, insertions, notes = bytearray(self.data), [], []
        for (routine, _), edits in zip(work, self._vendor.schedule(work), strict=True):
            base = self._binary.elf.sections[routine.section].offset if self._binary else 0
            for edit in edits:
                if edit.message:
                    notes.append(self._map.diagnostic(routine, edit.address, edit.message, edit.severity))
                if edit.severity == "error":
                    continue
                if not edit.inserted:
                    start = base + routine.offset + edit.address - routine.address
                    patched[start : start + len(edit.data)] = edit.data
                elif line := self._map.line(routine, edit.address):
                    insertions.append((line, edit.data))
        if errors := [note for note in notes if note and note.severity == "error"]:
            raise AsmError(errors)
        result = self
        if insertions:
            result = Assembly(self._source, insertions, afresh=self._afresh)
            self._require_same_branches(result)
        else:
            self.data = bytes(patched)
            self._binary = self._binary and self._vendor.lift(self.data)
            del self.routines
        result.messages += filter(None, notes)
        return result

    def _watch(self, assembler: Assembler) -> None:
        for name, value in self._source.constants.items():
            assembler.define_constant(name, value, listed=True)
        for line, data in self._insertions:
            assembler.insert_before(line.section, line.ordinal, data)

    def _bare_code(self) -> Built:
        from gpuasm.api.raw import codec_for
        from gpuasm.source.code import read_code

        text, name, arch, include_dirs, _, features, address, _ = self._source
        codec = codec_for(text, name, arch, features)
        self._vendor = backend.for_target(codec.arch)
        assembler = read_code(codec, text, address, name, include_dirs, self._watch)
        messages, section = assembler.finish(), assembler.sections[0]
        return Built(section.data, assembler, {0: [Piece(0, section)]}, messages)

    def _module(self) -> Built:
        text, name, arch, include_dirs, *_ = self._source
        declared = declared_target(text)
        if not (target := declared.name if declared else arch):
            problem = "the source names no target; start it with .target or .amdgcn_target, or give the arch"
            raise AsmError([Diagnostic(name, 1, 1, problem)])
        is_exact = bool(declared and declared.is_exact)
        if is_exact and arch and target.partition(":")[0] != arch.partition(":")[0]:
            raise TargetError(printable(f"{name} is for {target}, not {arch}"))
        if backend.is_nvidia(target) and not is_exact and not re.search(_MAY_BE_MODULE, text):
            problem = "there is no .elf line, so this is no cubin's source; --raw builds bare code"
            raise AsmError([Diagnostic(name, 1, 1, problem)])
        self._vendor = backend.for_target(target)
        request = Request(text, name, include_dirs, arch, is_exact, self._afresh, self._watch)
        built, self._binary = self._vendor.build(request)
        return built

    def _lacks_prefixes(self) -> bool:
        sections = self._built.assembler.sections if self._vendor.HAS_PREFIXES else []
        return any(0 in section.instructions().prefixed for section in sections)

    def _branches(self) -> Iterator[tuple["Routine", int, tuple[Line | None, Line | None]]]:
        """The routine and address of each jump and call, with its line and that of a place where it goes."""
        for routine in self.routines:
            graph = routine.graph
            for block in graph.blocks:
                address = graph.address_of(block.end - 1)
                for successor in block.successors if block.kind in ("jump", "call") else ():
                    target = graph.address_of(graph.blocks[successor].first)
                    first, second = (self._map.line(routine, at, or_next=True) for at in (address, target))
                    yield routine, address, (first, second)

    def _require_same_branches(self, moved: "Assembly") -> None:
        """A branch that is written with a number does not follow its target when lines are inserted."""
        problem = (
            "scheduling inserts instructions between this branch and its target; give the target a label"
        )
        kept = {lines for _, _, lines in moved._branches()}
        errors = [
            self._map.diagnostic(routine, address, problem, "error")
            or Diagnostic(self._source.name, 1, 1, f"the data at {address:#x} is a branch, and {problem}")
            for routine, address, lines in self._branches()
            if lines not in kept
        ]
        if errors:
            raise AsmError(errors)


def _require_one_source(source: Source) -> None:
    if is_elf(source.text):
        problem = "this is an ELF file, not source; `gpuasm dis` turns a module into source"
    elif not is_text(source.text):
        problem = "this is not UTF-8 text"
    elif source.text.startswith(b"// ==== ") and source.text.count(b"\n.gpuasm ") > 1:
        problem = "this lists several modules; `gpuasm extract` one of them, and disassemble that"
    else:
        return
    raise AsmError([Diagnostic(source.name, 1, 1, problem)])


def assemble(source: Source, *, schedule: bool = False) -> Assembly:
    """Lines with no prefix are always scheduled; with `schedule`, all are. Raises `AsmError`."""
    return Assembly(source, afresh=schedule).scheduled()


def build(
    source: str | bytes | os.PathLike[str],
    *,
    arch: str | None = None,
    name: str = _UNNAMED,
    include_dirs: str | Sequence[str] = (),
    constants: Mapping[str, int] = MappingProxyType({}),
    warn: Callable[[Diagnostic], None] | None = None,
    schedule: bool = False,
) -> "Module":
    """The cubin or code object of exact source, or the code object of AMD source in LLVM's manner.

    `source` is the text, or a path object. `arch` is needed only where the source names no target, and
    `constants` are defined before it is read. SASS lines with no prefix are scheduled; `schedule` does that
    for all of them, and inserts the waits that AMD code lacks. `warn` gets the warnings, and a note for each
    line that scheduling changed.
    """
    from gpuasm.api.module import load

    if isinstance(source, os.PathLike):
        name, source = os.fspath(source), whole.read_file(source)
    text = source.encode(errors="surrogateescape") if isinstance(source, str) else source
    folders = [include_dirs] if isinstance(include_dirs, str) else include_dirs
    built = assemble(Source(text, name, arch, folders, constants=constants), schedule=schedule)
    if warn:
        for message in built.messages:
            warn(message)
    return load(built.data, name="" if name == _UNNAMED else name)[0]
