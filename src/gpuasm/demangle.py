"""Turns the mangled names of kernels back into C++, through the C++ runtime that the engine needs anyway."""

import ctypes
import sys
from functools import cache

from gpuasm.elf.records import decode_name, encode_name

_MAX_NAME_SIZE = 1 << 14


@cache
def _runtime() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libc++abi.dylib" if sys.platform == "darwin" else "libstdc++.so.6")
    except OSError:
        return None


def demangle(name: str) -> str:
    """`name` itself where it is not mangled, or the machine has no C++ runtime."""
    if not name.startswith("_Z") or len(name) > _MAX_NAME_SIZE or not (runtime := _runtime()):
        return name
    function = runtime["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    if not (text := function(encode_name(name), None, None, ctypes.byref(ctypes.c_int()))):
        return name
    try:
        return decode_name(ctypes.string_at(text))
    finally:
        runtime.free(ctypes.c_void_p(text))
