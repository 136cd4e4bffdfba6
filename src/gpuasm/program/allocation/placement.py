"""Gives each variable of one register file a place that is free for as long as it lives."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate, islice
from operator import or_
from typing import NamedTuple

from gpuasm.program.allocation.accesses import Banking
from gpuasm.program.allocation.lifetimes import Stretch

#: How many free places are compared for their bank conflicts. Banks repeat sooner than this.
_CANDIDATES = 8


class Claim(NamedTuple):
    """What one variable needs."""

    variable: int
    size: int
    #: The lifetime of each of its registers that is used, by position.
    lifetimes: Mapping[int, Sequence[Stretch]]
    #: A mask of the registers at which it may start.
    starts: int

    @property
    def birth(self) -> int:
        return min((each[0][0] for each in self.lifetimes.values() if each), default=0)


class NoRoomError(Exception):
    """`banking` is the rule of a dual instruction that no free register meets, if that is the cause."""

    def __init__(self, claim: Claim, banking: Banking | None = None) -> None:
        self.claim, self.banking = claim, banking


def pressures(claims: Sequence[Claim], taken: Sequence[int]) -> list[int]:
    """How many registers are in use at each point. `taken` has the masks of the physical ones."""
    changes = [0] * (len(taken) + 1)
    for claim in claims:
        for lifetime in claim.lifetimes.values():
            for start, end in lifetime:
                changes[start] += 1
                changes[end] -= 1
    return [named + mask.bit_count() for named, mask in zip(accumulate(changes), taken, strict=False)]


def place(
    claims: Sequence[Claim], taken: Sequence[int], bankings: Sequence[Banking], least: int
) -> dict[int, int]:
    """The first register of each variable. No allocation can do with fewer than `least` registers.

    Taken in order of birth, single registers in straight code need no more than that. Wide ones leave fewer
    gaps if they go first. The better of the two orders wins. Raises `NoRoomError`.
    """
    orders: list[Callable[[Claim], tuple[int, int]]] = [lambda claim: (-claim.size, claim.birth)]
    if any(claim.size > 1 for claim in claims):
        orders.append(lambda claim: (claim.birth, -claim.size))
    attempts = []
    failure = None
    # A choice that avoids a bank conflict may leave a gap where a later variable does not fit.
    required = [each for each in bankings if each.spread.is_required]
    choices = [bankings, required] if len(required) < len(bankings) else [bankings]
    for considered in choices:
        for order in orders:
            attempt = _Attempt(taken, considered, least)
            try:
                attempt.place_all(sorted(claims, key=order))
            except NoRoomError as error:
                failure = error
                continue
            if attempt.count <= least:
                return attempt.firsts
            attempts.append(attempt)
    if not attempts:
        assert failure
        raise failure
    return min(attempts, key=lambda attempt: attempt.count).firsts


class _Attempt:
    def __init__(self, taken: Sequence[int], bankings: Sequence[Banking], least: int) -> None:
        self._taken = list(taken)
        self._bankings = defaultdict(list)
        for banking in bankings:
            for variable in {variable for variable, _ in banking.cells}:
                self._bankings[variable].append(banking)
        self.firsts: dict[int, int] = {}
        #: One past the highest register so far. Below it, any choice is as cheap as any other.
        self.count = least

    def place_all(self, claims: Sequence[Claim]) -> None:
        taken = self._taken
        for claim in claims:
            free = claim.starts
            for step, lifetime in claim.lifetimes.items():
                for start, end in lifetime:
                    free &= ~(reduce(or_, taken[start:end]) >> step)
            first = self.firsts[claim.variable] = self._choose(claim, free)
            self.count = max(self.count, first + claim.size)
            for step, lifetime in claim.lifetimes.items():
                bit = 1 << first + step
                for start, end in lifetime:
                    taken[start:end] = [mask | bit for mask in taken[start:end]]

    def _choose(self, claim: Claim, free: int) -> int:
        if not free:
            raise NoRoomError(claim)
        bankings = self._bankings.get(claim.variable)
        if not bankings:
            return next(_bits(free))
        required = [each for each in bankings if each.spread.is_required]
        allowed = (first for first in _bits(free) if not self._conflicts(claim, first, required))
        lowest = next(allowed, None)
        if lowest is None:
            raise NoRoomError(claim, self._conflicts(claim, next(_bits(free)), required)[0])
        best, fewest = lowest, len(self._conflicts(claim, lowest, bankings))
        for first in islice(allowed, _CANDIDATES):
            if not fewest or first + claim.size > self.count:
                break
            conflicts = len(self._conflicts(claim, first, bankings))
            if conflicts < fewest:
                best, fewest = first, conflicts
        return best

    def _conflicts(self, claim: Claim, first: int, bankings: Sequence[Banking]) -> list[Banking]:
        """The bankings that the variable would break by starting at `first`, given those placed so far."""
        found = []
        for banking in bankings:
            numbers = set(banking.fixed)
            for variable, step in banking.cells:
                start = first if variable == claim.variable else self.firsts.get(variable)
                if start is not None:
                    numbers.add(start + step)
            spread = banking.spread
            if len(numbers) > spread.most:
                crowds = Counter(number % spread.banks for number in numbers)
                if max(crowds.values()) > spread.most:
                    found.append(banking)
        return found


def _bits(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1
