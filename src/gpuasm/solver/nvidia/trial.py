"""Tests a finished table, through the engine, against nvdisasm on words that it was not built from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gpuasm.isa import _engine, tablefile
from gpuasm.isa import grammar as g
from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.learner import Learned
from gpuasm.solver.nvidia.lexer import ARTEFACT
from gpuasm.solver.nvidia.oracle import Answer, Oracle
from gpuasm.solver.report import Check

#: Other processors that share the table are asked about every nth word.
_SHARED_STRIDE = 3
#: Exact source shows these, but nvdisasm's text cannot give them back.
_LOSSY = re.compile(r"[QS]NAN|{desc=")


class _Case(NamedTuple):
    word: int
    answer: Answer


def trial(
    table: g.Table,
    learned: Mapping[int, Learned],
    oracle: Oracle,
    others: Sequence[str],
    compiled: Sequence[int],
) -> tuple[Check, ...]:
    """`others` are targets said to share the table, and `compiled` are words of a corpus."""
    engine = _engine.Engine(_engine.Table(tablefile.dumps(table).encode()))
    words = [word for found in learned.values() for word in found.fresh]
    shown = [word for form in table.forms if form.value in learned for word in form.examples]
    fresh, of_examples, of_compiled = _cases(oracle, words, shown, compiled)
    unnamed = [case for case in fresh if ARTEFACT.search(case.answer.text)]
    named = [case for case in _printed(fresh) if not ARTEFACT.search(case.answer.text)]
    checks = [
        _agree("text equals nvdisasm's", engine, named),
        _agree("so does text with unnamed values", engine, unnamed),
        _agree("refuses what nvdisasm refuses", engine, [case for case in fresh if not case.answer.text]),
        _reassemble(engine, named),
        _agree("examples read as nvdisasm reads them", engine, of_examples),
    ]
    if compiled:
        checks.append(_agree("compiled words read as nvdisasm reads them", engine, of_compiled))
        checks.append(_same_bits(engine, _printed(of_compiled)))
    for other in others:
        [cases] = _cases(Oracle(other), words[::_SHARED_STRIDE])
        checks.append(_agree(f"{other} reads the same", engine, cases))
    return tuple(checks)


def _cases(oracle: Oracle, *requests: Sequence[int]) -> list[list[_Case]]:
    answered = zip(requests, oracle.ask(requests), strict=True)
    return [list(map(_Case, words, answers)) for words, answers in answered]


def _printed(cases: Iterable[_Case]) -> list[_Case]:
    return [case for case in cases if case.answer.text]


def _agree(name: str, engine: _engine.Engine, cases: Sequence[_Case]) -> Check:
    ours = _texts(engine, [layout.code(word) for word, _ in cases], [answer.address for _, answer in cases])
    failures = [
        f"{word:032x}: nvdisasm {answer.text or 'refuses'}; gpuasm {text or 'refuses'}"
        for (word, answer), text in zip(cases, ours, strict=True)
        if text.split() != answer.text.split()
    ]
    return Check(name, len(cases) - len(failures), len(cases), tuple(failures))


def _reassemble(engine: _engine.Engine, cases: Sequence[_Case]) -> Check:
    lines, addresses = [answer.text for _, answer in cases], [answer.address for _, answer in cases]
    built = engine.encode_each(lines, addresses)
    again = _texts(engine, [code if isinstance(code, bytes) else b"" for code in built], addresses)
    failures = [
        f"{line}: {text if isinstance(code, bytes) else code.message}"
        for line, code, text in zip(lines, built, again, strict=True)
        if text.split() != line.split()
    ]
    return Check(
        "nvdisasm's text assembles to a word with that text",
        len(lines) - len(failures),
        len(lines),
        tuple(failures),
    )


def _same_bits(engine: _engine.Engine, cases: Sequence[_Case]) -> Check:
    built = engine.encode_each([answer.text for _, answer in cases], [answer.address for _, answer in cases])
    passed = 0
    failures = []
    for (word, answer), code in zip(cases, built, strict=True):
        if not isinstance(code, bytes):
            failures.append(f"{answer.text}: {code.message}")
        elif not (wrong := (int.from_bytes(code, "little") ^ word) & layout.OPERATION):
            passed += 1
        elif not _LOSSY.search(engine.text(code, exact=True)):
            failures.append(f"{word:032x}: {answer.text}: bits {layout.set_bits(wrong)} differ")
    return Check(
        "their text assembles to the compiler's bits", passed, passed + len(failures), tuple(failures)
    )


def _texts(engine: _engine.Engine, codes: Sequence[bytes], addresses: Sequence[int]) -> list[str]:
    return [found[1] if found else "" for found in engine.decode_each(codes, addresses)]
