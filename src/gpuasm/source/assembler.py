"""Reads source into sections and symbols, with the directives that a module's builder adds.

assembler = Assembler(find_codec=targets.codec)
assembler.directives[".kernel"] = start_kernel    # called with a Statement
assembler.read(text, "kernel.s")
for section in assembler.sections:
    section.place_at(...)
fixups = assembler.resolve()
size = assembler.number(expression)
warnings = assembler.finish()                     # raises AsmError with all of the errors

Errors are collected, so one run reports them all: `check` and `finish` raise them, and `read` does only where
it cannot go on, as past a limit.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Literal, NamedTuple, NoReturn

from gpuasm.errors import AsmError, Diagnostic, TargetError
from gpuasm.isa import errata
from gpuasm.isa.codec import Codec
from gpuasm.source import _reader
from gpuasm.source.branches import Branches
from gpuasm.source.diagnostics import collect, describe, nearest
from gpuasm.source.includes import Includes
from gpuasm.source.names import Names
from gpuasm.source.sections import Fixup, LabelUse, Section, Symbol, SymbolKind, Value, signed
from gpuasm.source.statement import NOWHERE, Expression, Place, SourceError, Statement
from gpuasm.source.target import FORMAT_VERSION

_LISTED_AT_ONCE = 1 << 16
_NO_BREAK_INDENT = re.compile("^[ \u00a0]+", re.MULTILINE)


class Manner(IntEnum):
    """How a line is taken that may well give other code than its author means."""

    #: It is an error.
    STRICT = 0
    #: It is a warning.
    LENIENT = 1
    #: As llvm-mc has it: a warning at most, and no comment has any effect.
    LLVM_MC = 2


class Block(NamedTuple):
    """Lines that are not statements, such as YAML."""

    text: str
    #: The same with any no-break spaces of its indentation, which take more bytes.
    written: str
    #: The start of the first line; `Assembler.within` gives any other place.
    place: Place


class Listed(NamedTuple):
    """A statement after macro expansion, with the bytes that it made. "symbolic" is an instruction too."""

    kind: Literal["label", "directive", "block", "instruction", "symbolic"]
    text: str
    section: int
    offset: int
    size: int


class Forward(NamedTuple):
    """A count or a LEB128 value that depends on later lines: what it was taken to be, and what it is."""

    place: Place
    assumed: int
    value: int


class Assembler:
    """`find_codec(name, features)` serves `.target NAME[, "FEATURES"]`; without it, NAME must be `codec`'s.

    Labels, assignments, data, alignment, macros, conditionals, `.include` and `.gpuasm` are built in.
    Sections and the attributes of symbols are the builder's: there is no section until it switches to one.
    """

    def __init__(
        self,
        codec: Codec | None = None,
        *,
        find_codec: Callable[[str, str], Codec] | None = None,
        include_dirs: Sequence[str] = (),
        manner: Manner = Manner.STRICT,
    ) -> None:
        self._reader = _reader.Reader()
        self._reader.set_manner(manner)
        self._find_codec = find_codec
        self._includes = Includes(self._reader, include_dirs)
        self.codec: Codec | None = None
        #: What the source's `.gpuasm` line says, once that has been read.
        self.format_version: int | None = None
        self.sections: list[Section] = []
        self.section: Section | None = None
        self.branches = Branches(self._reader, self.sections)
        self.names = Names(self._reader, self._position)
        #: Handlers by lower-case name, dot included. They take the place of built-in ones.
        self.directives: dict[str, Callable[[Statement], None]] = {
            ".gpuasm": self._check_version,
            ".target": self._select_target,
            ".include": self._includes.include_source,
            ".incbin": self._includes.include_bytes,
            ".print": _print,
            errata.UNPADDED: self._leave_unpadded,
        }
        if codec:
            self.set_codec(codec)

    @property
    def included(self) -> list[str]:
        """The paths of the files that `.include` and `.incbin` have read."""
        return list(self._includes.files)

    def set_codec(self, codec: Codec) -> None:
        """Encodes the lines that follow with `codec`. It may change at any time, as for a wave size."""
        self.codec = codec
        self._reader.set_engine(codec.engine)
        self.names.set_codec(codec)

    def read(self, source: str | bytes, name: str = "<source>") -> None:
        """Reads a whole source. Bytes are UTF-8. `padding.read_padded` catches its `FaultyBranches`."""
        for directive in self.directives:
            self._reader.reserve_directive(directive)
        text = source.encode(errors="surrogateescape") if isinstance(source, str) else source
        try:
            self._reader.open(text, name, NOWHERE)
        except SourceError as error:
            self.error(*error.args)
        while statement := self._reader.run(Statement):
            self.dispatch(statement)
        if self._reader.has_stopped():  # what was read may be huge, and nothing will come of it
            self.check()
        if not self.codec:
            return
        distance = errata.faulty_distance(self.codec.arch)
        # Offsets are final only once every size that waits for later lines is.
        if distance and all(each.value == each.assumed for each in self.forwards()):
            self.branches.require_distance_unused(self.codec, distance, self.format_version)

    def postpone(self, directive: str) -> None:
        """Lets reading go on past this directive, which spares a wait for the GIL each time.

        Its handler still runs in turn among the others. It must emit nothing, and go by `Statement.offset`.
        """
        self._reader.postpone_directive(directive)

    def allow_string_lists(self) -> None:
        """Builds in `.strings "a", "b"[, suffix="c"]`."""
        self._reader.allow_string_lists()

    # For handlers.

    def dispatch(self, statement: Statement, handler: Callable[[Statement], None] | None = None) -> None:
        """Runs `handler`, or the statement's own, and records its `SourceError` or unread arguments."""
        try:
            handler = handler or self.directives.get(statement.name)
            if handler is None:
                hint = nearest(statement.name, [*self.directives, *self._reader.known_names()])
                raise statement.error(f"unknown directive or macro {statement.name}{hint}")
            handler(statement)
            statement.finish()
        except SourceError as error:
            self.error(*error.args)

    def learn(self, statement: Statement, data: bytes) -> None:
        """From now on, and in all sections of this group, the same line emits `data` without its handler."""
        self._reader.learn(statement, data)

    def block(self, opening: Statement, end: str, handler: Callable[[Statement], None]) -> None:
        """Sends `handler` each directive that is not built in, up to the directive `end`.

        Macros, conditionals and assignments work inside, and an error skips only its own statement.
        """
        while statement := self._reader.run(Statement):
            if statement.name == end:
                return statement.finish()
            self.dispatch(statement, None if statement.name == ".include" else handler)
        raise SourceError(opening.place, f"{opening.name} has no {end}")

    def fields(self, opening: Statement, end: str) -> tuple[dict[str, int], dict[str, Place]]:
        """Reads a `block` of lines such as `.name 4`. Gives the value and the place of each, by `name`."""
        values: dict[str, int] = {}
        places: dict[str, Place] = {}

        def read_field(line: Statement) -> None:
            name = line.name[1:]
            if name in values:
                raise line.error(f"{line.name} is given twice")
            values[name] = line.integer(high=(1 << 63) - 1)
            places[name] = line.place

        self._reader.read_fields(end, values, places)
        self.block(opening, end, read_field)
        return values, places

    def raw_block(self, opening: Statement, end: str) -> Block:
        """The lines after `opening`, comments and all, up to the line that starts with `end`."""
        text, place = self._reader.raw_block(end, opening.place)
        lines = text.decode(errors="surrogateescape")
        if "\r" in lines:  # a search for one character is far quicker
            lines = lines.replace("\r\n", " \n").replace("\r", "\n")
        plain = lines if lines.isascii() else _NO_BREAK_INDENT.sub(lambda indent: " " * len(indent[0]), lines)
        return Block(plain, lines, Place(place))

    def within(self, block: Block, index: int) -> Place:
        """The place of the character `block.text[index]`."""
        return Place(block.place + len(block.written[:index].encode(errors="surrogateescape")))

    def include(self, text: str, name: str, place: Place) -> None:
        """Reads `text` next, as if the statement at `place`, which must be finished, had included it."""
        self._reader.open(text.encode(), name, place)

    def add_section(self, name: str, *, has_bytes: bool = True) -> Section:
        """A new section, to `switch` to. One without bytes, like `.bss`, only counts zeros."""
        self.sections.append(Section(self._reader, name, has_bytes))
        return self.sections[-1]

    def switch(self, section: Section) -> None:
        self.section = section
        self._reader.switch_section(section.index)

    def emit(self, data: bytes, place: Place) -> None:
        """Appends to the current section. This and the next four may raise `SourceError`."""
        self._reader.emit(data, place)

    def emit_zeros(self, count: int, place: Place) -> None:
        self._reader.emit_zeros(count, place)

    def emit_expression(self, expression: Expression, size: int) -> None:
        """Appends an integer of 1, 2, 4 or 8 bytes, which `resolve` fills in."""
        self._reader.emit_expression(expression.handle, size, expression.place)

    def align(self, alignment: int, place: Place) -> None:
        self._reader.align(alignment, place)

    def define_label(self, name: str, place: Place) -> None:
        self._reader.define_label(name, place)

    def define_constant(self, name: str, value: int, *, listed: bool = False) -> None:
        """As `name = value`. It is among `symbols` only if `listed`."""
        self._reader.define_constant(name, signed(value), listed)

    def define_function(self, name: str, parameters: Sequence[str], body: str) -> None:
        """Lets expressions call `name(...)`, which stands for the expression `body`."""
        self._reader.define_function(name, list(parameters), body)

    def declare(self, name: str, *, preemptible: bool = False, place: Place = NOWHERE) -> None:
        """Puts a name among `symbols`. A branch to a preemptible one is a fixup, unless it has an address."""
        self._reader.declare(name, preemptible, place)

    def count_registers(self, file: str, symbol: str) -> None:
        """Keeps the constant `symbol` above the index of each register of `file` that a line names."""
        self._reader.count_registers(file, symbol)

    def insert_before(self, section_index: int, ordinal: int, data: bytes) -> None:
        """Has `read` emit `data` after any labels of the line with this `SourceLine.ordinal`."""
        self._reader.insert_before(section_index, ordinal, data)

    def silence(self) -> None:
        """For a further reading of a source: `.print` prints nothing."""
        self.directives[".print"] = _print_nothing

    def keep_listing(self) -> None:
        self._reader.keep_listing()

    def assume(self, sizes: list[int]) -> None:
        """Lets counts and LEB128 values depend on later lines. Those take `sizes` in turn, and then 0."""
        self._reader.assume(sizes)

    def share_limit(self, earlier: "Assembler") -> None:
        """Counts what an earlier reading of the source expanded against this one's limit on statements."""
        self._reader.start_charged(earlier._reader.charged_statements())

    # For after `read`.

    def forwards(self) -> list[Forward]:
        """The sizes that `assume` served. The output is right only if each is what it was taken to be."""
        return [
            Forward(Place(place), assumed, self.number(Expression(handle, Place(place))))
            for handle, place, assumed in self._reader.forwards()
        ]

    def waiting_branches(self) -> list[tuple[int, int, int, int]]:
        """The section and offset of each branch that `resolve` is yet to fill in, then those of its label."""
        return self._reader.waiting_branches()

    def resolve(self) -> list[Fixup]:
        """Fills in every field whose value is now a number, and returns the others. Call it once.

        Between placed sections, that includes `@rel32@lo`, `@rel32@hi`, `@rel32`, `@rel64` (relative to
        the field's own address), `@abs32@lo`, `@abs32@hi` and `@abs64`.
        """
        rows = self._reader.resolve()
        if self._reader.has_stopped():  # past a limit, so there may be very many
            self.check()
        return [
            Fixup(self.sections[section], offset, start, width, kind, Value(*value), is_sum, Place(place))
            for section, offset, start, width, kind, value, is_sum, place in rows
        ]

    def resolve_all(self) -> None:
        """As `resolve`, where any fixup that is left is an error."""
        for fixup in self.resolve():
            self.error(fixup.place, self._why_no_number(fixup.value))

    def label_uses(self, sections: Iterable[Section]) -> list[LabelUse]:
        """The fields in these sections, but for branch targets, that `resolve` has filled from an address."""
        is_wanted = bytearray(len(self.sections))
        for each in sections:
            is_wanted[each.index] = True
        uses = []
        for section, name, target, minus, specifier, place in self._reader.label_uses(bytes(is_wanted)):
            origin = section if specifier.startswith("rel") else None
            if minus >= 0:
                origin = minus
            uses.append(LabelUse(section, name, target, origin, specifier, Place(place)))
        return uses

    def evaluate(self, expression: Expression) -> Value:
        """The value as far as it is known. After an error, which is recorded, it is 0."""
        try:
            return Value(*self._reader.evaluate(*expression))
        except SourceError as error:
            self.error(*error.args)
            return Value(0)

    def number(self, expression: Expression, low: int = -(1 << 63), high: int = (1 << 64) - 1) -> int:
        """The value, which must be a number in a range as for `Statement.integer`.

        After an error, which is recorded, it is the number in range that is nearest to 0.
        """
        value = self.evaluate(expression)
        number = value.addend % (1 << 64) if low >= 0 and high >= 1 << 63 else value.addend
        if value.symbol or value.minus:
            self.error(expression.place, self._why_no_number(value))
        elif not low <= number <= high:
            self.error(expression.place, f"{number} is out of range; it must be {low} to {high}")
        else:
            return number
        return min(max(0, low), high)

    def symbol(self, name: str) -> Symbol:
        """Any name's symbol, which may be undefined."""
        return self._symbol(*self._reader.symbol(name))

    def symbols(self, *, temporary: bool = False) -> list[Symbol]:
        """In order of first use, or of last reassignment. Names that start with `.L` are temporary."""
        return [self._symbol(*row) for row in self._reader.symbols(temporary)]

    def symbol_count(self) -> int:
        """How many `symbols` there are, the temporary ones included."""
        return self._reader.symbol_count()

    def listing(self) -> Iterator[Listed]:
        """Every statement that was read since `keep_listing`."""
        start = 0
        while rows := self._reader.listing(start, start + _LISTED_AT_ONCE):
            yield from map(Listed._make, rows)
            start += len(rows)

    def error(self, place: Place, message: str) -> None:
        self._reader.report(place, message, True)

    def refuse(self, place: Place, message: str) -> NoReturn:
        """For a handler whose statement passes a limit: ends all reading, by way of `SourceError`."""
        self._reader.refuse(place, message)

    def warning(self, place: Place, message: str) -> None:
        self._reader.report(place, message, False)

    def diagnostic(
        self, place: int, message: str, severity: Literal["error", "warning", "note"] = "error"
    ) -> Diagnostic:
        """A message with the file, line, text and chain of expansions of `place`. It is not recorded."""
        return describe(self._reader, place, message, severity)

    def written_at(self, place: Place) -> tuple[str, int]:
        """The file and line of a statement; or, inside a macro or a repeat, those of its outermost use."""
        return self._reader.written_at(place)

    def check(self) -> None:
        """Raises `AsmError` if there has been any error."""
        self.finish()

    def finish(self) -> list[Diagnostic]:
        """The warnings; or, if there has been any error, `AsmError` with both in the source's order."""
        diagnostics = collect(self._reader, self.codec, {each.name for each in self.names.declarations})
        if any(diagnostic.severity == "error" for diagnostic in diagnostics):
            raise AsmError(diagnostics)
        return diagnostics

    def _position(self) -> tuple[int, int]:
        return (self.section.index, self.section.size) if self.section else (-1, 0)

    def _symbol(self, name: str, kind: SymbolKind, section: int, value: int, base: str, place: int) -> Symbol:
        return Symbol(name, kind, self.sections[section] if section >= 0 else None, value, base, Place(place))

    def _why_no_number(self, value: Value) -> str:
        for name in filter(None, (value.symbol, value.minus)):
            if self.symbol(name).kind == "undefined":
                return f"undefined symbol {name}"
        if value.specifier:
            return f"@{value.specifier} needs a relocation, which cannot be made here"
        return f"the address of {value.symbol or value.minus} is not known here"

    def _leave_unpadded(self, statement: Statement) -> None:
        if self.section:
            self.branches.leave_next(self.section)

    def _check_version(self, statement: Statement) -> None:
        version = self.format_version = statement.integer(1, 1 << 31)
        if version > FORMAT_VERSION:
            raise statement.error(
                f"this source has format version {version}, past {FORMAT_VERSION}; upgrade gpuasm to read it"
            )

    def _select_target(self, statement: Statement) -> None:
        name, place = statement.word(), statement.last
        features = statement.word() if statement.accept(",") else ""
        if self._find_codec:
            try:
                self.set_codec(self._find_codec(name, features))
            except TargetError as error:
                raise SourceError(place, str(error)) from None
        elif self.codec and name.partition(":")[0] != self.codec.arch:
            raise SourceError(place, f"this source is for {name}, but the target is {self.codec.arch}")


def _print(statement: Statement) -> None:
    print(statement.string().decode(errors="replace"))


def _print_nothing(statement: Statement) -> None:
    statement.string()
