"""Finds the copies into shared memory that an edit has left unfinished for longer than they were.

Pipelined code reads one buffer while it fills another, and only addresses tell the two apart. But the
original shows how far each copy may run: up to the waits that it had. So both versions are walked, and a copy
is *late* at an access or a barrier where the original had already waited for it.

In a loop, a copy passes one line several times. Its *laps* count the branches that have led back over it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from gpuasm.program import dataflow
from gpuasm.program.novelty import pair_moved_lines
from gpuasm.program.routine import Routine

#: No pipeline is deeper than this.
_MAX_LAPS = 8


class Queue(NamedTuple):
    """The instructions of a routine, by index, that matter to one counter of copies."""

    routine: Routine
    copies: Collection[int]
    #: These raise the counter, and finish in order. A copy that is none of them joins the next.
    counted: Collection[int]
    #: For each wait, how many counted instructions it leaves unfinished.
    waits: Mapping[int, int]
    #: The counter's largest value.
    depth: int
    accesses: Collection[int]
    barriers: Collection[int]


class Late(NamedTuple):
    """A copy that is still unfinished at `user`, which is an access or a barrier."""

    user: int
    copy: int
    #: The count of a wait that would finish it. -1 if nothing has counted it yet, so that no wait would.
    age: int
    #: False where the copy or the access is new in pipelined code, so that the original cannot tell.
    is_sure: bool


#: By a copy and its laps: how many later instructions have raised the counter, on the path with the fewest.
_Flights = dict[tuple[int, int], int]


def late_copies(old: Queue, new: Queue) -> list[Late]:
    """The late copies, in order of their users. After a sure one, the walk assumes its wait."""
    former = pair_moved_lines(old.routine, new.routine)
    before = _Walk(old, set(former.values())).run()
    overlapped = {copy for user in old.accesses for copy, _ in before[user]}

    def is_late(user: int, copy: int, laps: int) -> bool:
        if former.get(copy) not in old.copies:
            return False
        if user not in former:
            return user in new.accesses and former[copy] not in overlapped
        has_passed = not laps and copy < user and former[user] < former[copy]
        if has_passed and user in new.accesses and former[copy] in overlapped:
            return False  # it starts a little sooner, among the reads of another buffer
        flights = before[former[user]]
        return not any((former[copy], lap) in flights for lap in range(laps, _MAX_LAPS + 1))

    walk = _Walk(new, former, is_late)
    now = walk.run()
    if walk.late:
        return sorted(walk.late.values())
    doubtful = []
    reported: set[int] = set()
    for user, flights in sorted(now.items()):
        is_new_access = user not in former and user in new.accesses
        unknown = [
            (age, copy)
            for (copy, _), age in flights.items()
            if copy not in reported and (is_new_access or former.get(copy) not in old.copies)
        ]
        if unknown:
            age, copy = min(unknown)
            doubtful.append(Late(user, copy, age, is_sure=False))
            reported.update(copy for _, copy in unknown)
    return doubtful


def overtaken(old: Queue, new: Queue) -> list[Late]:
    """The users that used to run after an access had finished, and no longer do. `copies` has those accesses.

    At a barrier that is sure. Before another access the original may have waited by chance, so that counts
    only if the edit has changed the waits and kept the number of operations.
    """
    if not old.waits or _has_only_gained(old, new):
        return []
    has_other_waits = sorted(old.waits.values()) != sorted(new.waits.values())
    if not has_other_waits or len(old.counted) != len(new.counted):
        new = new._replace(accesses=())
    if not new.accesses and not new.barriers:
        return []
    former = pair_moved_lines(old.routine, new.routine)
    before = _Walk(old, ()).run()

    def is_late(user: int, copy: int, laps: int) -> bool:
        if former.get(copy) not in old.copies or former.get(user) not in before:
            return False
        has_changed_sides = (copy < user) != (former[copy] < former[user])
        return not has_changed_sides and (former[copy], 0) not in before[former[user]]

    walk = _Walk(new, (), is_late)
    walk.run()
    return [late._replace(is_sure=late.user in new.barriers) for late in sorted(walk.late.values())]


def _has_only_gained(old: Queue, new: Queue) -> bool:
    """Whether the edit has kept every wait and operation, in order. Adding more delays none."""
    remaining = iter(_outline(new))
    return all(part in remaining for part in _outline(old))


def _outline(queue: Queue) -> list[tuple[object, ...]]:
    """The part that each instruction plays, for those that play one."""
    roles = queue.copies, queue.counted, queue.accesses, queue.barriers
    indices = sorted(set(queue.waits).union(*roles))
    return [(queue.waits.get(index), *(index in role for role in roles)) for index in indices]


class _Walk:
    """Follows the copies along all paths. Only the branches that both versions have, `shared`, count laps."""

    def __init__(
        self,
        queue: Queue,
        shared: Collection[int],
        is_late: Callable[[int, int, int], bool] = lambda user, copy, laps: False,
    ) -> None:
        self._queue, self._shared, self._is_late = queue, shared, is_late
        self._graph = queue.routine.graph
        self._users = {*queue.accesses, *queue.barriers}
        self._events = sorted({*self._users, *queue.copies, *queue.counted, *queue.waits})
        self._at_users: dict[int, _Flights] = defaultdict(dict)
        #: By user.
        self.late: dict[int, Late] = {}

    def run(self) -> dict[int, _Flights]:
        """The copies that are unfinished at each access and barrier."""
        dataflow.forward(self._graph, _Flights(), self._step, _join, self._cross)
        return self._at_users

    def _step(self, number: int, flights: _Flights) -> _Flights:
        queue, block = self._queue, self._graph.blocks[number]
        first, end = bisect_left(self._events, block.first), bisect_left(self._events, block.end)
        for index in self._events[first:end]:
            if index in queue.waits:
                flights = _younger(flights, queue.waits[index])
            if index in self._users:
                flights = self._at_users[index] = self._use(index, flights)
            if index in queue.copies:
                flights = flights | {(index, 0): -1}
            if index in queue.counted:
                flights = {flight: age + 1 for flight, age in flights.items() if age + 1 < queue.depth}
        # By the calling convention, a function waits for everything.
        return {} if block.kind == "call" and block.escapes else flights

    def _use(self, user: int, flights: _Flights) -> _Flights:
        late = [(age, copy) for (copy, laps), age in flights.items() if self._is_late(user, copy, laps)]
        if not late:
            return flights
        age, copy = min(late)
        self.late[user] = Late(user, copy, age, is_sure=True)
        return _younger(flights, age)

    def _cross(self, number: int, successor: int, flights: _Flights) -> _Flights:
        block = self._graph.blocks[number]
        if successor > number or block.kind != "jump" or block.end - 1 not in self._shared:
            return flights
        loop = range(self._graph.blocks[successor].first, block.end)
        crossed: _Flights = {}
        for (copy, laps), age in flights.items():
            flight = copy, min(laps + 1, _MAX_LAPS) if copy in loop else laps
            crossed[flight] = min(age, crossed.get(flight, age))
        return crossed


def _younger(flights: _Flights, count: int) -> _Flights:
    return {flight: age for flight, age in flights.items() if age < count}


def _join(known: _Flights, other: _Flights) -> _Flights:
    return known | {flight: min(age, known.get(flight, age)) for flight, age in other.items()}
