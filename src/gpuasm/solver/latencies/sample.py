"""Picks the functions to mine: a few from every module, and more where an opcode is rare."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpuasm.program.routine import Routine
from gpuasm.solver import corpus
from gpuasm.solver.nvidia import layout

#: One module in this many is never mined, so that the checker can be measured on code it has not seen.
HELD_OUT = 5
#: An opcode is rare until this many of the picked functions have it. One module gives only a few of those.
_ENOUGH, _ENOUGH_A_MODULE = 150, 4


class Function(NamedTuple):
    module: Path
    routine: Routine


def is_held_out(path: Path) -> bool:
    return _hash(path.name) % HELD_OUT == 0


def by_processor(folder: Path) -> dict[str, list[Path]]:
    """The cubins below a folder, in an order that depends on their names alone."""
    found = defaultdict(list)
    for path in sorted(corpus.cubins(folder), key=lambda path: _hash(path.name)):
        found[corpus.processor(path)].append(path)
    return dict(found)


def pick(paths: Sequence[Path], instructions: int) -> Iterator[Function]:
    """Each module gets an equal share of what the smaller ones leave, as its kernels are often much alike.

    Every module gives at least one function, and those with a rare opcode come on top of its share.
    """
    paths = sorted((path for path in paths if not is_held_out(path)), key=lambda path: path.stat().st_size)
    left, picked = instructions * layout.WORD_BYTES, Counter[int]()
    for number, path in enumerate(paths):
        share, own = max(left // (len(paths) - number), 1), Counter[int]()
        for routine in sorted(corpus.functions(path), key=lambda routine: _hash(routine.name)):
            opcodes = _opcodes(routine.data)
            if share > 0:
                share, left = share - len(routine.data), left - len(routine.data)
            elif not any(picked[each] < _ENOUGH and own[each] < _ENOUGH_A_MODULE for each in opcodes):
                continue
            picked.update(opcodes)
            own.update(opcodes)
            yield Function(path, routine)


def _opcodes(code: bytes) -> set[int]:
    """Only their low bits, which can be had without a loop over the instructions."""
    whole = memoryview(code)[: len(code) - len(code) % layout.WORD_BYTES].cast("H")
    return {low & layout.OPCODE for low in set(whole[:: layout.WORD_BYTES // whole.itemsize])}


def _hash(name: str) -> int:
    return zlib.crc32(name.encode(errors="surrogateescape"))
