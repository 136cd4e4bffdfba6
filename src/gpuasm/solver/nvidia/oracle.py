"""nvdisasm as a function from words to answers, asked in bulk and remembered on disk."""

import re
from collections.abc import Sequence
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.layout import WORD_BYTES
from gpuasm.solver.nvidia.nvdisasm import Nvdisasm

#: nvdisasm's memory grows with its input, and an interrupted call is lost.
_WORDS_A_CALL = 250_000
_REFUSAL = re.compile(r"error +: (.*) at address 0x(\w+)")
#: No target has opcode 1.
_MARKER, _MARKED_WORDS = layout.code(1), 1024
_LINE = re.compile(r"/\*([0-9a-f]{4,})\*/ *(.*?) *;")


class Verdict(IntEnum):
    """What nvdisasm makes of a word. It checks in this order, so an earlier refusal hides the later ones."""

    UNKNOWN = 0
    BAD_SCHEDULING = 1
    BAD_VALUE = 2
    SILENT = 3
    PRINTED = 4


class Answer(NamedTuple):
    """`address` is where the word lay in its batch: branch targets print relative to it."""

    verdict: Verdict
    address: int = 0
    text: str = ""


#: A word that fits two of nvdisasm's patterns ends the run, so each costs a call of its own.
FATAL = Answer(Verdict.UNKNOWN, -1)
_FATAL_LINE = "!"
_UNPRINTED = {str(verdict.value): Answer(verdict) for verdict in Verdict} | {_FATAL_LINE: FATAL}


class Oracle:
    """nvdisasm for one target. `probes` counts the words asked, whether or not the cache knew them."""

    def __init__(self, arch: str) -> None:
        self._tool = Nvdisasm(arch)
        self._cache = self._tool.cache(arch)
        self.name = self._tool.name
        self.probes = 0

    def ask(self, requests: Sequence[Sequence[int]]) -> list[list[Answer]]:
        """Each request's answers. A request is the unit that is cached; all go to as few calls as can be."""
        self.probes += sum(map(len, requests))
        return [
            [_UNPRINTED.get(line) or _printed(line) for line in stored.decode().splitlines()]
            for stored in self._cache.answers(list(map(layout.pack, requests)), self._disassemble)
        ]

    def _disassemble(self, requests: list[bytes]) -> list[bytes]:
        words = layout.split(b"".join(requests))
        lines = (
            line
            for start in range(0, len(words), _WORDS_A_CALL)
            for line in self._lines(words[start : start + _WORDS_A_CALL])
        )
        return ["\n".join(islice(lines, len(request) // WORD_BYTES)).encode() for request in requests]

    def _lines(self, words: list[bytes]) -> list[str]:
        """A line for each word: its address and text, or its verdict.

        One refusal empties standard output, but standard error names them all, so two runs are enough.
        A fatal error names no word and ends the run. The words after the last refusal are then run again
        with a refused word behind each, and the first of those to go unreported betrays the culprit.
        """
        lines = [str(Verdict.SILENT.value)] * len(words)
        passed: list[int] = []
        waiting, marked = list(range(len(words))), 0
        while waiting or passed:
            if not waiting:
                waiting = passed
                passed = []
                marked = 0
            batch = [slot for index in waiting[:marked] for slot in (index, None)] + waiting[marked:]
            code = b"".join([_MARKER if at is None else words[at] for at in batch])
            result = self._tool.read(code, "-b", self._tool.target)
            if result.returncode == 0:
                for address, text in _LINE.findall(result.stdout):
                    lines[waiting[int(address, 16) // WORD_BYTES]] = f"{address} {text}"
                waiting = []
                continue
            errors = reversed(_REFUSAL.findall(result.stderr))  # of a word's several, the first counts
            refused = {int(at, 16) // WORD_BYTES: message for message, at in errors}
            reached = len(batch)
            if not refused or result.returncode < 0 or "nvdisasm fatal" in result.stderr:
                reached = max(refused, default=-1) + 1
                if reached < 2 * min(marked, len(waiting)):
                    refused[reached], reached = "", reached + 1
                marked = _MARKED_WORDS
            for slot, index in enumerate(batch[:reached]):
                if index is None:
                    continue
                if slot in refused:
                    lines[index] = str(_verdict(refused[slot]).value) if refused[slot] else _FATAL_LINE
                else:
                    passed.append(index)
            waiting = [index for index in batch[reached:] if index is not None]
        return lines


def _verdict(message: str) -> Verdict:
    if "Unrecognized" in message:
        return Verdict.UNKNOWN
    return Verdict.BAD_SCHEDULING if "opex" in message else Verdict.BAD_VALUE


def _printed(line: str) -> Answer:
    address, _, text = line.partition(" ")
    return Answer(Verdict.PRINTED, int(address, 16), text)
