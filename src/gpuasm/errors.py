"""The errors that gpuasm raises, and the diagnostics that source errors carry."""

import sys
from collections.abc import Sequence
from typing import Literal, NamedTuple


class Error(Exception):
    """Base of every error that gpuasm raises for bad input."""


class TargetError(Error, ValueError):
    """A target or feature that gpuasm does not know."""


class FormatError(Error, ValueError):
    """A damaged or foreign file."""


def damage(offset: int, problem: str) -> FormatError:
    return FormatError(f"offset {offset:#x}: {problem}")


class RangeError(Error, ValueError):
    """An argument that is out of its range."""


class NotFoundError(Error, KeyError):
    """A name that a program does not have."""

    __str__ = Error.__str__  # a KeyError would put its message in quotes


class AsmWarning(UserWarning):
    """Source that assembles, but perhaps not to what its author meant."""


def printable(text: str) -> str:
    """`text` with its control characters escaped, so that a name from a file cannot drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class Diagnostic(NamedTuple):
    """A message about a place in a source. Lines and columns count from 1; line 0 is the whole source."""

    file: str
    line: int
    column: int
    message: str
    #: The text of the line, and how many characters to underline.
    source: str = ""
    length: int = 1
    severity: Literal["error", "warning", "note"] = "error"
    #: What led here, such as the chain of macro expansions.
    notes: tuple["Diagnostic", ...] = ()

    def __str__(self) -> str:
        place = printable(self.file) + (f":{self.line}:{self.column}" if self.line else "")
        lines = [f"{place}: {self.severity}: " + "\n".join(map(printable, self.message.split("\n")))]
        if self.source.strip():
            start = max(0, self.column - 1 - _SHOWN_COLUMNS)
            shown = self.source.replace("\t", " ")[start : self.column - 1 + _SHOWN_COLUMNS]
            indent = len(printable(shown[: self.column - 1 - start]))
            underline = "~" * (min(self.length, _SHOWN_COLUMNS) - 1)
            lines += [printable(shown).rstrip(), " " * indent + "^" + underline]
        return "\n".join([*lines, *map(str, self.notes)])


_SHOWN_COLUMNS = 160  # on each side of the caret


def warn_caller(diagnostic: Diagnostic | str) -> None:
    """Issues an `AsmWarning` from the line that called into gpuasm."""
    import warnings

    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("gpuasm."):
        frame, level = frame.f_back, level + 1
    warnings.warn(str(diagnostic), AsmWarning, stacklevel=level)


class LaunchError(Error, ValueError):
    """Arguments that do not fit a kernel, or a launch that the chip would refuse. Nothing has run."""


FaultKind = Literal["memory", "hazard", "race", "deadlock", "limit", "trap", "unsupported"]


class Site(NamedTuple):
    """An instruction, and a thread that has reached it."""

    function: str
    #: As the vendor's listing has it.
    address: int
    instruction: str
    thread: tuple[int, int, int]
    #: The line of source, where that is known.
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        source = f"{self.file}:{self.line}: " if self.line else ""
        return printable(f"{source}{self.function} at {self.address:#x}: {self.instruction}")


class RunError(Error):
    """A fault of a running kernel. `other` is the other party of a hazard, a race or a deadlock."""

    def __init__(
        self,
        kind: FaultKind,
        message: str,
        kernel: str,
        block: tuple[int, int, int],
        site: Site,
        other: Site | None = None,
    ) -> None:
        super().__init__(kind, message, kernel, block, site, other)
        self.kind, self.message, self.kernel, self.block = kind, message, kernel, block
        self.site, self.other = site, other
        self.function, self.address, self.instruction, self.thread, self.file, self.line = site

    def __str__(self) -> str:
        lines = [printable(f"{self.kind}: {self.message}")]
        lines.append(f"  thread {self.thread} of block {self.block}, in {self.site}")
        if self.other:
            lines.append(f"  the other is thread {self.other.thread}, in {self.other}")
        return "\n".join(lines)


class AsmError(Error):
    """Source that cannot be assembled. It holds every diagnostic, and the place of the first error."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(tuple(diagnostics))
        self.diagnostics = tuple(diagnostics)
        first = next((d for d in diagnostics if d.severity == "error"), diagnostics[0])
        self.file, self.line, self.column, self.message = first.file, first.line, first.column, first.message

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))
