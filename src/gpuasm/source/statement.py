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


class Statement(_reader.Statement):
    """`_reader.pyi` has the methods that read arguments. Those that a handler leaves unread are an error."""

    __slots__ = ()
    place: Place
    #: The place of the argument that was read last.
    last: Place

    def error(self, message: str) -> SourceError:
        """An error to raise about the argument that was read last, or else about the directive."""
        return SourceError(self.last, message)

    def expression(self) -> Expression:
        """An expression that may use labels and symbols which are defined further on."""
        return Expression(self.store_expression(), self.last)


def quote(name: str) -> str:
    """`name` as source spells it, so that `Statement.symbol` and expressions read it back."""
    raw = name.encode(errors="surrogateescape")
    is_bare = raw.removeprefix(b".")[:1] not in _NO_STARTS and not raw.translate(None, _NAME_BYTES)
    return name if is_bare else quote_bytes(raw)


def quote_bytes(data: bytes) -> str:
    """`data` as a string that `Statement.string` and `.ascii` read back."""
    return '"' + data.decode("latin-1").translate(_ESCAPES) + '"'


_DIGITS, _LETTERS = b"0123456789", bytes(range(ord("a"), ord("z") + 1))
_NAME_BYTES = _DIGITS + _LETTERS + _LETTERS.upper() + b"_.$"
#: A name that starts so, with or without a dot, would be read as a number or as the current place.
_NO_STARTS = frozenset([b"", *(bytes([digit]) for digit in _DIGITS)])
_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))}
_ESCAPES |= {ord('"'): '\\"', ord("\\"): "\\\\", ord("\n"): "\\n", ord("\t"): "\\t"}
