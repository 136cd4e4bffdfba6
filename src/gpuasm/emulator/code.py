"""The code of a launch: finds the instruction at an address, and lowers each distinct word once."""

from bisect import bisect_right
from collections.abc import Sequence

from gpuasm.emulator import effects
from gpuasm.emulator.launch import Placed, Semantics
from gpuasm.emulator.lowering import Lowered, lower
from gpuasm.isa.instruction import Instruction, decode

#: No instruction of either vendor is longer.
_LONGEST = 24
_MOST_CACHED = 100_000

#: By the semantics, the mode and the word, and by the address too where that matters.
_lowered: dict[tuple[object, ...], Lowered] = {}


class LoadedCode:
    def __init__(self, semantics: Semantics, functions: Sequence[Placed]) -> None:
        self._semantics = semantics
        self._functions = sorted(functions, key=lambda placed: placed.start)
        self._starts = [placed.start for placed in self._functions]

    def function_at(self, address: int) -> Placed | None:
        index = bisect_right(self._starts, address) - 1
        if index < 0 or address - self._starts[index] >= len(self._functions[index].data):
            return None
        return self._functions[index]

    def instruction_at(self, placed: Placed, address: int) -> Instruction:
        """Decodes what is at an address in memory. The result has its address in the listing."""
        offset, routine = address - placed.start, placed.routine
        return next(decode(routine.codec, placed.data[offset : offset + _LONGEST], routine.address + offset))

    def lowered_at(self, placed: Placed, address: int, mode: int) -> Lowered:
        offset, routine = address - placed.start, placed.routine
        index = routine.index_of(routine.address + offset)
        end = offset + _LONGEST if index is None else routine.scan.offsets[index + 1]
        anywhere = (self._semantics, mode, placed.data[offset:end])
        here = (*anywhere, address)
        found = _lowered.get(anywhere) or _lowered.get(here)
        if not found:
            found = translate(self._semantics, self.instruction_at(placed, address), address, mode)
            if len(_lowered) >= _MOST_CACHED:
                _lowered.clear()
            _lowered[here if found.uses_address else anywhere] = found
        return found


def translate(semantics: Semantics, instruction: Instruction, address: int, mode: int) -> Lowered:
    """An instruction without semantics becomes one that faults when it is reached."""
    try:
        if not instruction.valid:
            raise effects.Unsupported("these bytes are no instruction")
        return lower(semantics.describe(instruction, mode), semantics.architecture, address, instruction.size)
    except effects.Unsupported as reason:
        with effects.describing() as body:
            effects.fault("unsupported", str(reason))
        return lower(body, semantics.architecture, address, instruction.size)._replace(is_unsupported=True)
