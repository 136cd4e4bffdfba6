"""What each instruction of a SASS function costs: see `program.stats.costs`."""

from functools import cached_property

from gpuasm.nvidia.binary import attributes, idioms, stack
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.decoded import Head
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.isa import control
from gpuasm.nvidia.isa.facts import Facts
from gpuasm.nvidia.stats import matrix, occupancy
from gpuasm.program.stats.costs import MATRIX, NO_OP, UNDECODED, Costs, Spill
from gpuasm.program.stats.occupancy import Occupancy

#: Even and odd registers lie in two banks, each of which gives two sources in a cycle.
_BANKS, _PORTS = 2, 2
_STALL_BYTE, _STALL_SHIFT = divmod((control.STALL & -control.STALL).bit_length() - 1, 8)
_ESTIMATES = {
    "spills": "local accesses at a fixed distance from the stack pointer, which a local array can have too",
    "issue_cycles": "the sum of the stalls, which leaves out the time spent on scoreboards and busy units",
    "matrix_share": "the shapes of the multiplies at the chip's published peak rate, over the issue cycles",
    "bank_conflicts": "three 32-bit sources that are all even or all odd, with none from the reuse cache",
    "reused": "the sources that an earlier `.reuse` in the basic block kept, if no other warp runs between",
    "strict_waits": "the rules of `check`, within a basic block; a wait that may guard memory is left alone",
}


class SassCosts(Costs):
    vector_files = ("R",)
    other_files = "UR", "P", "UP"

    def __init__(self, routine: SassRoutine) -> None:
        self._routine = routine
        self.estimates = _ESTIMATES
        if occupancy.generation(routine) not in occupancy.MULTIPROCESSORS:
            method = f"the limits of sm_{occupancy.STAND_IN}, since this chip's are not published"
            self.estimates = {"occupancy": method, **_ESTIMATES}

    @cached_property
    def resources(self) -> dict[str, int]:
        routine = self._routine
        if not routine.module:
            return {}
        frames = map(routine.declared, (attributes.FRAME_SIZE, attributes.MIN_STACK_SIZE))
        return {
            "registers": routine.limits.get("R") or routine.declared(attributes.REGCOUNT),
            "shared memory": occupancy.static_shared(routine),
            "local memory": max(0 if size == attributes.UNBOUNDED else size for size in frames),
        }

    def occupancy(self, threads: int | None, shared: int) -> Occupancy | None:
        return occupancy.occupancy(self._routine, threads, shared) if self._routine.is_kernel else None

    @cached_property
    def units(self) -> list[str]:
        decoded = self._routine.decoded
        heads = decoded.native.heads()
        by_head = {number: _unit(decoded.catalog.heads[number]) for number in set(heads)}
        return list(map(by_head.__getitem__, heads))

    @cached_property
    def spills(self) -> dict[int, Spill]:
        routine = self._routine
        found: dict[int, Spill] = {}
        for index in routine.find(*stack.LOCAL_ACCESSES):
            address = idioms.address(routine.instruction(index))
            if address and [each.name for each in address.registers] == [stack.POINTER]:
                found[index] = "store" if routine.decoded.head(index).facts.stores else "load"
        return found

    @cached_property
    def cycles(self) -> list[int]:
        """A stall of 0 counts as 1."""
        data = self._routine.data.ljust(self._routine.count * INSTRUCTION_SIZE, b"\0")
        return [byte >> _STALL_SHIFT & 0xF or 1 for byte in data[_STALL_BYTE::INSTRUCTION_SIZE]]

    @cached_property
    def matrix_cycles(self) -> dict[int, int | None]:
        decoded, generation = self._routine.decoded, occupancy.generation(self._routine)
        heads = {index: decoded.head(index) for index in decoded.find(_is_matrix)}
        by_head = {head: matrix.busy_cycles(head, generation) for head in set(heads.values())}
        return {index: by_head[head] for index, head in heads.items()}

    @property
    def bank_conflicts(self) -> dict[int, int]:
        return self._reads[0]

    @property
    def reused(self) -> dict[int, int]:
        return self._reads[1]

    @cached_property
    def strict_waits(self) -> dict[int, str]:
        from gpuasm.nvidia.stats.waits import strict_waits

        return strict_waits(self._routine)

    @cached_property
    def _reads(self) -> tuple[dict[int, int], dict[int, int]]:
        """The bank conflicts and the reused sources. A slot of the cache keeps a register until the next."""
        decoded = self._routine.decoded
        conflicts = {}
        reused: dict[int, int] = {}
        queued = set(decoded.find(_reads_from_queue))
        for block in self._routine.graph.blocks:
            cache: dict[int, int | None] = {}
            for index in range(block.first, block.end):
                fetched = set()
                for slot, register, width, keeps in decoded.native.sources(index):
                    if cache.get(slot) == register:
                        reused[index] = reused.get(index, 0) + 1
                    elif width == 1:
                        fetched.add(register)
                    cache[slot] = register if keeps else None
                is_crowded = len(fetched) > _PORTS and len({each % _BANKS for each in fetched}) == 1
                if is_crowded and index not in queued:
                    conflicts[index] = 1
        return conflicts, reused


def _is_matrix(about: Facts) -> bool:
    return about.is_matrix


def _reads_from_queue(about: Facts) -> bool:
    """These read their sources after their issue, so a conflict holds nothing up."""
    return about.unit in ("memory", "texture", "warp")


def _unit(head: Head) -> str:
    about = head.facts
    if not head.mnemonic:
        return UNDECODED
    if about.no_op:
        return NO_OP
    if about.is_matrix:
        return MATRIX
    if about.unit == "memory" and about.touches_memory:
        return f"{about.loads or about.stores} memory"
    return about.unit
