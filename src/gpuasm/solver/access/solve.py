"""Fills in the `effects` of a finished SASS table."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from gpuasm.isa import _engine, tablefile
from gpuasm.isa import grammar as g
from gpuasm.solver.access import ranges
from gpuasm.solver.access.learner import Learner, Use, relevant_bits
from gpuasm.solver.access.shape import RegisterField, Shape, point
from gpuasm.solver.cache import OracleError
from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.lexer import ARTEFACT
from gpuasm.solver.report import Progress, quiet

_ACCESS: dict[str, Literal["r", "w", "rw"]] = {ranges.READ: "r", ranges.WRITTEN: "w", ranges.BOTH: "rw"}
_RUN = re.compile(r"(\S)\1*")
_PREDICATE_SET = re.compile(r"(,?) (U?P)R\b")
_PREDICATES = 7
#: `EXIT` with a true guard and a true condition, which ends each function of probes.
_EXIT = 0x94D | layout.GUARD.place(layout.TRUE) | g.bits(87, 3).place(layout.TRUE) | layout.PLAIN


def solve_access(table: g.Table, arch: str, progress: Progress = quiet) -> g.Table:
    """`table` with the registers that each form reads and writes."""
    engine = _engine.Engine(_engine.Table(tablefile.dumps(table).encode()))
    shapes = [Shape(form) for form in table.forms]
    learners = [_learner(engine, form, shape) for form, shape in zip(table.forms, shapes, strict=True)]
    oracle = ranges.LifeRanges(arch, _EXIT)
    # The learners advance together, so that a round of all their questions is one run of nvdisasm.
    asking = {}
    for form, learner in zip(table.forms, learners, strict=True):
        if form.use != "parse":
            run = learner.run()
            if words := next(run, None):
                asking[run] = words
    while asking:
        progress("register access", len(learners) - len(asking), len(learners))
        answered = zip(asking, oracle.ask(list(asking.values())), strict=True)
        asking = {}
        for run, rows in answered:
            with suppress(StopIteration):
                asking[run] = run.send(rows)
    if oracle.probes and not any(uses for learner in learners for uses in learner.uses.values()):
        raise OracleError(f"nvdisasm printed no life ranges for {arch}")
    forms = [
        replace(form, effects=_join([*_effects(shape, learner), *_predicate_set(engine, shape)]))
        for form, shape, learner in zip(table.forms, shapes, learners, strict=True)
    ]
    return replace(table, forms=tuple(forms))


def _learner(engine: _engine.Engine, form: g.Form, shape: Shape) -> Learner:
    def texts(words: Sequence[int]) -> list[tuple[int, str] | None]:
        return engine.decode_each(list(map(layout.code, words)))

    def screen(words: Sequence[int]) -> list[bool]:
        return [line is not None and not (has_names and ARTEFACT.search(line[1])) for line in texts(words)]

    examples = texts([word | layout.PLAIN for word in shape.examples])
    has_names = any(line and not ARTEFACT.search(line[1]) for line in examples)
    return Learner(shape, screen, form.value)


def _effects(shape: Shape, learner: Learner) -> list[g.Node]:
    """A field that nvdisasm would not show, such as an absolute jump's, is taken to be read."""
    nodes = []
    for register, uses in learner.uses.items():
        relevant = relevant_bits(uses) if uses else 0
        cells = {key & relevant: use for key, use in uses.items()} or {0: ranges.READ}
        nodes.append(_tree(shape, register, cells, [1 << bit for bit in layout.set_bits(relevant)]))
    return [node for node in nodes if node]


def _predicate_set(engine: _engine.Engine, shape: Shape) -> list[g.Node]:
    """The predicates behind a `PR` operand, which life ranges leave out.

    They are written if it comes first. An immediate picks them, a bit each; any other mask may pick all.
    """
    text = engine.text(layout.code(shape.examples[0] | layout.PLAIN))
    found = _PREDICATE_SET.search(text)
    if not found:
        return []
    access: Literal["r", "w"] = "r" if found[1] else "w"
    picks = [] if "[" in text else layout.set_bits(shape.widest_number)[:_PREDICATES]
    each = [g.Access(found[2], g.Field((), bias=index), access, _PREDICATES) for index in range(_PREDICATES)]
    if not picks:
        return [*each]
    return [g.choice(g.Arm(node, 1 << bit, 1 << bit), "") for node, bit in zip(each, picks, strict=False)]


def _tree(shape: Shape, register: RegisterField, cells: dict[int, Use], bits: list[int]) -> g.Node:
    """Splits on the bit that leaves the two sides purest. A cell never seen follows its neighbours."""
    uses = set(cells.values())
    if len(uses) == 1:
        return _accesses(register, uses.pop())

    def agreement(bit: int) -> float:
        counts = Counter((key & bit, use) for key, use in cells.items())
        sizes = Counter(key & bit for key in cells)
        return sum(count * count / sizes[side] for (side, _), count in counts.items())

    bits = [bit for bit in bits if len({key & bit for key in cells}) == 2]
    best = max(bits, key=agreement)
    inside, outside = (
        _tree(shape, register, {key: use for key, use in cells.items() if key & best == side}, bits)
        for side in (best, 0)
    )
    if inside == outside:
        return inside
    if best < 1 << layout.WORD_BITS:
        return g.choice(g.Arm(inside, best, best), outside)
    other = next(other for other in shape.registers if other.zero == best)
    return g.choice(g.Arm(inside, other.field.mask, point(0, other.field, other.limit)), outside)


def _accesses(register: RegisterField, use: Use) -> g.Node:
    file, field, limit, _ = register
    if file.endswith("P"):
        # Life ranges have a load write its condition too. That can be negated, so it is only a source.
        use = use.replace(ranges.BOTH, ranges.READ)
    accesses = []
    for run in _RUN.finditer(use):
        start = replace(field, bias=field.bias + run.start())
        accesses.append(g.Access(file, start, _ACCESS[run[1]], limit, len(run[0])))
    return _join(accesses)


def _join(nodes: Sequence[g.Node]) -> g.Node:
    if len(nodes) > 1:
        return g.seq(*nodes)
    return nodes[0] if nodes else ""
