"""Sets up a launch as the driver and the chip do: limits, constant bank 0, the stack and shared memory."""

import struct
from math import prod

from gpuasm.elf import records
from gpuasm.emulator import effects, lanes
from gpuasm.emulator.effects import Body
from gpuasm.emulator.launch import Launch, Region, Request, Triple
from gpuasm.errors import LaunchError, printable
from gpuasm.nvidia.binary import attributes, cubin, driver, stack
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
from gpuasm.nvidia.semantics import loader, machine, tensor_memory, waits
from gpuasm.nvidia.semantics.instructions import semantics

_LARGEST_BLOCK, _LARGEST_GRID = (1024, 1024, 64), ((1 << 31) - 1, 65535, 65535)
_LARGEST_BANK = 1 << 16
#: A module does not tell how deep its recursion or its `alloca` goes.
_SPARE_STACK = 16 << 10
_STACK_ALIGNMENT = 16
_RESERVED_ALIGNMENT = 128
#: Where in the reserved shared memory cooperative groups keep their state. Code only learns this from bank 0.
_GROUP_SCRATCH = 0x100
_REGISTER_UNIT = 8


def prepare(module: Cubin, kernel: SassRoutine, request: Request) -> Launch:
    """Raises `LaunchError`."""
    generation = int(cubin.processor(module.elf.header).removeprefix("sm_"))
    image = loader.load(module)
    _require_launchable(kernel, request)
    shared, reserved = _shared_memory(kernel, request, generation)
    local_size = _stack_size(kernel)
    cluster = _cluster(kernel, request)
    layout = driver.bank_layout(generation)
    bank = _bank_zero(kernel, request, layout, cluster, local_size, reserved)
    functions = [routine for routine in module.routines if not routine.is_kernel]
    return Launch(
        semantics(module.codec),
        image.code(module),
        entry=image.address(kernel),
        prologue=_prologue(kernel, request.block, shared),
        regions=[Region("constant bank 0", machine.bank_address(0), bank), *image.regions(kernel)],
        shared=shared,
        local_size=local_size,
        shared_window=machine.SHARED_WINDOW,
        local_window=machine.LOCAL_WINDOW,
        mode=waits.mode_for([kernel, *functions], generation).word,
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
    shapes = ("block", request.block, _LARGEST_BLOCK), ("grid", request.grid, _LARGEST_GRID)
    for what, shape, largest in shapes:
        if any(size > most for size, most in zip(shape, largest, strict=True)):
            raise LaunchError(f"a {what} of {_spelt(shape)} is too large; the most is {_spelt(largest)}")
    registers = kernel.limits.get("R", 0)
    declared = _declared_shape(kernel, attributes.MAX_THREADS)
    limits = {
        "the chip allows": cubin.MAX_THREADS,
        f"the {registers} registers of {name} leave room for": cubin.most_threads(registers),
        f"{name} declares at most": prod(declared) if declared else cubin.MAX_THREADS,
    }
    for reason, most in limits.items():
        if request.threads > most:
            raise LaunchError(f"a block of {request.threads} threads is too large; {reason} {most}")
    required = _declared_shape(kernel, attributes.REQNTID)
    if required and required != request.block:
        raise LaunchError(f"{name} requires a block of {_spelt(required)}, not {_spelt(request.block)}")


def _cluster(kernel: SassRoutine, request: Request) -> Triple:
    declared = _declared_shape(kernel, attributes.CTA_PER_CLUSTER)
    shape = request.cluster or declared or (1, 1, 1)
    if declared and shape != declared:
        raise LaunchError(f"{printable(kernel.name)} requires a cluster of {_spelt(declared)}")
    if not 0 < prod(shape) <= driver.LARGEST_CLUSTER:
        raise LaunchError(f"a cluster cannot have {prod(shape)} blocks")
    if any(blocks % size for blocks, size in zip(request.grid, shape, strict=True)):
        raise LaunchError(
            f"a grid of {_spelt(request.grid)} is no multiple of the kernel's cluster, {_spelt(shape)}"
        )
    return shape


def _shared_memory(kernel: SassRoutine, request: Request, generation: int) -> tuple[range, range]:
    """The addresses that a block may use, and those that the driver reserves.

    Dynamic shared memory follows the static. The driver's comes first from sm_90, and before that last.
    """
    reserved = driver.reserved_shared(generation)
    static = max(kernel.member_size("shared") or 0, reserved)
    most = driver.most_shared(generation)
    if static - reserved + request.shared > most:
        wanted = f"{static - reserved} static and {request.shared} dynamic bytes of shared memory"
        raise LaunchError(f"{wanted} are too many; sm_{generation} has {most} for a block")
    end = static + request.shared
    if not kernel.attribute(attributes.RESERVED_SMEM_USED):
        return range(reserved, end), range(reserved)
    if reserved:
        return range(end), range(reserved)
    start = records.align_up(end, _RESERVED_ALIGNMENT)
    return range(start + driver.RESERVED_SHARED), range(start, start + driver.RESERVED_SHARED)


def _stack_size(kernel: SassRoutine) -> int:
    sizes = [kernel.declared(attributes.FRAME_SIZE), kernel.declared(attributes.MIN_STACK_SIZE)]
    size = max(each if each != attributes.UNBOUNDED else 0 for each in sizes)
    if size > driver.LARGEST_STACK:
        raise LaunchError(f"a stack of {size} bytes is too large; a thread can have {driver.LARGEST_STACK}")
    if kernel.offsets_of("CALL") or stack.follow(kernel).is_dynamic:
        size += _SPARE_STACK
    return records.align_up(size, _STACK_ALIGNMENT)


def _bank_zero(
    kernel: SassRoutine,
    request: Request,
    layout: driver.BankLayout,
    cluster: Triple,
    local_size: int,
    reserved: range,
) -> bytearray:
    start = kernel.parameter_span.start if kernel.parameter_span is not None else layout.parameters
    end = max(start + len(request.parameters), layout.parameters, kernel.member_size("constant0") or 0)
    if end > _LARGEST_BANK:
        raise LaunchError(f"constant bank 0 cannot have {end} bytes")
    bank = bytearray(end)
    clusters = tuple(blocks // size for blocks, size in zip(request.grid, cluster, strict=True))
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
        (layout.has_clusters, "I", (bool(request.cluster or kernel.attribute(attributes.CTA_PER_CLUSTER)),)),
        (layout.cluster, "3I", cluster),
        (layout.cluster_inverse, "3f", tuple(map(_inverse, cluster))),
        (layout.clusters, "3I", clusters),
        (layout.cluster_blocks, "I", (prod(cluster),)),
        (layout.reserved_shared, "I", (len(reserved),)),
        (layout.reserved_end, "I", (reserved.stop,)),
        (layout.group_scratch, "I", (reserved.start + _GROUP_SCRATCH,)),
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


def _prologue(kernel: SassRoutine, block: Triple, shared: range) -> Body:
    with effects.describing() as body:
        thread = lanes.warp_id() * machine.LANES + lanes.lane_id()
        for axis, position in enumerate(lanes.thread_position(thread, block)):
            machine.THREAD_ID[axis] = position
        machine.SHARED_SIZE[0] = shared.stop
        machine.REGISTER_COUNT[0] = records.align_up(kernel.declared(attributes.REGCOUNT), _REGISTER_UNIT)
        if kernel.find("UTCATOMSWS") and not shared.start:
            tensor_memory.prepare_allocator()
    return body
