"""The rules that a source allows: `.allow` for the next line, and `.allow_in_function` for a function."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable

from gpuasm.errors import Error, printable
from gpuasm.source.assembler import Assembler
from gpuasm.source.rules import read_rules, unknown_rule
from gpuasm.source.sections import Section
from gpuasm.source.statement import Statement


def require_known(rules: Iterable[str], known: Collection[str]) -> None:
    for rule in rules:
        if rule not in known:
            raise Error(printable(unknown_rule(rule, known)))


class Allowances:
    """`known_rules` is asked only if the source names a rule."""

    def __init__(self, assembler: Assembler, known_rules: Callable[[], Collection[str]]) -> None:
        self._assembler = assembler
        self._known_rules = known_rules
        #: The offsets at which each directive stood, in order, by the index of their section and the rule.
        self._lines: dict[tuple[int, str], list[int]] = {}
        self._functions: dict[tuple[int, str], list[int]] = {}
        assembler.directives[".allow"] = lambda statement: self._read(statement, self._lines)
        assembler.directives[".allow_in_function"] = lambda statement: self._read(statement, self._functions)

    def allow_in_function(self, rule: str) -> None:
        """As that directive, where reading has got to."""
        self._add(rule, self._functions)

    def covers(self, rule: str, section: Section, offset: int, function: range) -> bool:
        """Whether a rule is allowed for the line at an offset, which lies in the offsets of `function`."""
        if _has_any(self._functions.get((section.index, rule), []), function):
            return True
        marks = self._lines.get((section.index, rule))
        if not marks:
            return False
        # Scheduling may have inserted bytes between the directive and its line.
        before = section.line_at(offset - 1) if offset else None
        return _has_any(marks, range(before.offset + 1 if before else 0, offset + 1))

    def _read(self, statement: Statement, found: dict[tuple[int, str], list[int]]) -> None:
        if not self._assembler.section:
            raise statement.error(f"{statement.name} belongs in a section of code")
        for rule in read_rules(statement, self._known_rules()):
            self._add(rule, found)

    def _add(self, rule: str, found: dict[tuple[int, str], list[int]]) -> None:
        if section := self._assembler.section:
            found.setdefault((section.index, rule), []).append(section.size)


def _has_any(offsets: list[int], span: range) -> bool:
    return bisect_left(offsets, span.start) < bisect_left(offsets, span.stop)
