"""Puts what the interpreter found into words."""

from collections.abc import Sequence

from gpuasm.emulator._machine import Fault
from gpuasm.emulator.effects import Space
from gpuasm.emulator.launch import Launch, Region
from gpuasm.errors import FaultKind

#: An address further than this from a region is not described by it.
_NEAR = 1 << 19


def explain(fault: Fault, launch: Launch, regions: Sequence[Region], limit: int) -> tuple[FaultKind, str]:
    """The kind and the message of a fault, unless the checker or the instruction itself has words for it."""
    space = Space(fault.space)
    deed = f"a {'write' if fault.writes else 'read'} of {_bytes(fault.size)}"
    access = f"{deed} at {space.name.lower()} address {fault.detail:#x}"
    match fault.cause:
        case "misaligned":
            return "memory", f"{access} is misaligned"
        case "outside" if space is Space.SHARED:
            owned = launch.shared
            extent = f"has addresses {owned.start:#x} to {owned.stop - 1:#x}" if owned else "has none"
            return "memory", f"{access} is outside the block's shared memory, which {extent}"
        case "outside" if space is Space.LOCAL:
            return "memory", f"{access} is outside the thread's {_bytes(launch.local_size)} of local memory"
        case "outside" if space in (Space.TENSOR, Space.BLOCK):
            return "memory", f"{deed} is outside the tensor memory of the cluster's blocks"
        case "outside":
            return "memory", _outside(deed, access, fault.detail, fault.size, regions)
        case "no code" if fault.detail in launch.externals:
            return launch.externals[fault.detail]
        case "no code":
            return "memory", f"control passes to address {fault.detail:#x}, where there is no code"
        case "register":
            return "memory", f"the index {fault.detail} is past the last register"
        case "race":
            other = "write" if fault.other_writes else "read"
            return "race", f"{access} races with another warp's {other}; no barrier orders them"
        case "early" if fault.other_writes:
            return "hazard", f"{access} is not ordered after an asynchronous write there; a wait is missing"
        case "early":
            problem = "overwrites what asynchronous work may still be reading"
            return "hazard", f"{access} {problem}; a wait is missing"
        case "late":
            return "hazard", f"{access} is asynchronous, and nothing orders it with another warp's read there"
        case "surplus":
            return "hazard", f"the mbarrier at {fault.detail:#x} gets more arrivals than its phase expects"
        case "polling":
            return "deadlock", "no warp can go on: this one keeps testing for what none will bring about"
        case "barrier":
            return "deadlock", "no warp can go on: this one waits at a barrier that too few will reach"
        case "lanes":
            return "deadlock", "no warp can go on: these lanes wait for others that will not come"
        case "limit":
            return "limit", f"the kernel has not ended after {limit:,} warp instructions"
    return "unsupported", f"the kernel has {fault.cause}"


def _outside(deed: str, access: str, address: int, size: int, regions: Sequence[Region]) -> str:
    def distance(region: Region) -> int:
        return max(region.address - address, address - region.address - len(region.data), 0)

    nearest = min(regions, key=distance, default=None)
    if nearest is None or distance(nearest) > _NEAR:
        return f"{access} is in no buffer"
    offset, length = address - nearest.address, len(nearest.data)
    if 0 <= offset <= length - size:
        return f"{deed} goes to {nearest.name}, which is read-only"
    return f"{deed} at offset {offset} is outside {nearest.name}, which has {_bytes(length)}"


def _bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"
