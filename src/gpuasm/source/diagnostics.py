"""Turns the reader's places and problems into diagnostics."""

import re
from collections.abc import Collection, Iterable
from typing import Literal

from gpuasm.errors import Diagnostic, printable
from gpuasm.isa._engine import Failure
from gpuasm.isa.codec import Codec
from gpuasm.source import _reader

_SHOWN_EXPANSIONS = 8  # of a longer chain, the middle is left out
_MAXAS_CONTROL = re.compile(
    r"\s*(?P<code>(?P<wait>--|[0-3][0-9a-f]):(?P<read>[-1-6]):(?P<write>[-1-6])"
    r":(?P<yields>[-y]):(?P<stall>[0-9a-f]))\s",
    re.IGNORECASE,
)


def describe(
    reader: _reader.Reader, place: int, message: str, severity: Literal["error", "warning", "note"]
) -> Diagnostic:
    """`message` at `place`, with a note for each expansion and include that led there."""
    chain = []
    while True:
        file, number, line, column, length, place, cause = reader.locate(place)
        before, marked = (part.decode(errors="replace") for part in (line[:column], line[column:][:length]))
        text = line.decode(errors="replace")
        chain.append(Diagnostic(file, number, len(before) + 1, message, text, max(1, len(marked)), severity))
        if not place:
            break
        message, severity = cause, "note"
    notes, half = chain[1:], _SHOWN_EXPANSIONS // 2
    skipped = len(notes) - _SHOWN_EXPANSIONS
    if skipped > 1:
        notes[half:-half] = [notes[half]._replace(message=f"and {skipped} more expansions", source="")]
    return chain[0]._replace(notes=tuple(notes))


def collect(reader: _reader.Reader, codec: Codec | None, names: Collection[str] = ()) -> list[Diagnostic]:
    """Everything that the reader has recorded, in the order of the source, each once.

    `names` are all that the source has declared.
    """
    found: dict[Diagnostic, int] = {}
    for place, message, is_error, failure, evaluated, declared in reader.problems():
        if failure is not None and codec:
            line = message
            message = _undeclared(line, failure, names) or _why_refused(
                reader, codec, line, failure, evaluated
            )
        diagnostic = describe(reader, place, message, "error" if is_error else "warning")
        cause = _unsubstituted(diagnostic) or _maxas_notation(diagnostic)
        outermost = (diagnostic, *diagnostic.notes)[-1]
        if declared:
            diagnostic = with_declaration(reader, diagnostic, declared)
        found[diagnostic._replace(message=cause or message)] = outermost.line
    return sorted(found, key=found.__getitem__)


def with_declaration(reader: _reader.Reader, diagnostic: Diagnostic, declared: int) -> Diagnostic:
    """Adds a note that shows where the name which it is about was declared."""
    note = describe(reader, declared, "the name is declared here", "note")
    return diagnostic._replace(notes=(*diagnostic.notes, note._replace(notes=())))


def _undeclared(line: str, failure: Failure, names: Collection[str]) -> str:
    """The cause, in a source that uses names, where an operand is a word that means nothing."""
    word = line[failure.start : failure.end].removesuffix(".64")
    before = line[: failure.start].rstrip()
    is_operand = before.endswith((",", "[", "@", "!", "-", "|")) or len(before.split("]")[-1].split()) == 1
    looks_physical = re.fullmatch(r"(?i:U?R|U?P|[vsa])\d+|[A-Z_0-9]+|vcc\w*|exec\w*|m0|off|null", word)
    if not names or failure.kind == "mnemonic" or not word.isidentifier() or before.endswith("."):
        return ""
    if not is_operand or looks_physical:
        return ""
    if word in names:
        return (
            f"{word} is declared, but not for this line; a name lasts from its declaration to its block's end"
        )
    return f"{word} is not declared{nearest(word, names) or f'; add a line such as `.reg {word}`'}"


def _why_refused(reader: _reader.Reader, codec: Codec, line: str, failure: Failure, evaluated: str) -> str:
    from gpuasm.isa import advice

    if failure.kind == "mnemonic":
        word = line[failure.start : failure.end]
        macros = [name for name in reader.known_names() if word and name[:1] != "."]
        if word in macros:
            return f"{word} is a macro, so it must be defined before this line and start its statement"
        if hint := nearest(word, macros):
            return f"unknown instruction or macro '{word}'{hint}"
    message = codec.explain(line, failure, evaluated) or advice.message(codec, line, failure)
    if evaluated != line and failure.kind in ("value", "rule"):
        message += f"\n  with its values, this is: {printable(evaluated)}"
    return message


def _unsubstituted(diagnostic: Diagnostic) -> str:
    """The cause of an error in an expansion that is at text which substitution should have replaced."""
    if diagnostic.severity != "error" or not any("expansion" in note.message for note in diagnostic.notes):
        return ""
    start, code = diagnostic.column - 1, re.split(r"""["';]|/[/*]""", diagnostic.source)[0]
    left = re.search(r"\\[A-Za-z_][\w.$]*", code)
    if left and left.start() < start + diagnostic.length and start < left.end():
        return f"{left[0]} names no parameter; where text follows a parameter's name, end the name with \\()"
    if re.match(r"%[\w.(]", code[start:]):
        return "%expression passes a value only in the arguments of a macro, after .altmacro"
    return ""


def _maxas_notation(diagnostic: Diagnostic) -> str:
    """Our prefix for a line that has the control code of maxas or turingas, which count barriers from 1."""
    found = _MAXAS_CONTROL.match(diagnostic.source)
    if not found or diagnostic.severity != "error":
        return ""
    mask = 0 if found["wait"] == "--" else int(found["wait"], 16)
    waits = "".join(str(number) if mask >> number & 1 else "-" for number in range(6))
    read, write = (
        barrier if barrier == "-" else int(barrier) - 1 for barrier in found.group("read", "write")
    )
    prefix = f"[B{waits}:R{read}:W{write}:{found['yields'].upper()}:S{int(found['stall'], 16):02}]"
    return f"{found['code']} is the notation of maxas and turingas; here it is written {prefix}"


def nearest(word: str, known: Iterable[str]) -> str:
    """A "did you mean" to end a message with, or "" if nothing is near."""
    from difflib import get_close_matches

    matches = get_close_matches(word[:100], list(known), n=1, cutoff=0.8)
    return f"; did you mean {matches[0]}?" if matches else ""
