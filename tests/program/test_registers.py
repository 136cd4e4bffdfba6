"""Register sets as masks."""

from types import SimpleNamespace

import pytest

from gpuasm.api import backend
from gpuasm.program import _flow
from gpuasm.program.registers import Layout

LAYOUT = Layout({"v": 8, "s": 4}, ["vcc", "scc"])


def test_spelling_shortens_runs_within_a_file():
    names = ["v0", "v1", "v2", "v7", "s0", "s2", "s3", "scc"]
    assert LAYOUT.members(LAYOUT.mask(names)) == names
    assert LAYOUT.spell(LAYOUT.mask(names)) == "v0-2 v7 s0 s2-3 scc"
    assert LAYOUT.spell(0) == ""


def implied(form):
    return SimpleNamespace(read=0, written=0, read_with=[("v_mov", LAYOUT.mask(["scc"]))])


def test_lexicon_numbers_each_word_once():
    engine = backend.codec("gfx900").engine
    move, compare = engine.encode_each(["v_mov_b32 v1, s2", "v_cmp_eq_u32 vcc, v0, v9"])
    lexicon = _flow.Lexicon(engine, LAYOUT.ranges, {"vcc": [LAYOUT.bits["vcc"]]}, implied)
    offsets, numbers, _, _ = lexicon.split(move + compare + move + b"\xff")
    assert memoryview(offsets).cast("I").tolist() == [0, 4, 8, 12, 13]
    assert memoryview(numbers).cast("I").tolist() == [0, 1, 0, 2]
    words = lexicon.words()
    del lexicon
    uses = [(LAYOUT.spell(word.read), LAYOUT.spell(word.written)) for word in words]
    assert uses == [("s2 scc", "v1"), ("v0", "vcc"), ("", "")]
    assert (words[0].text, LAYOUT.spell(words[0].operand("src0"))) == ("v_mov_b32_e32 v1, s2", "s2")


def test_lexicon_refuses_too_many_registers():
    with pytest.raises(ValueError, match="too many"):
        _flow.Lexicon(backend.codec("gfx900").engine, {"v": (1000, 256)}, {}, implied)
