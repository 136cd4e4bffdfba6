"""String tables in source. A table lists its strings only if the names in use do not give it back."""

from collections.abc import Iterator
from itertools import groupby

from gpuasm.exact.data import INDENT
from gpuasm.source.statement import quote_bytes

_LINE_COLUMNS = 100
_PLAIN_BYTES = bytes(range(32, 127)).translate(None, b'"\\') + b"\0"
_MIN_RUN = 2  # strings that share a suffix, or are empty, and so get a line of their own


def print_strings(table: bytes) -> Iterator[str]:
    """The compiler makes several names from each function's, so a run of them has its suffix only once."""
    *entries, unterminated = table.split(b"\0")
    spell = quote_bytes if table.translate(None, _PLAIN_BYTES) else _quote_plain
    loose: list[str] = []
    for suffix, group in groupby(entries, _suffix):
        run = list(group)
        if len(run) < _MIN_RUN or (not suffix and any(run)):
            loose += map(spell, run)
            continue
        yield from _rows(loose)
        loose = []
        if suffix:
            prefixes = ", ".join([spell(entry[: -len(suffix)]) for entry in run])
            yield f"{INDENT}.strings {prefixes}, suffix={spell(suffix)}\n"
        else:
            yield f"{INDENT}.zero {len(run)}\n"
    yield from _rows(loose)
    if unterminated:
        yield f"{INDENT}.ascii {quote_bytes(unterminated)}\n"


def _suffix(entry: bytes) -> bytes:
    return entry[entry.rfind(b".") + 1 :]


def _quote_plain(text: bytes) -> str:
    return f'"{text.decode()}"'


def _rows(strings: list[str]) -> Iterator[str]:
    start = columns = 0
    for end, string in enumerate(strings):
        if columns and columns + len(string) > _LINE_COLUMNS:
            yield f"{INDENT}.strings {', '.join(strings[start:end])}\n"
            start, columns = end, 0
        columns += len(string) + 2
    if strings:
        yield f"{INDENT}.strings {', '.join(strings[start:])}\n"
