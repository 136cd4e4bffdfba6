"""Finds the instructions that an edit has moved from under one debug anchor to under another.

An instruction that is new under its anchor, and reads like one that is gone from under another, is that one.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from gpuasm.elf.dwarf.editor import Stretch
from gpuasm.isa.codec import Codec


class _Instruction(NamedTuple):
    address: int
    end: int
    #: Its text, which shows no scheduling; or for a branch, whose distance may change, its mnemonic.
    key: str


class _Section(NamedTuple):
    data: bytes
    address: int

    def part(self, span: range) -> bytes:
        return self.data[max(0, span.start - self.address) : max(0, span.stop - self.address)]

    def instructions(self, codec: Codec, span: range) -> Iterator[_Instruction]:
        code = self.part(span)
        offsets, forms, branches = codec.scan(code)
        branch_offsets = {offset for offset, _ in branches}
        for (start, end), form in zip(pairwise(offsets), forms, strict=True):
            key = codec.mnemonics[form] if start in branch_offsets else codec.engine.text(code[start:end])
            yield _Instruction(span.start + start, span.start + end, key)


def find_moves(codec: Codec, original: bytes, edited: bytes, stretches: Sequence[Stretch]) -> list[Stretch]:
    """`stretches`, which start with that of the section's start, and one more for each moved instruction."""
    old, new = _Section(original, stretches[0].old), _Section(edited, stretches[0].new)
    old_ends = [*sorted({each.old for each in stretches}), old.address + len(original)]
    new_ends = [*(each.new for each in stretches[1:]), new.address + len(edited)]
    new_spans = defaultdict[int, list[range]](list)
    for stretch, end in zip(stretches, new_ends, strict=True):
        new_spans[stretch.old].append(range(stretch.new, end))

    gone = defaultdict[str, list[int]](list)
    arrived: list[tuple[_Instruction, int]] = []
    for anchor, end in pairwise(old_ends):
        if old.part(range(anchor, end)) == b"".join(map(new.part, new_spans[anchor])):
            continue
        expected = defaultdict[str, deque[int]](deque)
        for instruction in old.instructions(codec, range(anchor, end)):
            expected[instruction.key].append(instruction.address)
        for span in new_spans[anchor]:
            for instruction in new.instructions(codec, span):
                if expected[instruction.key]:
                    expected[instruction.key].popleft()
                else:
                    arrived.append((instruction, anchor))
        for key, addresses in expected.items():
            gone[key] += addresses

    returns = []
    moved = []
    for instruction, anchor in arrived:
        if gone[instruction.key]:
            moved.append(Stretch(instruction.address, _take_nearest(gone[instruction.key], anchor)))
            returns.append(Stretch(instruction.end, anchor))
    # The code behind a moved instruction is the anchor's again, unless another stretch starts there.
    taken = {each.new for each in (*stretches, *moved)}
    returns = [each for each in returns if each.new not in taken]
    return sorted([*stretches, *moved, *returns], key=lambda each: each.new)


def _take_nearest(addresses: list[int], wanted: int) -> int:
    after = bisect_left(addresses, wanted)
    neighbours = range(max(0, after - 1), min(after + 1, len(addresses)))
    return addresses.pop(min(neighbours, key=lambda index: abs(addresses[index] - wanted)))
