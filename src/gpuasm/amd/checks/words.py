"""Decoded instructions for the checks. Each distinct one is decoded once for a whole module."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, count, repeat
from typing import Generic, Literal, NamedTuple, TypeVar

from gpuasm.amd import processors, registers
from gpuasm.amd.registers import Operation
from gpuasm.analysis.records import Routine
from gpuasm.isa.codec import Codec

Fact = TypeVar("Fact")


class Word:
    """An instruction, apart from its place. Its registers are masks of `registers.LAYOUT`."""

    __slots__ = ("_roles", "_vocabulary", "code", "form", "number", "operation", "read", "touched", "written")

    def __init__(
        self, vocabulary: "Vocabulary", number: int, form: int, code: bytes, read: int, written: int
    ) -> None:
        self._vocabulary, self.number, self.form, self.code = vocabulary, number, form, code
        self.operation = operation = vocabulary.operations[form]
        _, _, _, implied, also_written, by_text = operation
        if by_text and registers.text_implies(vocabulary.codec, code):
            implied |= by_text
        self.read = read = read | implied
        self.written = written = written | also_written if also_written else written
        self.touched = read | written
        self._roles: dict[str, int] | None = None

    @property
    def text(self) -> str:
        return self._vocabulary.codec.engine.text(self.code)

    @property
    def immediate(self) -> int:
        """The 16-bit number of a SOPP or SOPK instruction."""
        return int.from_bytes(self.code[:2], "little")

    def operand(self, *roles: str) -> int:
        """The registers of the operands with these roles."""
        if self._roles is None:
            self._roles = {}
            for role, _, mask in self._vocabulary.lexicon.operands(self.number):
                self._roles[role] = self._roles.get(role, 0) | mask
        found = 0
        for role in roles:
            found |= self._roles.get(role, 0)
        return found


class Code(NamedTuple):
    """A routine as instructions, which are named by their index."""

    routine: Routine
    offsets: Sequence[int]
    #: Each instruction's word, and that word's number.
    words: list[Word]
    numbers: Sequence[int]
    #: The address that each direct branch names.
    targets: dict[int, int]


class Hazard(NamedTuple):
    """What a check finds, between the instructions with two indices."""

    consumer: int
    producer: int
    #: The name of a register, and what the consumer does with it.
    register: str
    verb: str
    kind: str
    #: Ends the sentence that starts "CONSUMER reads REGISTER", with `{}` for the producer.
    reason: str
    #: Instructions that remove the hazard when they stand before the consumer.
    remedy: tuple[str, ...]
    severity: Literal["error", "warning"] = "error"


class Vocabulary:
    """The distinct instructions that were met so far under one codec."""

    def __init__(self, codec: Codec) -> None:
        self.codec, self.chip = codec, processors.processor(codec.arch)
        self.lexicon = registers.lexicon(codec)
        self.words: list[Word] = []
        #: By form.
        self.operations: dict[int, Operation] = {}

    def decode(self, routine: Routine) -> Code:
        offsets, packed, targets = self.lexicon.split(routine.code, routine.address)
        entries = self.lexicon.entries(len(self.words))
        for form in {entry[0] for entry in entries} - self.operations.keys():
            self.operations[form] = registers.operation(self.codec, form)
        if entries:
            self.words += map(Word, repeat(self), count(len(self.words)), *zip(*entries, strict=True))
        numbers = array("I", packed)
        return Code(
            routine, array("I", offsets), [*map(self.words.__getitem__, numbers)], numbers, dict(targets)
        )


class Facts(Generic[Fact]):
    """What one check needs to know about each word of a vocabulary, or None.

    `reader` gives the function that studies the words of an operation, or None if they are of no interest.
    """

    def __init__(
        self, vocabulary: Vocabulary, reader: Callable[[Operation], Callable[[Word], Fact | None] | None]
    ) -> None:
        self._vocabulary, self._reader = vocabulary, reader
        self._readers: dict[int, Callable[[Word], Fact | None] | None] = {}
        self._known: list[Fact | None] = []

    def of(self, code: Code) -> list[Fact | None]:
        """By the index of the instruction."""
        readers, known, operations = self._readers, self._known, self._vocabulary.operations
        for form in operations.keys() - readers.keys():
            readers[form] = self._reader(operations[form])
        known += [
            read(w) if (read := readers[w.form]) else None for w in self._vocabulary.words[len(known) :]
        ]
        return [*map(known.__getitem__, code.numbers)]

    def where(self, code: Code) -> Iterator[tuple[int, Fact]]:
        """The index and fact of each instruction whose fact is true."""
        facts = self.of(code)
        return zip(compress(count(), facts), filter(None, facts), strict=True)
