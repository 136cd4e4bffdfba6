"""Turns the reader's places and problems into diagnostics."""

from collections.abc import Iterable
from typing import Literal

from gpuasm.isa.codec import Codec
from gpuasm.isa.errors import Diagnostic
from gpuasm.source import _reader

_SHOWN_EXPANSIONS = 8  # of a longer chain, the middle is left out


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
    if (skipped := len(notes) - _SHOWN_EXPANSIONS) > 1:
        notes[half:-half] = [notes[half]._replace(message=f"and {skipped} more expansions", source="")]
    return chain[0]._replace(notes=tuple(notes))


def collect(reader: _reader.Reader, codec: Codec | None) -> list[Diagnostic]:
    """Everything that the reader has recorded, in the order of the source, each once."""
    found = []
    for place, message, is_error, failure in reader.problems():
        if failure is not None and codec:
            from gpuasm.isa import advice

            word = message[failure.start : failure.end] if failure.kind == "mnemonic" else ""
            if hint := nearest(word, (name for name in reader.known_names() if word and name[:1] != ".")):
                message = f"unknown instruction or macro '{word}'{hint}"
            else:
                message = advice.message(codec, message, failure)
        found.append(describe(reader, place, message, "error" if is_error else "warning"))
    return sorted(dict.fromkeys(found), key=lambda diagnostic: (diagnostic, *diagnostic.notes)[-1].line)


def nearest(word: str, known: Iterable[str]) -> str:
    """A "did you mean" to end a message with, or "" if nothing is near."""
    from difflib import get_close_matches

    matches = get_close_matches(word[:100], list(known), n=1, cutoff=0.8)
    return f"; did you mean {matches[0]}?" if matches else ""
