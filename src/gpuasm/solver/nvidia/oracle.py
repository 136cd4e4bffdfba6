"""nvdisasm as a function from words to answers, asked in bulk and remembered on disk."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from collections.abc import Sequence
from enum import IntEnum
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gpuasm.solver.cache import Cache, OracleError
from gpuasm.solver.nvidia.layout import WORD_BYTES

INSTALL = "install it with: pip install nvidia-cuda-nvdisasm==13.5.76"
#: nvdisasm's memory grows with its input, and an interrupted call is lost.
_WORDS_A_CALL = 250_000
_REFUSAL = re.compile(r"error +: (.*) at address 0x(\w+)")
#: No target has opcode 1.
_MARKER, _MARKED_WORDS = (1).to_bytes(WORD_BYTES, "little"), 1024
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


def find_nvdisasm() -> str:
    """The wheel's copy, which is the pinned version, or else the one on the path."""
    wheel = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")
    found = shutil.which("nvdisasm", path=os.pathsep.join([str(wheel), os.environ.get("PATH", "")]))
    if not found:
        raise OracleError(f"nvdisasm not found; {INSTALL}")
    return found


class Oracle:
    """nvdisasm for one target. `probes` counts the words asked, whether or not the cache knew them."""

    def __init__(self, arch: str) -> None:
        self._tool, self._target = find_nvdisasm(), "SM" + arch.removeprefix("sm_")
        version = re.search(r"\bV(\d+(?:\.\d+)+)", self._run("--version").stdout)
        if not version:
            raise OracleError(f"{self._tool} does not report a version; {INSTALL}")
        self.name = f"nvdisasm {version[1]}"
        self.probes = 0
        self._cache = Cache(f"nvdisasm-{version[1]}-{arch}")

    def ask(self, requests: Sequence[Sequence[int]]) -> list[list[Answer]]:
        """Each request's answers. A request is the unit that is cached; all go to as few calls as can be."""
        self.probes += sum(map(len, requests))
        packed = [b"".join([word.to_bytes(WORD_BYTES, "little") for word in words]) for words in requests]
        return [
            [_UNPRINTED.get(line) or _printed(line) for line in stored.decode().splitlines()]
            for stored in self._cache.answers(packed, self._disassemble)
        ]

    def _disassemble(self, requests: list[bytes]) -> list[bytes]:
        code = b"".join(requests)
        words = [code[at : at + WORD_BYTES] for at in range(0, len(code), WORD_BYTES)]
        lines = (
            line
            for start in range(0, len(words), _WORDS_A_CALL)
            for line in self._lines(words[start : start + _WORDS_A_CALL])
        )
        return ["\n".join(islice(lines, len(request) // WORD_BYTES)).encode() for request in requests]

    def _lines(self, words: list[bytes]) -> list[str]:
        """A line a word: its address and text, or its verdict.

        One refusal empties standard output, but standard error names them all, so two runs are enough.
        A fatal error names no word and ends the run. The words after the last refusal are then run again
        with a refused word behind each, and the first of those to go unreported betrays the culprit.
        """
        lines = [str(Verdict.SILENT.value)] * len(words)
        passed: list[int] = []
        waiting, marked = list(range(len(words))), 0
        while waiting or passed:
            if not waiting:
                waiting, passed, marked = passed, [], 0
            batch = [slot for index in waiting[:marked] for slot in (index, None)] + waiting[marked:]
            result = self._disassemble_once(b"".join([_MARKER if at is None else words[at] for at in batch]))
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
                if index is not None and slot in refused:
                    lines[index] = str(_verdict(refused[slot]).value) if refused[slot] else _FATAL_LINE
                elif index is not None:
                    passed.append(index)
            waiting = [index for index in batch[reached:] if index is not None]
        return lines

    def _disassemble_once(self, code: bytes) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "words")
            path.write_bytes(code)
            result = self._run("-b", self._target, str(path))
        if "for option" in result.stderr:
            raise OracleError(f"{self.name} does not know {self._target}; {INSTALL}")
        return result

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        result = subprocess.run([self._tool, *arguments], capture_output=True, text=True)
        if result.returncode in (-signal.SIGINT, -signal.SIGTERM, -signal.SIGKILL):
            raise OracleError("nvdisasm was stopped from outside; solve again to resume")
        return result


def _verdict(message: str) -> Verdict:
    if "Unrecognized" in message:
        return Verdict.UNKNOWN
    return Verdict.BAD_SCHEDULING if "opex" in message else Verdict.BAD_VALUE


def _printed(line: str) -> Answer:
    address, _, text = line.partition(" ")
    return Answer(Verdict.PRINTED, int(address, 16), text)
