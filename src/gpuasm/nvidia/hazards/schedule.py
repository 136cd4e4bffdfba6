"""Gives SASS instructions their scoreboards, waits and stalls. Nothing is moved, added or removed.

Each step asks the checker's own searches what is still wrong, and mends that. Scheduling only ever grows,
so the steps end.
"""

import re
from bisect import bisect_right
from collections.abc import Collection
from itertools import product
from typing import Any

from gpuasm.isa.instruction import Control
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.search import Code
from gpuasm.nvidia.hazards.findings import MAX_STALL, best_scoreboard, severity_of, spell_waits
from gpuasm.nvidia.hazards.pipeline import SCOREBOARD_DELAY, SCOREBOARDS, Dependence, Pipeline, Race
from gpuasm.nvidia.hazards.program import Program
from gpuasm.nvidia.isa import control, operations
from gpuasm.nvidia.isa.operations import COUNTED, SETTLING, SYNCHRONISING, Habit, mnemonic
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program.findings import Edit

#: The longest stall that does not yield, which `.reuse` needs.
_MAX_KEPT_STALL = 11
#: ptxas lets another warp run during a stall of this length.
_YIELDING_STALL = 4
_DRAIN = 0
#: In the fence of a tensor map, a no-op waits for this commit in place of a `DEPBAR.LE`.
_FLUSH = "UTMACMDFLUSH"
_MAX_ROUNDS = 32
_NEEDED_LATER = "a later line needs its registers"


def schedule(pipeline: Pipeline, program: Program, unscheduled: Collection[int] | None) -> list[Edit]:
    """Schedules the instructions at these addresses, or all, and changes others only where it must."""
    scheduler = _Scheduler(pipeline, program, unscheduled)
    scheduler.clear()
    scheduler.set_barriers()
    scheduler.set_waits()
    scheduler.set_stalls()
    return scheduler.edits()


