"""Sets up a launch as the driver and the chip do: limits, constant bank 0, the stack and shared memory."""

import struct
from math import prod
from typing import NamedTuple

from gpuasm.elf import records
from gpuasm.emulator import effects, lanes
from gpuasm.emulator.effects import Body
from gpuasm.emulator.launch import Launch, Region, Request, Triple
from gpuasm.errors import LaunchError, printable
from gpuasm.nvidia.binary import attributes, cubin, stack
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
from gpuasm.nvidia.semantics import loader, machine
from gpuasm.nvidia.semantics.instructions import semantics

_LARGEST_BLOCK, _LARGEST_GRID = (1024, 1024, 64), ((1 << 31) - 1, 65535, 65535)
_LARGEST_CLUSTER = 16
_LARGEST_BANK, _LARGEST_STACK = 1 << 16, 512 << 10
#: The KiB of shared memory that a block may have, once the program has asked the driver for them.
_SHARED_KIB = {75: 64, 80: 163, 87: 163, 90: 227, 100: 227, 101: 227, 103: 227, 107: 227, 110: 227}
_USUAL_SHARED_KIB = 99
#: From sm_90 the driver keeps the start of shared memory for itself, and a kernel's size includes that.
_RESERVED_SHARED = 0x400
#: A module does not tell how deep its recursion or its `alloca` goes.
_SPARE_STACK = 16 << 10
_STACK_ALIGNMENT = 16


class BankLayout(NamedTuple):
    """Where in constant bank 0 the code that ptxas makes looks for what the driver provides."""

    parameters: int
    block: int
    grid: int
    stack_top: int
    dynamic_shared: int
    grid_id: int
    multiprocessors: int
    #: Generic addresses: of local memory, of bank 3, and of the parameters or else of bank 0.
    local_window: int
    constant_window: int
    parameter_window: int | None = None
    bank_window: int | None = None
    shared_window: int | None = None
    #: Whether there are clusters, their size, its inverse as floats, how many there are, and its product.
    has_clusters: int | None = None
    cluster: int | None = None
    cluster_inverse: int | None = None
    clusters: int | None = None
    cluster_blocks: int | None = None
    reserved_shared: int | None = None


_TURING = BankLayout(0x160, 0, 0xC, 0x28, 0x2C, 0x30, 0x10C, 0x20, 0x50, bank_window=0x40, shared_window=0x18)
_HOPPER = _TURING._replace(
    parameters=0x210,
    constant_window=0xD0,
    parameter_window=0x198,
    bank_window=None,
    has_clusters=0x140,
    cluster=0x144,
    cluster_inverse=0x150,
    clusters=0x15C,
    cluster_blocks=0x188,
    reserved_shared=0x114,
)
_BLACKWELL = BankLayout(
    parameters=0x380,
    block=0x360,
    grid=0x370,
    stack_top=0x37C,
    dynamic_shared=0x2AC,
    grid_id=0x140,
    multiprocessors=0x2D0,
    local_window=0x2F8,
    constant_window=0x120,
    parameter_window=0x348,
    has_clusters=0x36C,
    cluster=0x2A0,
    cluster_inverse=0x2B0,
    clusters=0x2C0,
    cluster_blocks=0x2CC,
    reserved_shared=0x16C,
)


def prepare(module: Cubin, kernel: SassRoutine, request: Request) -> Launch:
    """Raises `LaunchError`."""
    generation = int(cubin.processor(module.elf.header).removeprefix("sm_"))
    image = loader.load(module)
    _require_launchable(kernel, request)
    shared, local_size = _shared_memory(kernel, request, generation), _stack_size(kernel)
    cluster = _cluster(kernel, request)
    layout = _BLACKWELL if generation >= 100 else _HOPPER if generation >= 90 else _TURING
    bank = _bank_zero(kernel, request, layout, cluster, local_size)
    return Launch(
        semantics(module.codec),
        image.code(module),
        entry=image.address(kernel),
        prologue=_prologue(request.block, shared.stop),
        regions=[Region("constant bank 0", machine.bank_address(0), bank), *image.regions(kernel)],
        shared=shared,
        local_size=local_size,
        shared_window=machine.SHARED_WINDOW,
        local_window=machine.LOCAL_WINDOW,
        cluster=cluster,
        externals=image.externals,
    )


