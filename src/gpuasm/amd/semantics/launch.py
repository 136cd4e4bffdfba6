"""Sets up a launch as the runtime and the chip do: limits, arguments and the first registers."""

import struct
from collections.abc import Mapping
from math import prod

from gpuasm.amd.binary import descriptor, metadata, occupancy
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.isa.processors import MAX_THREADS, Processor
from gpuasm.amd.semantics import addressing, loader, machine
from gpuasm.amd.semantics.instructions import semantics
from gpuasm.amd.semantics.machine import EXEC, TTMP, Mode, S, V
from gpuasm.amd.semantics.operands import split
from gpuasm.elf.records import align_up
from gpuasm.emulator import effects, lanes
from gpuasm.emulator.launch import Launch, Region, Request, Triple
from gpuasm.emulator.values import U32, constant
from gpuasm.errors import LaunchError, printable

Fields = Mapping[str, int]

_LARGEST_STACK, _LARGEST_ARGUMENTS = 256 << 10, 1 << 20
#: A module does not tell how deep its recursion or its `alloca` goes.
_SPARE_STACK = 16 << 10
#: Compilers widen a scalar load of the last arguments up to this boundary.
_ARGUMENT_ALIGNMENT = 16
#: A queue's size, and where it holds the upper words of the windows for shared and local memory.
_QUEUE_SIZE, _QUEUE_WINDOWS = 256, 0x40
_KERNEL_DISPATCH = 2
#: The bit of `MODE` at which each field of the descriptor starts.
_MODE_FIELDS = {
    "float_round_mode_32": 0,
    "float_round_mode_16_64": 2,
    "float_denorm_mode_32": 4,
    "float_denorm_mode_16_64": 6,
    "dx10_clamp": 8,
    "ieee_mode": 9,
    "fp16_overflow": 23,
}


