"""Picks the vendor for the name of a target."""

from functools import cached_property, lru_cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Protocol, cast

from gpuasm.errors import TargetError, printable, warn_caller
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Registers

if TYPE_CHECKING:
    from gpuasm.isa.forms import Catalog
    from gpuasm.isa.notation import Notation


def is_nvidia(arch: str) -> bool:
    """A bare number counts, so that its error names NVIDIA's targets."""
    return arch.strip().lower().startswith(("sm", "compute", *"0123456789"))


class _Targets(Protocol):
    """Each vendor's `targets` module is one."""

    def codec(self, name: str, features: str = "") -> Codec: ...

    def names(self) -> list[str]: ...


class _Package:
    """A vendor's package. Both have the same modules, each imported when it is first needed."""

    def __init__(self, name: str) -> None:
        self._name = name

    @cached_property
    def targets(self) -> _Targets:
        return import_module(f"{self._name}.isa.targets")

    @cached_property
    def notation(self) -> "Notation":
        return import_module(f"{self._name}.isa.notation")

    @cached_property
    def _registers(self) -> ModuleType:
        return import_module(f"{self._name}.isa.registers")

    def registers(self, codec: Codec, code: bytes) -> Registers:
        return cast(Registers, self._registers.registers(codec, code))

    def warn_about(self, codec: Codec, line: str, address: int) -> None:
        from gpuasm.source.code import assemble_code

        assemble_code(codec, line, address, "<replace>", warn_caller)

    def catalog(self, codec: Codec) -> "Catalog":
        return catalog(codec)

    def __reduce__(self) -> tuple[type["_Package"], tuple[str]]:
        return _Package, (self._name,)


_NVIDIA, _AMD = _Package("gpuasm.nvidia"), _Package("gpuasm.amd")


def vendor(arch: str) -> _Package:
    return _NVIDIA if is_nvidia(arch) else _AMD


@lru_cache(maxsize=256)
def codec(arch: str, features: str = "") -> Codec:
    """Raises `TargetError` for a name or feature that is not known."""
    try:
        return vendor(arch).targets.codec(arch, features)
    except TargetError:
        from gpuasm.amd.isa.processors import ALIASES
        from gpuasm.isa.advice import nearest

        if is_nvidia(arch) or "gfx" in arch.lower() or nearest(arch.partition(":")[0], ALIASES, cutoff=0.8):
            raise
    hint = "a target is named like sm_90a or gfx942, and `gpuasm targets` lists them"
    raise TargetError(f"unknown target '{printable(arch)}'; {hint}")


def names(nvidia: bool) -> list[str]:
    """The targets of one vendor, oldest first."""
    return (_NVIDIA if nvidia else _AMD).targets.names()


@lru_cache(maxsize=256)
def catalog(codec: Codec) -> "Catalog":
    """The reference forms of a target."""
    from gpuasm.isa.forms import Catalog

    return Catalog(codec, vendor(codec.arch).notation, catalog)
