"""The solver of register access, against a made-up oracle and against nvdisasm."""

import random
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from gpuasm.isa import _engine, tablefile
from gpuasm.isa import grammar as g
from gpuasm.nvidia.isa import targets
from gpuasm.solver.access.learner import Learner, relevant_bits
from gpuasm.solver.access.shape import Shape
from gpuasm.solver.access.solve import solve_access
from gpuasm.solver.cache import OracleError
from gpuasm.solver.nvidia.nvdisasm import Nvdisasm

RESULT, SOURCE, SHAPE = g.bits(16, 8), g.bits(24, 8), g.bits(72, 3)


def test_only_the_bits_that_matter_are_kept():
    assert relevant_bits({key: "^^" if key & 0b101 == 0b101 else "^" for key in range(32)}) == 0b101


def flags(bits):
    return [g.Names(g.bits(bit), ((0, ""), (1, f".F{bit}"))) for bit in bits]


def result_uses(modifiers, width, is_legal=lambda word: True):
    """What is learnt of a result whose `width` is a function of the word."""

    def row(word):
        marks = [" "] * 400
        for field, use in ((RESULT, "^" * width(word)), (SOURCE, "v")):
            if (first := field.raw(word)) != 255:
                marks[first : first + len(use)] = use
        return "".join(marks).rstrip() + "|||"

    root = g.seq(*modifiers, g.Register("R", RESULT, 255), g.Register("R", SOURCE, 255))
    shape = Shape(g.Form("OP", 16, 0xFFF, 1, root))
    learner = Learner(shape, lambda words: [*map(is_legal, words)], seed=1)
    run = learner.run()
    words = next(run)
    with suppress(StopIteration):
        while True:
            words = run.send([*map(row, words)])
    result, source = (learner.uses[register] for register in shape.registers)
    assert set(source.values()) == {"v"}
    return result


def test_widths_beyond_a_slot_are_learnt():
    shapes = g.Names(SHAPE, tuple((raw, f".{1 << raw}") for raw in range(8)))
    uses = result_uses([shapes, *flags(range(80, 90))], lambda word: 1 << SHAPE.raw(word))
    assert {(SHAPE.raw(key), use) for key, use in uses.items()} == {(n, "^" * (1 << n)) for n in range(8)}


def test_each_legal_mix_of_modifiers_is_asked():
    types, widths = g.bits(72, 9), {0: 1, 0b101010101: 2, 0b011100110: 4}
    rule = g.Require(types, tuple((raw, raw) for raw in sorted(widths)))
    uses = result_uses([rule], lambda word: widths[types.raw(word)], lambda word: types.raw(word) in widths)
    assert {types.raw(key): len(use) for key, use in uses.items()} == widths


def test_a_width_that_counts_many_flags_is_learnt_among_many_more():
    """As the sources of a texture instruction do."""
    counted = sum(1 << bit for bit in random.Random(1).sample(range(60, 90), 9))
    uses = result_uses(flags(range(60, 90)), lambda word: 1 + (word & counted).bit_count() // 3)
    assert relevant_bits(uses) == counted
    assert len({key & counted for key in uses}) == 1 << 9


def test_a_fresh_solve_agrees_with_the_committed_table(tmp_path, monkeypatch):
    try:
        Nvdisasm("sm_90")
    except OracleError as error:
        pytest.skip(str(error))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    table = tablefile.loads(Path(targets.table_path("sm_90")).read_text())
    forms = tuple(form for form in table.forms if form.name in ("LDS", "R2P", "JMP"))
    fresh = solve_access(replace(table, forms=tuple(replace(form, effects="") for form in forms)), "sm_90")
    engine, committed = _engine.Engine(_engine.Table(tablefile.dumps(fresh).encode())), targets.codec("sm_90")
    words = [word.to_bytes(16, "little") for form in forms for word in form.examples]
    assert any(map(engine.effects, words))
    assert [*map(engine.effects, words)] == [*map(committed.engine.effects, words)]
