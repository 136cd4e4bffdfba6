"""Packs a kernel's arguments, and gives each buffer among them an address."""

import re
import struct
from collections.abc import Callable, Sequence
from typing import Any

from gpuasm.emulator.launch import FIRST_ARGUMENT, Region
from gpuasm.errors import LaunchError
from gpuasm.program.routine import Parameter, Routine

POINTER_BYTES = 8
#: Buffers lie this far apart, so that no 32-bit index, even of 16-byte items, reaches from one to another.
_SPACING = 1 << 37
#: In the format of a buffer.
_FIELD_NAMES = re.compile(":[^:]*:")
_FLOATS = {2: "<e", 4: "<f", 8: "<d"}


class Buffers:
    """The regions of the emulator's memory that arguments point to."""

    def __init__(self) -> None:
        self.regions: list[Region] = []

    def place(self, name: str, data: memoryview) -> int:
        address = FIRST_ARGUMENT + _SPACING * len(self.regions)
        self.regions.append(Region(name, address, data, not data.readonly))
        return address


def pack(kernel: Routine, arguments: Sequence[object], place: Callable[[str, memoryview], int]) -> bytes:
    """The explicit parameters. `place` gives an address to each buffer, from its name and bytes."""
    parameters = kernel.parameters
    if len(arguments) != len(parameters):
        sizes = ", ".join(str(parameter.size) for parameter in parameters)
        wanted = f"{len(parameters)} argument{'' if len(parameters) == 1 else 's'}"
        raise LaunchError(
            f"{kernel.name} takes {wanted}{f' (of {sizes} bytes)' if sizes else ''}, not {len(arguments)}"
        )
    packed = bytearray(max((parameter.offset + parameter.size for parameter in parameters), default=0))
    addresses: dict[int, int] = {}

    for number, (argument, parameter) in enumerate(zip(arguments, parameters, strict=True)):
        name = f"argument {number}"
        data = _by_value(name, argument, parameter)
        if data is None:
            if id(argument) not in addresses:
                addresses[id(argument)] = place(name, _buffer(name, argument, parameter))
            data = addresses[id(argument)].to_bytes(POINTER_BYTES, "little")
        packed[parameter.offset : parameter.offset + parameter.size] = data
    return bytes(packed)


def _by_value(name: str, argument: Any, parameter: Parameter) -> bytes | None:
    """None for a buffer."""
    size = parameter.size
    is_numpy_scalar = getattr(argument, "shape", None) == () and memoryview(argument).readonly
    if is_numpy_scalar or isinstance(argument, bytes):
        data = memoryview(argument).tobytes()
        if len(data) != size:
            hint = "; to pass a pointer, give a bytearray or an array" if isinstance(argument, bytes) else ""
            raise LaunchError(f"{name} has {len(data)} bytes, but its parameter has {size}{hint}")
        return data
    try:
        if isinstance(argument, int):
            return argument.to_bytes(size, "little", signed=argument < 0)
        if isinstance(argument, float):
            return struct.pack(_FLOATS[size], argument)
    except (OverflowError, KeyError):
        raise LaunchError(f"{name}, {argument}, does not fit its parameter of {size} bytes") from None
    return None


def _buffer(name: str, argument: Any, parameter: Parameter) -> memoryview:
    try:
        view = memoryview(argument)
    except (TypeError, ValueError):
        raise LaunchError(
            f"{name} is of type {type(argument).__name__}; give a number, bytes or an array"
        ) from None
    if parameter.size != POINTER_BYTES:
        raise LaunchError(
            f"{name} is an array, but its parameter has {parameter.size} bytes and is no pointer"
        )
    if "O" in _FIELD_NAMES.sub("", view.format):
        raise LaunchError(f"{name} holds Python objects, which a kernel cannot use")
    if not view.c_contiguous:
        raise LaunchError(f"{name} is not contiguous in C order; pass numpy.ascontiguousarray() of it")
    return view.cast("B") if view.nbytes else memoryview(bytearray())
