"""Solves a target: finds its opcodes, learns them side by side, writes the table and tests it afresh."""

import gc
import time
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gpuasm.errors import TargetError, printable
from gpuasm.host import atomic
from gpuasm.isa import _engine, tablefile
from gpuasm.isa import grammar as g
from gpuasm.isa.forms import INFERRED_FROM
from gpuasm.nvidia.isa import targets
from gpuasm.solver.access.solve import solve_access
from gpuasm.solver.nvidia import habits, layout, neighbours, opcodes
from gpuasm.solver.nvidia.choices import join
from gpuasm.solver.nvidia.defaults import solve_defaults
from gpuasm.solver.nvidia.examples import examples
from gpuasm.solver.nvidia.forms import SYNTAX, forms
from gpuasm.solver.nvidia.learner import Learned, Learner
from gpuasm.solver.nvidia.lexer import lex
from gpuasm.solver.nvidia.oracle import Oracle
from gpuasm.solver.nvidia.released import with_released_spellings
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
    seeds, loans = _select(name, oracle, only)
    has_short_opcodes = bool(seeds) and opcodes.ignores_high_bit(oracle, seeds)
    if has_short_opcodes:
        seeds = {opcode: words for opcode, words in seeds.items() if not opcode & layout.HIGH_OPCODE_BIT}
    learned = learn(oracle, seeds, progress)
    lent = {loan.lender: learn(loan.oracle, loan.seeds, progress) for loan in loans}
    everything = dict(ChainMap(learned, *lent.values()))

    own = habits.load(name)
    if sampled is not None:
        own = habits.distil([*own, *sampled], {opcode: each.model for opcode, each in everything.items()})
    shunned = neighbours.wrong_reuse_flags(name, learned)
    table = build(oracle.name, learned, [own, *habits.related(name)], shunned, progress)
    table = solve_access(table, name, progress)
    built = list(map(_ignoring_high_bit, table.forms) if has_short_opcodes else table.forms)
    for lender, found in lent.items():
        built += _inferred(lender, found, own, progress)
    table = replace(table, forms=tuple(with_released_spellings(name, form) for form in built))

    progress("testing on fresh words", 0, 1)
    sharing = [processor for processor in targets.PROCESSORS if targets.TARGETS[processor] == name]
    others = [other for other in dict.fromkeys([target] if only else [*sharing, target]) if other != name]
    borrowed = everything.keys() - learned.keys()
    compiled = [] if only else [word for word in sampled or () if word & layout.OPCODE not in borrowed]
    checks = trial(table, learned, oracle, others, compiled) if learned else ()
    for loan in loans:
        inferred = trial(table, lent[loan.lender], loan.oracle, [], [])
        checks += tuple(replace(check, name=f"as on {loan.lender}: {check.name}") for check in inferred)

    path = output or Path(targets.table_path(target))
    atomic.write_text(path, tablefile.dumps(table))
    if corpus and not output and not only:
        atomic.write_text(habits.path(name), habits.dumps(own))
    unsettled = [f"{opcodes.number(opcode):#x}" for opcode, each in everything.items() if not each.settled]
    notes = ("still had open questions: " + " ".join(unsettled),) if unsettled else ()
    seconds = time.monotonic() - started
    return Coverage(
        target, oracle.name, len(everything), len(table.forms), oracle.probes, seconds, checks, notes, path
    )


def _ignoring_high_bit(form: g.Form) -> g.Form:
    hidden = g.Hidden(layout.HIGH_OPCODE_BIT, 0, "observed")
    return replace(form, mask=form.mask & ~layout.HIGH_OPCODE_BIT, root=join(form.root, hidden))


def _inferred(
    lender: str, learned: Mapping[int, Learned], own: Sequence[int], progress: Progress
) -> list[g.Form]:
    """The forms of opcodes that only `lender` prints. It also has to tell which registers they use."""
    table = solve_access(build("", learned, [own, habits.load(lender)], {}, progress), lender, progress)
    return [replace(form, traits=(INFERRED_FROM + lender,)) for form in table.forms]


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
    oracle: str,
    learned: Mapping[int, Learned],
    words: Sequence[Sequence[int]],
    shunned: Mapping[int, int],
    progress: Progress,
) -> g.Table:
    """`words` are the habits of this target, then of related ones. `shunned` has reuse flags by opcode."""
    defaults = solve_defaults({opcode: found.model for opcode, found in learned.items()}, words)
    # A line takes the first form that fits, so the forms that compilers use most go first.
    order = dict.fromkeys([*(word & layout.OPCODE for some in words for word in some), *learned])
    built: list[g.Form] = []
    for done, opcode in enumerate(opcode for opcode in order if opcode in learned):
        progress("writing forms", done, len(learned))
        model, own = learned[opcode].model, defaults[opcode]
        shown = examples(model, learned[opcode].specimens, own)
        built += forms(opcode, model, own, shown, shunned.get(opcode, 0))
    own_habits = [word for word in words[0] if word & layout.OPCODE in learned]
    return _unshadowed(g.Table(oracle, SYNTAX, tuple(built)), own_habits)


def _unshadowed(table: g.Table, words: Sequence[int]) -> g.Table:
    """Puts an opcode first if a commoner one, with an operand left out, would take its lines."""
    shadowed = _shadowed(table, words)
    if not shadowed:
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


def _select(table: str, oracle: Oracle, only: Sequence[str]) -> tuple[opcodes.Seeds, list[neighbours.Loan]]:
    """The opcodes to solve: those that this target prints, and those that a neighbour prints for it."""
    by_number = {f"{opcodes.number(opcode):#x}": opcode for opcode in opcodes.EVERY_OPCODE}
    wanted = [name.lower() for name in only]
    are_numbers = wanted and all(name in by_number for name in wanted)
    candidates = [by_number[name] for name in wanted] if are_numbers else opcodes.EVERY_OPCODE
    seeds, silent = opcodes.discover(oracle, candidates)
    loans = list(neighbours.loans(table, silent))
    if not only:
        return seeds, loans

    found = ChainMap(seeds, *(loan.seeds for loan in loans))
    chosen = set[int]()
    for name in wanted:
        matching = {
            opcode
            for opcode, words in found.items()
            if by_number.get(name) == opcode or any(lex(each.text)[0][0].lower() == name for _, each in words)
        }
        if not matching:
            raise TargetError(
                f"nvdisasm prints no '{printable(name)}' here; give a mnemonic, or an opcode such as 0x824"
            )
        chosen |= matching

    def kept(seeds: opcodes.Seeds) -> opcodes.Seeds:
        return {opcode: words for opcode, words in seeds.items() if opcode in chosen}

    return kept(seeds), [loan._replace(seeds=kept(loan.seeds)) for loan in loans if kept(loan.seeds)]
