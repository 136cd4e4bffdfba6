"""Finds the opcodes that nvdisasm prints, with a few words of each."""

from collections import defaultdict
from collections.abc import Iterable
from random import Random

from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.oracle import Answer, Oracle, Verdict

_MAX_SEEDS = 8
#: Words tried for every opcode, for one whose family exists, and for one that is known but did not print.
_TRIES_ANY, _TRIES_FAMILY, _TRIES_KNOWN = 6, 32, 400
_SCHEDULES = (
    layout.PLAIN,
    *(layout.PLAIN & ~layout.KEEP_WARP.mask ^ layout.STALL.place(n) for n in (0, 1, 14)),
)

Seeds = dict[int, list[tuple[int, Answer]]]

#: Opcode 0 is refused without an address, which would force a search through the batch.
EVERY_OPCODE = tuple(low | high for high in (0, layout.OPCODE & ~0xFFF) for low in range(1, 0x1000))


def number(opcode: int) -> int:
    """The opcode as it is written: its twelve low bits, with bit 91 as 0x1000."""
    return opcode & 0xFFF | bool(opcode >> 12) << 12


def discover(oracle: Oracle, candidates: Iterable[int] = EVERY_OPCODE) -> Seeds:
    """An unknown opcode is refused just as a known one with a wrong modifier is, so this takes samples."""
    seeds: Seeds = defaultdict(list)
    known: set[int] = set()
    candidates = list(candidates)

    def sample(opcodes: list[int], tries: int, schedules: tuple[int, ...]) -> None:
        requests = [_words(opcode, tries, schedules) for opcode in opcodes]
        for opcode, words, answers in zip(opcodes, requests, oracle.ask(requests), strict=True):
            for word, answer in zip(words, answers, strict=True):
                if answer.verdict != Verdict.UNKNOWN:
                    known.add(opcode)
                if answer.verdict == Verdict.PRINTED and len(seeds[opcode]) < _MAX_SEEDS:
                    seeds[opcode].append((word, answer))

    sample(candidates, _TRIES_ANY, _SCHEDULES[:1])
    families = {opcode & layout.FAMILY for opcode in known}
    sample(
        [o for o in candidates if o & layout.FAMILY in families and o not in seeds],
        _TRIES_FAMILY,
        _SCHEDULES[:1],
    )
    sample(
        [opcode for opcode in candidates if opcode in known and opcode not in seeds], _TRIES_KNOWN, _SCHEDULES
    )
    return dict(sorted(seeds.items()))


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
