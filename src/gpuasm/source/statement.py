"""One directive, as the handler that parses its arguments sees it."""

from typing import NamedTuple, NewType

from gpuasm.source import _reader

#: A stretch of a source line, with the includes and macro expansions that led to it.
Place = NewType("Place", int)
NOWHERE = Place(0)

#: `SourceError(place, message)`. A handler raises it to give up on its statement; reading goes on.
SourceError = _reader.SourceError


class Expression(NamedTuple):
    """An expression to evaluate later. `.` and assigned symbols keep the values that they had when read."""

    handle: int
    place: Place


class Statement:
    """A directive's `name`, in lower case, and a cursor over its arguments, which hold no comments.

    Each method skips white space, and raises `SourceError` where the text is not what it reads.
    Arguments that a handler leaves unread are an error.
    """

    __slots__ = ("_cursor", "_reader", "name", "place")

    def __init__(self, reader: _reader.Reader, cursor: _reader.Cursor) -> None:
        self._reader, self._cursor = reader, cursor
        self.name = cursor.name().lower()
        self.place = Place(cursor.last_place())

    @property
    def last(self) -> Place:
        """The place of the argument that was read last."""
        return Place(self._cursor.last_place())

    def error(self, message: str) -> SourceError:
        """An error to raise about the argument that was read last, or else about the directive."""
        return SourceError(self.last, message)

    def at_end(self) -> bool:
        return self._cursor.at_end()

    def peek(self) -> str:
        """The next character, or "" at the end."""
        return self._cursor.peek()

    def accept(self, token: str) -> bool:
        """Skips `token` if it is next. A token that ends in a letter matches only a whole word."""
        return self._cursor.accept(token)

    def expect(self, token: str) -> None:
        self._cursor.expect(token)

    def finish(self) -> None:
        """Fails if any text is left."""
        self._cursor.finish()

    def symbol(self) -> str:
        """A name: bare, of letters, digits, `_`, `.` and `$`, or any text in double quotes."""
        return self._cursor.name()

    def word(self) -> str:
        """A quoted string, or else everything up to a comma or white space: `gfx90a:xnack-`, `@function`."""
        return self._cursor.word()

    def string(self) -> bytes:
        """A string in double quotes, with C's escapes."""
        return self._cursor.string()

    def rest(self) -> str:
        return self._cursor.rest()

    def integer(self, low: int = -(1 << 63), high: int = (1 << 64) - 1) -> int:
        """An expression whose value is known by now, and lies from `low` to `high` inclusive.

        Arithmetic is signed and 64 bits wide; with `low` of 0 and `high` past 2**63, the result is unsigned.
        """
        value = self._reader.integer(self._cursor)
        if low >= 0 and high >= 1 << 63:
            value %= 1 << 64
        if not low <= value <= high:
            raise self.error(f"{value} is out of range; {self.name} takes {low} to {high}")
        return value

    def expression(self) -> Expression:
        """An expression that may use labels and symbols which are defined further on."""
        return Expression(self._reader.expression(self._cursor), self.last)


def quote(name: str) -> str:
    """`name` as source spells it, so that `Statement.symbol` and expressions read it back."""
    bare = name.replace(".", "_").replace("$", "_")
    if bare.isascii() and bare.isidentifier() and name != "." and not (name[0] == "." and name[1].isdigit()):
        return name
    return quote_bytes(name.encode(errors="surrogateescape"))


def quote_bytes(data: bytes) -> str:
    """`data` as a string that `Statement.string` and `.ascii` read back."""
    return '"' + data.decode("latin-1").translate(_ESCAPES) + '"'


_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))}
_ESCAPES |= {ord('"'): '\\"', ord("\\"): "\\\\", ord("\n"): "\\n", ord("\t"): "\\t"}
