"""How many blocks of a kernel fit an SM, by the rules of NVIDIA's occupancy calculator."""

from typing import NamedTuple

from gpuasm.elf.records import align_up
from gpuasm.nvidia.binary import attributes, cubin, driver
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.isa import targets
from gpuasm.program.stats.occupancy import USUAL_THREADS, Limit, Occupancy, bound, fixed

_WARP_SIZE = 32
#: Each quarter of an SM has its own registers, and gives them to a thread in steps.
_QUARTERS, _REGISTERS_PER_LANE, _REGISTER_STEP = 4, 512, 8


class Multiprocessor(NamedTuple):
    warps: int
    blocks: int
    shared_kib: int
    #: The named barriers that its blocks share. Before sm_90 they limit nothing.
    barriers: int = 0


#: By the number in a processor's name.
MULTIPROCESSORS = {
    **dict.fromkeys((70, 72), Multiprocessor(64, 32, 96)),
    75: Multiprocessor(32, 16, 64),
    80: Multiprocessor(64, 32, 164),
    **dict.fromkeys((86, 88), Multiprocessor(48, 16, 100)),
    87: Multiprocessor(48, 16, 164),
    89: Multiprocessor(48, 24, 100),
    **dict.fromkeys((90, 100, 103), Multiprocessor(64, 32, 228, 64)),
    **dict.fromkeys((101, 110), Multiprocessor(48, 24, 228, 24)),
    **dict.fromkeys((120, 121), Multiprocessor(48, 24, 100, 24)),
}
#: What stands in for a processor whose limits are not published.
STAND_IN = 100


def generation(kernel: SassRoutine) -> int:
    return targets.generation(kernel.codec.arch)


def static_shared(kernel: SassRoutine) -> int:
    """The bytes that the kernel itself declares."""
    size = kernel.member_size("shared") or 0
    return max(size - driver.reserved_shared(generation(kernel)), 0)


def occupancy(kernel: SassRoutine, given: int | None, dynamic_shared: int) -> Occupancy:
    number = generation(kernel)
    chip = MULTIPROCESSORS.get(number, MULTIPROCESSORS[STAND_IN])
    threads = given or kernel.threads or USUAL_THREADS
    warps = align_up(threads, _WARP_SIZE) // _WARP_SIZE

    def by_registers(count: int) -> int:
        return _REGISTERS_PER_LANE // align_up(max(count, 1), _REGISTER_STEP) * _QUARTERS // warps

    def by_shared(size: int) -> int:
        """From sm_80 the driver keeps a part of each block's shared memory."""
        taken = align_up(size + driver.RESERVED_SHARED, 128) if number >= 80 else align_up(size, 256)
        return (chip.shared_kib << 10) // taken if taken else chip.blocks

    limits = [
        fixed("warps", chip.warps // warps) if _accepts(kernel, threads) else fixed("block size", 0),
        fixed("blocks", chip.blocks),
        Limit("registers", kernel.limits.get("R", 0), by_registers),
        Limit("shared memory", static_shared(kernel) + dynamic_shared, by_shared),
    ]
    if chip.barriers and kernel.barriers:
        limits.append(Limit("barriers", kernel.barriers, lambda count: chip.barriers // max(count, 1)))
    found = bound(limits)
    is_assumed = not (given or kernel.threads)
    return Occupancy(threads, is_assumed, found.level, found.level * warps, chip.warps, "blocks", *found)


def _accepts(kernel: SassRoutine, threads: int) -> bool:
    if kernel.attribute(attributes.REQNTID):
        return threads == kernel.threads
    return threads <= (kernel.threads or cubin.MAX_THREADS)
