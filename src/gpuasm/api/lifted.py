"""A module that has been lifted for editing: its functions, and the source that their edits amount to."""

from gpuasm.api.backend import Backend, rules
from gpuasm.program.draft import Draft
from gpuasm.program.line import Surroundings
from gpuasm.program.model import Function
from gpuasm.program.revising import revision_of


class Lifted:
    """Raises `FormatError` or `TargetError`."""

    def __init__(self, vendor: Backend, data: bytes) -> None:
        self._vendor = vendor
        self._data = data
        self._binary = vendor.lift(data)
        module = Surroundings(self._binary, vendor.lift_code, vendor.place_parameter, lambda: rules(vendor))
        self._drafts = [Draft(routine, module) for routine in self._binary.routines]
        self.functions = [Function(draft) for draft in self._drafts]

    def source(self) -> bytes:
        """Exact source, with the edits."""
        from gpuasm.api.original import recorded
        from gpuasm.exact.view import View

        edited = (draft for draft in self._drafts if draft.slots)
        revisions = {(draft.routine.section, draft.routine.offset): revision_of(draft) for draft in edited}
        chunks = self._vendor.disassemble(self._binary, View(revisions=revisions))
        return b"".join(recorded(chunks, self._data))
