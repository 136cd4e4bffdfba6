"""Finds where a function can run past its last instruction, into padding or another function."""

import re
from bisect import bisect_left

from gpuasm.amd.binary import addresses
from gpuasm.amd.binary.bodies import padding_size
from gpuasm.amd.isa.facts import FINAL
from gpuasm.isa.codec import Codec, Scan

_STOPS = (*FINAL, "s_rfe_b64", "s_rfe_i64", "s_rfe_restore_b64")
_BRANCHES = re.compile(r"s_(c?branch|call|subvector_loop)")


def is_only_padding(code: memoryview) -> bool:
    """Without a symbol, that is no function: a linker leaves it of an object that had none."""
    return padding_size(code) == len(code)


def open_end(codec: Codec, code: memoryview, scan: Scan, address: int = 0) -> int | None:
    """The offset of an instruction that a path leaves by, or 0 if there is none at all; None if no path does.

    `code` includes the padding. `scan` was made at `address`, and need not cover that.
    """
    offsets, forms, branches = scan
    count, names = min(bisect_left(offsets, len(code) - padding_size(code)), len(forms)), codec.mnemonics
    if not count:
        return 0
    stop = offsets[count]
    targets = {at - address: target - address for at, target in branches}
    if names[forms[count - 1]] in _STOPS and not any(stop <= to <= len(code) for to in targets.values()):
        return None
    # A far jump is taken where it computes its target.
    far = {
        each.offset: each.origin + each.distance
        for each in addresses.pc_relative(codec, code, 0, scan)
        if each.distance and 0 <= each.origin + each.distance < stop
    }
    pending, seen = [0], set[int]()
    while pending:
        item = pending.pop()
        while item not in seen:
            seen.add(item)
            at, name = offsets[item], names[forms[item]]
            target = targets.get(at, -1) if _BRANCHES.match(name) else far.get(at, -1)
            if stop <= target <= len(code) or (item == count - 1 and name not in _STOPS):
                return at
            if 0 <= target < stop:
                pending.append(bisect_left(offsets, target + 1) - 1)
            item += name not in _STOPS
    return None
