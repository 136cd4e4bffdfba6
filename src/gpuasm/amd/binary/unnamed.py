"""Finds the functions that have no symbol, as the static ones of a stripped file.

They lie before the first symbol, or past the end of one. But the size of a hand-written kernel may be too
small, so a function starts only where the code before it cannot go on, and where no branch crosses.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from gpuasm.amd.binary.bodies import is_padding, padding_size
from gpuasm.amd.binary.codeobject import CodeObject, Function
from gpuasm.amd.isa import undecoded
from gpuasm.amd.isa.facts import FINAL
from gpuasm.amd.isa.lengths import WORD
from gpuasm.isa.codec import Codec

#: A compiled function waits for its arguments among this many instructions.
_PROLOGUE = 2


def split(module: CodeObject, span: Function) -> list[Function]:
    """The function at the start of `span`, and those after it. A symbol without a size keeps all of it."""
    if span.kind == "data" or (span.names and not span.end):
        return [span]
    code = module.elf.contents(module.elf.sections[span.section])[span.start : span.limit]
    size = span.end - span.start if span.end else 0
    if padding_size(code[size:]) == len(code) - size:
        return [span]
    starts = [span.start + offset for offset in _starts(module.codec(span.wave_size), code, size)]
    first, *limits = *starts, span.limit
    return [
        span._replace(limit=first),
        *(
            Function([], span.section, start, None, limit, module.wave_size, "function")
            for start, limit in zip(starts, limits, strict=True)
        ),
    ]


def _starts(codec: Codec, code: memoryview, size: int) -> Iterator[int]:
    """The offsets in `code`, of which a symbol covers `size` bytes."""
    offsets, forms, branches = undecoded.scan(codec, code)
    mnemonics = codec.mnemonics
    names = [mnemonics[form] if form >= 0 else "" for form in forms]
    targets, changes = {target for _, target in branches}, [0] * len(offsets)
    for at, target in branches:  # each crosses the starts of the items after its lower end, up to its higher
        if 0 <= target < len(code):
            changes[bisect_left(offsets, min(at, target) + 1)] += 1
            changes[bisect_left(offsets, max(at + 1, target))] -= 1
    crossings, last = list(accumulate(changes)), None
    first, stop = (bisect_left(offsets, end - padding_size(code[:end])) for end in (size, len(code)))
    for item in range(max(first - 1, 0), stop):
        at = offsets[item]
        if is_padding(code[at : at + WORD]) and at not in targets:
            continue
        if last is not None and at >= size and not crossings[item]:
            is_apart = names[last] in FINAL and at not in targets
            # A compiler ends a function anywhere if it knows that the end is not reached.
            may_be_cut = offsets[last] < size or names[last] == "s_trap"
            if is_apart or (may_be_cut and _is_compiled_callee(names[item:])):
                yield at
        last = item


def _is_compiled_callee(names: list[str]) -> bool:
    """Whether code starts with a wait, and returns before it ends the wave."""
    ends = (name for name in names if name.startswith(("s_endpgm", "s_setpc", "s_set_pc")))
    return any(name.startswith("s_wait") for name in names[:_PROLOGUE]) and "pc" in next(ends, "")
