"""Picks the vendor for the name of a target."""

from functools import cached_property, lru_cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, cast

from gpuasm.api import backend
from gpuasm.errors import warn_caller
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Registers

if TYPE_CHECKING:
    from gpuasm.isa.forms import Catalog
    from gpuasm.isa.notation import Notation


codec, is_nvidia = backend.codec, backend.is_nvidia


class _Package:
    """A vendor's package. Both have the same modules, each imported when it is first needed."""

    def __init__(self, name: str) -> None:
        self._name = name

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


def names(nvidia: bool) -> list[str]:
    """The targets of one vendor, oldest first."""
    return (backend.nvidia() if nvidia else backend.amd()).names()


@lru_cache(maxsize=256)
def catalog(codec: Codec) -> "Catalog":
    """The reference forms of a target."""
    from gpuasm.isa.forms import Catalog

    return Catalog(codec, vendor(codec.arch).notation, catalog)
