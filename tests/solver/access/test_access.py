"""The solver of register access, against a made-up oracle and against nvdisasm."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from gpuasm.isa import _engine, tablefile
from gpuasm.isa import grammar as g
from gpuasm.nvidia import targets
from gpuasm.solver.access.learner import Learner, relevant_bits
from gpuasm.solver.access.shape import Shape
from gpuasm.solver.access.solve import solve_access
from gpuasm.solver.cache import OracleError
from gpuasm.solver.nvidia.oracle import find_nvdisasm

RESULT, SOURCE, SHAPE = g.bits(16, 8), g.bits(24, 8), g.bits(72, 3)


def test_only_the_bits_that_matter_are_kept():
    assert relevant_bits({key: "^^" if key & 0b101 == 0b101 else "^" for key in range(32)}) == 0b101


def test_widths_beyond_a_slot_are_learnt():
    flags = [g.Names(g.bits(bit), ((0, ""), (1, f".F{bit}"))) for bit in range(80, 90)]
    shapes = g.Names(SHAPE, tuple((raw, f".{1 << raw}") for raw in range(8)))
    root = g.seq(shapes, *flags, g.Register("R", RESULT, 255), g.Register("R", SOURCE, 255))

    def row(word):
        marks = [" "] * 400
        for field, use in ((RESULT, "^" * (1 << SHAPE.raw(word))), (SOURCE, "v")):
            if (first := field.raw(word)) != 255:
                marks[first : first + len(use)] = use
        return "".join(marks).rstrip() + "|||"

    shape = Shape(g.Form("OP", 16, 0xFFF, 1, root))
    learner = Learner(shape, lambda words: [True] * len(words), seed=1)
    run = learner.run()
    words = next(run)
    with suppress(StopIteration):
        while True:
            words = run.send([*map(row, words)])
    result, source = (learner.uses[register] for register in shape.registers)
    assert {(SHAPE.raw(key), use) for key, use in result.items()} == {(n, "^" * (1 << n)) for n in range(8)}
    assert set(source.values()) == {"v"}


def test_a_fresh_solve_agrees_with_the_committed_table(tmp_path, monkeypatch):
    try:
        find_nvdisasm()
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
