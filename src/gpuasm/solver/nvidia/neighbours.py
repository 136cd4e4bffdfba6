"""What nvdisasm does not tell of a target, but tells of the one before or after it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from gpuasm.nvidia.isa import targets
from gpuasm.solver.cache import OracleError
from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.learner import Learned
from gpuasm.solver.nvidia.opcodes import Seeds
from gpuasm.solver.nvidia.oracle import Answer, Oracle, Verdict
from gpuasm.solver.nvidia.trees import decide

#: nvdisasm prints some mnemonics only as a number behind this, which tells nothing of what they do.
_MASKED = "__HIR"


class Borrowing(Oracle):
    """The oracle for `arch`, which still says what is legal, with the text of `lender` where it has none."""

    def __init__(self, arch: str, lender: str) -> None:
        super().__init__(arch)
        self._lender = Oracle(lender)

    def ask(self, requests: Sequence[Sequence[int]]) -> list[list[Answer]]:
        merged = []
        for own, lent in zip(super().ask(requests), self._lender.ask(requests), strict=True):
            pairs = zip(own, lent, strict=True)
            merged.append([new if old.verdict == Verdict.SILENT and new.text else old for old, new in pairs])
        return merged


class Loan(NamedTuple):
    #: The name of the neighbour's table.
    lender: str
    oracle: Borrowing
    seeds: Seeds


def loans(table: str, silent: Mapping[int, list[int]]) -> Iterator[Loan]:
    """The opcodes that nvdisasm accepts for `table` and never prints, but prints for a neighbour.

    Only whole opcodes are lent: where one is silent for some values alone, the neighbour often keeps another
    field in those bits.
    """
    if not silent:
        return
    wanted = dict(silent)
    for lender in _neighbours(table):
        oracle, seeds = Borrowing(table, lender), Seeds()
        for opcode, answers in zip(list(wanted), oracle.ask(list(wanted.values())), strict=True):
            if all(answer.text and _MASKED not in answer.text for answer in answers):
                seeds[opcode] = list(zip(wanted.pop(opcode), answers, strict=True))
        if seeds:
            yield Loan(lender, oracle, seeds)


def wrong_reuse_flags(table: str, learned: Mapping[int, Learned]) -> dict[int, int]:
    """By opcode, the flags that print as an operand's `.reuse` only beside the flag that belongs to it.

    On sm_70, two flags mark the second of two registers. Compilers set the one that the neighbour prints.
    """
    twins = [pair for each in learned.values() for pair in _twin_flags(each)]
    if not twins:
        return {}
    wrong: dict[int, int] = {}
    for neighbour in _neighbours(table)[:1]:
        for pair, answers in zip(twins, Oracle(neighbour).ask(twins), strict=True):
            unmarked = [word for word, each in zip(pair, answers, strict=True) if ".reuse" not in each.text]
            if len(unmarked) == 1:
                opcode = unmarked[0] & layout.OPCODE
                wrong[opcode] = wrong.get(opcode, 0) | unmarked[0] & layout.OPERAND_REUSE
    return wrong


def _twin_flags(learned: Learned) -> Iterator[tuple[int, int]]:
    """Pairs of words that mark the same operand, each with one flag."""
    model = learned.model
    for specimen in learned.specimens:
        plain = specimen & layout.OPERATION | layout.PLAIN
        flagged = [plain | 1 << bit for bit in layout.set_bits(layout.OPERAND_REUSE)]
        legal = [word for word in flagged if model.verdict(word) == Verdict.PRINTED]
        for column in model.columns:
            if decide(column.core.tree, plain):
                yield from combinations([word for word in legal if decide(column.reuse.tree, word)], 2)


def _neighbours(table: str) -> list[str]:
    """The next table and the one before, if the same nvdisasm reads them."""
    tables = [name for name, (own_table, _) in targets.PROCESSORS.items() if name == own_table]
    at = tables.index(table)
    adjacent = tables[at + 1 : at + 2] + tables[:at][-1:]
    return [name for name in adjacent if _tool(name) == _tool(table)]


def _tool(table: str) -> str | None:
    try:
        return Oracle(table).name
    except OracleError:
        return None
