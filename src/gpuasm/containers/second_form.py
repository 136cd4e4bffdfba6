"""Tells whether a cubin that replaces another has kept a second form of code that it no longer has.

`asm` leaves a stale second form out, but a cubin may have been patched by another tool.
"""

from gpuasm.elf.reader import Elf

_CODE, _SECOND_FORM_CODE = ".text.", ".nv.capmerc.text."


def is_stale(before: Elf, after: Elf) -> bool:
    kept = _unchanged(before, after, _SECOND_FORM_CODE)
    return bool(kept and kept - _unchanged(before, after, _CODE))


def _unchanged(before: Elf, after: Elf, prefix: str) -> set[str]:
    """The functions whose section with this prefix is the same in both."""
    names = set()
    for section in after.sections:
        old = before.find(section.name) if section.name.startswith(prefix) else None
        if old and before.contents(old) == after.contents(section):
            names.add(section.name.removeprefix(prefix))
    return names
