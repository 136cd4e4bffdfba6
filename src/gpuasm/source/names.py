"""Named registers: `.reg` and its kin, and the names that a `.kernel` block gives to other things.

The reader spells an allocated name as a stand-in, until it is given the allocator's numbers for a second
reading. `native/source/names.hpp` tells how.
"""

import re
from collections.abc import Callable, Iterable
from struct import Struct
from typing import NamedTuple

from gpuasm.errors import Diagnostic
from gpuasm.isa.codec import Codec, Naming
from gpuasm.source import _reader
from gpuasm.source.diagnostics import describe, with_declaration
from gpuasm.source.statement import NOWHERE, Place, SourceError, Statement

DIRECTIVES = ".reg", ".ureg", ".pred", ".upred", ".areg"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_NUMBERED = re.compile(r"([A-Za-z]+)([0-9]+)")
_ROW = Struct("8q")


class Declaration(NamedTuple):
    """Declarations are known by their position in `Names.declarations`."""

    name: str
    place: Place
    #: Empty for a name that stands for a number or for any operand.
    file: str = ""
    #: Its elements, and the registers of each.
    length: int = 1
    unit: int = 1
    is_array: bool = False
    #: Its first register, unless the allocator chooses that.
    pinned: int | None = None
    #: For another name of a part of an allocated one: that declaration, and the register at which it starts.
    part_of: tuple[int, int] | None = None
    #: Whether gpuasm has pinned it, or the name that it stands for, to registers that the hardware sets.
    is_provided: bool = False

    @property
    def size(self) -> int:
        return self.length * self.unit

    @property
    def shown(self) -> str:
        """A `$` starts what only keeps the name apart from others."""
        return self.name.partition("$")[0]

    def element(self, register: int) -> str:
        """How source names the register that is this many past the first."""
        return f"{self.shown}[{register // self.unit}]" if self.length > 1 else self.shown


class Use(NamedTuple):
    """A name in an instruction line."""

    declaration: int
    #: Where the instruction starts.
    section: int
    offset: int
    #: The registers that it means, counted from the name's first.
    first: int
    width: int
    #: Whether it was written as `acc[4]`, which may also start a wider operand.
    is_element: int
    #: The register that was spelled for `first`.
    number: int
    place: Place


