"""Turns the mangled names of kernels back into C++, through the C++ runtime that the engine needs anyway."""

import ctypes
import os
import signal
import sys
from collections.abc import Sequence
from functools import cache
from typing import BinaryIO

#: Processor time for one name. Real ones take microseconds, but a short name can stand for terabytes.
_SECONDS_PER_NAME = 0.2
_MAX_TEXT_SIZE = 1 << 16


@cache
def _runtime() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libc++abi.dylib" if sys.platform == "darwin" else "libstdc++.so.6")
    except OSError:
        return None


def demangle(names: Sequence[str]) -> list[str]:
    """A name stays as it is if it is not mangled, or if the runtime is missing or cannot cope.

    The runtime has no limits of its own, so it runs in a child process.
    """
    if not any(name.startswith("_Z") for name in names):
        return list(names)
    runtime = _runtime()
    if not runtime:
        return list(names)
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.close(reader)
            _write_texts(runtime, names, os.fdopen(writer, "wb", buffering=0))
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        texts = pipe.read().split(b"\0")[:-1]
    os.waitpid(child, 0)
    texts += [b""] * (len(names) - len(texts))
    return [text.decode(errors="surrogateescape") or name for name, text in zip(names, texts, strict=True)]


def _write_texts(runtime: ctypes.CDLL, names: Sequence[str], pipe: BinaryIO) -> None:
    function = runtime["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    for name in names:
        signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS_PER_NAME)
        pointer = None
        if name.startswith("_Z"):
            pointer = function(name.encode(errors="surrogateescape"), None, None, None)
        text = ctypes.string_at(pointer) if pointer else b""
        runtime.free(ctypes.c_void_p(pointer))
        pipe.write((text if len(text) < _MAX_TEXT_SIZE else b"") + b"\0")
