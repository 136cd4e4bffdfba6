"""One line of a function, and what it knows of the function and the module around it."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from gpuasm.exact.revision import ParameterPlace
from gpuasm.isa import _engine
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction
from gpuasm.program.routine import Binary, Routine
from gpuasm.program.snippet import NewLine
from gpuasm.source.signature import Parameter

if TYPE_CHECKING:
    from gpuasm.elf.dwarf.locations import Location


class Surroundings:
    """What a function needs to know of its module, and of its vendor."""

    def __init__(
        self,
        binary: Binary,
        lift_code: Callable[[Codec, bytes, int], Routine],
        place_parameter: Callable[[Routine, Sequence[Parameter], int, int], ParameterPlace],
        rules: Callable[[], Collection[str]],
    ) -> None:
        self.rules = rules
        self.binary = binary
        self.lift_code = lift_code
        self.place_parameter = place_parameter

    @cached_property
    def symbols(self) -> set[str]:
        return {symbol.name for symbol in self.binary.elf.symbols()}

    @cached_property
    def has_lines(self) -> bool:
        return self.binary.elf.find(".debug_line") is not None


class Home:
    """The function that a line belongs to.

    Until the first edit, nothing here refers back to the lines. So they form no cycle, and are hidden from
    the garbage collector, whose passes over them would take longer than reading them does.
    """

    def __init__(self, routine: Routine, module: Surroundings) -> None:
        self.routine = routine
        self.module = module
        #: Gives the registers in use at a line, once the function has been edited.
        self.live_after_edits: Callable[[Line], frozenset[str]] | None = None


class Label:
    """A place that a branch of inserted source goes to."""


class Allowance(Label):
    """A place in inserted source where `.allow` or `.allow_in_function` stands."""

    def __init__(self, directive: str) -> None:
        self.directive = directive


class Line:
    """One instruction of a function, or an item of data in it. It stays the same line through edits."""

    __slots__ = ("_code", "_home", "_index", "_new", "_origin", "_slot", "_target", "instruction")

    #: Its address is the one that the vendor lists, until the program is built and lifted again.
    instruction: Instruction
    _home: Home
    _code: Routine
    _index: int
    #: The index of the original instruction that it is or replaces. None for an inserted line.
    _origin: int | None
    #: The draft's slot that holds it, where that is not the slot of `_origin`. -1 once it is removed.
    _slot: int | None
    #: What its source says beyond its bytes, and the label that it branches to.
    _new: NewLine
    _target: Label | None

    def _become(self, code: Routine, index: int) -> None:
        self._code, self._index = code, index
        self.instruction = code.instruction(index)

    @property
    def live(self) -> frozenset[str]:
        """The names of the registers that are not free here: those live before it, or written by it."""
        if self._home.live_after_edits:
            return self._home.live_after_edits(self)
        return frozenset(self._code.usage.layout.members(self._code.live[self._index]))

    @property
    def location(self) -> "Location | None":
        """Its line in the program that it was compiled from, if the module has a line table."""
        if self._origin is None:
            return None
        routine = self._home.routine
        offset = routine.offset + routine.scan.offsets[self._origin]
        return self._home.module.binary.locations.at(routine.section, offset)

    def __repr__(self) -> str:
        return f"<Line {self.instruction.address:#x}: {self.instruction.text}>"


def lines_of(code: Routine, home: Home) -> list[Line]:
    """A line for each item of `code`, which is the function's own or new."""
    indices = list(range(code.count))
    is_original = code is home.routine
    return _engine.make_each(
        Line,
        code.count,
        is_acyclic=is_original,
        instruction=code.instructions(),
        _home=home,
        _code=code,
        _index=indices,
        _origin=indices if is_original else None,
        _slot=None,
        _new=NewLine(),
        _target=None,
    )
