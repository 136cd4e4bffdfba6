"""The parameters of a kernel, as source declares them."""

from typing import NamedTuple

from gpuasm.source.diagnostics import nearest

POINTER = "ptr"
#: The size of each type of parameter, which is also its alignment.
TYPE_SIZES = {
    **{f"{kind}{bits}": bits // 8 for kind in "ui" for bits in (8, 16, 32, 64)},
    "f16": 2,
    "bf16": 2,
    "f32": 4,
    "f64": 8,
    POINTER: 8,
}
MAX_ALIGNMENT = 1024


class Parameter(NamedTuple):
    name: str
    #: Counts from the first parameter.
    offset: int
    size: int
    alignment: int
    is_pointer: bool


def unknown_type(name: str) -> str:
    known = "; a type is u8 to u64, i8 to i64, f16 to f64, bf16, ptr, or size=N, align=N"
    return f"unknown type of parameter{nearest(name, TYPE_SIZES) or known}"
