"""Picks the vendor for the name of a target. A vendor's package is imported only when it is needed."""

from functools import lru_cache

from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Registers, Vendor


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


def vendor(arch: str) -> Vendor:
    return _Nvidia() if is_nvidia(arch) else _Amd()


class _Nvidia:
    def registers(self, codec: Codec, code: bytes) -> Registers:
        from gpuasm.nvidia.registers import registers

        return registers(codec, code)


class _Amd:
    def registers(self, codec: Codec, code: bytes) -> Registers:
        from gpuasm.amd.registers import registers

        return registers(codec, code)
