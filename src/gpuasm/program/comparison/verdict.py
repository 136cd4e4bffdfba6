"""The verdict on two versions of one function."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal

from gpuasm.errors import printable
from gpuasm.program.comparison import proof, reasons
from gpuasm.program.comparison.behaviour import Behaviour
from gpuasm.program.comparison.changes import Changes, changes
from gpuasm.program.comparison.steps import Version, Vocabulary
from gpuasm.program.findings import Finding
from gpuasm.program.novelty import new_findings
from gpuasm.program.routine import Routine

Verdict = Literal["identical", "equivalent", "different", "added", "removed"]


class Comparison:
    """Compares two routines for one target. Their vendor supplies `describe` and `check`."""

    def __init__(
        self,
        old: Routine,
        new: Routine,
        describe: Callable[[Routine], Behaviour],
        check: Callable[[Sequence[Routine]], list[list[Finding]]],
    ) -> None:
        self.old, self.new = old, new
        self.behaviours = describe(old), describe(new)
        self._check = check

    @cached_property
    def is_identical(self) -> bool:
        """Whether the code, all that it refers to, and all that is declared of it are the same."""
        before, after = self.behaviours
        if self.old.data != self.new.data or self.old.limits != self.new.limits or self._other_setting():
            return False
        old_names = {index: each.name for index, each in before.references.items()}
        new_names = {index: each.name for index, each in after.references.items()}
        return old_names == new_names and list(before.tables) == list(after.tables)

    def reason(self) -> str | None:
        """Where they part, or why they cannot be proved equivalent. None if they are."""
        if self.is_identical:
            # The same code may still lack something that is no longer declared.
            return None if self.old.fingerprint == self.new.fingerprint else self._new_error()
        return self._obstacle() or self._other_flow() or self._other_setting() or self._new_error()

    def changes(self) -> Changes:
        return Changes() if self.old.data == self.new.data else changes(*self._versions)

    @cached_property
    def _versions(self) -> tuple[Version, Version, Vocabulary]:
        before, after = self.behaviours
        vocabulary = Vocabulary()
        is_rigid = before.is_rigid or after.is_rigid
        old = Version(self.old, before, vocabulary, is_rigid)
        new = Version(self.new, after, vocabulary, is_rigid)
        # To forget a wait of the new version only makes the proof harder.
        has_lone_waits = old.drop_lone_waits(everywhere=False)
        new.drop_lone_waits(everywhere=not has_lone_waits)
        return old, new, vocabulary

    def _obstacle(self) -> str | None:
        for routine, behaviour in zip((self.new, self.old), self.behaviours[::-1], strict=True):
            if undecoded := routine.find(""):
                address = routine.address_of(undecoded[0])
                return f"the word at {address:#x} cannot be decoded, so nothing can be proved"
            if behaviour.obstacle:
                return f"nothing can be proved, because {behaviour.obstacle}"
        return None

    def _other_setting(self) -> str | None:
        before, after = (each.setting for each in self.behaviours)
        for name in {**before, **after}:
            if before.get(name) != after.get(name):
                return f"there is a change in its {printable(name)}"
        first, second = self.behaviours
        if first.data != second.data and (first.may_use_data() or second.may_use_data()):
            return "there is a change in its module's data"
        return None if self.old.is_kernel == self.new.is_kernel else "only one of the two is a kernel"

    def _other_flow(self) -> str | None:
        old, new, vocabulary = self._versions
        if reason := reasons.of_graphs(old, new):
            return reason
        parting = proof.parting(old, new, vocabulary)
        return reasons.of_parting(parting, old, new, vocabulary) if parting else None

    def _new_error(self) -> str | None:
        """The proof takes every result to be ready in time. So a new hazard counts even as a warning."""
        (found,) = self._check([self.new])
        found = [each for each in found if each.severity == "error" or each.producer_address is not None]
        found = [each for each in found if not each.if_new]
        if found:
            (known,) = self._check([self.old])
            found = new_findings(self.old, known, self.new, found)
        if not found:
            return None
        return f"it has a new {found[0].severity} at {found[0].address:#x}: {found[0].advice}"
