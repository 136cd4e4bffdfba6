"""Register sets as masks."""

from gpuasm.program.registers import Layout

LAYOUT = Layout({"v": 8, "s": 4}, ["vcc", "scc"])


def test_spelling_shortens_runs_within_a_file():
    names = ["v0", "v1", "v2", "v7", "s0", "s2", "s3", "scc"]
    assert LAYOUT.members(LAYOUT.mask(names)) == names
    assert LAYOUT.spell(LAYOUT.mask(names)) == "v0-2 v7 s0 s2-3 scc"
    assert LAYOUT.spell(0) == ""
