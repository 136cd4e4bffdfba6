"""The little that gpuasm reads of PTX: its target, and the parameters of its kernels."""

import re

from gpuasm.errors import FormatError

_COMMENT = re.compile(rb"//[^\n]*|/\*(?:.*?\*/|.*)|\"[^\"\n]*\"", re.DOTALL)
_TARGET = re.compile(rb"^[ \t]*\.target[ \t]+(\w+)", re.MULTILINE)
_KERNEL = re.compile(rb"\.entry\s+([\w$%]+)\s*(?:\(([^()]*)\))?")
_TYPE = re.compile(rb"\.[bsuf](8|16|32|64|128)\b")
_ALIGNMENT = re.compile(rb"\.align\s+(\d{1,9})")
_LENGTH = re.compile(rb"\[\s*(\d{1,9})\s*\]")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")


def target(text: bytes) -> str:
    found = _TARGET.search(text)
    return found[1].decode() if found else ""


def kernels(text: bytes) -> dict[str, list[tuple[int, int]]]:
    """The offset and the size of each parameter, by kernel."""
    code = _COMMENT.sub(b" ", text)
    return {name.decode(): _parameters(declarations) for name, declarations in _KERNEL.findall(code)}


def _parameters(declarations: bytes) -> list[tuple[int, int]]:
    parameters = []
    offset = 0
    for declaration in declarations.split(b","):
        element = _TYPE.search(declaration)
        if not element:
            continue
        element_size = int(element[1]) // 8
        # An alignment after the type is that of what a pointer points to.
        stated = _ALIGNMENT.search(declaration, 0, element.start())
        alignment = max(element_size, int(stated[1]) if stated else 0)
        length = _LENGTH.search(declaration)
        size = element_size * int(length[1]) if length else element_size
        offset += -offset % alignment
        parameters.append((offset, size))
        offset += size
    return parameters


def require_ascii(text: bytes, path: str) -> None:
    """Refuses the bytes that ptxas would."""
    zero = text.find(0)
    if zero >= 0:
        raise FormatError(f"{path}: offset {zero:#x}: PTX cannot hold a zero byte; save it as ASCII")
    found = _NOT_ASCII.search(text)
    if found:
        at = found.start()
        line, column = text.count(b"\n", 0, at) + 1, at - text.rfind(b"\n", 0, at)
        problem = f"byte {text[at]:#x} is not ASCII, which ptxas refuses even in a comment or a string"
        raise FormatError(f"{path}:{line}:{column}: {problem}")
