"""Picks functions and targets by name."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from gpuasm.errors import Error, printable


def matches(name: str, globs: Sequence[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


def no_kernel_error(globs: Sequence[str]) -> Error:
    wanted = printable(" or ".join(globs))
    return Error(f"no kernel matches {wanted}; `gpuasm ls --kernels` lists them, and *NAME* matches a part")
