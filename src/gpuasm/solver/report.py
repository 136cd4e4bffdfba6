"""What a solve found, and how well the table agrees with its oracle on words that it was not built from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_SHOWN_FAILURES = 5

#: Is told a stage's name, how much of it is done, and its size.
Progress = Callable[[str, int, int], None]


def quiet(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


@dataclass(frozen=True, slots=True)
class Check:
    """One comparison with the oracle. `failures` describes cases that disagree."""

    name: str
    passed: int
    total: int
    failures: tuple[str, ...] = ()

    def __str__(self) -> str:
        share = f"{self.passed / self.total:8.3%}" if self.total else "       -"
        lines = [f"  {share}  {self.name} ({self.passed:,} of {self.total:,})"]
        return "\n".join(lines + [f"              {failure}" for failure in self.failures[:_SHOWN_FAILURES]])


@dataclass(frozen=True, slots=True)
class Coverage:
    """The result of a solve. `path` is where the table went, if it was written."""

    arch: str
    oracle: str
    opcodes: int
    forms: int
    probes: int
    seconds: float
    checks: tuple[Check, ...] = ()
    notes: tuple[str, ...] = ()
    path: Path | None = None

    def __str__(self) -> str:
        lines = [
            f"{self.arch}: {self.forms:,} forms of {self.opcodes:,} opcodes, "
            f"from {self.probes:,} probes of {self.oracle} in {self.seconds:.0f} s",
            *map(str, self.checks),
            *(f"  {note}" for note in self.notes),
        ]
        return "\n".join(lines + ([f"  wrote {self.path}"] if self.path else []))
