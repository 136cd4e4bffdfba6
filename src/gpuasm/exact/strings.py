"""String tables in source. A table lists its strings only if the names in use do not give it back."""

from collections.abc import Iterator

from gpuasm.exact.data import INDENT
from gpuasm.source.statement import quote_bytes

_LINE_COLUMNS = 100
_PLAIN_BYTES = bytes(range(32, 127)).translate(None, b'"\\') + b"\0"
_MIN_RUN = 2  # strings that share a suffix, or are empty, and so get a line of their own


def print_strings(table: bytes) -> Iterator[str]:
    """The compiler makes several names from each function's, so a run of them has its suffix only once."""
    if table.translate(None, _PLAIN_BYTES):
        *entries, unterminated = (quote_bytes(entry)[1:-1] for entry in table.split(b"\0"))
    else:
        *entries, unterminated = table.decode().split("\0")
    suffixes = [entry[entry.rfind(".") + 1 :] for entry in entries]
    loose = 0  # the first entry that has no line yet
    for start, stop in _runs(suffixes):
        suffix, run = suffixes[start], entries[start:stop]
        if not suffix and any(run):
            continue
        yield from _rows(entries[loose:start])
        loose = stop
        if suffix:
            prefixes = '", "'.join([entry.removesuffix(suffix) for entry in run])
            yield f'{INDENT}.strings "{prefixes}", suffix="{suffix}"\n'
        else:
            yield f"{INDENT}.zero {len(run)}\n"
    yield from _rows(entries[loose:])
    if unterminated:
        yield f'{INDENT}.ascii "{unterminated}"\n'


def _runs(suffixes: list[str]) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of equal neighbours."""
    start = 0
    for stop, suffix in enumerate([*suffixes, None]):
        if stop > start and suffix != suffixes[start]:
            if stop - start >= _MIN_RUN:
                yield start, stop
            start = stop


def _rows(entries: list[str]) -> Iterator[str]:
    row = ""
    for entry in entries:
        if row and len(row) + len(entry) + len(', ""') > _LINE_COLUMNS:
            yield f"{INDENT}.strings {row}\n"
            row = ""
        row += f', "{entry}"' if row else f'"{entry}"'
    if row:
        yield f"{INDENT}.strings {row}\n"
