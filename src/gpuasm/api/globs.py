"""Picks functions and targets by name."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from gpuasm.errors import Error, printable


def matches(name: str, globs: Sequence[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


def usual_spelling(arch: str) -> str:
    """Of a target or a glob: `SM90` is `sm_90`, and a file name's `gfx90a_xnack-` is `gfx90a:xnack-`."""
    from gpuasm.amd.isa.processors import ALIASES

    spelled = re.sub(r"^(?:sm|compute)_?(?=\d)", "sm_", arch.strip().lower())
    spelled = re.sub(r"_(?=xnack|sramecc)", ":", spelled)
    return ALIASES.get(spelled, spelled)


def no_kernel_error(globs: Sequence[str], names: Iterable[str]) -> Error:
    """`names` are the kernels that there are."""
    known = list(dict.fromkeys(names))
    wanted = " or ".join(globs)
    return Error(printable(f"no kernel matches {wanted}; {_advice(globs, known)}"))


def _advice(globs: Sequence[str], names: Sequence[str]) -> str:
    from difflib import get_close_matches

    if not names:
        return "there is none here"
    for glob in globs:
        # The last word of `ns::kernel<int>(float*)`, as `ls` shows it, is a part of the mangled name.
        word = re.split(r"[<(]", glob)[0].rpartition("::")[2].strip("*")
        part = re.compile(re.escape(word), re.IGNORECASE)
        found = next(filter(None, map(part.search, names)), None) if word else None
        if found and found[0] == found.string:
            return f"did you mean {found.string}?"
        if found:
            return f"did you mean '*{found[0]}*'?"
        near = get_close_matches(word, names, n=1, cutoff=0.75)
        if near:
            return f"did you mean {near[0]}?"
    return "`gpuasm ls --kernels` lists those of a module, and '*NAME*' matches a part"
