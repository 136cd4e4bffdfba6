"""The distances around matrix and dot-product instructions.

Most grow with the *passes* of the first instruction, which take four cycles each.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from gpuasm.amd.hazards import rules, sides
from gpuasm.amd.hazards.sides import DOT, DS, MEMORY, MFMA, VALU, VMEM, WMMA
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import AGPRS, EXEC, VECTOR, VGPRS
from gpuasm.amd.isa.vocabulary import named
from gpuasm.program.patterns import READS, Pattern, Rule, Spacing, When, form, has

Pipe = Literal["double", "single", "narrow"]

_PLAIN = VALU & ~MFMA
#: These accumulate in their destination, and their third source is an index.
_SPARSE = named("v_s(mfma|wmma)")
_DOUBLE = MFMA & named(r"\w+f64$")
#: With a choice of formats, a factor of 8 bits an element takes twice as long.
_IS_SLOW = named(r"\w+f8f6f4") & has(READS, VECTOR, "src0", "src1", least=8)
_RESULT, _ADDEND = MFMA.writing(VECTOR), MFMA.reading(VECTOR, "src2")
_FACTORS = MFMA.reading(VECTOR, "src0", "src1"), _SPARSE.reading(VECTOR, "src2")
#: The furthest that LLVM looks back.
_LLVM_REACH = 19


def spacings(chip: Processor) -> Iterator[Spacing]:
    if chip.name == "gfx908":
        yield from _cdna1(chip)
    elif chip.name == "gfx90a":
        yield from _cdna(2)
    elif (9, 4, 0) <= chip.version < (10, 0, 0):
        yield from _cdna(4 if chip.version >= (9, 5, 0) else 3)
    elif chip.major >= 11:
        yield from _wmma(chip)


def _taking(passes: int) -> When:
    quick = form(lambda operation: operation.passes == passes)
    slowed = form(lambda operation: 2 * operation.passes == passes)
    return (quick & ~_IS_SLOW) | (slowed & _IS_SLOW)


def _addends(when: When) -> tuple[Pattern, Pattern]:
    return (when & ~_SPARSE).reading(VECTOR, "src2"), (when & _SPARSE).reading(VECTOR, "vdst")


def _cdna1(chip: Processor) -> Iterator[Spacing]:
    """On gfx908, results lie in accumulation registers, which only two other instructions can reach."""
    moves_in, moves_out = named("v_accvgpr_write"), named("v_accvgpr_read")
    stored, loaded = moves_in.writing(AGPRS), moves_out.reading(AGPRS)
    result, factors, addend = MFMA.writing(AGPRS), _FACTORS[0], MFMA.reading(AGPRS, "src2")
    yield Spacing(rules.MFMA_INPUT, _PLAIN.writing(VGPRS), (MFMA | moves_in).reading(VGPRS), 2)
    yield Spacing(rules.MFMA_INPUT, _PLAIN.writing(EXEC), (MFMA | moves_in).reading(EXEC), 4)
    yield Spacing(rules.MFMA_RESULT, result, addend, 2, link="different")
    yield Spacing(rules.MFMA_RESULT, result, factors, 4)
    for passes in (2, 8, 16):
        own = _taking(passes)
        yield Spacing(rules.MFMA_RESULT, own.writing(AGPRS), loaded, passes + 2, hidden_by=_RESULT)
        yield Spacing(rules.MFMA_RESULT, own.writing(AGPRS), stored, passes - 1, hidden_by=_RESULT)
        yield Spacing(rules.MFMA_ADDEND, own.reading(AGPRS, "src2"), stored, passes - 3, hidden_by=_ADDEND)
    yield Spacing(rules.ACCUMULATOR, stored, addend, 1)
    yield Spacing(rules.ACCUMULATOR, stored, factors, 3)
    yield Spacing(rules.ACCUMULATOR, stored, loaded, 3)
    yield Spacing(rules.MATRIX_CAUTION, stored, stored, 3)
    in_memory = (VMEM | (DS & ~sides.gds(chip))).reading(VGPRS)
    yield Spacing(rules.MATRIX_CAUTION, moves_out.writing(VGPRS), in_memory, 2)
    yield Spacing(rules.MATRIX_CAUTION, _PLAIN.writing(VGPRS), in_memory, 2, via=(moves_in | moves_out,))


class _Timing(NamedTuple):
    """The wait states from one kind of MFMA to each use of its result."""

    pipe: Pipe
    passes: int
    #: As the addend of an MFMA of the same pipe, in exactly the same registers.
    chained: int
    #: As any other addend, by the pipe of the second MFMA: double, single, narrow.
    addend: tuple[int, int, int]
    #: As a factor, or in any plain vector instruction.
    result: int
    #: As a source of a memory instruction.
    memory: int


def _timings(generation: int) -> Iterator[_Timing]:
    """A pipe runs the MFMAs of 64-bit inputs, of 32-bit inputs, or of narrower ones. gfx90a has no second."""
    yield _Timing("double", 4, 4, (4, 0 if generation == 2 else 4, 0), 6, 9)
    if generation == 4:
        yield _Timing("double", 16, 0, (17, 17, 0), 19, 18)
    else:
        yield _Timing("double", 8, 0, (9, 9, 0), 11, 18)
    for passes in (2, 4, 8, 16):
        if generation == 2:
            yield _Timing("narrow", passes, 0, (passes + 1, passes, passes), passes + 3, passes + 3)
            continue
        chained = 2 if passes == 2 else 0
        yield _Timing("single", passes, chained, (passes, passes, passes), passes + 2, passes + 2)
        extra = 1 if generation == 4 else 0
        late = extra if passes > 2 else 0
        addend = passes + 1 + late, passes + 1 + late, passes + 1 + extra
        yield _Timing("narrow", passes, chained, addend, passes + 3 + late, passes + 3 + late)


def _cdna(generation: int) -> Iterator[Spacing]:
    """From gfx90a, any instruction can use accumulation registers."""
    single = MFMA & named(r"\w+_f32$" if generation > 2 else "$")
    pipes = {"double": _DOUBLE, "single": single, "narrow": MFMA & ~_DOUBLE & ~single}
    yield Spacing(rules.MFMA_INPUT, (_PLAIN & ~DOT).writing(VECTOR), MFMA.reading(VECTOR), 2)
    yield Spacing(rules.MFMA_INPUT, _PLAIN.writing(EXEC), MFMA.reading(EXEC), 4)
    yield from _dot_products()
    for timing in _timings(generation):
        own = pipes[timing.pipe] & _taking(timing.passes)
        yield from _results(own, timing, pipes)
        if timing.pipe == "narrow":
            # The gfx90a manual asks for 4 more after 8 or 16 passes than later ones do, and LLVM never has.
            addend = (own & ~_SPARSE).reading(VECTOR, "src2")
            yield Spacing(
                rules.MFMA_ADDEND, addend, _PLAIN.writing(VECTOR), timing.passes - 1, hidden_by=_ADDEND
            )
            yield Spacing(rules.MFMA_LOAD, addend, MEMORY.writing(VECTOR), timing.passes - 1)
    yield Spacing(rules.DOUBLE_MFMA, _DOUBLE, named("v_fmac?_f64"), 2, link="unrelated")
    if generation == 2:
        yield Spacing(rules.DOUBLE_MFMA, VALU.writing(VECTOR), (VMEM | DS).reading(VECTOR), 2, via=(_DOUBLE,))


def _results(own: When, timing: _Timing, pipes: dict[str, When]) -> Iterator[Spacing]:
    def spacing(use: Pattern, distance: int, rule: Rule = rules.MFMA_RESULT) -> Spacing:
        plain = Spacing(rule, own.writing(VECTOR), use, distance, hidden_by=_RESULT)
        return plain._replace(paced_by=pipes[timing.pipe], distance_after_pace=distance - timing.passes)

    for pipe, distance in zip(pipes, timing.addend, strict=True):
        # LLVM leaves no room from 32-bit inputs to narrower ones.
        rule = rules.MFMA_MARGIN if (timing.pipe, pipe) == ("single", "narrow") else rules.MFMA_RESULT
        for addend in _addends(pipes[pipe]):
            yield spacing(addend, distance, rule)._replace(link="different")
            if pipe == timing.pipe:
                yield spacing(addend, timing.chained)._replace(link="same")
            elif timing.pipe != "double":
                yield spacing(addend, timing.chained, rules.MATRIX_CAUTION)._replace(link="same")

    # LLVM overwrites a result of 64 bits on gfx950 as early as on gfx942.
    overwritten = min(timing.result, 11) if timing.pipe == "double" else _LLVM_REACH
    uses = [(use, timing.result, _LLVM_REACH) for use in (*_FACTORS, _PLAIN.reading(VECTOR))]
    uses.append((MEMORY.reading(VECTOR), timing.memory, _LLVM_REACH))
    uses.append((_PLAIN.writing(VECTOR), timing.result, overwritten))
    yield spacing(MEMORY.writing(VECTOR), min(timing.result, overwritten), rules.MFMA_LOAD)
    yield spacing(MEMORY.keeping(VECTOR), timing.memory, rules.MFMA_LOAD)
    for use, by_manual, by_llvm in uses:
        yield spacing(use, min(by_manual, by_llvm))
        if by_manual > by_llvm:
            yield spacing(use, by_manual, rules.MFMA_MARGIN)


def _dot_products() -> Iterator[Spacing]:
    """A chain of one operation forwards its sum."""
    result = DOT.writing(VECTOR)
    yield Spacing(
        rules.DOT_RESULT, result, (_PLAIN | MEMORY).using(VECTOR), 3, peers="other", hidden_by=result
    )
    yield Spacing(rules.DOT_RESULT, result, DOT.reading(VECTOR, "src0", "src1"), 3, hidden_by=result)
    yield Spacing(rules.MFMA_MARGIN, result, MFMA.reading(VECTOR), 3)


def _wmma(chip: Processor) -> Iterator[Spacing]:
    """Only vector instructions keep these apart."""

    def spacing(rule: Rule, first: Pattern, second: Pattern, distance: int) -> Spacing:
        return Spacing(rule, first, second, distance, counts=VALU, filler="v_nop")

    factors = WMMA.reading(VECTOR, "src0", "src1"), _SPARSE.reading(VECTOR, "src2")
    for use in factors:
        yield spacing(rules.WMMA_RESULT, WMMA.writing(VECTOR), use, 1)
    if chip.version < (12, 5, 0):
        return
    # On gfx1250, other vector instructions run beside a WMMA, unless its inputs have 32 bits.
    overlapped, plain = WMMA & ~named(r"\w+_f32$"), VALU & ~WMMA & ~sides.TRANS
    is_slow = named(r"\w+_iu[48]$") | (named(r"\w+f8f6f4") & has(READS, VECTOR, "src0", "src1", least=16))
    dense, sparse = overlapped & ~_SPARSE, overlapped & _SPARSE
    kinds = (dense & ~is_slow, 4), (dense & is_slow, 8), (sparse & ~is_slow, 2), (sparse & is_slow, 4)
    for own, distance in kinds:
        for use in (overlapped.reading(VECTOR, "src0", "src1"), factors[1]):
            yield spacing(rules.WMMA_OVERLAP, own.writing(VECTOR), use, distance + 1)
        yield spacing(rules.WMMA_OVERLAP, own.writing(VECTOR), plain.using(VECTOR), distance)
        for sources in (own.reading(VECTOR, "src0", "src1"), (own & _SPARSE).reading(VECTOR, "src2")):
            yield spacing(rules.WMMA_OVERLAP, sources, plain.writing(VECTOR), distance)
