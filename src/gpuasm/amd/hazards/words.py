"""Decoded instructions for the checks. Each distinct one is decoded once for a whole module."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, count
from operator import attrgetter
from typing import Generic, Literal, NamedTuple, TypeVar

from gpuasm.amd.isa import processors, registers, undecoded
from gpuasm.amd.isa.registers import Operation
from gpuasm.isa.codec import Codec
from gpuasm.program._flow import Word
from gpuasm.program.routine import Routine

Fact = TypeVar("Fact")


class Code(NamedTuple):
    """A routine as instructions, which are named by their index."""

    routine: Routine
    offsets: Sequence[int]
    #: Each instruction's word; and, to be quick to loop over, that word's number, form and registers.
    words: list[Word]
    numbers: Sequence[int]
    forms: Sequence[int]
    touched: list[int]
    #: The address that each direct branch names.
    targets: dict[int, int]
    #: Those that the routine uses, by form.
    operations: dict[int, Operation]

    def where(self, fits: Callable[[Operation], object]) -> Iterator[int]:
        """The instructions whose operations fit."""
        forms = {form for form, operation in self.operations.items() if fits(operation)}
        return compress(count(), map(forms.__contains__, self.forms if forms else ()))

    def text(self, index: int) -> str:
        return self.routine.codec.engine.text(
            self.routine.data[self.offsets[index] : self.offsets[index + 1]]
        )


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
        self._lexicon = registers.lexicon(codec)
        #: By number.
        self.words: list[Word] = []
        self.forms: list[int] = []
        self._touched: list[int] = []
        #: By form.
        self.operations: dict[int, Operation] = {}

    def decode(self, routine: Routine) -> Code:
        offsets, numbers, forms, targets = self._split(routine)
        new = self._lexicon.words(len(self.words))
        self.words += new
        self.forms += map(attrgetter("form"), new)
        self._touched += map(attrgetter("touched"), new)
        words, touched = [*map(self.words.__getitem__, numbers)], [*map(self._touched.__getitem__, numbers)]
        self.operations |= {form: word.operation for form, word in {each.form: each for each in new}.items()}
        operations = {form: self.operations[form] for form in dict.fromkeys(forms)}
        return Code(routine, offsets, words, numbers, forms, touched, targets, operations)

    def _split(self, routine: Routine) -> tuple[Sequence[int], Sequence[int], Sequence[int], dict[int, int]]:
        """The offsets, numbers, forms and targets of `Code`."""
        split = self._lexicon.split(routine.data, routine.address)
        if found := undecoded.find(self.codec, routine.data) if undecoded.has_data(split[2]) else []:
            split = self._lexicon.split(bytes(undecoded.blanked(routine.data, found)), routine.address)
        offsets, numbers, forms = array("I", split[0]), array("I", split[1]), array("i", split[2])
        if not found:
            return offsets, numbers, forms, dict(split[3])
        kept = undecoded.starts_item(offsets, found)
        starts = [*compress(offsets, kept)]
        targets = {bisect_left(starts, offsets[index]): target for index, target in split[3]}
        return starts, [*compress(numbers, kept)], [*compress(forms, kept)], targets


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
        readers, known = self._readers, self._known
        words, forms = self._vocabulary.words[len(known) :], self._vocabulary.forms[len(known) :]
        readers |= {
            form: self._reader(self._vocabulary.operations[form]) for form in {*forms} - readers.keys()
        }
        known += [read and read(word) for read, word in zip(map(readers.get, forms), words, strict=True)]
        return [*map(known.__getitem__, code.numbers)]
