"""Live registers and the Graphviz text."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import gpuasm
from gpuasm.api import backend, flow


def routine(source, arch="gfx900"):
    return backend.for_target(arch).lift_code(
        backend.codec(arch), gpuasm.asm(source.replace(";", "\n"), arch), 0
    )


def live(source, arch="gfx900"):
    """For each instruction, what the comment says about vector registers."""
    comments = flow.live_comments(routine(source, arch), 0).values()
    return [
        " ".join(word for word in text.split() if word[0] == "v" and word[1].isdigit()) for text in comments
    ]


STORE = "ds_write_b32 v0, v1; s_endpgm"


def test_straight_line():
    assert live(f"v_mov_b32 v2, 0; v_mov_b32 v1, v2; {STORE}") == ["v0 v2", "v0-2", "v0-1", ""]


def test_a_loop_keeps_what_its_next_round_reads():
    lines = live("a: v_mov_b32 v1, v5; v_mov_b32 v3, 0; s_cbranch_scc0 a; s_endpgm")
    assert lines == ["v1 v5", "v3 v5", "v5", ""]


@pytest.mark.parametrize(
    ("arch", "write"),
    [
        ("gfx900", "v_writelane_b32 v1, 0, 0"),
        ("gfx900", "ds_read_u16_d16_hi v1, v0"),
        ("gfx900", "v_mov_b32_sdwa v1, v0 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE"),
        ("gfx1100", "v_mov_b16 v1.h, 0"),
    ],
)
def test_a_partial_write_keeps_the_old_value(arch, write):
    assert live(f"s_nop 0; {write}; {STORE}", arch)[0] == "v0-1"


def test_sleeping_lanes_keep_their_values():
    lines = live(
        "s_nop 0; v_mov_b32 v1, 0; s_and_saveexec_b64 s[0:1], vcc; v_mov_b32 v7, 1; v_mov_b32 v1, v7;"
        f"s_or_b64 exec, exec, s[0:1]; {STORE}"
    )
    assert lines[:5] == ["v0", "v0-1", "v0-1", "v0-1 v7", "v0-1 v7"]


def test_a_subroutine_is_followed():
    lines = live(f"s_call_b64 s[0:1], a; {STORE}; a: v_mov_b32 v1, v4; s_setpc_b64 s[0:1]")
    assert lines == ["v0 v4", "v0-1", "", "v0-1 v4", "v0-1"]


def test_unknown_code_may_read_anything_named():
    assert live("v_mov_b32 v3, 0; v_mov_b32 v9, 0; s_setpc_b64 s[30:31]") == ["v3", "v3 v9", "v3 v9"]


def graphviz(title):
    code = routine("a: s_cbranch_scc0 a; s_endpgm")
    return "".join(flow.graphviz([(title, code)]))


def test_graph_text():
    text = graphviz('a"\\N&lt;\n')
    assert r'label="a\"\\N&amp;lt;\\n";' in text
    assert r'r0b0 [label="0000  s_cbranch_scc0 65535\l"];' in text
    assert "r0b0 -> r0b0 [style=bold];\n    r0b0 -> r0b1 [style=solid];" in text


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize(
    "name", ['"]; \\' * 9000, "<b>&amp;</b>{a|b}\\N\\", "é漢"], ids=["long", "markup", "wide"]
)
def test_graphviz_draws_any_name_as_it_is(name):
    drawn = subprocess.run(["dot", "-Tsvg"], input=graphviz(name).encode(), check=True, capture_output=True)
    (cluster,) = ElementTree.fromstring(drawn.stdout).iterfind(".//*[@class='cluster']")
    assert "".join(line.text for line in cluster.iterfind("{*}text")) == name