class Names:
    """`position` gives the section and the offset that reading has got to."""

    def __init__(self, reader: _reader.Reader, position: Callable[[], tuple[int, int]]) -> None:
        self._reader = reader
        self._position = position
        self._naming: Naming | None = None
        self.declarations: list[Declaration] = []
        #: The declaration that each name means now.
        self._current: dict[str, int] = {}
        #: Where each name outside any scope was declared, as `position` gave it.
        self._positions: dict[str, tuple[int, int]] = {}
        #: The names that registers are pinned to.
        self._pins: dict[tuple[str, int], str] = {}
        #: How many of the declarations `inherit` has made.
        self._inherited = 0
        #: How many there were when the last directive began.
        self._before_statement = 0
        #: For each open scope: how many declarations and uses came before it.
        self._scopes: list[tuple[int, int]] = []
        #: The declarations that have been given another name.
        self._aliased: set[int] = set()
        self._is_allocated = False

    def set_codec(self, codec: Codec) -> None:
        if not self._naming:
            for file in codec.naming.files:
                self._reader.add_register_file(*file)
        self._naming = codec.naming

    def enter(self) -> None:
        """Opens a scope, as for a kernel. What is declared in it ends with `leave`."""
        self._scopes.append((len(self.declarations), len(self._reader.name_uses(0)) // _ROW.size))

    def leave(self) -> None:
        first, _ = self._scopes.pop()
        ended = {each.name for each in self.declarations[first:]}
        for name in ended:
            del self._current[name]
            self._reader.forget_name(name)
            self._reader.forget_symbol(name)
        self._pins = {register: name for register, name in self._pins.items() if name not in ended}

    @property
    def used(self) -> set[str]:
        """The names, other than numbers, that the lines of the innermost scope have used."""
        first, first_use = self._scopes[-1] if self._scopes else (0, 0)
        numbers = set(memoryview(self._reader.name_uses(first_use)).cast("q")[:: len(Use._fields)])
        numbers.update(number for number in self._aliased if number >= first)
        return {self.declarations[number].name for number in numbers}

    @property
    def has_stand_ins(self) -> bool:
        """Whether the code that has been read is not final, because some name is yet to get its registers."""
        if self._is_allocated:
            return False
        declarations = (self.declarations[use.declaration] for use in self.uses())
        return any(each.file and each.pinned is None for each in declarations)

    def uses(self, start: int = 0) -> list[Use]:
        """In the order of reading."""
        return list(map(Use._make, _ROW.iter_unpack(self._reader.name_uses(start))))

    def allocate(self, uses: Iterable[Use]) -> None:
        """Before a second reading: the uses of the first, each with its final `number`."""
        rows = b"".join(_ROW.pack(*use) for use in uses)
        self._is_allocated = bool(rows)
        self._reader.allocate_names(rows)

    def inherit(self, declarations: Iterable[Declaration]) -> None:
        """Takes over the registers that another source has named. This one may declare them anew."""
        for declaration in declarations:
            self._declare(declaration._replace(place=NOWHERE))
        self._inherited = len(self.declarations)

    def diagnostic(self, use: Use, message: str) -> Diagnostic:
        """An error with its caret under a name, and a note of the name's declaration."""
        error, declared = (
            describe(self._reader, use.place, message, "error"),
            self.declarations[use.declaration],
        )
        return with_declaration(self._reader, error, declared.place) if declared.place else error

    # These raise `SourceError` for a name that is taken.

    def define_operand(self, name: str, text: str, place: Place = NOWHERE) -> None:
        """The name stands for any operand. If that ends with a bracket, `name + 4` adds inside it."""
        self._reader.name_operand(name, self._add(Declaration(name, place)), place, text)

    def define_number(self, name: str, value: int, place: Place) -> None:
        self._add(Declaration(name, place))
        self._reader.define_constant(name, value, False)

    def provide(self, name: str, register: str, count: int = 1, place: Place = NOWHERE) -> None:
        """Names registers that the hardware sets, from `register` on. A user may pin names to them too."""
        numbered = _NUMBERED.fullmatch(register)
        if not numbered or numbered[1] not in self._sizes:
            self.define_operand(name, register, place)
            return
        declaration = Declaration(name, place, numbered[1], count, is_array=count > 1)
        self._declare(declaration._replace(pinned=int(numbered[2]), is_provided=True))

    def declare(self, name: str, file: str, length: int = 1, place: Place = NOWHERE) -> None:
        """Names allocated registers of a file, such as `UR`. The name may have one dot."""
        self._declare(Declaration(name, place, file, length, is_array=length > 1))

    def imply_descriptor(self, name: str, mnemonics: Iterable[str], *, is_hidden: bool) -> None:
        """While it is declared, the name is the descriptor of any of these instructions that lacks one."""
        self._reader.imply_descriptor(name, [each.lower() for each in mnemonics], is_hidden)

    def imply_carries(self) -> None:
        """Lets an `IADD3` leave out the carries that it does not keep, where nvdisasm prints them."""
        self._reader.imply_carries()

    def read(self, statement: Statement) -> None:
        """The handler of each of `DIRECTIVES`."""
        if not self._naming:
            raise statement.error(f"{statement.name} must come after the .target line")
        if statement.name not in self._naming.kinds:
            raise statement.error(f"this target has no such registers as {statement.name} declares")
        file, unit = self._naming.kinds[statement.name]
        self._before_statement = len(self.declarations)
        while True:
            declaration = Declaration(self._read_new_name(statement), statement.last, file, unit=unit)
            if statement.accept("["):
                length = statement.integer(1, self._sizes[file] // unit)
                declaration = declaration._replace(length=length, is_array=True)
                statement.expect("]")
            if statement.accept("="):
                self._read_pin(statement, declaration)
            else:
                self._declare(declaration)
            if not statement.accept(","):
                return

    def read_stand_in(self, statement: Statement) -> None:
        """`.stand_in FILE, NUMBER, NAME, FIRST, WIDTH, IS_ELEMENT`: the next line has a stand-in."""
        file = statement.symbol()
        statement.expect(",")
        number = statement.integer(0, 255)
        statement.expect(",")
        name = statement.symbol()
        declaration = self.declarations[self._current[name]] if name in self._current else None
        if not declaration or declaration.file != file:
            raise statement.error(f"{name} is no name for {file} registers")
        statement.expect(",")
        first = statement.integer(0, declaration.size - 1)
        statement.expect(",")
        width = statement.integer(1, declaration.size - first)
        statement.expect(",")
        self._reader.add_stand_in(name, number, first, width, bool(statement.integer(0, 1)))

    @property
    def _sizes(self) -> dict[str, int]:
        return {file.prefix: file.size for file in self._naming.files} if self._naming else {}

    def _read_new_name(self, statement: Statement) -> str:
        assert self._naming
        name = statement.symbol()
        if not _NAME.fullmatch(name):
            raise statement.error(
                "a register's name has only letters, digits and _, and starts with no digit"
            )
        numbered = _NUMBERED.fullmatch(name)
        if name in self._naming.special or (numbered and numbered[1] in self._sizes):
            raise statement.error(f"{name} is a register's own name; to name that one, write NAME = {name}")
        return name

    def _read_pin(self, statement: Statement, declaration: Declaration) -> None:
        """What follows `=`: a register, a range of them, or all or part of another name."""
        assert self._naming
        name, file = declaration.name, declaration.file
        word, place = statement.symbol(), statement.last
        numbered = _NUMBERED.fullmatch(word)
        if word in self._current and self.declarations[self._current[word]].file == file:
            self._read_alias(statement, declaration, self._current[word])
            return
        if word in self._naming.special and not declaration.is_array:
            self.define_operand(name, word, declaration.place)
            return
        if numbered and numbered[1].lower() == file.lower():
            first = int(numbered[2])
        elif word.lower() == file.lower() and statement.peek() == "[":
            first = self._read_range(statement, declaration, self._sizes[file], unit=1)
        else:
            raise statement.error(
                f"expected one of the {file} registers, such as {file}4, or a name for them"
            )
        if first + declaration.size > self._sizes[file]:
            raise SourceError(place, f"there is no register {file}{first + declaration.size - 1}")
        registers = [(file, first + step) for step in range(declaration.size)]
        for register in registers:
            other = self._pins.get(register, name)
            if other != name:
                problem = f"{file}{register[1]} is already pinned to {other}"
                self._report(place, f"{problem}; to share it on purpose, write {name} = {other}", other)
                break
        self._declare(declaration._replace(pinned=first))
        self._pins |= dict.fromkeys(registers, name)

    def _read_alias(self, statement: Statement, declaration: Declaration, number: int) -> None:
        whole = self.declarations[number]
        self._aliased.add(number)
        if statement.peek() == "[":
            first = self._read_range(statement, declaration, whole.length, whole.unit)
        elif whole.size == declaration.size:
            first = 0
        else:
            raise statement.error(f"{whole.name} has {whole.size} registers, not {declaration.size}")
        if first + declaration.size > whole.size:
            raise statement.error(f"{declaration.name} would reach past the end of {whole.name}")
        if whole.pinned is not None:
            self._declare(declaration._replace(pinned=whole.pinned + first, is_provided=whole.is_provided))
        else:
            root, start = whole.part_of or (number, 0)
            self._declare(declaration._replace(part_of=(root, start + first)))

    def _read_range(self, statement: Statement, declaration: Declaration, length: int, unit: int) -> int:
        """`[4]` or `[4:7]`, of elements of `unit` registers. Gives the first register."""
        statement.expect("[")
        first = statement.integer(0, length - 1)
        if statement.accept(":"):
            size = (statement.integer(first, length - 1) - first + 1) * unit
            if size != declaration.size:
                raise statement.error(
                    f"this is {size} registers, but {declaration.name} has {declaration.size}"
                )
        statement.expect("]")
        return first * unit

    def _declare(self, declaration: Declaration) -> None:
        name, place, file, length, unit, is_array, pinned, *_ = declaration
        number = self._add(declaration)
        file_number = list(self._sizes).index(file)
        first = -1 if pinned is None else pinned
        self._reader.name_registers(name, number, place, file_number, length, unit, is_array, first)

    def _add(self, declaration: Declaration) -> int:
        name, place = declaration.name, declaration.place
        if name in self._current and not self._may_replace(declaration):
            self._report(place, f"{name} is already declared", name)
        elif name not in self._current and self._reader.is_defined(name):
            raise SourceError(place, f"{name} is already a label or a constant")
        if name in self._current:
            self._pins = {register: other for register, other in self._pins.items() if other != name}
        if not self._scopes:
            self._positions[name] = self._position()
        self._current[name] = len(self.declarations)
        self.declarations.append(declaration)
        return self._current[name]

    def _may_replace(self, new: Declaration) -> bool:
        """Each expansion of a macro has its own names, and so has each function of exact source."""
        old = self.declarations[self._current[new.name]]
        number = self._current[new.name]
        if number < self._inherited:
            return True
        if old.place and new.place and self._line(old) == self._line(new):
            return number < self._before_statement and not self._is_recursive(old, new)
        if self._scopes or new.name not in self._positions:
            return False
        (old_section, start), (section, end) = self._positions[new.name], self._position()
        labels = (row for row in self._reader.symbols(False) if row[1] == "label" and row[2] == section)
        return old_section != section or any(start < row[3] <= end for row in labels)

    def _is_recursive(self, old: Declaration, new: Declaration) -> bool:
        """Whether a macro has used itself in between, so that its outer expansion may still need the name."""
        outer, inner = self._expansions(old.place), self._expansions(new.place)
        return len(inner) > len(outer) and inner[len(inner) - len(outer) :] == outer and bool(outer)

    def _expansions(self, place: int) -> list[tuple[str, int]]:
        """The lines that have led to a place, the innermost first."""
        lines = []
        while place:
            file, number, _, _, _, place, _ = self._reader.locate(place)
            lines.append((file, number))
        return lines[1:]

    def _line(self, declaration: Declaration) -> tuple[str, int]:
        file, number, *_ = self._reader.locate(declaration.place)
        return file, number

    def _report(self, place: Place, message: str, other: str) -> None:
        self._reader.report(place, message, True, self.declarations[self._current[other]].place)
