"""The named registers of the edits to one function. They get their registers when the program is built."""

from collections import defaultdict
from string import digits
from typing import NamedTuple

from gpuasm.errors import Error, printable
from gpuasm.exact.revision import ParameterPlace
from gpuasm.program.routine import Routine
from gpuasm.source.assembler import Assembler
from gpuasm.source.names import DIRECTIVES, Declaration
from gpuasm.source.statement import NOWHERE

_POINTER = "kernarg"


class StandIn(NamedTuple):
    """A register of a new line's code that only holds the place of a name."""

    file: str
    number: int
    width: int
    #: The name as the whole module knows it, and the first of its registers that is meant.
    variable: str
    first: int
    is_element: bool

    @property
    def directive(self) -> str:
        meant = f"{self.variable}, {self.first}, {self.width}, {self.is_element:d}"
        return f".stand_in {self.file}, {self.number}, {meant}"


class _Meaning(NamedTuple):
    declaration: Declaration
    #: Empty for a name that is pinned.
    variable: str = ""
    start: int = 0


class Scratch:
    """The names of one function's edits. A name lasts for later edits, and is new if declared again."""

    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self._meanings: dict[str, _Meaning] = {}
        #: The directives that declare its variables.
        self.declarations: list[str] = []
        self._parameters: dict[str, str | int] = {}
        #: The variable behind `kernarg`, and the registers that it copies. Empty until a parameter is added.
        self._pointer = self._pointer_source = ""
        #: The lines that go before all others.
        self.prologue: list[str] = []

    def name_parameter(self, name: str, place: ParameterPlace) -> None:
        """Raises `Error` if the name is taken.

        Compiled code soon reuses the registers that point to its parameters, so `kernarg` names a copy.
        """
        if name in self._parameters or name in self._meanings or name == _POINTER:
            raise Error(f"{name} is already declared in {printable(self._routine.name)}")
        naming = self._routine.codec.naming
        is_numbered = name[-1].isdigit() and any(name.rstrip(digits) == file.prefix for file in naming.files)
        if is_numbered or name in naming.special:
            raise Error(f"{name} is a register's own name, and cannot name a parameter")
        self._parameters[name] = place.meaning
        if place.pointer and not self._pointer:
            declaration = Declaration(_POINTER, NOWHERE, "s", length=2, is_array=True)
            self._pointer = self._declare(declaration)
            self._pointer_source = place.pointer
            self._meanings[_POINTER] = _Meaning(declaration, self._pointer)

    def prepare(self, assembler: Assembler) -> None:
        assembler.directives |= dict.fromkeys(DIRECTIVES, assembler.names.read)
        assembler.names.inherit(meaning.declaration for meaning in self._meanings.values())
        for name, meaning in self._parameters.items():
            if isinstance(meaning, str):
                assembler.names.define_operand(name, meaning)
            else:
                assembler.names.define_number(name, meaning, NOWHERE)

    def adopt(self, assembler: Assembler) -> dict[int, tuple[StandIn, ...]]:
        """Takes over the names of source that was read, and gives the stand-ins by their lines' offsets."""
        meanings = list(self._meanings.values())
        for declaration in assembler.names.declarations[len(meanings) :]:
            meaning = _Meaning(declaration._replace(part_of=None))
            if declaration.part_of:
                whole, start = declaration.part_of
                meaning = meanings[whole]._replace(declaration=meaning.declaration)
                meaning = meaning._replace(start=meaning.start + start)
            elif declaration.file and declaration.pinned is None:
                meaning = meaning._replace(variable=self._declare(declaration))
            meanings.append(meaning)
        self._meanings = {each.declaration.name: each for each in meanings if each.declaration.file}
        found = defaultdict(list)
        for use in assembler.names.uses():
            declaration, variable, start = meanings[use.declaration]
            if not variable:
                continue
            if variable == self._pointer:
                self.prologue = [f"s_mov_b64 {variable}, {self._pointer_source}"]
            first, is_element = start + use.first, bool(use.is_element)
            stand_in = StandIn(declaration.file, use.number, use.width, variable, first, is_element)
            found[use.offset].append(stand_in)
        return {offset: tuple(stand_ins) for offset, stand_ins in found.items()}

    def _declare(self, declaration: Declaration) -> str:
        """Declares a variable, and returns its name. Messages leave out what follows the `$` in it."""
        routine = self._routine
        variable = f"{declaration.name}${routine.section}_{routine.offset:x}_{len(self.declarations)}"
        kinds = routine.codec.naming.kinds
        directive = next(name for name, kind in kinds.items() if kind == (declaration.file, 1))
        self.declarations.append(f"{directive} {variable}[{declaration.size}]")
        return variable
