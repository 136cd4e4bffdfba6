"""A module with no container around it."""

from collections.abc import Mapping
from functools import partial

from gpuasm.containers.container import Entry, Kind, NoRoomError, Repacked
from gpuasm.elf import records
from gpuasm.elf.reader import Elf, is_elf

MACHINES: dict[int, Kind] = {records.EM_CUDA: "cubin", records.EM_AMDGPU: "code object"}


def machine_code_kind(data: bytes | memoryview) -> Kind | None:
    """Which vendor's module `data` is, if any."""
    machine = int.from_bytes(data[records.MACHINE_AT : records.MACHINE_AT + 2], "little")
    return MACHINES.get(machine) if is_elf(data) else None


class Bare:
    def __init__(self, file: memoryview, start: int, end: int, kind: Kind) -> None:
        data = file[start:end]
        self.offset, self.size = start, len(data)
        read = partial(_as_bytes, data)
        self.entries = [Entry(kind, _target(kind, data), start, len(data), len(data), None, read)]

    def repack(self, modules: Mapping[int, bytes], room: int | None) -> Repacked:
        if room is not None and len(modules[0]) > room:
            raise NoRoomError(len(modules[0]) - room)
        return Repacked(modules[0])


def _as_bytes(data: memoryview) -> bytes:
    """A module that is a whole file needs no copy."""
    return data.obj if isinstance(data.obj, bytes) and len(data.obj) == len(data) else data.tobytes()


def _target(kind: Kind, module: memoryview) -> str:
    if kind == "cubin":
        from gpuasm.nvidia.binary import cubin

        return cubin.target(cubin.read(module))
    from gpuasm.amd.binary.codeobject import target_id

    return target_id(Elf(module).header)