class _Scheduler:
    def __init__(self, pipeline: Pipeline, program: Program, unscheduled: Collection[int] | None) -> None:
        self._pipeline, self._program = pipeline, program
        self._engine = program.routine.codec.engine
        self._operations = program.code.operations()
        self._words = [program.word(index) for index in range(len(self._operations))]
        self._controls = [*map(control.read, self._words)]
        addresses = None if unscheduled is None else set(unscheduled)
        self._fresh = {
            index
            for index, operation in enumerate(self._operations)
            if operation >= 0 and (addresses is None or program.address(index) in addresses)
        }
        #: The field of each fresh instruction whose scoreboard the next line waits for, for memory's sake.
        self._signals = {index: name for index in self._fresh if (name := self._signal(index))}
        #: Why each instruction that had a prefix was changed.
        self._reasons: dict[int, str] = {}
        if all(index in self._fresh for index in range(len(self._words)) if self._habit(index).optional):
            program.code.require_barriers()
        self._counters = _counters(program)
        # A count on a scoreboard of `DEPBAR.LE` would upset its arithmetic, and a wait would drain it.
        self._free = [n for n in range(SCOREBOARDS) if n not in self._counters] or [SCOREBOARDS - 1]

    def clear(self) -> None:
        """Leaves each fresh instruction the least scheduling that its operation has by itself."""
        escaping = {block.end - 1 for block in self._program.graph.blocks if block.escapes}
        for index in sorted(self._fresh):
            name, stall = self._mnemonic(index), self._habit(index).stall
            # ptxas makes a load acquire by waiting for it on a no-op; in unoptimised code, by draining.
            old = self._controls[index]
            is_fence = name in SYNCHRONISING or (name == "NOP" and (old.wait_mask or old.stall == _DRAIN))
            settled = stall and max(stall, SETTLING.get(name, 0))
            if name == "USETMAXREG" and self._head(index).startswith(operations.DRAINING):
                settled = _DRAIN
            self._change(index, stall=MAX_STALL if index in escaping else settled)
            self._change(index, wait_mask=0)
            if name in COUNTED:
                self._count(index)
            else:
                self._change(index, read_barrier=None, write_barrier=None)
            if index in escaping or is_fence:
                self._change(index, wait_mask=sum(1 << number for number in self._free))
            if name == "NOP" and is_fence and index and self._mnemonic(index - 1) == _FLUSH:
                self._wait(index, self._controls[index - 1].read_barrier or 0, "")

    def set_barriers(self) -> None:
        """A scoreboard is taken from an instruction's issue up to its first consumer, so the two that share
        one are those whose consumers lie closest."""
        end, due = len(self._words), self._barriers_due()
        waits = [
            [*(i for i, each in enumerate(self._controls) if each.wait_mask >> number & 1), end]
            for number in range(SCOREBOARDS)
        ]
        busy = dict.fromkeys(range(SCOREBOARDS), -1)
        for index, name in product(range(end), ("write_barrier", "read_barrier")):
            if (number := getattr(self._controls[index], name)) in busy:
                busy[number] = waits[number][bisect_right(waits[number], index)]
            elif (index, name) in due:
                self._take_scoreboard(index, name, due[index, name], busy)

    def _barriers_due(self) -> dict[tuple[int, str], int]:
        """The first consumer of each barrier that is missing, by its instruction and its field."""
        end = len(self._words)
        due = {(index, name): index + 1 for index, name in self._signals.items()}
        for index in self._fresh:
            habit, name = self._habit(index), self._mnemonic(index)
            # An optional barrier is set only where a race asks for it, so it follows the function's own way.
            is_variable = habit.variable and not habit.optional and name not in COUNTED
            if is_variable and (name in operations.ATOMICS or self._has_result(index)):
                due.setdefault((index, "write_barrier"), end)
        for race in self._races():
            if not race.scoreboards:
                need = race.producer, _barrier_for(race)
                due[need] = min(due.get(need, end), race.consumer if race.consumer > race.producer else end)
        return due

    def _take_scoreboard(self, index: int, name: str, until: int, busy: dict[int, int]) -> None:
        """`busy` holds the instruction up to which each scoreboard is taken."""
        number = min(self._free, key=busy.__getitem__)
        if busy[number] > index:
            number = min((abs(busy[other] - until), other) for other in self._free)[1]
            until = min(until, busy[number])
        if self._change(index, _NEEDED_LATER, **{name: number}):
            busy[number] = until
            if self._signals.get(index) == name and index + 1 < len(self._words):
                self._wait(index + 1, number, "the line before it must finish first")

    def set_waits(self) -> None:
        for _ in range(_MAX_ROUNDS):
            changed = False
            for race in self._races():
                if (number := best_scoreboard(self._words[race.producer], race)) is not None:
                    register, address = LAYOUT.names[race.register], self._program.address(race.producer)
                    changed |= self._wait(race.consumer, number, f"{register} is in use at {address:#x}")
                elif not race.scoreboards:
                    barrier = {_barrier_for(race): self._free[-1]}
                    changed |= self._change(race.producer, _NEEDED_LATER, **barrier)
            if not changed:
                return

    def set_stalls(self) -> None:
        for keeper, writer, consumer, register in self._program.code.stale_reuses():
            if not self._fresh.isdisjoint(range(keeper, consumer + 1)):
                reason = f"{LAYOUT.names[register]} is overwritten at {self._program.address(writer):#x}"
                self._drop_reuse(keeper, reason)
        for index in self._updated().code.hasty_waits():
            if {index, index + 1} & {*self._fresh, *self._reasons}:
                self._change(index, "the next line waits for its scoreboard", stall=SCOREBOARD_DELAY)
        for _ in range(_MAX_ROUNDS):
            tight = self._pipeline.tight(self._updated(), to_schedule=True)
            ours = [each for each in tight if not self._fresh.isdisjoint(each.path)]
            ours.sort(key=lambda each: (each.path[-1] <= each.path[0], each.path[-1]))
            if not sum(map(self._lengthen, ours)) and not sum(map(self._drain, ours)):
                return

    def edits(self) -> list[Edit]:
        edits = []
        for index, word in enumerate(self._words):
            if word != (old := self._program.word(index)):
                message = ""
                if index not in self._fresh:
                    change = f"{_prefix(control.read(old))} became {_prefix(self._controls[index])}"
                    change = change if not (old ^ word) & control.REUSE else "`.reuse` was removed"
                    message = f"{change}, because {self._reasons[index]}"
                edits.append(Edit(self._program.address(index), _pack(word), message=message))
        return edits

    def _races(self) -> list[Race]:
        """Those between lines that had prefixes too: a fresh line may have replaced the one that waited."""
        program = self._updated()
        races = self._pipeline.races(program, to_schedule=True)
        if len(self._fresh) == len(self._words):
            return races
        return [race for race in races if {race.producer, race.consumer} & self._fresh] + [
            race for race in self._pipeline.races(program) if severity_of(self._pipeline, program, race)
        ]

    def _lengthen(self, dependence: Dependence) -> bool:
        """Stalls as late as can be, where the time serves other results too; and on fresh lines first."""
        path, missing, reason = dependence.path[:-1], self._missing(dependence), self._not_ready(dependence)
        stalls, changed = [self._controls[index].stall for index in path], False
        for index in sorted(path, key=self._fresh.__contains__)[::-1]:
            stall = self._controls[index].stall
            if missing <= 0:
                break
            for limit in (MAX_STALL, _MAX_KEPT_STALL):
                if stall < limit and self._change(index, reason, stall=min(stall + missing, limit)):
                    missing, changed = missing - (self._controls[index].stall - stall), True
                    break
        if not changed and sum(stalls) < dependence.latency.likely and _DRAIN not in stalls:
            return any(self._drop_reuse(index, reason) for index in path)
        return changed

    def _drain(self, dependence: Dependence) -> bool:
        """Where the longest stalls are too short, the producer drains, as in unoptimised code."""
        producer, reason = dependence.path[0], self._not_ready(dependence)
        if self._missing(dependence) <= 0:
            return False
        self._drop_reuse(producer, reason)
        return self._change(producer, reason, stall=_DRAIN)

    def _missing(self, dependence: Dependence) -> int:
        *path, consumer = dependence.path
        stalls = [self._controls[index].stall for index in path]
        # Between two lines that had prefixes, their author's distance holds unless it is likely to be wrong.
        is_ours = path[0] in self._fresh or consumer in self._fresh
        needed = dependence.latency.safe if is_ours else dependence.latency.likely
        return 0 if _DRAIN in stalls else needed - sum(stalls)

    def _not_ready(self, dependence: Dependence) -> str:
        address = self._program.address(dependence.path[-1])
        return f"{LAYOUT.names[dependence.register]} is not ready for {address:#x}"

    def _signal(self, index: int) -> str:
        habit, name = self._habit(index), self._mnemonic(index)
        if name in COUNTED or not (habit.signals or name in SYNCHRONISING) or self._has_result(index):
            return ""
        if habit.signals or operations.SIGNALS_WHEN_DONE.match(self._head(index)):
            return "write_barrier"
        return (
            "read_barrier" if habit.variable and operations.SIGNALS_WHEN_READ.match(self._head(index)) else ""
        )

    def _has_result(self, index: int) -> bool:
        return any(writes for _, _, writes in self._program.code.operands(index))

    def _count(self, index: int) -> None:
        """A commit keeps its scoreboard, or else takes the lowest that a `DEPBAR.LE` counts."""
        name = COUNTED[self._mnemonic(index)]
        if getattr(self._controls[index], name) is None:
            self._change(index, "", **{name: min(self._counters, default=0)})

    def _wait(self, index: int, scoreboard: int, reason: str) -> bool:
        mask = self._controls[index].wait_mask
        return not mask >> scoreboard & 1 and self._change(index, reason, wait_mask=mask | 1 << scoreboard)

    def _drop_reuse(self, index: int, reason: str) -> bool:
        if ".reuse" not in self._text(self._words[index]):
            return False
        self._keep(index, self._controls[index]._replace(reuse=0), reason)
        return True

    def _change(self, index: int, reason: str = "", **fields: Any) -> bool:
        """Fails where the table has no such word with the same text, whether it yields or not."""
        word, old = self._words[index], self._controls[index]
        if (new := old._replace(**fields)) == old:
            return False
        yields = not 0 < new.stall < _YIELDING_STALL if index in self._fresh else old.yields
        text = self._text(word)
        for each in (new._replace(yields=yields), new._replace(yields=not yields)):
            if self._text(control.write(word, each)) == text:
                self._keep(index, each, reason)
                return True
        return False

    def _keep(self, index: int, new: Control, reason: str) -> None:
        self._words[index], self._controls[index] = control.write(self._words[index], new), new
        if index not in self._fresh:
            self._reasons.setdefault(index, reason)

    def _text(self, word: int) -> str:
        return self._engine.text(_pack(word))

    def _head(self, index: int) -> str:
        return operations.head(self._program.text(index))

    def _mnemonic(self, index: int) -> str:
        return mnemonic(self._pipeline.operations[self._operations[index]])

    def _habit(self, index: int) -> Habit:
        operation = self._operations[index]
        return self._pipeline.habits[operation] if operation >= 0 else Habit(variable=False)

    def _updated(self) -> Program:
        self._program.code.reschedule(b"".join(map(_pack, self._words)))
        return self._program


def _counters(program: Program) -> set[int]:
    """The scoreboards that a `DEPBAR.LE` names."""
    code = Code(program.routine.codec, program.routine.data)
    texts = map(code.text, code.find("DEPBAR"))
    return {int(number) for text in texts for number in re.findall(r"\bSB([0-5])", text)}


def _barrier_for(race: Race) -> str:
    """The producer's field that would cure it."""
    return "write_barrier" if race.producer_writes else "read_barrier"


def _pack(word: int) -> bytes:
    return word.to_bytes(INSTRUCTION_SIZE, "little")


def _prefix(fields: Control) -> str:
    read, written = ("-" if each is None else each for each in (fields.read_barrier, fields.write_barrier))
    return f"[B{spell_waits(fields.wait_mask)}:R{read}:W{written}:{'-Y'[fields.yields]}:S{fields.stall:02}]"