def prepare(module: LiftedCodeObject, kernel: AmdRoutine, request: Request) -> Launch:
    """Raises `LaunchError`."""
    assert kernel.descriptor
    image, fields, chip = loader.load(module), kernel.descriptor.fields, module.chip
    _require_launchable(kernel, fields, request)
    shared_size, local_size = _shared_size(fields, request, chip), _local_size(fields)
    arguments = _arguments(kernel, fields, request)
    packet = _packet(request, local_size, shared_size, image.address(kernel.descriptor.location))
    queue = bytearray(_QUEUE_SIZE)
    struct.pack_into("<2I", queue, _QUEUE_WINDOWS, machine.SHARED_WINDOW >> 32, machine.LOCAL_WINDOW >> 32)

    entry = image.address(kernel.location(kernel.address))
    if fields.get("user_sgpr_kernarg_preload_length") and chip.major == 9:
        entry += descriptor.PRELOAD_PROLOGUE
    mode = sum(fields.get(name, 0) << start for name, start in _MODE_FIELDS.items())
    if chip.sramecc and module.target.sramecc is not False:
        mode |= Mode.HAS_ECC
    wave_size = kernel.descriptor.wave_size
    with effects.describing() as prologue:
        _set_user_registers(fields, arguments, local_size)
        _set_system_registers(fields, chip, align_up(request.threads, wave_size) // wave_size)
        _set_lanes(fields, chip, request.block, wave_size)
    return Launch(
        semantics(kernel.codec),
        image.code(module),
        entry,
        prologue,
        regions=[
            Region("the kernel's arguments", machine.ARGUMENTS, arguments),
            Region("the dispatch packet", machine.PACKET, packet),
            Region("the queue", machine.QUEUE, queue),
            *image.regions(),
        ],
        shared=range(shared_size),
        local_size=local_size,
        shared_window=machine.SHARED_WINDOW,
        local_window=machine.LOCAL_WINDOW,
        mode=mode,
        externals=image.externals,
    )


# Limits.


def _spelt(shape: object) -> str:
    return "x".join(map(str, shape)) if isinstance(shape, list | tuple) else printable(str(shape))


def _require_launchable(kernel: AmdRoutine, fields: Fields, request: Request) -> None:
    name, threads = printable(kernel.name), request.threads
    declared = metadata.number(kernel.metadata, ".max_flat_workgroup_size") or MAX_THREADS
    for reason, most in {"the chip allows": MAX_THREADS, f"{name} declares at most": declared}.items():
        if threads > most:
            raise LaunchError(f"a block of {threads} threads is too large; {reason} {most}")
    registers, most = fields["vgpr_count"], occupancy.most_vgprs(fields, threads, kernel.chip)
    if registers > most:
        raise LaunchError(
            f"a block of {threads} threads has room for {most} VGPRs each; {name} has {registers}"
        )
    required = kernel.metadata.get(".reqd_workgroup_size")
    if required and required not in ([0, 0, 0], list(request.block)):
        raise LaunchError(f"{name} requires a block of {_spelt(required)}, not {_spelt(request.block)}")
    if max(_grid_in_threads(request)) > U32.mask:
        raise LaunchError(f"a grid of {_spelt(request.grid)} has over 2**32 - 1 threads along one axis")
    if kernel.chip.major >= 12 and max(request.grid[1:]) > 1 << 16:
        raise LaunchError(f"a grid of {_spelt(request.grid)} has over 65536 blocks along y or z")


def _shared_size(fields: Fields, request: Request, chip: Processor) -> int:
    """Dynamic shared memory follows the static."""
    static, most = fields.get("group_segment_fixed_size", 0), occupancy.most_lds(chip)
    if static + request.shared > most:
        wanted = f"{static} static and {request.shared} dynamic bytes of shared memory"
        raise LaunchError(f"{wanted} are too many; {chip.name} has {most} for a block")
    return static + request.shared


def _local_size(fields: Fields) -> int:
    size = fields.get("private_segment_fixed_size", 0)
    if size > _LARGEST_STACK:
        raise LaunchError(f"a stack of {size} bytes is too large; a thread can have {_LARGEST_STACK}")
    return align_up(size, 4) + (_SPARE_STACK if fields.get("uses_dynamic_stack") else 0)


# What the runtime puts in memory.


def _grid_in_threads(request: Request) -> list[int]:
    return [blocks * size for blocks, size in zip(request.grid, request.block, strict=True)]


def _dimensions(request: Request) -> int:
    return max((axis + 1 for axis, size in enumerate(_grid_in_threads(request)) if size > 1), default=1)


def _packet(request: Request, local_size: int, shared_size: int, descriptor_address: int) -> bytes:
    shape = struct.pack(
        "<5H2x3I", _KERNEL_DISPATCH, _dimensions(request), *request.block, *_grid_in_threads(request)
    )
    return shape + struct.pack("<2I2Q16x", local_size, shared_size, descriptor_address, machine.ARGUMENTS)


def _arguments(kernel: AmdRoutine, fields: Fields, request: Request) -> bytearray:
    """The hidden ones follow the user's. Those that are not named here, such as the global offset, are 0."""
    values = {
        **{f"hidden_block_count_{axis}": blocks for axis, blocks in zip("xyz", request.grid, strict=True)},
        **{f"hidden_group_size_{axis}": size for axis, size in zip("xyz", request.block, strict=True)},
        "hidden_grid_dims": _dimensions(request),
        "hidden_dynamic_lds_size": request.shared,
        "hidden_shared_base": machine.SHARED_WINDOW >> 32,
        "hidden_private_base": machine.LOCAL_WINDOW >> 32,
        "hidden_queue_ptr": machine.QUEUE,
    }
    declared = fields.get("kernarg_size") or metadata.number(kernel.metadata, ".kernarg_segment_size") or 0
    if declared > _LARGEST_ARGUMENTS:
        raise LaunchError(f"{printable(kernel.name)} cannot have {declared} bytes of arguments")
    total = align_up(max(declared, len(request.parameters)), _ARGUMENT_ALIGNMENT)
    packed = bytearray(request.parameters.ljust(total, b"\0"))
    for kind, offset, size in metadata.arguments(kernel.metadata):
        if kind in values and 0 <= offset <= offset + size <= len(packed):
            packed[offset : offset + size] = (values[kind] % (1 << 8 * size)).to_bytes(size, "little")
    return packed


# What the chip puts in registers.


def _set_user_registers(fields: Fields, arguments: bytearray, local_size: int) -> None:
    swizzled_base = machine.SCRATCH | addressing.SWIZZLES << 32
    preloaded = arguments[4 * fields.get("user_sgpr_kernarg_preload_offset", 0) :]
    values = {
        "user_sgpr_private_segment_buffer": swizzled_base | U32.mask << 64 | addressing.ADDS_LANE << 96,
        "user_sgpr_dispatch_ptr": machine.PACKET,
        "user_sgpr_queue_ptr": machine.QUEUE,
        "user_sgpr_kernarg_segment_ptr": machine.ARGUMENTS,
        "user_sgpr_dispatch_id": 0,
        "user_sgpr_flat_scratch_init": machine.SCRATCH,
        "user_sgpr_private_segment_size": local_size,
        "user_sgpr_kernarg_preload_length": int.from_bytes(preloaded, "little"),
    }
    for name, registers in descriptor.enabled_user_sgprs(fields).items():
        if registers.stop > S.count:
            raise LaunchError(f"a wave cannot start with {registers.stop} user SGPRs")
        for n, register in enumerate(registers):
            S[register] = values[name] >> 32 * n


def _set_system_registers(fields: Fields, chip: Processor, waves: int) -> None:
    x, y, z = map(lanes.block_id, range(3))
    if chip.major >= 12:
        TTMP[9], TTMP[7], TTMP[8] = x, y | z << 16, lanes.warp_id() << 25
        return
    is_first = (lanes.warp_id() == 0).to(U32)
    wave_number = lanes.warp_id() << (20 if chip.major >= 10 else 6)
    values = {
        "system_sgpr_workgroup_id_x": x,
        "system_sgpr_workgroup_id_y": y,
        "system_sgpr_workgroup_id_z": z,
        "system_sgpr_workgroup_info": is_first << 31 | wave_number | waves,
        "system_sgpr_private_segment_wavefront_offset": constant(0),
    }
    enabled = [value for name, value in values.items() if fields.get(name)]
    for register, value in enumerate(enabled, fields.get("user_sgpr_count", 0)):
        S[register] = value


def _set_lanes(fields: Fields, chip: Processor, block: Triple, wave_size: int) -> None:
    thread = lanes.warp_id() * wave_size + lanes.lane_id()
    EXEC[0], EXEC[1] = split(lanes.ballot(thread < prod(block)))
    wanted = lanes.thread_position(thread, block)[: fields.get("system_vgpr_workitem_id", 0) + 1]
    with effects.when(thread < prod(block)):
        if descriptor.has_packed_ids(chip):
            V[0] = sum((each << 10 * axis for axis, each in enumerate(wanted)), constant(0))
        else:
            for axis, each in enumerate(wanted):
                V[axis] = each
