"""A folder of cubins, as evidence of what NVIDIA's compilers do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuasm.errors import FormatError
from gpuasm.nvidia.binary import cubin
from gpuasm.nvidia.binary.lift import Cubin
from gpuasm.program.routine import Routine

_ELF_HEADER_BYTES = 64


def cubins(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.cubin"))


def processor(path: Path) -> str:
    """Reads only the header."""
    with _naming(path), path.open("rb") as file:
        return cubin.processor(cubin.read(file.read(_ELF_HEADER_BYTES)).header)


def functions(path: Path) -> list[Routine]:
    with _naming(path):
        return list(Cubin(path.read_bytes()).routines)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
