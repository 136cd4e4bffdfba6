"""The scheduling prefixes of a function while the scheduler changes them."""

from collections.abc import Iterator

from gpuasm.isa.control import Control
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.hazards.timeline import Timeline, spell_waits
from gpuasm.nvidia.isa import control
from gpuasm.nvidia.isa.control import NO_BARRIER, READ_BARRIER, REUSE, STALL, WAIT_MASK, WRITE_BARRIER, YIELD
from gpuasm.program.findings import Edit

#: The stall that drains the pipeline.
DRAIN = 0
#: ptxas lets another warp run during a stall of this length.
_YIELDING_STALL = 4
#: The masks of the fields that `Facts` name.
BARRIERS = {"read_barrier": READ_BARRIER, "write_barrier": WRITE_BARRIER}


class Prefixes:
    """The scheduler is free to write the prefixes of the `fresh` lines. It tells why it changes any other.

    A change fails, and returns False, if the instruction cannot have such a prefix.
    """

    def __init__(self, timeline: Timeline, fresh: set[int]) -> None:
        self.timeline = timeline
        self.fresh = fresh
        self.count = len(timeline.routine.data) // INSTRUCTION_SIZE
        #: Why each line that had a prefix was first changed.
        self.reasons: dict[int, str] = {}
        self._words = [timeline.word(index) for index in range(len(timeline.decoded))]
        self._engine = timeline.routine.codec.engine

    def control(self, index: int) -> Control:
        return control.read(self._words[index])

    def stall(self, index: int) -> int:
        return _get(self._words[index], STALL)

    def waits(self, index: int) -> int:
        return _get(self._words[index], WAIT_MASK)

    def barrier(self, index: int, field: int) -> int | None:
        scoreboard = _get(self._words[index], field)
        return None if scoreboard == NO_BARRIER else scoreboard

    def set_stall(self, index: int, cycles: int, reason: str = "") -> bool:
        return self._change(index, _put(self._words[index], STALL, cycles), reason)

    def set_waits(self, index: int, mask: int, reason: str = "") -> bool:
        return self._change(index, _put(self._words[index], WAIT_MASK, mask), reason)

    def add_wait(self, index: int, scoreboard: int, reason: str = "") -> bool:
        return self.set_waits(index, self.waits(index) | 1 << scoreboard, reason)

    def set_barrier(self, index: int, field: int, scoreboard: int, reason: str = "") -> bool:
        return self._change(index, _put(self._words[index], field, scoreboard), reason)

    def clear_barriers(self, index: int, fields: int = READ_BARRIER | WRITE_BARRIER) -> bool:
        return self._change(index, self._words[index] | fields, "")

    def drop_reuse(self, index: int, reason: str) -> bool:
        """The flags mean something else in an instruction that shows no `.reuse`, and then stay."""
        word = self._words[index]
        if not word & REUSE or not self.timeline.decoded.native.reuses(index):
            return False
        self._keep(index, word & ~REUSE, reason)
        return True

    def drain(self, index: int, reason: str) -> bool:
        self.drop_reuse(index, reason)
        return self.set_stall(index, DRAIN, reason)

    def edits(self) -> Iterator[Edit]:
        for index in sorted(self.fresh.union(self.reasons)):
            old, new = self.timeline.word(index), self._words[index]
            if new == old:
                continue
            message = ""
            if index not in self.fresh:
                change = (
                    "`.reuse` was removed" if (old ^ new) & REUSE else f"{_spell(old)} became {_spell(new)}"
                )
                message = f"{change}, because {self.reasons[index]}"
            yield Edit(self.timeline.address(index), _pack(new), message=message)

    def _change(self, index: int, new: int, reason: str) -> bool:
        """The new word must be the same instruction, with the same `.reuse`, whether it yields or not."""
        old = self._words[index]
        if new == old or index >= self.count:
            return False
        if index in self.fresh:
            is_short = 0 < _get(new, STALL) < _YIELDING_STALL
            new = new | YIELD if is_short else new & ~YIELD
        text = self._engine.text(_pack(old))
        for word in new, new ^ YIELD:
            if self._engine.text(_pack(word)) == text:
                self._keep(index, word, reason)
                return True
        return False

    def _keep(self, index: int, word: int, reason: str) -> None:
        self._words[index] = word
        self.timeline.native.reschedule(index, _pack(word))
        if index not in self.fresh:
            self.reasons.setdefault(index, reason)


def _get(word: int, field: int) -> int:
    return (word & field) >> _STARTS[field]


def _put(word: int, field: int, value: int) -> int:
    return word & ~field | value << _STARTS[field]


_STARTS = {field: (field & -field).bit_length() - 1 for field in control.FIELDS.values()}


def _pack(word: int) -> bytes:
    return word.to_bytes(INSTRUCTION_SIZE, "little")


def _spell(word: int) -> str:
    fields = control.read(word)
    read = "-" if fields.read_barrier is None else fields.read_barrier
    written = "-" if fields.write_barrier is None else fields.write_barrier
    yields = "Y" if fields.yields else "-"
    return f"[B{spell_waits(fields.wait_mask)}:R{read}:W{written}:{yields}:S{fields.stall:02}]"
