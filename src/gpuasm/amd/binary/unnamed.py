"""Finds the functions that have no symbol, as the static ones of a stripped file.

They lie before the first symbol, or past the end of one. But the size of a hand-written kernel may be too
small, so a function starts only where the code before it cannot go on, and where no branch crosses.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.binary.codeobject import CodeObject, Function
from gpuasm.amd.binary.padding import is_padding, unpadded_size
from gpuasm.amd.isa import facts
from gpuasm.amd.isa.lengths import WORD

#: A compiled function waits for its arguments among this many instructions.
_PROLOGUE = 2


def split(module: CodeObject, span: Function, known: Sequence[int]) -> list[Function]:
    """The function at the start of `span`, and those after it. A source makes their starts `known`."""
    starts = known or _guess(module, span)
    functions = [span._replace(limit=starts[0]) if starts else span]
    for start, limit in pairwise([*starts, span.limit]):
        functions.append(Function([], span.section, start, None, limit, module.wave_size, "function"))
    return functions


def _guess(module: CodeObject, span: Function) -> list[int]:
    """A symbol without a size keeps all of its span."""
    if span.kind == "data" or (span.names and not span.end):
        return []
    data = module.contents(span.section)[span.start : span.limit]
    size = span.end - span.start if span.end else 0
    if not unpadded_size(data[size:]):
        return []
    code = AmdCode(module.codec(span.wave_size), bytes(data))
    return [span.start + offset for offset in _starts(code, size)]


def _starts(code: AmdCode, size: int) -> Iterator[int]:
    """The offsets in `code`, of which a symbol covers `size` bytes."""
    offsets = code.scan.offsets
    targets, crossings = {target for _, target in code.scan.targets}, _crossings(code)
    first = bisect_left(offsets, unpadded_size(code.data[:size]))
    previous = None
    for index in range(max(first - 1, 0), bisect_left(offsets, unpadded_size(code.data))):
        at = offsets[index]
        if is_padding(code.data[at : at + WORD]) and at not in targets:
            continue
        if previous is not None and at >= size and not crossings[index]:
            is_apart = code.mnemonic(previous) in facts.FINAL and at not in targets
            # A compiler ends a function anywhere if it knows that the end is not reached.
            may_be_cut = offsets[previous] < size or code.mnemonic(previous) == "s_trap"
            if is_apart or (may_be_cut and _is_compiled_callee(code, index)):
                yield at
        previous = index


def _crossings(code: AmdCode) -> list[int]:
    """For each instruction, how many branches pass between it and the one before."""
    offsets = code.scan.offsets
    changes = [0] * len(offsets)
    for at, target in code.scan.targets:
        if 0 <= target < len(code.data):
            changes[bisect_left(offsets, min(at, target) + 1)] += 1
            changes[bisect_left(offsets, max(at + 1, target))] -= 1
    return list(accumulate(changes))


def _is_compiled_callee(code: AmdCode, first: int) -> bool:
    """Whether code starts with a wait, and returns before it ends the wave."""
    prologue = range(first, min(first + _PROLOGUE, code.count))
    if not any(code.operation(index).idle == "wait" for index in prologue):
        return False
    for index in range(first, code.count):
        control = facts.CONTROL.get(code.mnemonic(index))
        if control and control.kind in ("return", "end"):
            return control.kind == "return"
    return False
