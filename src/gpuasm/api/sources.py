"""Tells what kind a source is, and has the right builder read it."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from types import MappingProxyType
from typing import NamedTuple, NoReturn

from gpuasm.api import backend
from gpuasm.api.allowances import Allowances
from gpuasm.api.original import Record, find_record, unpack
from gpuasm.elf.reader import is_elf
from gpuasm.errors import AsmError, Diagnostic, Error, TargetError, printable
from gpuasm.host.parallel import ahead, prefetch
from gpuasm.isa.codec import Codec
from gpuasm.program.request import Request
from gpuasm.program.routine import Binary
from gpuasm.source.assembler import Assembler
from gpuasm.source.built import Built, Piece
from gpuasm.source.code import read_code
from gpuasm.source.names import DIRECTIVES, Use
from gpuasm.source.sections import SourceLine
from gpuasm.source.statement import Statement
from gpuasm.source.target import declared_target, find_directives, is_text

UNNAMED = "<source>"
#: A source that has one of these describes a module.
_MODULE_DIRECTIVES = (".elf", ".kernel", ".function")
_MODULE_DIRECTIVE = re.compile(rb"\.(elf|kernel|function)\b", re.IGNORECASE)
#: Most sources have such a line within this many bytes, and need not be read to tell.
_HEAD_SIZE = 4096
#: `dis --kernel` writes this comment.
_EXCERPT_MARK = b"// An excerpt, for reading"
#: Reading so many bytes takes long enough for other work to be done meanwhile.
_LONG_SOURCE = 1 << 20


class Source(NamedTuple):
    """What to assemble. `features` and `address` count only for `bare` code."""

    text: bytes
    name: str = UNNAMED
    arch: str | None = None
    include_dirs: Sequence[str] = ()
    bare: bool = False
    features: str = ""
    address: int = 0
    constants: Mapping[str, int] = MappingProxyType({})
    #: Whether a line of bare code that may be misread gets only a warning.
    is_lenient: bool = False

    def error(self, problem: str) -> AsmError:
        return AsmError([Diagnostic(self.name, 1, 1, problem)])

    def codec(self) -> Codec:
        """For bare code: that of the target which the source names, or else `arch`."""
        declared = declared_target(self.text)
        if not declared:
            if not self.arch:
                raise self.error("the source names no target; add a .target line, or give --arch")
            return backend.codec(self.arch, self.features)
        codec = backend.codec(declared.name, ",".join(filter(None, [declared.features, self.features])))
        if self.arch and not _fits(codec.arch, self.arch) and not _fits(declared.name, self.arch):
            raise TargetError(printable(f"{self.name} is for {codec.arch}, not {self.arch}"))
        return codec


class _ModuleFoundError(Exception):
    """Ends the reading of a source as bare code."""


def describes_module(source: Source) -> bool:
    """AMD source in LLVM's manner always does. Any other does if it has an `.elf` line or blocks."""
    with _naming_wrong_file(source):
        return _is_in_llvm_manner(source) or _module_directive(source) is not None


def _is_in_llvm_manner(source: Source) -> bool:
    declared = declared_target(source.text)
    target = declared.name if declared else source.arch or ""
    return not backend.is_nvidia(target) and not (declared and declared.is_exact)


def _module_directive(source: Source) -> str | None:
    """The first of `_MODULE_DIRECTIVES` that the source has."""
    for found in find_directives(_MODULE_DIRECTIVE, source.text[:_HEAD_SIZE]):
        return found[0].decode().lower()

    def stop(statement: Statement) -> NoReturn:
        raise _ModuleFoundError(statement.name)

    def prepare(assembler: Assembler) -> None:
        _define_constants(assembler, source)
        assembler.directives |= dict.fromkeys(_MODULE_DIRECTIVES, stop)
        assembler.directives[".print"] = _skip

    try:
        read_code(source.codec(), source.text, 0, source.name, source.include_dirs, prepare)
    except _ModuleFoundError as found:
        return str(found)
    except AsmError:  # the reading that counts will report it
        pass
    return None


