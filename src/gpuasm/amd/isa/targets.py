"""From the name of an AMD target and its features to a table and its modes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING

from gpuasm.amd.isa import modes, processors
from gpuasm.errors import TargetError
from gpuasm.isa import _engine
from gpuasm.isa.codec import Codec, Naming, RegisterFile, Registers

if TYPE_CHECKING:
    from gpuasm.isa.notation import Notation, Setting

TABLES = os.path.join(os.path.dirname(__file__), "tables")

TRUE16_FEATURE = "+real-true16"
_WITH_AGPRS = "gfx908", "gfx90a", "gfx942", "gfx950", "gfx9-4-generic"
_SPECIAL = "vcc", "vcc_lo", "vcc_hi", "exec", "exec_lo", "exec_hi", "m0", "scc", "null", "off"


class _Codec(Codec):
    def explain(self, line: str, failure: _engine.Failure, evaluated: str) -> str:
        from gpuasm.amd.isa.advice import reason

        return reason(self, line, failure, evaluated)

    def is_plain_branch(self, form: int) -> bool:
        """llvm-mc leaves calls alone."""
        from gpuasm.amd.isa import facts

        operation = facts.operation(self, form)
        return (
            "SOPP" in operation.traits and operation.control is not None and operation.control.kind == "jump"
        )

    @cached_property
    def notation(self) -> Notation:
        from gpuasm.amd.isa import notation

        return notation

    @cached_property
    def naming(self) -> Naming:
        chip = processors.processor(self.arch)
        files = [RegisterFile("v", 256, 4), RegisterFile("s", 102 if chip.major < 10 else 106, 4)]
        kinds = {".reg": ("v", 1), ".ureg": ("s", 1), ".pred": ("s", 2 if self.modes & modes.WAVE64 else 1)}
        if chip.table in _WITH_AGPRS:
            files.append(RegisterFile("a", 256, 4))
            kinds[".areg"] = "a", 1
        return Naming(tuple(files), kinds, _SPECIAL)

    def registers(self, code: bytes) -> Registers:
        from gpuasm.amd.isa.registers import registers

        return registers(self, code)

    def settings(self, code: bytes, form: int) -> Mapping[str, Setting]:
        from gpuasm.amd.isa.settings import settings

        return settings(self, code, form)


def names() -> list[str]:
    """Every processor that has a table."""
    return list(tables())


def tables() -> dict[str, str]:
    """The table of each processor that has one."""
    paths = {name: table_path(chip) for name, chip in processors.PROCESSORS.items()}
    return {name: path for name, path in paths.items() if os.path.exists(path)}


def table_path(chip: processors.Processor) -> str:
    return os.path.join(TABLES, f"{chip.table}.jsonl")


def codec(name: str, features: str = "") -> Codec:
    """`name` is a processor, an alias or a target id; `features` is in the manner of `-mattr=+a,-b`."""
    target = processors.target(name, features)
    chip = target.processor
    path = table_path(chip)
    if not os.path.exists(path):
        raise TargetError(f"{chip.name} has no table; make one with: gpuasm solve --arch {chip.name}")
    return _codec(chip.name, path, modes.of(target))


@cache
def _codec(arch: str, path: str, mode_bits: int) -> Codec:
    """There is one of each, so that what is learned about its forms serves every module."""
    return _Codec(arch, path, mode_bits, tables)
