"""What the host code relies on in a module: the names of its kernels, and their parameters.

Only declarations are read, so this also works for a target whose code gpuasm cannot decode.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gpuasm.containers import ptx
from gpuasm.containers.bare import machine_code_kind
from gpuasm.containers.container import Caveat
from gpuasm.errors import printable

#: The offset and the size of each.
Parameters = Sequence[tuple[int, int]]


def read(data: bytes) -> Mapping[str, Parameters]:
    """Those of each kernel of a cubin, a code object or PTX."""
    kind = machine_code_kind(data)
    if kind == "cubin":
        return _of_cubin(data)
    return _of_code_object(data) if kind else ptx.kernels(data)


def _of_cubin(data: bytes) -> dict[str, Parameters]:
    from gpuasm.nvidia.binary import attributes, cubin

    elf = cubin.read(data)
    declared = defaultdict[int, list[attributes.Attribute]](list)
    for section in elf.of_type(cubin.SHT_INFO):
        declared[section.info] += attributes.parse(bytes(elf.contents(section)))
    kernels = cubin.kernels(elf, elf.symbols())
    return {kernel.name: attributes.parameters(declared[section]) for section, kernel in kernels.items()}


def _of_code_object(data: bytes) -> dict[str, Parameters]:
    from gpuasm.amd.binary import metadata
    from gpuasm.amd.binary.codeobject import CodeObject

    module = CodeObject(data)
    described = metadata.kernels(module.metadata)
    return {each.name: metadata.parameters(described.get(each.symbol, {})) for each in module.descriptors}


def compare(old: Mapping[str, Parameters], new: Mapping[str, Parameters]) -> Iterator[Caveat]:
    """The host code launches each kernel by its name, with the arguments that it was compiled for."""
    lost = sorted(old.keys() - new.keys())
    if lost:
        names = printable(lost[0]) + (f" and {len(lost) - 1} more" if len(lost) > 1 else "")
        yield Caveat(f"the host code may launch what this module no longer has: {names}", is_grave=True)
    for name in sorted(old.keys() & new.keys()):
        if old[name] != new[name]:
            problem = f"the parameters of {printable(name)} differ from what the host code passes"
            yield Caveat(f"{problem}: {_difference(old[name], new[name])}", is_grave=True)


def _difference(passed: Parameters, taken: Parameters) -> str:
    for number, (old, new) in enumerate(zip(passed, taken, strict=False), 1):
        if old != new:
            (old_offset, old_size), (offset, size) = old, new
            return f"number {number} has {size} bytes at offset {offset}, and had {old_size} at {old_offset}"
    return f"it takes {len(taken)}, and took {len(passed)}"
