"""Finds the opcodes that nvdisasm prints, with a few words of each."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from random import Random
from typing import NamedTuple

from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.oracle import Answer, Oracle, Verdict

_MAX_SEEDS = 8
#: Words tried for every opcode. Then, for one not yet printed: if its family exists, if it does not seem to,
#: if a relative accepts few words, and if it is recognised.
_TRIES_ANY, _TRIES_FAMILY, _TRIES_STRANGER, _TRIES_PICKY, _TRIES_KNOWN = 6, 32, 56, 320, 400
_PICKY_SHARE = 0.2
_SCHEDULES = (
    layout.PLAIN,
    *(layout.PLAIN & ~layout.KEEP_WARP.mask ^ layout.STALL.place(n) for n in (0, 1, 14)),
)

_NUMBER = re.compile(r"-?0x\w+")

Seeds = dict[int, list[tuple[int, Answer]]]


class Discovered(NamedTuple):
    #: A few printed words of each opcode.
    seeds: Seeds
    #: A few words of each opcode that nvdisasm accepts, but never prints.
    silent: dict[int, list[int]]


#: Opcode 0 is refused without an address, which would force a search through the batch.
EVERY_OPCODE = tuple(low | high for high in (0, layout.HIGH_OPCODE_BIT) for low in range(1, 0x1000))


def number(opcode: int) -> int:
    """The opcode as it is written: its twelve low bits, with bit 91 as 0x1000."""
    low = opcode & 0xFFF
    return low | 0x1000 if opcode >> 12 else low


def discover(oracle: Oracle, candidates: Iterable[int] = EVERY_OPCODE) -> Discovered:
    """An unknown opcode is refused just as a known one with a wrong modifier is, so this takes samples."""
    search, candidates = _Search(oracle), list(candidates)

    def missing(families: Container[int]) -> list[int]:
        return [
            opcode
            for opcode in candidates
            if opcode & layout.FAMILY in families and opcode not in search.seeds
        ]

    search.sample(candidates, _TRIES_ANY)
    search.sample(missing(_families(search.known)), _TRIES_FAMILY)
    search.sample(missing(_families(candidates) - _families(search.known)), _TRIES_STRANGER)
    search.sample(missing(_families(search.picky)), _TRIES_PICKY)
    unprinted = [opcode for opcode in candidates if opcode in search.known and opcode not in search.seeds]
    search.sample(unprinted, _TRIES_KNOWN, _SCHEDULES)
    silent = {opcode: words for opcode, words in search.silent.items() if opcode not in search.seeds}
    return Discovered(dict(sorted(search.seeds.items())), dict(sorted(silent.items())))


def ignores_high_bit(oracle: Oracle, seeds: Seeds) -> bool:
    """Whether every seed prints alike with bit 91 flipped, but for a branch's target, which moves with it."""
    samples = [sample for samples in seeds.values() for sample in samples]
    [flipped] = oracle.ask([[word ^ layout.HIGH_OPCODE_BIT for word, _ in samples]])
    pairs = zip(samples, flipped, strict=True)
    return all(_NUMBER.sub("", old.text) == _NUMBER.sub("", new.text) for (_, old), new in pairs)


class _Search:
    def __init__(self, oracle: Oracle) -> None:
        self._oracle = oracle
        self.seeds: Seeds = defaultdict(list)
        self.silent: dict[int, list[int]] = {}
        #: The opcodes that nvdisasm recognised, and those of them that it mostly did not.
        self.known: set[int] = set()
        self.picky: set[int] = set()

    def sample(self, opcodes: list[int], tries: int, schedules: tuple[int, ...] = (layout.PLAIN,)) -> None:
        requests = [_words(opcode, tries, schedules) for opcode in opcodes]
        for opcode, words, answers in zip(opcodes, requests, self._oracle.ask(requests), strict=True):
            recognised = sum(answer.verdict != Verdict.UNKNOWN for answer in answers)
            if recognised:
                self.known.add(opcode)
                if recognised <= tries * _PICKY_SHARE:
                    self.picky.add(opcode)
            pairs = list(zip(words, answers, strict=True))
            printed = [(word, answer) for word, answer in pairs if answer.text]
            if printed:
                self.seeds[opcode] = printed[:_MAX_SEEDS]
            silent = [word for word, answer in pairs if answer.verdict == Verdict.SILENT]
            if silent:
                self.silent[opcode] = silent[:_MAX_SEEDS]


def _families(opcodes: Iterable[int]) -> set[int]:
    return {opcode & layout.FAMILY for opcode in opcodes}


def _words(opcode: int, count: int, schedules: tuple[int, ...]) -> list[int]:
    """The opcode on a zero background, then on random ones, dense and sparse in turn."""
    random = Random(opcode * count)
    words = [opcode | schedules[0]]
    for number in range(1, count):
        background = random.getrandbits(layout.WORD_BITS) & layout.OPERANDS
        if number % 2 == 0:
            background &= random.getrandbits(layout.WORD_BITS)
        words.append(opcode | background | random.choice(schedules))
    return words
