"""Searches through code, and through the arrays of a scan.

Items lie `stride` bytes apart. The key of one is its first two bytes: a form's number, or a SASS opcode.
"""

from array import array
from typing import TypeVar

_Record = TypeVar("_Record")

def find(items: bytes | array[int], stride: int, wanted: bytes, scale: int = 1) -> list[int]:
    """The index, times `scale`, of each item whose byte in `wanted` is not 0.

    The size of `wanted` is a power of two, and the low bits of a key pick its byte.
    """

def distinct(items: bytes | array[int], stride: int) -> list[int]:
    """Each key once, as a signed number."""

def holders(items: bytes, stride: int, place: int) -> dict[int, list[int]]:
    """For the end of each item, the offsets of the items that hold it as 32 bits from their byte `place`."""

def attributes(data: bytes, cls: type[_Record]) -> list[_Record]:
    """The records of a cubin's `.nv.info`, as named tuples of the format, code, value and payload."""

def inside_items(offsets: array[int], start: int, places: list[int]) -> list[int]:
    """The places that lie within an item, and not at its start. The items' `offsets` count from `start`."""
