"""What a vendor's checker and scheduler give back."""

from collections import Counter
from collections.abc import Collection
from typing import Literal, NamedTuple

from gpuasm.errors import Diagnostic, printable

#: More findings than this are followed by a count by rule.
_FEW = 10


class Finding(NamedTuple):
    """A fault in code. A hazard stands at the instruction that comes too early, which is the consumer."""

    kernel: str
    address: int
    severity: Literal["error", "warning"]
    #: A word for the sort of fault, such as `wait`, `wait-states`, `stall` or `register-limit`.
    kind: str
    #: One sentence that names the consumer, the register and the producer. It leaves out the fix.
    message: str
    #: The smallest change that removes the fault, such as "insert `s_nop 1` before it".
    fix: str | None = None
    register: str | None = None
    #: The text of the two instructions.
    consumer: str | None = None
    producer: str | None = None
    producer_address: int | None = None
    #: The stable name by which a user can allow it. The vendor's backend lists them.
    rule: str = ""
    #: Whether compilers do this on purpose, so that it counts only where an edit has brought it.
    if_new: bool = False
    #: For a fault of a declaration, and not of an instruction: the symbol whose line of source to point at.
    symbol: str | None = None
    #: The module's name, in a library.
    module: str | None = None
    #: For code that was built from source: the consumer's line, with the producer's among its notes.
    diagnostic: Diagnostic | None = None
    producer_line: int | None = None

    @property
    def file(self) -> str | None:
        return self.diagnostic.file if self.diagnostic else None

    @property
    def line(self) -> int | None:
        return self.diagnostic.line if self.diagnostic else None

    @property
    def column(self) -> int | None:
        return self.diagnostic.column if self.diagnostic else None

    @property
    def advice(self) -> str:
        """The message, the fix and the name of the rule."""
        sentence = f"{self.message}; {self.fix}" if self.fix else self.message
        return f"{sentence} [{self.rule}]" if self.rule else sentence

    def describe(self, file: str = "") -> str:
        """As a compiler's message: at its line of source if it has one, and else at its address in `file`."""
        if self.diagnostic:
            return str(self.diagnostic)
        place = [file, self.module, self.kernel and f"{self.kernel} at {self.address:#x}"]
        return printable(": ".join([*filter(None, place), self.severity, self.advice]))

    def __str__(self) -> str:
        return self.describe()


def count_by_rule(shown: Collection[Finding]) -> list[str]:
    """A line to end a long list of findings with; none for a short one."""
    if len(shown) <= _FEW:
        return []
    counts = Counter(finding.rule for finding in shown)
    return ["by rule: " + ", ".join(f"{count} {rule}" for rule, count in counts.most_common())]


class Omitted(NamedTuple):
    """What the source of a routine leaves for scheduling to work out. Instructions are given by address."""

    #: The lines with no scheduling prefix.
    prefixes: Collection[int] = ()
    #: The lines that leave out a hidden field which depends on their context, such as `{desc=}`.
    hidden: Collection[int] = ()
    #: Whether to work out the scheduling of all lines.
    afresh: bool = False
    #: Whether a hidden field that cannot be worked out keeps its default. If not, it is an error.
    may_default: bool = False


class Edit(NamedTuple):
    """A change that scheduling makes at `address`: bytes that replace the instruction, or go before it."""

    address: int
    data: bytes
    inserted: bool = False
    #: What to tell the user, if anything. An error fails the build, and its `data` is ignored.
    message: str = ""
    severity: Literal["note", "error"] = "note"
