"""Tensor maps: the 128 bytes that tell `UTMALDG` and its like about an array.

The fields lie where ptxas puts them for `tensormap.replace`, so maps that a kernel makes for itself work too.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gpuasm.emulator import effects
from gpuasm.emulator.arguments import Opaque
from gpuasm.emulator.effects import Space
from gpuasm.emulator.matrices import U4, U8, U16
from gpuasm.emulator.values import BF16, F16, F32, F64, I32, I64, U32, U64, Type, Value, join
from gpuasm.errors import LaunchError
from gpuasm.host.cuda import Gpu

_SIZE, _ALIGNMENT, _USED = 128, 64, 64
_MOST_RANK, _LARGEST_BOX, _LARGEST_STEP = 5, 256, 8


class Kind(NamedTuple):
    """A type of element. An item is one element, or 16 that are narrower than a byte."""

    name: str
    type: Type
    item_bytes: int
    #: What an item takes in shared memory.
    item_pitch: int


#: By their number in a map.
KINDS = [
    Kind("uint8", U8, 1, 1),
    Kind("uint16", U16, 2, 2),
    Kind("uint32", U32, 4, 4),
    Kind("int32", I32, 4, 4),
    Kind("uint64", U64, 8, 8),
    Kind("int64", I64, 8, 8),
    Kind("float16", F16, 2, 2),
    Kind("float32", F32, 4, 4),
    Kind("float32_ftz", F32, 4, 4),
    Kind("float64", F64, 8, 8),
    Kind("bfloat16", BF16, 2, 2),
    Kind("16u4_align8b", U4, 8, 8),
    Kind("16u4_align16b", U4, 8, 16),
    Kind("16u6_align16b", U8, 12, 16),
]
FLUSHING, FIRST_PACKED = 8, 11
#: Each 16 bits outside the array, if the map asks for NaNs. It makes one in every format.
NAN_FILL = 0x7FF7

#: The lowest bit and the width of each field. Sizes and steps are stored less one, and strides over 16.
_FIELDS: dict[str | tuple[str, int], tuple[int, int]] = {
    "rank": (68, 3),
    "kind": (71, 4),
    "interleave": (75, 2),
    "swizzle": (77, 2),
    "fills_nan": (79, 1),
    "rounds": (80, 1),
    "atomicity": (83, 2),
    **{("stride", axis): (64 + 32 * axis, 32) for axis in range(1, _MOST_RANK)},
    **{("stride_top", axis): (220 + 4 * axis, 4) for axis in range(1, _MOST_RANK)},
    **{("last", axis): (256 + 32 * axis, 32) for axis in range(_MOST_RANK)},
    **{("step", axis): (416 + 3 * axis, 3) for axis in range(_MOST_RANK)},
    **{("box", axis): (440 + 8 * axis, 8) for axis in range(_MOST_RANK)},
}

#: The names of the driver's enumerations, in its order.
_DATA_TYPES = [
    *["uint8", "uint16", "uint32", "int32", "uint64", "int64", "float16", "float32", "float64", "bfloat16"],
    *["float32_ftz", "tfloat32", "tfloat32_ftz", "16u4_align8b", "16u4_align16b", "16u6_align16b"],
]
_INTERLEAVES = ["none", "16b", "32b"]
_SWIZZLES = ["none", "32b", "64b", "128b", "128b_atom_32b", "128b_atom_32b_flip_8b", "128b_atom_64b"]
_PROMOTIONS = ["none", "l2_64b", "l2_128b", "l2_256b"]
_FILLS = ["none", "nan_request_zero_fma"]

Choice = str | int


class Fields:
    """The map at an address, as an instruction reads it."""

    def __init__(self, address: Value) -> None:
        self._words = effects.load(Space.GLOBAL, address, 16, _ALIGNMENT)
        for offset in range(16, _USED, 16):
            self._words += effects.load(Space.GLOBAL, address + offset, 16)
        self.address = join(*self._words[:2])

    def __getitem__(self, name: str | tuple[str, int]) -> Value:
        lowest, width = _FIELDS[name]
        return self._words[lowest // 32].field(lowest % 32, width)


class TensorMap(Opaque):
    """Describes an array to a kernel's tensor copies. It takes the arguments of `cuTensorMapEncodeTiled`.

    `global_address` is the array itself. Dimensions start with the innermost, and `global_strides` has the
    bytes of the others. A choice is the driver's number, or the end of its name, such as `"float16"` or
    `"128B"`. Raises `LaunchError` for what the driver would refuse.
    """

    def __init__(
        self,
        data_type: Choice,
        rank: int,
        global_address: Any,
        global_dim: Sequence[int],
        global_strides: Sequence[int],
        box_dim: Sequence[int],
        element_strides: Sequence[int] | None = None,
        interleave: Choice = "none",
        swizzle: Choice = "none",
        l2_promotion: Choice = "none",
        oob_fill: Choice = "none",
    ) -> None:
        if rank not in range(1, _MOST_RANK + 1):
            raise LaunchError(f"rank is {rank!r}; give a whole number from 1 to {_MOST_RANK}")
        self._rank = rank = int(rank)
        self._array = global_address
        self._dimensions = _numbers("global_dim", global_dim, rank, 1, 1 << 32)
        self._strides = _numbers("global_strides", global_strides, rank - 1, 0, (1 << 40) - 1)
        self._box = _numbers("box_dim", box_dim, rank, 1, _LARGEST_BOX)
        steps = [1] * rank if element_strides is None else element_strides
        self._steps = _numbers("element_strides", steps, rank, 1, _LARGEST_STEP)
        self._data_type = _chosen("data_type", data_type, _DATA_TYPES)
        self._interleave = _chosen("interleave", interleave, _INTERLEAVES)
        self._swizzle = _chosen("swizzle", swizzle, _SWIZZLES)
        self._promotion = _chosen("l2_promotion", l2_promotion, _PROMOTIONS)
        self._fill = _chosen("oob_fill", oob_fill, _FILLS)
        name = _DATA_TYPES[self._data_type]
        self._rounds = name.startswith("tfloat")
        self._kind = [kind.name for kind in KINDS].index(name.removeprefix("t"))
        self._require_consistent()

    def __kernel_bytes__(self, address_of: Callable[[object], int], gpu: Gpu | None) -> bytes:
        address = address_of(self._array)
        if gpu is None:
            return self._for_emulator(address)
        shape = self._dimensions, self._strides or [0], self._box, self._steps
        choices = self._interleave, self._swizzle, self._promotion, self._fill
        return gpu.tensor_map(self._data_type, address, shape, choices)

    def _require_consistent(self) -> None:
        kind = KINDS[self._kind]
        row_bytes = self._box[0] * kind.item_pitch / (16 if self._kind >= FIRST_PACKED else 1)
        span = 16 << min(self._swizzle, 3)
        if any(stride % 16 for stride in self._strides):
            raise LaunchError(f"global_strides is {self._strides}; each must be a multiple of 16 bytes")
        if not self._interleave and row_bytes % 16:
            raise LaunchError(f"box_dim[0] makes {row_bytes:g} bytes; it must make a multiple of 16")
        if not self._interleave and self._swizzle and row_bytes > span:
            raise LaunchError(f"box_dim[0] makes {row_bytes:g} bytes, but the swizzle spans only {span}")
        if self._interleave and self._rank < 3:
            raise LaunchError("an interleaved tensor map needs a rank of at least 3")
        if self._fill and kind.type.kind != "float":
            raise LaunchError(f"oob_fill asks for NaNs, which {kind.name} does not have")

    def _for_emulator(self, address: int) -> bytes:
        values: dict[str | tuple[str, int], int] = {
            "rank": self._rank - 1,
            "kind": self._kind,
            "interleave": self._interleave,
            "swizzle": min(self._swizzle, 3),
            "atomicity": max(self._swizzle - 3, 0),
            "fills_nan": self._fill,
            "rounds": self._rounds,
        }
        for axis, stride in enumerate(self._strides, 1):
            values["stride_top", axis], values["stride", axis] = divmod(stride >> 4, 1 << 32)
        for name, sizes in (("last", self._dimensions), ("box", self._box), ("step", self._steps)):
            for axis, size in enumerate(sizes):
                values[name, axis] = size - 1
        bits = address | sum(value << _FIELDS[name][0] for name, value in values.items())
        return bits.to_bytes(_SIZE, "little")


def _numbers(name: str, given: Sequence[int], count: int, least: int, most: int) -> list[int]:
    try:
        numbers = [operator.index(each) for each in given]
    except TypeError:
        numbers = [-1]
    if len(numbers) != count or not all(least <= number <= most for number in numbers):
        raise LaunchError(f"{name} is {given!r}; give a sequence of {count}, each from {least} to {most}")
    return numbers


def _chosen(name: str, given: Choice, names: Sequence[str]) -> int:
    if isinstance(given, int) and 0 <= given < len(names):
        return int(given)
    if str(given).lower() not in names:
        raise LaunchError(f"{name} is {given!r}; give one of {', '.join(names)}")
    return names.index(str(given).lower())