def _spelt(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _declared_shape(kernel: SassRoutine, code: int) -> Triple | None:
    attribute = kernel.attribute(code)
    if not attribute or len(attribute.words) != 3:
        return None
    x, y, z = attribute.words
    return x, y, z


def _require_launchable(kernel: SassRoutine, request: Request) -> None:
    name = printable(kernel.name)
    for what, shape, largest in (
        ("block", request.block, _LARGEST_BLOCK),
        ("grid", request.grid, _LARGEST_GRID),
    ):
        if any(size > most for size, most in zip(shape, largest, strict=True)):
            raise LaunchError(f"a {what} of {_spelt(shape)} is too large; the most is {_spelt(largest)}")
    registers = kernel.limits.get("R", 0)
    limits = {
        "the chip allows": cubin.MAX_THREADS,
        f"the {registers} registers of {name} leave room for": cubin.most_threads(registers),
        f"{name} declares at most": prod(
            _declared_shape(kernel, attributes.MAX_THREADS) or [cubin.MAX_THREADS]
        ),
    }
    for reason, most in limits.items():
        if request.threads > most:
            raise LaunchError(f"a block of {request.threads} threads is too large; {reason} {most}")
    required = _declared_shape(kernel, attributes.REQNTID)
    if required and required != request.block:
        raise LaunchError(f"{name} requires a block of {_spelt(required)}, not {_spelt(request.block)}")


def _cluster(kernel: SassRoutine, request: Request) -> Triple:
    shape = _declared_shape(kernel, attributes.CTA_PER_CLUSTER) or (1, 1, 1)
    if not 0 < prod(shape) <= _LARGEST_CLUSTER:
        raise LaunchError(f"a cluster cannot have {prod(shape)} blocks")
    if any(blocks % size for blocks, size in zip(request.grid, shape, strict=True)):
        raise LaunchError(
            f"a grid of {_spelt(request.grid)} is no multiple of the kernel's cluster, {_spelt(shape)}"
        )
    return shape


def _shared_memory(kernel: SassRoutine, request: Request, generation: int) -> range:
    """Dynamic shared memory follows the static."""
    reserved = _RESERVED_SHARED if generation >= 90 else 0
    static = max(kernel.member_size("shared") or 0, reserved)
    most = _SHARED_KIB.get(generation, _USUAL_SHARED_KIB) << 10
    if static - reserved + request.shared > most:
        wanted = f"{static - reserved} static and {request.shared} dynamic bytes of shared memory"
        raise LaunchError(f"{wanted} are too many; sm_{generation} has {most} for a block")
    return range(0 if kernel.attribute(attributes.RESERVED_SMEM_USED) else reserved, static + request.shared)


def _stack_size(kernel: SassRoutine) -> int:
    sizes = [kernel.declared(attributes.FRAME_SIZE), kernel.declared(attributes.MIN_STACK_SIZE)]
    size = max(each if each != attributes.UNBOUNDED else 0 for each in sizes)
    if size > _LARGEST_STACK:
        raise LaunchError(f"a stack of {size} bytes is too large; a thread can have {_LARGEST_STACK}")
    if kernel.offsets_of("CALL") or stack.follow(kernel).is_dynamic:
        size += _SPARE_STACK
    return records.align_up(size, _STACK_ALIGNMENT)


def _bank_zero(
    kernel: SassRoutine, request: Request, layout: BankLayout, cluster: Triple, local_size: int
) -> bytearray:
    start = kernel.parameter_span.start if kernel.parameter_span is not None else layout.parameters
    end = max(start + len(request.parameters), layout.parameters, kernel.member_size("constant0") or 0)
    if end > _LARGEST_BANK:
        raise LaunchError(f"constant bank 0 cannot have {end} bytes")
    bank = bytearray(end)
    provided: list[tuple[int | None, str, tuple[float, ...]]] = [
        (layout.block, "3I", request.block),
        (layout.grid, "3I", request.grid),
        (layout.stack_top, "I", (local_size,)),
        (layout.dynamic_shared, "I", (request.shared,)),
        (layout.grid_id, "Q", (1,)),
        (layout.multiprocessors, "I", (1,)),
        (layout.local_window, "Q", (machine.LOCAL_WINDOW,)),
        (layout.shared_window, "Q", (machine.SHARED_WINDOW,)),
        (layout.constant_window, "Q", (machine.bank_address(3),)),
        (layout.bank_window, "Q", (machine.bank_address(0),)),
        (layout.parameter_window, "Q", (machine.bank_address(0) + start,)),
        (layout.has_clusters, "I", (kernel.attribute(attributes.CTA_PER_CLUSTER) is not None,)),
        (layout.cluster, "3I", cluster),
        (layout.cluster_inverse, "3f", tuple(map(_inverse, cluster))),
        (
            layout.clusters,
            "3I",
            tuple(blocks // size for blocks, size in zip(request.grid, cluster, strict=True)),
        ),
        (layout.cluster_blocks, "I", (prod(cluster),)),
        (layout.reserved_shared, "I", (_RESERVED_SHARED,)),
    ]
    for offset, format, numbers in provided:
        if offset is not None:
            struct.pack_into(f"<{format}", bank, offset, *numbers)
    bank[start : start + len(request.parameters)] = request.parameters
    return bank


def _inverse(size: int) -> float:
    """Code divides by multiplying with this and truncating, so it must not be too small."""
    is_power_of_two = size.bit_count() == 1
    return 1 / size if is_power_of_two else (1 + 2**-23) / size


def _prologue(block: Triple, shared_size: int) -> Body:
    with effects.describing() as body:
        rest = lanes.warp_id() * machine.LANES + lanes.lane_id()
        for axis, size in enumerate(block):
            is_last = prod(block[axis + 1 :]) == 1
            machine.THREAD_ID[axis] = rest if is_last else rest % size
            rest = rest * 0 if is_last else rest // size
        machine.SHARED_SIZE[0] = shared_size
    return body
