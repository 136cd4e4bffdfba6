"""Finds the scalar registers that RDNA 4 may read stale for want of an `s_wait_alu`.

No manual gives this rule; it is what LLVM's code for gfx1200 keeps to. Once a vector instruction has read
either register of an aligned pair, a later write to the pair must be waited for before the next read.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from gpuasm.amd.hazards.words import Code, Facts, Hazard, Vocabulary
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import LAYOUT, SGPRS, VCC, Operation
from gpuasm.program import dataflow
from gpuasm.program._flow import Word
from gpuasm.program.graph import Graph

_FOLLOWED = SGPRS | VCC
_PAIR_STARTS = LAYOUT.mask([*LAYOUT.members(SGPRS)[::2], "vcc_lo"])
#: The field of `s_wait_alu` that waits for a scalar instruction's result; for a vector one's; and for `vcc`.
_SCALAR_FIELD, _VECTOR_FIELD, _VCC_FIELD = "sa_sdst", "va_sdst", "va_vcc"


class _State(NamedTuple):
    #: The pairs that a vector instruction has read.
    exposed: int = 0
    #: Those of their registers that were written since the last wait, by each unit.
    by_scalar: int = 0
    by_vector: int = 0


class _Use(NamedTuple):
    unit: Literal["salu", "valu", "wait"]
    read: int = 0
    written: int = 0
    #: For a wait: the registers whose writes, by each unit, it leaves unfinished.
    keeps_scalar: int = -1
    keeps_vector: int = -1


_WAITS_FOR_ALL = _Use("wait", keeps_scalar=0, keeps_vector=0)


def is_affected(chip: Processor) -> bool:
    return chip.version[:2] == (12, 0)


class Forwarding:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._uses = Facts(vocabulary, _reader)

    def hazards(self, code: Code, graph: Graph) -> list[Hazard]:
        """After each, the check goes on as if the missing wait were there."""
        uses = self._uses.of(code)
        if not any(use and use.unit == "valu" and use.read for use in uses):
            return []
        stale: dict[int, list[tuple[int, int, str]]] = {}

        def step(number: int, state: _State) -> _State:
            block, (exposed, by_scalar, by_vector) = graph.blocks[number], state
            found = stale[number] = []
            for index in range(block.first, block.end):
                if not (use := uses[index]):
                    continue
                if use.read & by_scalar:
                    found.append((index, use.read & by_scalar, _SCALAR_FIELD))
                    by_scalar = 0
                for file, field in ((SGPRS, _VECTOR_FIELD), (VCC, _VCC_FIELD)) if by_vector else ():
                    is_stale = use.unit == "valu" and use.read & by_vector & file
                    if is_stale:
                        found.append((index, use.read & by_vector & file, field))
                    if is_stale or (use.unit == "salu" and use.read & file):  # a scalar read waits by itself
                        by_vector &= ~file
                if use.unit == "valu":
                    exposed |= _pairs(use.read)
                    by_scalar, by_vector = by_scalar & ~use.written, by_vector | use.written & exposed
                elif use.unit == "salu":
                    by_scalar, by_vector = by_scalar | use.written & exposed, by_vector & ~use.written
                else:
                    by_scalar, by_vector = by_scalar & use.keeps_scalar, by_vector & use.keeps_vector
            is_unknown_call = block.kind == "call" and block.escapes
            return _State(exposed) if is_unknown_call else _State(exposed, by_scalar, by_vector)

        dataflow.forward(graph, _State(), step, lambda a, b: _State(*map(int.__or__, a, b)))
        return [_hazard(graph, uses, *each) for number in sorted(stale) for each in stale[number]]


def _pairs(registers: int) -> int:
    starts = (registers | registers >> 1) & _PAIR_STARTS
    return starts | starts << 1


def _reader(operation: Operation) -> Callable[[Word], _Use | None] | None:
    if operation.name == "s_wait_alu":
        return _wait
    if operation.unit in ("smem", "vmem"):
        return lambda word: _WAITS_FOR_ALL
    if operation.unit not in ("salu", "valu"):
        return None
    unit: Literal["salu", "valu"] = "salu" if operation.unit == "salu" else "valu"

    def use(word: Word) -> _Use | None:
        return (
            _Use(unit, word.read & _FOLLOWED, word.written & _FOLLOWED) if word.touched & _FOLLOWED else None
        )

    return use


def _wait(word: Word) -> _Use:
    """A field of zeros waits."""
    sa_sdst, va_vcc, va_sdst = word.immediate & 1, word.immediate >> 1 & 1, word.immediate >> 9 & 7
    return _Use("wait", keeps_scalar=_FOLLOWED * sa_sdst, keeps_vector=VCC * va_vcc | SGPRS * bool(va_sdst))


def _hazard(graph: Graph, uses: list[_Use | None], consumer: int, registers: int, field: str) -> Hazard:
    register, unit = registers & -registers, "salu" if field == _SCALAR_FIELD else "valu"
    writers = (
        index
        for index in graph.before(consumer)
        if (use := uses[index]) and use.unit == unit and use.written & register
    )
    reason = "before {} is known to have written it, and a vector instruction has read its pair"
    remedy = (f"s_wait_alu depctr_{field}(0)",)
    name = LAYOUT.members(register)[0]
    return Hazard(consumer, next(writers, consumer), name, "reads", "wait", reason, remedy, "warning")
