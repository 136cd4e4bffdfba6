"""A module that has been lifted for editing: its functions, and the source that their edits amount to."""

from functools import cached_property
from typing import TYPE_CHECKING

from gpuasm.api.backend import Backend
from gpuasm.isa.codec import Codec
from gpuasm.program.draft import Draft
from gpuasm.program.model import Function
from gpuasm.program.routine import Routine

if TYPE_CHECKING:
    from gpuasm.elf.dwarf.locations import Location


class Lifted:
    """Is the `Surroundings` of its functions. Raises `FormatError` or `TargetError`."""

    def __init__(self, vendor: Backend, data: bytes) -> None:
        self._vendor = vendor
        self._data = data
        self.place_parameter = vendor.place_parameter
        self._binary = vendor.lift(data)
        self._drafts = [Draft(routine, self) for routine in self._binary.routines]
        self.functions = [Function(draft) for draft in self._drafts]

    def lift_code(self, codec: Codec, data: bytes, address: int) -> Routine:
        return self._vendor.lift_code(codec, data, address)

    def symbols(self) -> set[str]:
        return self._symbols

    @cached_property
    def _symbols(self) -> set[str]:
        return {symbol.name for symbol in self._binary.elf.symbols()}

    def has_lines(self) -> bool:
        return self._binary.elf.find(".debug_line") is not None

    def location(self, routine: Routine, index: int) -> "Location | None":
        return self._binary.locations.at(routine.section, routine.offset + routine.scan.offsets[index])

    def source(self) -> bytes:
        """Exact source, with the edits."""
        from gpuasm.api.original import recorded
        from gpuasm.exact.view import View

        edited = (draft for draft in self._drafts if draft.slots)
        revisions = {(draft.routine.section, draft.routine.offset): draft.revision() for draft in edited}
        chunks = self._vendor.disassemble(self._binary, View(revisions=revisions))
        return b"".join(recorded(chunks, self._data))
