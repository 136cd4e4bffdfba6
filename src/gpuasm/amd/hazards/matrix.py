"""The wait states around matrix and dot-product instructions.

They follow "Dependency Resolution" in the CDNA manuals, and the section on WMMA in those of RDNA 3 and 4.
Most grow with the *passes* of the first instruction, which take four cycles each.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gpuasm.amd.hazards.rules import Rule, Side, named, of_unit, reading, writing
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import AGPRS, EXEC, VECTOR, VGPRS, Operation
from gpuasm.program._flow import Word

_MATRIX, _DOT = named("v_s?mfma"), named("v_dot")
_MEMORY = of_unit("vmem", "lds", "export")
_RESULT = writing(_MATRIX, VECTOR)
_SHAPE = re.compile(r"_(\d+)x\d+x\d+(_\d+b_)?")
_PASSES_BY_ROWS = {4: 2, 16: 8, 32: 16}
_LONGEST = 20


def rules(chip: Processor) -> Iterator[Rule]:
    if chip.name == "gfx908":
        yield from _cdna1()
    elif chip.name == "gfx90a" or (9, 4, 0) <= chip.version < (10, 0, 0):
        yield from _Cdna(chip).rules()
    elif chip.major >= 11:
        wmma = named("v_s?wmma")
        yield Rule(writing(wmma, VECTOR), Side(wmma, _factors), 1)


def _is_plain(operation: Operation) -> bool:
    return operation.unit == "valu" and not _MATRIX(operation)


def _is_sparse(word: Word) -> bool:
    """Such an instruction accumulates in its destination, and its third source is an index."""
    operation: Operation = word.operation
    return operation.name.startswith(("v_smfma", "v_swmma"))


def _factors(word: Word) -> int:
    return word.operand("src0", "src1", *["src2"] * _is_sparse(word)) & VECTOR


def _addend(word: Word) -> int:
    return word.operand("vdst" if _is_sparse(word) else "src2") & VECTOR


def _rows(word: Word) -> int:
    shape = _SHAPE.search(word.operation.name)
    return int(shape[1]) if shape else 4


def _cdna1() -> Iterator[Rule]:
    """On gfx908, results lie in accumulation registers, which only two other instructions can reach."""

    def passes(word: Word) -> int:
        return _PASSES_BY_ROWS[_rows(word)]

    moves_in, moves_out = named("v_accvgpr_write"), named("v_accvgpr_read")
    stored, loaded = writing(moves_in, AGPRS), reading(moves_out, AGPRS)
    factors, addend = Side(_MATRIX, _factors), Side(_MATRIX, _addend)
    inputs = reading(named("v_mfma|v_accvgpr_write"), VGPRS | EXEC)
    yield Rule(writing(_is_plain, VGPRS), inputs, 2, from_second=True)
    yield Rule(writing(_is_plain, EXEC), inputs, 4, from_second=True)
    yield Rule(_RESULT, addend, 2, lambda first, second: 2 * (first.written != _addend(second)))
    yield Rule(_RESULT, factors, 4)
    yield Rule(_RESULT, loaded, 18, lambda first, _: passes(first) + 2)
    yield Rule(_RESULT, stored, 15, lambda first, _: passes(first) - 1)
    yield Rule(addend, stored, 13, lambda first, _: passes(first) - 3)
    yield Rule(stored, addend, 1)
    yield Rule(stored, factors, 3)
    yield Rule(stored, loaded, 3)
    yield Rule(writing(moves_out, VGPRS), reading(of_unit("vmem", "lds"), VGPRS), 2)


class _Timing(NamedTuple):
    """The wait states from one matrix instruction to each use of its result."""

    #: Which pipeline runs it: that of 64-bit inputs, of 32-bit inputs, or of narrower ones.
    pipe: Literal["double", "single", "narrow"]
    passes: int
    #: As the addend of an instruction like it, in exactly the same registers.
    chained: int
    #: As any other addend, by the pipe of the second instruction: double, single, narrow.
    addend: tuple[int, int, int]
    #: As a factor, or in any plain vector instruction.
    result: int
    memory: int


class _Cdna:
    """From gfx90a, where any instruction can use accumulation registers."""

    def __init__(self, chip: Processor) -> None:
        self._generation = 2 if chip.name == "gfx90a" else 4 if chip.version >= (9, 5, 0) else 3
        self._timings: dict[tuple[int, bool], _Timing] = {}

    def rules(self) -> Iterator[Rule]:
        inputs = reading(_MATRIX, VECTOR | EXEC)
        not_dot = writing(lambda operation: _is_plain(operation) and not _DOT(operation), VECTOR)
        yield Rule(not_dot, inputs, 2, from_second=True)
        yield Rule(writing(_is_plain, EXEC), inputs, 4, from_second=True)

        dot = writing(_DOT, VECTOR)
        any_use = Side(lambda op: _is_plain(op) or _MEMORY(op), lambda word: word.touched & VECTOR)
        yield Rule(dot, any_use, 3, _after_dot)
        yield Rule(dot, inputs, 3, compiled=lambda first, second: 0)

        plain_use = Side(_is_plain, lambda word: word.touched & VECTOR)
        yield Rule(_RESULT, Side(_MATRIX, _addend), _LONGEST, self._as_addend)
        for use in (Side(_MATRIX, _factors), plain_use, writing(_MEMORY, VECTOR)):
            yield Rule(_RESULT, use, _LONGEST, self._as_result, compiled=_compiled)
        yield Rule(_RESULT, reading(_MEMORY, VECTOR), _LONGEST, self._in_memory, compiled=_compiled)
        yield Rule(Side(_MATRIX, _addend), writing(_is_plain, VECTOR), 15, self._addend_read)

    def _as_result(self, first: Word, second: Word) -> int:
        return self._timing(first).result

    def _in_memory(self, first: Word, second: Word) -> int:
        return self._timing(first).memory

    def _as_addend(self, first: Word, second: Word) -> int:
        before, after = self._timing(first), self._timing(second)
        if first.written == _addend(second):
            return before.chained if before.pipe == after.pipe else 0
        return before.addend[("double", "single", "narrow").index(after.pipe)]

    def _addend_read(self, first: Word, second: Word) -> int:
        """The gfx90a manual asks for 4 more after 8 or 16 passes than later ones do, and LLVM never has."""
        timing = self._timing(first)
        return timing.passes - 1 if timing.pipe == "narrow" else 0

    def _timing(self, word: Word) -> _Timing:
        # An instruction with a choice of formats takes twice as long if a factor has 8 bits an element.
        has_wide_factor = word.operation.name.endswith("f8f6f4") and any(
            word.operand(role).bit_count() == 8 for role in ("src0", "src1")
        )
        if (key := (word.form, has_wide_factor)) not in self._timings:
            self._timings[key] = self._work_out(word, has_wide_factor)
        return self._timings[key]

    def _work_out(self, word: Word, has_wide_factor: bool) -> _Timing:
        name, rows = word.operation.name, _rows(word)
        passes, shape = _PASSES_BY_ROWS[rows], _SHAPE.search(name)
        if name.endswith("f64"):
            if rows == 4:
                return _Timing("double", 4, 4, (4, 4 * (self._generation > 2), 0), 6, 9)
            if self._generation == 4:
                return _Timing("double", 16, 0, (17, 17, 0), 19, 18)
            return _Timing("double", 8, 0, (9, 9, 0), 11, 18)
        if self._generation == 2:
            return _Timing("narrow", passes, 0, (passes + 1, passes, passes), passes + 3, passes + 3)
        if name.endswith("_f32"):
            return _Timing("single", passes, 2 * (passes == 2), (passes,) * 3, passes + 2, passes + 2)
        if shape and not shape[2] and not has_wide_factor:  # one block runs at twice the rate of several
            passes //= 2
        late = self._generation == 4
        overlapped, result = passes + 1 + late, passes + 3 + (late and passes > 2)
        other = overlapped - (late and passes == 2)
        return _Timing("narrow", passes, 2 * (passes == 2), (other, other, overlapped), result, result)


def _compiled(first: Word, second: Word) -> int:
    """LLVM looks no further back than 19, and overwrites a result of 64 bits as early as on gfx942."""
    return 11 if first.operation.name.endswith("f64") and not first.written & second.read else 19


def _after_dot(first: Word, second: Word) -> int:
    """A chain of one opcode forwards its sum."""
    is_factor = first.written & second.operand("src0", "src1")
    is_chain = first.operation.name == second.operation.name and not is_factor
    return 0 if is_chain else 3
