"""Picks the vendor for the name of a target. A vendor's package is imported only when it is needed."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Registers, Vendor

if TYPE_CHECKING:
    from gpuasm.isa.forms import Catalog
    from gpuasm.isa.notation import Notation


def is_nvidia(arch: str) -> bool:
    return arch.strip().lower().startswith(("sm", "compute"))


@lru_cache(maxsize=256)
def codec(arch: str, features: str = "") -> Codec:
    """Raises `TargetError` for a name or feature that is not known."""
    if is_nvidia(arch):
        from gpuasm.nvidia import targets as nvidia

        return nvidia.codec(arch, features)
    from gpuasm.amd import targets as amd

    return amd.codec(arch, features)


def names(nvidia: bool) -> list[str]:
    """The targets of one vendor, oldest first."""
    if nvidia:
        from gpuasm.nvidia import targets as sass

        return sass.names()
    from gpuasm.amd import targets as amd

    return amd.names()


def vendor(arch: str) -> Vendor:
    return _Nvidia() if is_nvidia(arch) else _Amd()


@lru_cache(maxsize=256)
def catalog(codec: Codec) -> "Catalog":
    """The reference forms of a target."""
    from gpuasm.isa.forms import Catalog

    return Catalog(codec, vendor(codec.arch).notation)


class _Nvidia:
    catalog = staticmethod(catalog)

    @cached_property
    def notation(self) -> "Notation":
        from gpuasm.nvidia import notation

        return notation

    def registers(self, codec: Codec, code: bytes) -> Registers:
        from gpuasm.nvidia.registers import registers

        return registers(codec, code)


class _Amd:
    catalog = staticmethod(catalog)

    @cached_property
    def notation(self) -> "Notation":
        from gpuasm.amd import notation

        return notation

    def registers(self, codec: Codec, code: bytes) -> Registers:
        from gpuasm.amd.registers import registers

        return registers(codec, code)
