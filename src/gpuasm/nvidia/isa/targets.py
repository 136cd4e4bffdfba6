"""The NVIDIA targets by name, and the table that each one uses."""

from __future__ import annotations

import os
from functools import cache, cached_property
from typing import TYPE_CHECKING

from gpuasm.errors import TargetError, printable
from gpuasm.isa import _engine
from gpuasm.isa.codec import Codec, Naming, RegisterFile, Registers

if TYPE_CHECKING:
    from gpuasm.isa.notation import Notation

TABLES = os.path.join(os.path.dirname(__file__), "tables")

#: Each processor's table and the suffixes of its variants. nvdisasm reads a processor's variants alike,
#: and also the processors that share a table here; the solver checks both.
PROCESSORS = {
    "sm_70": ("sm_70", ""),
    "sm_72": ("sm_72", ""),
    "sm_75": ("sm_75", ""),
    "sm_80": ("sm_80", ""),
    "sm_86": ("sm_86", ""),
    "sm_87": ("sm_86", ""),
    "sm_88": ("sm_86", ""),
    "sm_89": ("sm_89", ""),
    "sm_90": ("sm_90", "a"),
    "sm_100": ("sm_100", "af"),
    "sm_101": ("sm_110", "af"),
    "sm_103": ("sm_103", "af"),
    "sm_107": ("sm_107", "af"),
    "sm_110": ("sm_110", "af"),
    "sm_120": ("sm_120", "af"),
    "sm_121": ("sm_120", "af"),
}

#: The name of each target's table.
TARGETS = {
    name + variant: table for name, (table, variants) in PROCESSORS.items() for variant in ("", *variants)
}


class _Codec(Codec):
    def explain(self, line: str, failure: _engine.Failure, evaluated: str) -> str:
        from gpuasm.nvidia.isa.advice import reason

        return reason(self, line, failure, evaluated)

    @cached_property
    def notation(self) -> Notation:
        from gpuasm.nvidia.isa import notation

        return notation

    @cached_property
    def naming(self) -> Naming:
        # A stand-in must not be the descriptor that an access takes by default, UR4.
        general, uniform = RegisterFile("R", 255, 8), RegisterFile("UR", 255, 4, lowest=8)
        files = general, uniform, RegisterFile("P", 7, 1), RegisterFile("UP", 7, 1)
        kinds = {".reg": ("R", 1), ".ureg": ("UR", 1), ".pred": ("P", 1), ".upred": ("UP", 1)}
        return Naming(files, kinds, ("RZ", "URZ", "PT", "UPT", "PR", "UPR"))

    def registers(self, code: bytes) -> Registers:
        from gpuasm.nvidia.isa.registers import registers

        return registers(self, code)


def canonical(name: str) -> str:
    """`sm_90a` for `sm_90a`, `SM90a` or `compute_90a`."""
    spelt = name.strip().lower()
    target = "sm_" + spelt.removeprefix("compute").removeprefix("sm").removeprefix("_")
    if target not in TARGETS or not spelt.startswith(("sm", "compute")):
        from difflib import get_close_matches

        nearest = ", ".join(get_close_matches(target, TARGETS, cutoff=0))
        oldest, *_, newest = PROCESSORS
        raise TargetError(
            f"unknown NVIDIA target '{printable(name)}'; the nearest are {nearest}, of {oldest} to {newest}"
        )
    return target


def processor(target: str) -> str:
    """`sm_90` for `sm_90a`."""
    return target.rstrip("af")


def generation(target: str) -> int:
    """90 for `sm_90a`."""
    return int(processor(target).removeprefix("sm_"))


def table_path(target: str) -> str:
    return os.path.join(TABLES, f"{TARGETS[target]}.jsonl")


def tables() -> dict[str, str]:
    """The table file of each target that has been solved."""
    return {target: table_path(target) for target in TARGETS if os.path.exists(table_path(target))}


def names() -> list[str]:
    return list(tables())


@cache
def codec(name: str, features: str = "") -> Codec:
    target = canonical(name)
    if features.strip():
        raise TargetError(f"{target} has no features; remove '{printable(features)}'")
    if not os.path.exists(table_path(target)):
        raise TargetError(f"{target} has no table yet; make one with: gpuasm solve --arch {target}")
    return _Codec(target, table_path(target), siblings=tables)
