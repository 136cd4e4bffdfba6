"""Names the kinds of file that are easily taken for a module or a source, so that an error can say so."""

import os
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from typing import NamedTuple

#: Only so many bytes of a file are looked at.
HEAD_SIZE = 1 << 16


class Foreign(NamedTuple):
    what: str
    #: What to do about it.
    advice: str

    def __str__(self) -> str:
        return f"this is {self.what}; {self.advice}"


_COMPILE_FIRST = "gpuasm needs machine code, so compile it first"
_PTX = Foreign("PTX", "gpuasm needs machine code, so use a cubin, or make one with ptxas")
_LLVM_IR = Foreign("LLVM IR", _COMPILE_FIRST)
_C_SOURCE = Foreign("C or C++ source", _COMPILE_FIRST)
_UTF16 = Foreign("UTF-16, not UTF-8 text", "save it as UTF-8")

_BY_MAGIC = {
    b"BC\xc0\xde": Foreign("LLVM bitcode", _COMPILE_FIRST),
    b"\x93NUMPY": Foreign("a NumPy array", "give it to `gpuasm run` after the kernel's file"),
}
_C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cl", ".cu", ".cuh", ".hip", ".hpp")
#: A hand-written kernel may quote any of the languages below in a comment.
_COMMENT = rb"(?s)/\*.*?(\*/|\Z)|(//|;|#)[^\n]*"
_BY_TEXT = {
    rb"\A\s*\.version\s+\d+\.\d+\s+\.target\s": _PTX,
    rb"(?m)^(source_filename =|target (triple|datalayout) =|define .*@)": _LLVM_IR,
    rb"(?m)\b__global__\s|^(__)?kernel\s+void\s": _C_SOURCE,
}


def recognise(data: bytes | memoryview, path: str) -> Foreign | None:
    """None for a module, for a source that gpuasm reads, and for any kind that is not listed here."""
    head = bytes(data[:HEAD_SIZE])
    for magic, kind in _BY_MAGIC.items():
        if head.startswith(magic):
            return kind
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and 0 in head:
        return _UTF16
    if not head or 0 in head.rstrip(b"\0"):
        return None
    code = re.sub(_COMMENT, b"", head.removeprefix(BOM_UTF8))
    if is_gpu_source(code):
        return None
    for pattern, kind in _BY_TEXT.items():
        if re.search(pattern, code):
            return kind
    return _C_SOURCE if os.path.splitext(path)[1] in _C_SUFFIXES else None


def is_gpu_source(data: bytes | memoryview) -> bool:
    """Whether it starts as the source of a module does."""
    head = bytes(data[:HEAD_SIZE]).removeprefix(BOM_UTF8)
    directive = rb"(?im)^[ \t]*\.(gpuasm|amdgcn_target|kernel)[ \t]"
    return 0 not in head and re.search(directive, head) is not None


def is_plain_text(data: bytes) -> bool:
    """Whether it starts with lines of printable ASCII, as machine code hardly can."""
    return re.match(rb"[ -~\t\r\n]{32}", data) is not None
