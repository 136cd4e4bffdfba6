"""Solves a target: finds its opcodes, learns them side by side, writes the table and tests it afresh."""

import gc
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gpuasm.errors import TargetError, printable
from gpuasm.host import atomic
from gpuasm.isa import _engine, tablefile
from gpuasm.isa import grammar as g
from gpuasm.nvidia.isa import targets
from gpuasm.solver.access.solve import solve_access
from gpuasm.solver.nvidia import habits, layout, opcodes
from gpuasm.solver.nvidia.defaults import solve_defaults
from gpuasm.solver.nvidia.examples import examples
from gpuasm.solver.nvidia.forms import SYNTAX, forms
from gpuasm.solver.nvidia.learner import Learned, Learner
from gpuasm.solver.nvidia.lexer import lex
from gpuasm.solver.nvidia.oracle import Oracle
from gpuasm.solver.nvidia.trial import trial
from gpuasm.solver.report import Coverage, Progress, quiet


def solve(
    arch: str,
    *,
    output: Path | None = None,
    corpus: Path | None = None,
    only: Sequence[str] = (),
    progress: Progress = quiet,
) -> Coverage:
    """`only` holds mnemonics, or opcodes in hex such as 0x1981, whose 0x1000 stands for bit 91."""
    started, target = time.monotonic(), targets.canonical(arch)
    name = targets.TARGETS[target]
    oracle = Oracle(name)
    sampled = habits.sample(corpus, name, progress) if corpus else None
    progress("finding opcodes", 0, 1)
    learned = learn(oracle, _select(oracle, only), progress)
    models = {opcode: found.model for opcode, found in learned.items()}
    own = habits.load(name) if sampled is None else habits.distil([*habits.load(name), *sampled], models)
    table = build(oracle.name, learned, [own, *habits.related(name)], progress)
    table = solve_access(table, name, progress)
    progress("testing on fresh words", 0, 1)
    sharing = [processor for processor in targets.PROCESSORS if targets.TARGETS[processor] == name]
    others = [other for other in dict.fromkeys([target] if only else [*sharing, target]) if other != name]
    checks = trial(table, learned, oracle, others, [] if only else sampled or [])
    path = output or Path(targets.table_path(target))
    atomic.write_text(path, tablefile.dumps(table))
    if corpus and not output and not only:
        atomic.write_text(habits.path(name), habits.dumps(own))
    unsettled = [f"{opcodes.number(opcode):#x}" for opcode, found in learned.items() if not found.settled]
    notes = ("still had open questions: " + " ".join(unsettled),) if unsettled else ()
    seconds = time.monotonic() - started
    return Coverage(
        target, oracle.name, len(learned), len(table.forms), oracle.probes, seconds, checks, notes, path
    )


def learn(oracle: Oracle, seeds: opcodes.Seeds, progress: Progress) -> dict[int, Learned]:
    """A call of nvdisasm has a high fixed cost, so every opcode's words of one round share it."""
    learners = {opcode: Learner(opcode).run(words) for opcode, words in seeds.items()}
    requests = {opcode: next(learner) for opcode, learner in learners.items()}
    learned: dict[int, Learned] = {}
    gc.disable()  # the samples live long and are many: scanning them would double the time
    try:
        while requests:
            progress("learning opcodes", len(learned), len(seeds))
            for opcode, answers in zip(list(requests), oracle.ask(list(requests.values())), strict=True):
                try:
                    requests[opcode] = learners[opcode].send(answers)
                except StopIteration as finished:
                    learned[opcode] = finished.value
                    del requests[opcode], learners[opcode]
    finally:
        gc.enable()
    return dict(sorted(learned.items()))


def build(
    oracle: str, learned: Mapping[int, Learned], words: Sequence[Sequence[int]], progress: Progress
) -> g.Table:
    """`words` are the habits of this target, then of related ones."""
    defaults = solve_defaults({opcode: found.model for opcode, found in learned.items()}, words)
    # A line takes the first form that fits, so the forms that compilers use most go first.
    order = dict.fromkeys([*(word & layout.OPCODE for some in words for word in some), *learned])
    built: list[g.Form] = []
    for done, opcode in enumerate(opcode for opcode in order if opcode in learned):
        progress("writing forms", done, len(learned))
        model, own = learned[opcode].model, defaults[opcode]
        built += forms(opcode, model, own, examples(model, learned[opcode].specimens, own))
    own_habits = [word for word in words[0] if word & layout.OPCODE in learned]
    return _unshadowed(g.Table(oracle, SYNTAX, tuple(built)), own_habits)


def _unshadowed(table: g.Table, words: Sequence[int]) -> g.Table:
    """Puts an opcode first if a commoner one, with an operand left out, would take its lines."""
    if not (shadowed := _shadowed(table, words)):
        return table
    moved = replace(table, forms=tuple(sorted(table.forms, key=lambda form: form.value not in shadowed)))
    return table if _shadowed(moved, words) else moved


def _shadowed(table: g.Table, words: Sequence[int]) -> set[int]:
    """The opcodes of the words whose text assembles to another opcode."""
    engine = _engine.Engine(_engine.Table(tablefile.dumps(table).encode()))
    built = engine.encode_each([engine.text(layout.code(word)) for word in words])
    return {
        word & layout.OPCODE
        for word, code in zip(words, built, strict=True)
        if isinstance(code, bytes) and (int.from_bytes(code, "little") ^ word) & layout.OPCODE
    }


def _select(oracle: Oracle, only: Sequence[str]) -> opcodes.Seeds:
    if not only:
        return opcodes.discover(oracle)
    by_number = {f"{opcodes.number(opcode):#x}": opcode for opcode in opcodes.EVERY_OPCODE}
    wanted = [name.lower() for name in only]
    numbered = [by_number[name] for name in wanted if name in by_number]
    seeds = opcodes.discover(oracle, numbered if len(numbered) == len(wanted) else opcodes.EVERY_OPCODE)
    selected = {}
    for name in wanted:
        matching = {
            opcode: words
            for opcode, words in seeds.items()
            if by_number.get(name) == opcode
            or any(lex(answer.text)[0][0].lower() == name for _, answer in words)
        }
        if not matching:
            raise TargetError(
                f"nvdisasm prints no '{printable(name)}' here; give a mnemonic, or an opcode such as 0x824"
            )
        selected.update(matching)
    return dict(sorted(selected.items()))
