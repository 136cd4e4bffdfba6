"""String tables in source. A table lists its strings only if the names in use do not give it back."""

from collections.abc import Iterator
from itertools import accumulate, groupby

from gpuasm.elf.records import encode_name
from gpuasm.exact.data import INDENT
from gpuasm.source.statement import Statement, quote_bytes

_LINE_COLUMNS = 100
_PLAIN_BYTES = bytes(range(32, 127)).translate(None, b'"\\') + b"\0"
_MIN_RUN = 2  # strings that share a suffix, or are empty, and so get a line of their own
_MAX_SEARCHED_BYTES = 1 << 28


class Strings:
    """A table that starts as `listed`, and gains at its end each name that it does not hold."""

    def __init__(self, listed: bytes) -> None:
        self._listed, self.data = listed, bytearray(listed)
        entries = listed.split(b"\0")[:-1]
        starts = list(accumulate([len(entry) + 1 for entry in entries], initial=0))[:-1]
        self._offsets = dict(zip(reversed(entries), reversed(starts), strict=True))
        self._searches = _MAX_SEARCHED_BYTES // (len(listed) or 1)

    def listed_offset(self, name: str) -> int | None:
        """The name's first entry, or else the first that ends with it."""
        raw = encode_name(name)
        offset = self._offsets.get(raw)
        if offset is None and self._searches > 0:
            self._searches -= 1
            found = self._listed.find(raw + b"\0")
            if found >= 0:
                offset = self._offsets[raw] = found
        return offset

    def first_entries(self) -> set[int]:
        """The offset of each entry that repeats no earlier one."""
        return set(self._offsets.values())

    def offset(self, name: str, wanted: int | None = None) -> int:
        """`wanted` if the name is listed there; else its `listed_offset`, or that of a new entry."""
        found = self.listed_offset(name)
        if wanted is not None and self._listed.startswith(encode_name(name) + b"\0", wanted):
            return wanted
        if found is not None or not (name or self.data):
            return found or 0
        if self.data[-1:] != b"\0":
            self._offsets.setdefault(b"", len(self.data))
            self.data.append(0)
        found = self._offsets[encode_name(name)] = len(self.data)
        self.data += encode_name(name) + b"\0"
        return found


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


def read_strings(statement: Statement) -> bytes:
    """The bytes of `.strings "a", "b"[, suffix="c"]`."""
    strings, end = [statement.string()], b"\0"
    while statement.accept(","):
        if statement.accept("suffix"):
            statement.expect("=")
            end = statement.string() + end
            break
        strings.append(statement.string())
    return end.join(strings) + end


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
