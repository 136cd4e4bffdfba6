"""Hazards at run time, by the checker's own rules.

A function is checked when a warp first enters it. Where that finds nothing, no path has a hazard. Each
finding is a suspect: when a warp passes its producer and then its consumer, the checker judges that path.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from gpuasm.emulator.launch import Placed
from gpuasm.program.findings import Finding
from gpuasm.program.routine import Routine

#: Errors of these kinds stop a chip on any path.
_ALWAYS_FATAL = frozenset({"register-limit", "alignment"})

_findings: WeakKeyDictionary[Routine, Sequence[Finding]] = WeakKeyDictionary()


#: Checks one path, given as the indices of its instructions; or with None, every path.
Checker = Callable[[Routine, Sequence[int] | None], Sequence[Finding]]


@dataclass
class Roles:
    """An instruction's part in the suspects, which are known by number."""

    is_watched: bool = True
    produces: list[int] = field(default_factory=list)
    consumes: list[int] = field(default_factory=list)
    #: A suspect that is an error whenever the instruction runs.
    certain: int | None = None


_UNWATCHED, _BYSTANDER = Roles(is_watched=False), Roles()


class Suspects:
    """The suspects of a launch. Without a checker there are none."""

    def __init__(self, checker: Checker | None) -> None:
        self._checker = checker
        self.found: list[tuple[Placed, Finding]] = []
        #: By the start of each function, and then by the address in its listing.
        self._roles: dict[int, dict[int, Roles]] = {}

    def roles(self, placed: Placed, address: int) -> Roles:
        if placed.start not in self._roles:
            self._roles[placed.start] = self._find_roles(placed)
        roles = self._roles[placed.start]
        if not roles:
            return _UNWATCHED
        return roles.get(address - placed.start + placed.routine.address, _BYSTANDER)

    def confirm(self, number: int, path: Sequence[int]) -> bool:
        """Whether the suspect is an error on this path of addresses, which ends at its consumer."""
        assert self._checker
        placed, suspect = self.found[number]
        routine = placed.routine
        addresses = [address - placed.start + routine.address for address in path]
        indices = [routine.index_of(address) for address in addresses]
        since_producer = addresses[::-1].index(suspect.producer_address or 0, 1)
        if None in indices[-since_producer - 1 :]:
            return suspect.severity == "error"  # it went through another function
        lead_in = indices[::-1].index(None) if None in indices else len(indices)
        inside = [index for index in indices[-lead_in:] if index is not None]
        return any(
            (found.severity, found.address, found.producer_address)
            == ("error", suspect.address, suspect.producer_address)
            for found in self._checker(routine, inside)
        )

    def _find_roles(self, placed: Placed) -> dict[int, Roles]:
        if not self._checker:
            return {}
        if placed.routine not in _findings:
            _findings[placed.routine] = self._checker(placed.routine, None)
        roles = defaultdict[int, Roles](Roles)
        for finding in _findings[placed.routine]:
            number = len(self.found)
            if finding.if_new:
                continue
            if finding.producer_address is not None:
                roles[finding.producer_address].produces.append(number)
                roles[finding.address].consumes.append(number)
            elif finding.severity == "error" and finding.kind in _ALWAYS_FATAL:
                roles[finding.address].certain = number
            else:
                continue
            self.found.append((placed, finding))
        return roles