def _skip(statement: Statement) -> None:
    statement.rest()


def _define_constants(assembler: Assembler, source: Source) -> None:
    for name, value in source.constants.items():
        assembler.define_constant(name, value, listed=True)


class _Studied(NamedTuple):
    """A record, its module, and the same lifted."""

    block: str
    data: bytes | None
    binary: Binary | None


class Reading:
    """One pass over a source. Raises `AsmError`.

    `insertions` go before their lines. Without `allocated`, named registers have stand-ins. An `earlier`
    reading of the same source lends its original.
    """

    vendor: backend.Backend
    built: Built
    allowances: Allowances
    #: None for bare code.
    binary: Binary | None = None
    _study: Callable[[], _Studied] | None = None
    _studied: _Studied | None = None

    def __init__(
        self,
        source: Source,
        insertions: Sequence[tuple[SourceLine, bytes]] = (),
        allocated: Sequence[Use] = (),
        *,
        afresh: bool = False,
        earlier: "Reading | None" = None,
    ) -> None:
        self.source = source
        self._insertions = insertions
        self.allocated = allocated
        self._earlier = earlier
        with _naming_wrong_file(source):
            _require_one_source(source)
            if source.bare:
                self._read_bare_code()
            else:
                self._read_module(afresh)

    @property
    def original_data(self) -> bytes | None:
        """What the source was printed from, if it records that."""
        return self._record.data

    @cached_property
    def original(self) -> Binary | None:
        """The same lifted. A record of another vendor's module, or of none, counts for nothing."""
        if self.original_data is None or self.source.bare:
            return None
        if self._earlier and self._earlier.original_data == self.original_data:
            return self._earlier.original
        if self._studied and self._studied.data is self.original_data:
            return self._studied.binary
        return self._lift(self.original_data)

    def _lift(self, data: bytes) -> Binary | None:
        try:
            return self.vendor.lift(data)
        except Error:
            return None

    def _study_original(self) -> _Studied:
        """The record ends the source, so another core can look into it while the code is read."""
        block = find_record(self.source.text)
        data = unpack(block)
        binary = self._lift(data) if data else None
        if binary:
            with suppress(Error):  # it comes again if it matters
                self.vendor.study(binary)
        return _Studied(block, data, binary)

    def _unpack(self, block: str) -> bytes | None:
        if self._study and not self._studied:
            self._studied = self._study()
        return self._studied.data if self._studied and self._studied.block == block else unpack(block)

    def _prepare(self, assembler: Assembler) -> None:
        # Any earlier, the study would take turns with this thread's imports.
        is_long_module = len(self.source.text) > _LONG_SOURCE and not self.source.bare
        if is_long_module and not self._study and not self._earlier:
            self._study = ahead(self._study_original, len(self.source.text))
        self._add_directives(assembler)
        for line, data in self._insertions:
            assembler.insert_before(line.section, line.ordinal, data)
        if self._insertions or self.allocated:
            assembler.silence()
        assembler.names.allocate(self.allocated)

    def _prepare_survey(self, assembler: Assembler) -> None:
        self._add_directives(assembler)
        assembler.silence()

    def _add_directives(self, assembler: Assembler) -> None:
        _define_constants(assembler, self.source)
        assembler.directives |= dict.fromkeys(DIRECTIVES, assembler.names.read)
        assembler.directives[".stand_in"] = assembler.names.read_stand_in
        self._record = Record(assembler, self._unpack)
        self.allowances = Allowances(assembler, lambda: backend.rules(self.vendor))
        #: The lines that `.derive` stands before, as section and offset, by what they leave to scheduling.
        self.derived: dict[str, list[tuple[int, int]]] = {"prefix": [], "hidden": []}
        assembler.directives[".derive"] = lambda statement: self._read_derive(assembler, statement)

    def _read_derive(self, assembler: Assembler, statement: Statement) -> None:
        what = statement.word()
        if what not in self.derived or not assembler.section:
            raise statement.error(".derive takes prefix or hidden, and stands before an instruction")
        self.derived[what].append((assembler.section.index, assembler.section.size))

    def _read_bare_code(self) -> None:
        source = self.source
        codec = source.codec()
        self.vendor = backend.for_target(codec.arch)
        assembler = read_code(
            codec,
            source.text,
            source.address,
            source.name,
            source.include_dirs,
            self._prepare,
            is_lenient=source.is_lenient,
        )
        messages = assembler.finish()
        section = assembler.sections[0]
        self.built = Built(section.data, assembler, {0: [Piece(0, section)]}, messages)

    def _read_module(self, afresh: bool) -> None:
        source = self.source
        declared = declared_target(source.text)
        target = declared.name if declared else source.arch
        if not target:
            raise source.error("the source names no target; add a .target line, or give --arch")
        is_in_llvm_manner = _is_in_llvm_manner(source)
        if not is_in_llvm_manner and source.arch and not _fits(target, source.arch):
            raise TargetError(printable(f"{source.name} is for {target}, not {source.arch}"))
        directive = None if is_in_llvm_manner else _module_directive(source)
        if not is_in_llvm_manner and not directive:
            problem = "there is no .elf or .kernel line, so this is not the source of a whole module"
            advice = "`gpuasm dis` with no --style writes that, and --raw builds bare code"
            raise source.error(f"{problem}; {advice}")
        self.vendor = backend.for_target(target)
        prefetch(partial(self.vendor.codec, target))
        request = Request(
            source.text,
            source.name,
            source.include_dirs,
            source.arch if is_in_llvm_manner else target,
            is_exact=directive == ".elf",
            is_rescheduled=afresh,
            prepare=self._prepare,
            prepare_survey=self._prepare_survey,
            original=lambda: self.original,
            allow=lambda rule: self.allowances.allow_in_function(rule),
        )
        self.built, self.binary = self.vendor.build(request)


