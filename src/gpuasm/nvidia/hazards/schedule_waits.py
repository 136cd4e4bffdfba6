"""Shares out the six scoreboards, and places the waits for them."""

from bisect import bisect_right
from collections.abc import Collection, Sequence

from gpuasm.nvidia.hazards.check_waits import severity_of
from gpuasm.nvidia.hazards.prefixes import BARRIERS, DRAIN, Prefixes
from gpuasm.nvidia.hazards.timeline import MAX_STALL, Race
from gpuasm.nvidia.isa.control import READ_BARRIER, SCOREBOARDS, WRITE_BARRIER
from gpuasm.nvidia.isa.facts import Facts
from gpuasm.nvidia.isa.registers import LAYOUT

#: Where paths meet, a round finds only the last of the producers that lack a barrier for one register. After
#: this many rounds, all that may be among them get one at once.
_PATIENT_ROUNDS = 32
_NEEDED_LATER = "a later line must wait for it"


class Scoreboards:
    def __init__(self, prefixes: Prefixes, unprefixed: Collection[int]) -> None:
        """The fresh lines that are not `unprefixed` still show how they were scheduled."""
        self._prefixes = prefixes
        self._timeline = timeline = prefixes.timeline
        self._fresh = prefixes.fresh
        self._unprefixed = unprefixed
        counted = timeline.decoded.native.counted_scoreboards()
        self._counted = [number for number in range(SCOREBOARDS) if counted >> number & 1]
        # A count on a scoreboard of `DEPBAR.LE` would upset its arithmetic, and a wait would drain it.
        self._free = [number for number in range(SCOREBOARDS) if not counted >> number & 1] or [
            SCOREBOARDS - 1
        ]
        #: The scoreboard of each sort of commit, where a prefix shows it.
        self._commits: dict[str, int] = {}
        for index in timeline.decoded.find(_commits):
            head = timeline.head(index)
            scoreboard = prefixes.barrier(index, BARRIERS[head.facts.commits])
            if index not in unprefixed and scoreboard is not None and scoreboard < SCOREBOARDS:
                self._commits[head.mnemonic] = scoreboard
        optional = [
            index for index in timeline.decoded.find(_has_unequal_unit) if timeline.habit(index).optional
        ]
        if self._fresh.issuperset(optional):
            timeline.native.require_barriers()

    def clear(self) -> None:
        """Leaves each fresh instruction the least scheduling that its operation has by itself."""
        prefixes, timeline = self._prefixes, self._timeline
        escaping = {block.end - 1 for block in timeline.routine.graph.blocks if block.escapes}
        every_free = sum(1 << number for number in self._free)
        committed = sum(1 << number for number in set(self._commits.values()))
        for index in sorted(self._fresh):
            about, stall = timeline.head(index).facts, timeline.habit(index).stall
            old_waits = prefixes.waits(index)
            # ptxas makes a load acquire by waiting for it on a no-op; in unoptimised code, by draining.
            is_fence = about.fence or (about.no_op and (old_waits or prefixes.stall(index) == DRAIN))
            if index in escaping:
                stall = MAX_STALL
            elif about.drains:
                stall = DRAIN
            elif stall != DRAIN:
                stall = max(stall, about.settling)
            prefixes.set_stall(index, stall)

            waits = every_free if is_fence or index in escaping else 0
            if index not in self._unprefixed:
                waits |= old_waits & committed
            prefixes.set_waits(index, waits)
            if about.commits:
                self._count_commit(index)
            else:
                prefixes.clear_barriers(index)
            # In the fence of a tensor map, a no-op waits for a commit in place of a `DEPBAR.LE`.
            if (
                about.no_op
                and is_fence
                and index
                and timeline.head(index - 1).facts.commits == "read_barrier"
            ):
                prefixes.add_wait(index, min(prefixes.barrier(index - 1, READ_BARRIER) or 0, SCOREBOARDS - 1))

    def _count_commit(self, index: int) -> None:
        """With no scoreboard of its own, it takes that of its like, or the lowest of a `DEPBAR.LE`."""
        head = self._timeline.head(index)
        field = BARRIERS[head.facts.commits]
        if index in self._unprefixed or self._prefixes.barrier(index, field) is None:
            scoreboard = self._commits.get(head.mnemonic, min(self._counted, default=0))
            self._prefixes.set_barrier(index, field, scoreboard)
        other = (READ_BARRIER | WRITE_BARRIER) ^ field
        if index in self._unprefixed and self._prefixes.barrier(index, other) in self._counted:
            self._prefixes.clear_barriers(index, other)

    def set_barriers(self) -> None:
        """A scoreboard is taken from an instruction's issue up to its first consumer, so the two that share
        one are those whose consumers lie closest."""
        prefixes, end = self._prefixes, self._prefixes.count
        signals = {(index, field) for index in self._fresh for field in self._signals(index)}
        due = self._barriers_due(signals)
        masks = [prefixes.waits(index) for index in range(end)]
        waiting = [
            [index for index in range(end) if masks[index] >> number & 1] for number in range(SCOREBOARDS)
        ]
        # The instruction up to which each scoreboard is taken.
        busy = dict.fromkeys(range(SCOREBOARDS), -1)
        for index in range(end):
            for field in WRITE_BARRIER, READ_BARRIER:
                number = prefixes.barrier(index, field)
                if number is not None and number < SCOREBOARDS:
                    following = bisect_right(waiting[number], index)
                    busy[number] = waiting[number][following] if following < len(waiting[number]) else end
                elif (index, field) in due:
                    number = self._take_scoreboard(index, field, due[index, field], busy)
                    if number is not None and (index, field) in signals and index + 1 < end:
                        prefixes.add_wait(index + 1, number, "the line before it must finish first")

    def _signals(self, index: int) -> list[int]:
        """The barrier of a fresh instruction that the next line waits for, for memory's sake, if any."""
        about, habit = self._timeline.head(index).facts, self._timeline.habit(index)
        if about.commits or not (habit.signals or about.signals) or self._timeline.decoded.has_result(index):
            return []
        if habit.signals or about.signals == "write_barrier":
            return [WRITE_BARRIER]
        return [READ_BARRIER] if habit.variable else []

    def _barriers_due(self, signals: Collection[tuple[int, int]]) -> dict[tuple[int, int], int]:
        """The first consumer of each barrier that is missing, by its instruction and its field."""
        timeline, end = self._timeline, self._prefixes.count
        due = {(index, field): index + 1 for index, field in signals}
        for index in self._fresh:
            about, habit = timeline.head(index).facts, timeline.habit(index)
            # An optional barrier is set only where a race asks for it, so it follows the function's own way.
            if not habit.variable or habit.optional or about.commits:
                continue
            # An atomic acquires when a fence after it waits for it, so it needs a barrier even into `RZ`.
            if about.atomic or timeline.decoded.has_result(index):
                due.setdefault((index, WRITE_BARRIER), end)
        for race in self._races():
            if not race.scoreboards:
                need = race.producer, _barrier_for(race)
                due[need] = min(due.get(need, end), race.consumer if race.consumer > race.producer else end)
        return due

    def _take_scoreboard(self, index: int, field: int, until: int, busy: dict[int, int]) -> int | None:
        number = min(self._free, key=busy.__getitem__)
        if busy[number] > index:
            number = min(self._free, key=lambda other: abs(busy[other] - until))
            until = min(until, busy[number])
        if not self._prefixes.set_barrier(index, field, number, _NEEDED_LATER):
            return None
        busy[number] = until
        return number

    def set_waits(self) -> None:
        prefixes, rounds, changed = self._prefixes, 0, True
        while changed:
            changed = False
            rounds += 1
            races = self._races()
            for race in races:
                number = race.best_scoreboard(prefixes.control(race.producer))
                if number is not None:
                    changed |= prefixes.add_wait(race.consumer, number, self._reason(race))
                elif not race.scoreboards:
                    changed |= self._add_barrier(race.producer, _barrier_for(race))
            if changed and rounds >= _PATIENT_ROUNDS:
                self._add_barriers_alike([race for race in races if not race.scoreboards])

    def _add_barrier(self, index: int, field: int) -> bool:
        return self._prefixes.set_barrier(index, field, self._free[-1], _NEEDED_LATER)

    def _add_barriers_alike(self, races: Sequence[Race]) -> None:
        """To each instruction that uses a race's register as its producer does."""
        timeline = self._timeline
        wanted = {(race.register, race.producer_writes) for race in races}
        works = {
            (timeline.head(race.producer), _barrier_for(race)) for race in races if not race.has_register
        }
        for index in range(self._prefixes.count):
            if not timeline.habit(index).variable:
                continue
            fields = {field for head, field in works if head == timeline.head(index)}
            for first, count, writes in timeline.decoded.native.operands(index):
                if any((register, writes) in wanted for register in range(first, first + count)):
                    fields.add(WRITE_BARRIER if writes else READ_BARRIER)
            for field in fields:
                if self._prefixes.barrier(index, field) is None:
                    self._add_barrier(index, field)

    def _reason(self, race: Race) -> str:
        address = self._timeline.address(race.producer)
        if not race.has_register:
            return f"the line at {address:#x} may have to finish first"
        return f"{LAYOUT.names[race.register]} is in use at {address:#x}"

    def _races(self) -> list[Race]:
        """Those between lines that had prefixes too: a fresh line may have replaced the one that waited."""
        timeline, fresh = self._timeline, self._fresh
        races = timeline.races(to_schedule=True)
        if len(fresh) == self._prefixes.count:
            return races
        races = [race for race in races if race.producer in fresh or race.consumer in fresh]
        return races + [
            race for race in timeline.races() if race.has_register and severity_of(timeline, race)
        ]


def _barrier_for(race: Race) -> int:
    """The producer's field that would cure it."""
    return WRITE_BARRIER if race.producer_writes else READ_BARRIER


def _commits(about: Facts) -> bool:
    return bool(about.commits)


def _has_unequal_unit(about: Facts) -> bool:
    return about.has_unequal_unit
