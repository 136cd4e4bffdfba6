"""Asks LLVM on behalf of thousands of coroutines at once.

Each form is solved by a coroutine that awaits answers as if it had the tools to itself. `run` steps them all,
and joins the questions that they wait on into one call of each tool.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Coroutine, Generator, Hashable, Sequence
from copy import copy
from typing import Any, Generic, NamedTuple, TypeVar
from typing import Literal as OneOf

from gpuasm.amd.isa.processors import Processor
from gpuasm.solver.amd import listing
from gpuasm.solver.amd.listing import Line
from gpuasm.solver.amd.llvm import Tools

T = TypeVar("T")
Job = Coroutine[Any, Any, T]

#: Whether a spelling only prints, or assembles too.
Use = OneOf["both", "print"]

# A refusal that blames several operands together finds each of them right on its own.
_ACROSS_OPERANDS = re.compile("constant bus|VGPR banks|overlap|different than all")


class Question(Generic[T]):
    def __init__(
        self, tool: Callable[[Sequence[Any]], list[T]], items: Sequence[Hashable], slow: bool
    ) -> None:
        self.tool, self.items, self.slow = tool, items, slow

    def __await__(self) -> Generator["Question[T]", list[T], list[T]]:
        return (yield self) if self.items else []


class Trial(NamedTuple):
    """What became of a word: its text, and what the assembler made of that text."""

    line: Line
    answer: bytes | str

    @property
    def use(self) -> Use:
        return "both" if accepted(self.answer) else "print"

    @property
    def word(self) -> int | None:
        return as_word(self.answer)


def accepted(answer: bytes | str) -> bool:
    return isinstance(answer, bytes) or bool(_ACROSS_OPERANDS.search(answer))


def as_word(answer: bytes | str) -> int | None:
    return int.from_bytes(answer, "little") if isinstance(answer, bytes) else None


class Oracle:
    """LLVM in one mode. `memo` holds what all of a processor's forms share, whatever the mode."""

    def __init__(self, chip: Processor, features: str, memo: dict[Hashable, Any]) -> None:
        self.chip, self.memo = chip, memo
        self.tools = Tools(chip.name, features)
        self._suffix = ""
        self._decode = self._lines  # copies keep this, so that their questions join the same batch

    def decode(self, words: Sequence[int]) -> Question[Line | None]:
        return Question(self._decode, words, slow=False)

    def encode(self, lines: Sequence[str]) -> Question[bytes | str]:
        if self._suffix:
            lines = [re.sub(r"\w+", rf"\g<0>{self._suffix}", line, count=1) for line in lines]
        return Question(self.tools.assemble, lines, slow=True)

    def with_suffix(self, suffix: str) -> "Oracle":
        """The same oracle, but the assembler gets each mnemonic with this suffix."""
        other = copy(self)
        other._suffix = suffix
        return other

    def with_features(self, features: str) -> "Oracle":
        oracle: Oracle = self.memo.get(("oracle", features)) or Oracle(self.chip, features, self.memo)
        self.memo["oracle", features] = oracle
        return oracle

    async def trials(self, words: Sequence[int], like: Line) -> list[Trial | None]:
        """Each word through both tools. None where it is not a clean instruction that resembles `like`."""
        return await self.retry(await self.decode(words), like)

    async def retry(self, lines: Sequence[Line | None], like: Line) -> list[Trial | None]:
        """Gives decoded lines to the assembler."""
        kept = [line if line and line.clean and line.resembles(like) else None for line in lines]
        answers = iter(await self.encode([line.text for line in kept if line]))
        return [line and Trial(line, next(answers)) for line in kept]

    def once(self, key: Hashable, job: Callable[[], Job[T]]) -> T:
        """The result of `job`, which is run at once and only for the first form that needs it."""
        if key not in self.memo:
            (self.memo[key],) = run([job()])
        result: T = self.memo[key]
        return result

    def _lines(self, words: Sequence[int]) -> list[Line | None]:
        return [listing.parse(answer) for answer in self.tools.disassemble(words)]


def run(jobs: Sequence[Job[T]], finished: Callable[[int], None] = lambda _: None) -> list[T]:
    """The jobs' results. The assembler is slow to start, so it waits until no job needs the disassembler."""
    results: dict[int, T] = {}
    waiting: dict[int, Question[Any]] = {}

    def step(number: int, answers: list[Any] | None) -> None:
        try:
            waiting[number] = jobs[number].send(answers)
        except StopIteration as stop:
            results[number] = stop.value

    for number in range(len(jobs)):
        step(number, None)
    while waiting:
        slow = all(question.slow for question in waiting.values())
        batches = defaultdict(list)
        for number in sorted(waiting):
            if waiting[number].slow == slow:
                batches[waiting[number].tool].append((number, waiting.pop(number).items))
        for tool, batch in batches.items():
            distinct = list(dict.fromkeys(item for _, items in batch for item in items))
            answers = dict(zip(distinct, tool(distinct), strict=True))
            for number, items in batch:
                step(number, [answers[item] for item in items])
        finished(len(results))
    return [results[number] for number in range(len(jobs))]
