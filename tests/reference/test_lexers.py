"""The Pygments lexers, and colour on a terminal."""

import re
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from pygments.token import Comment, Error, Keyword, Name, Number

from gpuasm.cli.terminal import wants_colour
from gpuasm.reference.lexers import AmdLexer, SassLexer, coloured

ROOT = Path(__file__).parents[2]
SOURCES = {"cuda/kernels.sm_90.s": SassLexer, "amd/kernels.gfx1100.s": AmdLexer}


def test_sass():
    line = ".L0: [B--2---:R-:W-:Y:S05] @!P0 FFMA.FTZ R7, -R2.reuse, c[0x0][0x8], 0.5 ; // why\n"
    tokens = {text: kind for kind, text in SassLexer().get_tokens(line)}
    assert [tokens[text] for text in (".L0", "[B--2---:R-:W-:Y:S05]", "@!P0", "FFMA", ".FTZ")] == [
        Name.Label, Comment.Special, Keyword.Pseudo, Name.Function, Name.Attribute,
    ]  # fmt: skip
    assert [tokens[text] for text in ("R2", ".reuse", "0x8", "0.5", "// why")] == [
        Name.Builtin, Name.Attribute, Number.Hex, Number.Float, Comment.Single,
    ]  # fmt: skip


def test_amd():
    line = "top: global_load_b64 v[0:1], v2, off offset:16 glc ; why\n.p2align 8\n"
    tokens = {text: kind for kind, text in AmdLexer().get_tokens(line)}
    assert [tokens[text] for text in ("top", "global_load_b64", "v[0:1]", "off", "offset", "glc")] == [
        Name.Label, Name.Function, Name.Builtin, Name.Builtin, Name.Attribute, Name.Attribute,
    ]  # fmt: skip
    assert (tokens["; why"], tokens[".p2align"]) == (Comment.Single, Comment.Preproc)


@pytest.mark.parametrize(("name", "lexer"), SOURCES.items())
def test_whole_sources_lex_and_are_recognized(name, lexer):
    text = (ROOT / "examples" / name).read_text()
    assert Error not in {kind for kind, _ in lexer().get_tokens(text)}
    assert [each for each in (SassLexer, AmdLexer) if each.analyse_text(text)] == [lexer]


@pytest.mark.parametrize("name", SOURCES)
def test_colour_changes_no_text_wherever_the_chunks_end(name):
    text = (ROOT / "examples" / name).read_bytes()[:40_000] + '"\u00e9" no final newline'.encode()
    painted = b"".join(coloured(text[at : at + 997] for at in range(0, len(text), 997)))
    assert painted.count(b"\x1b[") > 1000
    assert re.sub(rb"\x1b\[[\d;]*m", b"", painted) == text


def test_colour_is_for_terminals_without_no_color(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "")
    assert (wants_colour(True), wants_colour(False)) == (True, False)
    monkeypatch.setenv("NO_COLOR", "1")
    assert not wants_colour(True)


def test_the_lexers_are_entry_points():
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"][
        "pygments.lexers"
    ]
    lexers = {name: EntryPoint(name, value, "pygments.lexers").load() for name, value in points.items()}
    assert lexers == {"gpuasm-sass": SassLexer, "gpuasm-amd": AmdLexer}
    assert all(name in lexer.aliases for name, lexer in lexers.items())
