"""Packs a kernel's arguments, and gives each buffer among them an address."""

import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from gpuasm.emulator.launch import FIRST_ARGUMENT, Region
from gpuasm.errors import LaunchError
from gpuasm.host.cuda import Gpu
from gpuasm.program.routine import Routine

POINTER_BYTES = 8
#: Buffers lie this far apart, so that no 32-bit index, even of 16-byte items, reaches from one to another.
_SPACING = 1 << 37
#: The names of a structure's fields, in the `format` of a memoryview.
_FIELD_NAMES = re.compile(":[^:]*:")
_FLOATS = {2: "<e", 4: "<f", 8: "<d"}


class Opaque(ABC):
    """An argument whose bytes depend on the device, and on where its buffers lie there."""

    alignment = 64

    @abstractmethod
    def __kernel_bytes__(self, address_of: Callable[[object], int], gpu: Gpu | None) -> bytes:
        """The bytes to pass. `gpu` is None for the emulator."""


class Buffers:
    """The regions of the emulator's memory that arguments point to."""

    def __init__(self) -> None:
        self.regions: list[Region] = []

    def place(self, name: str, data: memoryview) -> int:
        address = FIRST_ARGUMENT + _SPACING * len(self.regions)
        self.regions.append(Region(name, address, data, not data.readonly))
        return address


def pack(
    kernel: Routine,
    arguments: Sequence[object],
    place: Callable[[str, memoryview], int],
    gpu: Gpu | None = None,
) -> bytes:
    """The explicit parameters. `place` gives an address to each buffer, from its name and bytes."""
    parameters = kernel.parameters
    if len(arguments) != len(parameters):
        sizes = ", ".join(str(parameter.size) for parameter in parameters)
        wanted = f"{len(parameters)} argument{'' if len(parameters) == 1 else 's'}"
        if sizes:
            wanted += f" (of {sizes} bytes)"
        raise LaunchError(f"{kernel.name} takes {wanted}, not {len(arguments)}")
    packed = bytearray(max((parameter.offset + parameter.size for parameter in parameters), default=0))
    packer = _Packer(place, gpu)
    for number, (argument, parameter) in enumerate(zip(arguments, parameters, strict=True)):
        data = packer.argument(f"argument {number}", argument, parameter.size)
        packed[parameter.offset : parameter.offset + parameter.size] = data
    return bytes(packed)


class _Packer:
    def __init__(self, place: Callable[[str, memoryview], int], gpu: Gpu | None) -> None:
        self._place, self._gpu = place, gpu
        #: By the `id` of each buffer, so that one that is passed twice has one address.
        self._addresses: dict[int, int] = {}

    def argument(self, name: str, argument: object, size: int) -> bytes:
        if isinstance(argument, tuple):
            data = self._structure(name, argument)
            if len(data) > size:
                raise LaunchError(f"{name} has {len(data)} bytes, but its parameter has {size}")
            return data.ljust(size, b"\0")
        if isinstance(argument, Opaque):
            argument = self._encoded(name, argument)
            if size == POINTER_BYTES:
                return self._place(name, memoryview(argument)).to_bytes(POINTER_BYTES, "little")
            if len(argument) != size:
                raise LaunchError(f"{name} has {len(argument)} bytes, but its parameter has {size}")
        value = _by_value(name, argument, size)
        if value is not None:
            return value
        return self._address(name, argument, size).to_bytes(POINTER_BYTES, "little")

    def _structure(self, name: str, members: tuple[Any, ...]) -> bytes:
        """Each member is aligned as in C. `bytes` are not, so they can be padding."""
        data = b""
        for index, member in enumerate(members):
            label = f"member {index} of {name}"
            if isinstance(member, int | float | tuple):
                raise LaunchError(f"{label} has no size; give bytes, an array or a NumPy scalar")
            if isinstance(member, Opaque):
                part, alignment = self._encoded(label, member), member.alignment
            elif isinstance(member, bytes):
                part, alignment = member, 1
            else:
                alignment = member.nbytes if _is_numpy_scalar(member) else POINTER_BYTES
                part = self.argument(label, member, alignment)
            data += bytes(-len(data) % alignment) + part
        return data

    def _encoded(self, name: str, argument: Opaque) -> bytes:
        return argument.__kernel_bytes__(
            lambda array: self._address(f"the array of {name}", array), self._gpu
        )

    def _address(self, name: str, argument: object, size: int = POINTER_BYTES) -> int:
        if id(argument) not in self._addresses or size != POINTER_BYTES:
            self._addresses[id(argument)] = self._place(name, _buffer(name, argument, size))
        return self._addresses[id(argument)]


def _is_numpy_scalar(argument: Any) -> bool:
    return getattr(argument, "shape", None) == () and memoryview(argument).readonly


def _by_value(name: str, argument: Any, size: int) -> bytes | None:
    """The bytes of an argument that is passed by value, or None for a buffer."""
    if _is_numpy_scalar(argument) or isinstance(argument, bytes):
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


def _buffer(name: str, argument: Any, size: int) -> memoryview:
    try:
        view = memoryview(argument)
    except (TypeError, ValueError):
        raise LaunchError(
            f"{name} is of type {type(argument).__name__}; give a number, bytes or an array"
        ) from None
    if size != POINTER_BYTES:
        raise LaunchError(f"{name} is an array, but its parameter has {size} bytes and is no pointer")
    if "O" in _FIELD_NAMES.sub("", view.format):
        raise LaunchError(f"{name} holds Python objects, which a kernel cannot use")
    if not view.c_contiguous:
        raise LaunchError(f"{name} is not contiguous in C order; pass numpy.ascontiguousarray() of it")
    return view.cast("B") if view.nbytes else memoryview(bytearray())