def _fits(target: str, arch: str) -> bool:
    """Whether `arch`, a name or a glob in any spelling that picks a module, picks the target's processor."""
    from gpuasm.api.globs import matches, usual_spelling

    processor, wanted = (usual_spelling(name).partition(":")[0] for name in (target, arch))
    return matches(processor, [wanted])


@contextmanager
def _naming_wrong_file(source: Source) -> Iterator[None]:
    """A file of the wrong kind has an error on every line. One error that names the kind replaces them."""
    try:
        yield
    except (AsmError, TargetError):
        problem = _why_wrong_file(source)
        if problem:
            raise source.error(problem) from None
        raise


def _why_wrong_file(source: Source) -> str | None:
    from gpuasm.containers import foreign

    head = source.text[:_HEAD_SIZE]
    kind = foreign.recognise(source.text, source.name)
    if kind:
        return str(kind)
    if not source.text:
        return "the file is empty"
    if source.name == UNNAMED and len(source.text) < _HEAD_SIZE and _names_a_file(source):
        return "this text is the name of a file; pass the file's contents, or to `build` a pathlib.Path"
    is_module = any(find_directives(_MODULE_DIRECTIVE, head))
    if _EXCERPT_MARK in head and not is_module:
        problem = "this is an excerpt, which cannot be built"
        return f"{problem}; `gpuasm extract` its module, and disassemble that without --kernel"
    if source.bare and is_module and head.startswith(b".gpuasm "):
        return "this is the source of a whole module, not of bare code; leave out --raw"
    return None


def _names_a_file(source: Source) -> bool:
    return b"." in source.text and os.path.isfile(source.text)


def _require_one_source(source: Source) -> None:
    if is_elf(source.text):
        raise source.error("this is an ELF file, not source; `gpuasm dis` turns a module into source")
    if not is_text(source.text):
        raise source.error("this is not UTF-8 text, so it is no source")
    if source.text.startswith(b"// ==== ") and source.text.count(b"\n.gpuasm ") > 1:
        raise source.error("this lists several modules; `gpuasm extract` one of them, and disassemble that")
