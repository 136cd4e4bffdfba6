"""Pygments lexers for SASS and AMD source as gpuasm reads and writes it, and colour for a terminal."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

from pygments import format as render
from pygments.formatters.terminal import TerminalFormatter
from pygments.lexer import RegexLexer, bygroups, include
from pygments.token import (
    Comment,
    Keyword,
    Name,
    Number,
    Operator,
    Punctuation,
    String,
    Text,
    Token,
    Whitespace,
)

_by_groups: Callable[..., object] = bygroups  # its stub has no types
_SYMBOL = r"[A-Za-z_.$][\w.$]*"
_STRING = r'"(?:\\.|[^"\\\n])*"?'
#: Lines are coloured in batches of about this many bytes, so that the first appear at once.
_BATCH = 1 << 15


def _states(comment: str, start: list[Any], operands: list[Any]) -> dict[str, list[Any]]:
    """What the two languages share: a line is labels, then a directive or an instruction."""
    return {
        "blank": [
            (r"[ \t\r\ufeff]+", Whitespace),
            (rf"(?:{comment}).*", Comment.Single),
            (r"/\*[\s\S]*?(?:\*/|\Z)", Comment.Multiline),
        ],
        "root": [
            (r"\n", Whitespace),
            include("blank"),
            (r"#.*", Comment.Single),
            (rf"({_SYMBOL}|\d+|{_STRING})(:)", _by_groups(Name.Label, Punctuation)),
            (rf"({_SYMBOL})([ \t]*)(=)", _by_groups(Name.Constant, Whitespace, Operator), "operands"),
            (r"\.[\w.$]+", Comment.Preproc, "operands"),
            *start,
            (r"(?=.)", Text, "operands"),
        ],
        "operands": [
            (r"\n", Whitespace, "#pop"),
            include("blank"),
            (_STRING, String),
            *operands,
            (r"0[xX][\da-fA-F]+", Number.Hex),
            (r"\d+\.\d*(?:[eE][-+]?\d+)?", Number.Float),
            (r"\d+\b", Number.Integer),
            (r"\\(?:\w+|@|\(\))", Name.Variable),
            (r"\.L[\w.$]*", Name.Label),
            (r"[\w.$]+", Name),
            (r"[-+*/%|&^~!<>=@]", Operator),
            (r"[][(){},:;`]", Punctuation),
            (r".", Text),
        ],
    }


class SassLexer(RegexLexer):
    """NVIDIA SASS: nvdisasm's text behind a scheduling prefix."""

    name = "gpuasm SASS"
    aliases: ClassVar[list[str]] = ["gpuasm-sass", "nvidia-sass"]
    tokens = _states(
        "//",
        [
            (r"\[B[-\d]*:[^]\n]*\]", Comment.Special),
            (r"@!?U?P[T\d]", Keyword.Pseudo),
            (r"([A-Za-z]\w*)((?:\.[\w?]+)*)", _by_groups(Name.Function, Name.Attribute), "operands"),
        ],
        [
            (r"(?:U?R(?:\d+|Z)|U?P[T\d]|S?B\d+|U?PR|SRZ|SR_[\w.]+)\b", Name.Builtin),
            (r"(?<=[\w|\]])\.(?!L)\w+", Name.Attribute),
            (r"\w+(?=\[)", Keyword.Type),
            (r"[-+](?:INF|[QS]NAN)\b", Number.Float),
            (r"\{\w+=[^}\n]*\}", Comment.Special),
        ],
    )

    @staticmethod
    def analyse_text(text: str) -> float:
        return float(bool(re.search(r"\[B[-\d]{6}:R|\.target[ \t]+sm_|/\*[\da-f]{4,}\*/[ \t]+[@A-Z]", text)))


class AmdLexer(RegexLexer):
    """AMD GCN, CDNA and RDNA: LLVM's text, with YAML metadata."""

    name = "gpuasm AMD"
    aliases: ClassVar[list[str]] = ["gpuasm-amd"]
    tokens = _states(
        "//|;",
        [(r"(?:---|-)(?=\s)", Punctuation), (r"[A-Za-z]\w*", Name.Function, "operands")],
        [
            (r"(::)([ \t]*)(\w+)", _by_groups(Punctuation, Whitespace, Name.Function)),
            (r"(?:[vsa]|ttmp)(?:\d+(?:\.[lh])?\b|\[\d+:\d+\]|(?=\[))", Name.Builtin),
            (r"(?:(?:vcc|exec|flat_scratch|xnack_mask)(?:_lo|_hi)?|m0|null|off|scc|src_\w+)\b", Name.Builtin),
            (r"[a-z]\w*(?=[:(])", Name.Attribute),
            (r"(?:[dgs]lc|sc[01]|nt|offen|idxen|[lg]ds|tfe|lwe|clamp|unorm|[ad]16|done)\b", Name.Attribute),
            (r"\{\w+=[^}\n]*\}", Comment.Special),
        ],
    )

    @staticmethod
    def analyse_text(text: str) -> float:
        return float(bool(re.search(r"(?:\.target[ \t]+|amdhsa--)gfx|^[ \t]*[sv]_\w+", text, re.MULTILINE)))


#: For a light and a dark background. Comments and scheduling recede.
_COLOURS = {
    Token: ("", ""),
    Comment: ("brightblack",) * 2,
    Comment.Preproc: ("magenta",) * 2,
    Keyword.Pseudo: ("red",) * 2,
    Keyword.Type: ("cyan",) * 2,
    Name.Function: ("**",) * 2,
    Name.Attribute: ("yellow",) * 2,
    Name.Builtin: ("cyan",) * 2,
    Name.Label: ("brightblue",) * 2,
    Number: ("green",) * 2,
    String: ("green",) * 2,
}


def coloured(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Source or a listing of either vendor, as UTF-8, with the escapes that colour it."""
    lexers = [lexer(stripnl=False, ensurenl=False) for lexer in (SassLexer, AmdLexer)]
    formatter, lexer = TerminalFormatter(colorscheme=_COLOURS), lexers[0]
    for batch in _batches(chunks):
        text = batch.decode(errors="replace")
        lexer = next((each for each in (lexer, *lexers) if each.analyse_text(text)), lexer)
        yield render(lexer.get_tokens(text), formatter).encode()


def _batches(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut only at the ends of lines."""
    rest = b""
    for chunk in chunks:
        rest += chunk
        start = 0
        while end := rest.find(b"\n", start + _BATCH) + 1 or rest.rfind(b"\n", start) + 1:
            yield rest[start:end]
            start = end
        rest = rest[start:]
    yield rest
