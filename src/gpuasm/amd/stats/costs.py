"""What each instruction of an AMD function costs: see `program.stats.costs`."""

from functools import cached_property

from gpuasm.amd.binary import descriptor, metadata
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.isa import modes
from gpuasm.amd.isa.facts import Operation
from gpuasm.amd.isa.registers import BANK_SIZE, VGPRS
from gpuasm.amd.stats import occupancy, passes
from gpuasm.isa.operands import Register
from gpuasm.program.stats.costs import CONTROL, MATRIX, NO_OP, UNDECODED, Costs, Spill
from gpuasm.program.stats.occupancy import Occupancy

#: A VGPR's bank is its number modulo four. These are the masks of the banks.
_BANKS = [sum(1 << number for number in range(bank, 4 * BANK_SIZE, 4)) for bank in range(4)]
_CROWDED = 3
_UNITS = {
    "valu": "vector",
    "salu": "scalar",
    "smem": "scalar memory",
    "vmem": "vector memory",
    "lds": "LDS",
    "export": "export",
    "data": UNDECODED,
}
_IDLE_UNITS = {"nop": NO_OP, "wait": "wait", "hint": "hint"}
#: The values of `cbsz` and `blgp` that choose factors of eight bits.
_BYTE_FORMATS = 0, 1
#: What the metadata may declare beside the descriptor.
_DECLARED = {
    "AGPRs": ".agpr_count",
    "spilled VGPRs": ".vgpr_spill_count",
    "spilled SGPRs": ".sgpr_spill_count",
}
_ESTIMATES = {
    "spills": "scratch accesses with no VGPR in their address, which a private array can have too",
    "issue_cycles": "each instruction's passes for one wave, with no time spent on results or on memory",
    "matrix_share": "the passes of the multiplies, over the issue cycles",
    "bank_conflicts": "three sources whose numbers are equal modulo four",
    "strict_waits": "the rules of `check`, within a basic block; a wait that may guard memory is left alone",
}


class AmdCosts(Costs):
    vector_files = "v", "a"
    other_files = ("s",)
    estimates = _ESTIMATES
    reused = None

    def __init__(self, routine: AmdRoutine) -> None:
        self._routine = routine

    @cached_property
    def resources(self) -> dict[str, int]:
        routine = self._routine
        if not routine.descriptor:
            return {}
        declared = {name: metadata.number(routine.metadata, key) for name, key in _DECLARED.items()}
        return {
            **occupancy.registers(routine),
            **{name: count for name, count in declared.items() if count},
            "LDS": routine.descriptor.fields.get("group_segment_fixed_size", 0),
            "scratch": routine.descriptor.fields.get("private_segment_fixed_size", 0),
        }

    def occupancy(self, threads: int | None, shared: int) -> Occupancy | None:
        return occupancy.occupancy(self._routine, threads, shared) if self._routine.is_kernel else None

    @cached_property
    def units(self) -> list[str]:
        by_form = {form: _unit(operation) for form, operation in self._routine.operations.items()}
        return list(map(by_form.__getitem__, self._routine.scan.forms))

    @cached_property
    def spills(self) -> dict[int, Spill]:
        routine = self._routine
        spaces = ["scratch"]
        if not descriptor.has_architected_scratch(routine.chip) and self.resources.get("scratch") != 0:
            spaces.append("buffer")
        found: dict[int, Spill] = {}
        for index in routine.where(lambda each: each.unit == "vmem" and each.space in spaces):
            access, address = routine.operation(index).access, routine.instruction(index).slots.get("vaddr")
            if access in ("store", "load") and not isinstance(address, Register):
                found[index] = "store" if access == "store" else "load"
        return found

    @cached_property
    def cycles(self) -> list[int]:
        """Later instructions issue while a pipe is busy, up to the next for that pipe or the block's end."""
        routine = self._routine
        by_form = {form: each.issue for form, each in self._passages.items()}
        cycles = list(map(by_form.__getitem__, routine.scan.forms))
        for index in routine.find("s_nop"):
            cycles[index] *= 1 + (routine.bytes_of(index)[0] & 0xF)
        piped = {index: self._busy(index) for index in routine.where(lambda each: each.pipe)}
        if not piped:
            return cycles
        for block in routine.graph.blocks:
            # Going backwards: the cycles to the block's end, and those from the next user of each pipe.
            left = 0
            next_use: dict[str, int] = {}
            for index in reversed(range(block.first, block.end)):
                if index in piped:
                    pipe = routine.operation(index).pipe
                    hidden = left - next_use.get(pipe, 0)
                    cycles[index] = max(cycles[index], piped[index] - hidden)
                    next_use[pipe] = left + cycles[index]
                left += cycles[index]
        return cycles

    @cached_property
    def matrix_cycles(self) -> dict[int, int]:
        return {index: self._busy(index) for index in self._routine.where(_is_matrix)}

    @cached_property
    def bank_conflicts(self) -> dict[int, int]:
        read = self._routine.usage.read
        found = {}
        for index in self._routine.where(lambda each: each.unit == "valu" and not _is_matrix(each)):
            sources = read[index] & VGPRS
            is_crowded = sources.bit_count() >= _CROWDED and any(
                (sources & bank).bit_count() >= _CROWDED for bank in _BANKS
            )
            if is_crowded and not self._routine.operation(index).indexes:
                found[index] = 1
        return found

    @cached_property
    def strict_waits(self) -> dict[int, str]:
        from gpuasm.amd.stats.waits import strict_waits

        return strict_waits(self._routine)

    @cached_property
    def _passages(self) -> dict[int, passes.Passage]:
        """By form."""
        chip, is_wave64 = self._routine.chip, bool(self._routine.codec.modes & modes.WAVE64)
        return {
            form: passes.passage(chip, each, is_wave64) for form, each in self._routine.operations.items()
        }

    def _busy(self, index: int) -> int:
        cycles = self._passages[self._routine.scan.forms[index]].busy
        operation = self._routine.operation(index)
        if operation.pipe == "mfma" and operation.name.endswith("f8f6f4"):
            settings = self._routine.instruction(index).settings
            if any(settings.get(name, 0) in _BYTE_FORMATS for name in ("cbsz", "blgp")):
                return 2 * cycles
        return cycles


def _is_matrix(operation: Operation) -> bool:
    return operation.pipe in ("mfma", "wmma")


def _unit(operation: Operation) -> str:
    if operation.idle:
        return _IDLE_UNITS[operation.idle]
    if operation.control or operation.name.startswith("s_barrier"):
        return CONTROL
    if _is_matrix(operation):
        return MATRIX
    return "transcendental" if operation.pipe == "transcendental" else _UNITS[operation.unit]
