"""Compares a solved table with LLVM on words that the solver never looked at."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpuasm.amd.isa import modes, processors
from gpuasm.isa import _engine
from gpuasm.isa.grammar import Form
from gpuasm.solver.amd.layout import ones
from gpuasm.solver.amd.llvm import WORD_BYTES, Tools
from gpuasm.solver.report import Check

_MUTANTS_PER_FORM = 6
_LONGEST_FIELD = 9


@dataclass(slots=True)
class _Tally:
    name: str
    total: int = 0
    failures: list[str] = field(default_factory=list)

    def add(self, passed: bool, case: object, theirs: object, ours: object) -> None:
        self.total += 1
        if not passed:
            self.failures.append(f"{case}: LLVM has {theirs}, the table has {ours}")

    def check(self) -> Check:
        return Check(self.name, self.total - len(self.failures), self.total, tuple(self.failures))


def _mutants(forms: list[Form], rng: random.Random) -> Iterator[int]:
    """Each form's example, with random values in up to three runs of bits."""
    for form in forms:
        for _ in range(_MUTANTS_PER_FORM if form.examples else 0):
            word = form.examples[0] & ones(0, 8 * form.size) | rng.getrandbits(32) << 8 * form.size
            for _ in range(rng.randint(1, 3)):
                start, width = rng.randrange(8 * form.size), rng.randint(1, _LONGEST_FIELD)
                word ^= rng.getrandbits(width) << start
            yield word & ones(0, 8 * WORD_BYTES)


def compare(
    table: _engine.Table, forms: list[Form], processor: str, feature_sets: list[str], seed: int = 0
) -> tuple[Check, ...]:
    """The feature sets take turns at the forms."""
    text = _Tally("words that LLVM can write print as in LLVM")
    code = _Tally("their texts assemble as in LLVM")
    refused = _Tally("texts that LLVM prints and refuses are refused")
    data = _Tally("words that LLVM cannot read are data")
    rng = random.Random(seed)
    for turn, features in enumerate(feature_sets):
        tools = Tools(processor, features)
        engine = _engine.Engine(table, modes.of(processors.target(processor, features)))
        words = list(_mutants(forms[turn :: len(feature_sets)], rng))
        found = {}
        unread = []
        for word, answer in zip(words, tools.disassemble(words), strict=True):
            size, _, line = answer.partition(" ")
            if not answer:
                unread.append(word.to_bytes(WORD_BYTES, "little"))
            elif "/*" not in line:
                found[word.to_bytes(WORD_BYTES, "little")[: int(size)]] = line
        for given, decoded in zip(unread, engine.decode_each(unread), strict=True):
            if decoded and decoded[1].startswith("v_cmpx"):
                continue  # read on purpose, whatever its unused destination holds
            data.add(not decoded, decoded and given[: decoded[0]].hex(), "nothing", decoded and decoded[1])
        lines = [line.partition(" ; ")[0] for line in found.values()]
        answers = zip(
            tools.assemble(lines), engine.decode_each(list(found)), engine.encode_each(lines), strict=True
        )
        for (given, line), (theirs, decoded, encoded) in zip(found.items(), answers, strict=True):
            ours = encoded.hex() if isinstance(encoded, bytes) else encoded.message
            if isinstance(theirs, bytes):
                text.add(decoded == (len(given), line), given.hex(), line, decoded and decoded[1])
                code.add(encoded == theirs, line, theirs.hex(), ours)
            else:
                refused.add(not isinstance(encoded, bytes), line, theirs, ours)
    return tuple(each.check() for each in (text, code, refused, data))
