"""The arguments of `gpuasm run` as NumPy values, and what it says about the arrays afterwards."""

import math
import os
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, TypeGuard

import numpy as np

from gpuasm.errors import FormatError, LaunchError, printable

Array = np.ndarray[Any, Any]

TYPES = {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for kind in "uif"
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("f", 8)
}
_MADE = re.compile(r"(random|zeros):(\d+(?:x\d+)*)(?::(\w+))?", re.ASCII | re.IGNORECASE)
_KINDS = "a number, TYPE:NUMBER, FILE.npy, random:N[:TYPE], zeros:N[:TYPE] or bytes:HEX"
_SHOWN_DIFFERENCES = 8
#: The most items that are shown from each end of an array.
_SHOWN_EDGE = 4


def is_file(text: str) -> bool:
    return text.lower().endswith(".npy")


def is_array(value: object) -> TypeGuard[Array]:
    return isinstance(value, np.ndarray)


def save(file: BinaryIO, array: Array) -> None:
    np.save(file, array)


def parse(text: str, position: int, seed: int) -> object:
    """A file is read into memory, so that the kernel cannot change it."""
    if is_file(text):
        return _load(text)
    prefix, _, rest = text.lower().partition(":")
    try:
        if made := _MADE.fullmatch(text):
            shape, type = [int(size) for size in made[2].split("x")], TYPES[(made[3] or "f32").lower()]
            return np.zeros(shape, type) if prefix == "zeros" else _random(shape, type, [seed, position])
        if prefix == "bytes":
            return bytes.fromhex(rest)
        if prefix in TYPES:
            return _scalar(rest, TYPES[prefix])
        return _number(text)
    except KeyError:
        problem = f"has an unknown type; the types are {', '.join(TYPES)}"
    except (OverflowError, FloatingPointError):
        problem = "is out of range"
    except ValueError:
        problem = "is too large" if _MADE.fullmatch(text) else f"is not {_KINDS}"
        if os.path.isfile(text):
            problem = "is a second file; give one at a time, and only .npy files as arguments"
        elif position == 0 and text.isidentifier():
            problem += "; to name a kernel, use --kernel"
    raise LaunchError(f"argument {position}, '{printable(text)}', {problem}")


def _number(text: str) -> int | float:
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    return int(text, 0) if re.match(r"[-+]?0[xXbB]", text) else float(text)


def _scalar(text: str, type: np.dtype[Any]) -> object:
    number = _number(text)
    if type.kind != "f" and isinstance(number, float):
        raise ValueError(text)
    with np.errstate(over="raise"):
        return type.type(number)


def _random(shape: list[int], type: np.dtype[Any], seed: list[int]) -> Array:
    """Floats lie evenly from -1 to 1, and integers over their whole range."""
    generator = np.random.default_rng(seed)
    if type.kind == "f":
        return generator.uniform(-1, 1, shape).astype(type)
    return generator.integers(np.iinfo(type).min, np.iinfo(type).max, shape, type, endpoint=True)


def _load(path: str) -> Array:
    with open(path, "rb") as file:
        try:
            array: Array = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise FormatError(printable(f"{path}: not an array that NumPy saved: {error}")) from None
    return np.array(array, array.dtype.newbyteorder("<"), order="C", ndmin=1)


def differing(first: Array, second: Array) -> Array:
    """The flat indices of the items whose bits differ."""
    if not first.nbytes:
        return np.zeros(0, int)
    bits = [array.reshape(-1).view(np.uint8).reshape(-1, array.itemsize) for array in (first, second)]
    return np.flatnonzero((bits[0] != bits[1]).any(axis=1))


def summary(before: Array, after: Array) -> str:
    changed = len(differing(before, after))
    if not changed:
        return f"{_shape(after)}, unchanged"
    flat = after.reshape(-1)
    shown = flat if len(flat) <= 2 * _SHOWN_EDGE else [*flat[:_SHOWN_EDGE], "...", *flat[-_SHOWN_EDGE:]]
    items = printable(" ".join(map(str, shown)))
    return f"{_shape(after)}, {changed:,} changed: {items}"


def differences(first: Array, second: Array) -> Iterator[str]:
    """How many items differ, and then the first few. Nothing if none does."""
    indices = differing(first, second)
    if not len(indices):
        return
    ours, theirs = first.reshape(-1)[indices], second.reshape(-1)[indices]
    heading = f"{_shape(first)}, {len(indices):,} differ"
    if first.dtype.kind == "f":
        with np.errstate(all="ignore"):
            distance = np.abs(ours.astype(float) - theirs).max()
        heading += f", by at most {distance:.3g}" if math.isfinite(distance) else ""
    yield heading
    for index, a, b in zip(indices[:_SHOWN_DIFFERENCES], ours, theirs, strict=False):
        place = ", ".join(map(str, np.unravel_index(index, first.shape)))
        shown = [str(a), str(b)]
        if shown[0] == shown[1]:  # two NaNs
            shown = [f"{item} (0x{item.tobytes()[::-1].hex()})" for item in (a, b)]
        yield f"  [{place}]  {shown[0]}  against  {shown[1]}"


def _shape(array: Array) -> str:
    name = next((name for name, type in TYPES.items() if type == array.dtype), printable(str(array.dtype)))
    return f"{name}[{', '.join(map(str, array.shape))}]"
