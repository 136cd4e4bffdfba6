"""Who calls whom in a cubin, as its `.nv.callgraph` tells."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from struct import Struct
from zlib import crc32

from gpuasm.elf.records import encode_name
from gpuasm.nvidia.binary import attributes, cubin

_PAIR = Struct("<II")


def fingerprint(code: bytes | memoryview, callees: Iterable[str]) -> int:
    """Changes with an edit of a function, also with one that only makes it call another."""
    return crc32(b"\0".join(map(encode_name, sorted(callees))), crc32(code))


class CallGraph:
    """Functions are known by the index of their symbol."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._pairs = defaultdict[int, list[tuple[int, int]]](list)
        part = cubin.CALLS
        for first, second in _PAIR.iter_unpack(data[: len(data) - len(data) % _PAIR.size]):
            if first:
                self._pairs[part].append((first, second))
            else:
                part = second
        self._calls = set(self._pairs[cubin.CALLS])

    @property
    def pointed_to(self) -> set[int]:
        """The functions whose addresses are taken."""
        return {function for function, _ in self._pairs[cubin.POINTED_TO]}

    def add(self, caller: int, callee: int) -> bool:
        """Lists a call, and tells whether it was new."""
        if (caller, callee) in self._calls:
            return False
        self._calls.add((caller, callee))
        heading = _PAIR.pack(0, cubin.CALLS)
        self.data = heading + _PAIR.pack(caller, callee) + self.data.removeprefix(heading)
        return True

    def callees(self) -> dict[int, list[int]]:
        """The direct ones of each function."""
        found = defaultdict[int, list[int]](list)
        for caller, callee in self._calls:
            found[caller].append(callee)
        return found

    def callers(self) -> dict[int, list[int]]:
        """A call through a pointer may reach any function whose address is taken."""
        through_pointers = [caller for caller, _ in self._pairs[cubin.POINTER_CALLS]]
        found = {callee: through_pointers.copy() for callee in self.pointed_to}
        for caller, callee in self._calls:
            found.setdefault(callee, []).append(caller)
        return found


def pack_graph(pairs: Mapping[int, Iterable[tuple[int, int]]]) -> bytes:
    """From the pairs of each part, such as `cubin.CALLS`."""
    return b"".join(_PAIR.pack(*pair) for part, own in pairs.items() for pair in ((0, part), *own))


def reach(starts: Iterable[int], edges: Mapping[int, Sequence[int]]) -> list[int]:
    """These functions and all that the edges lead to from them, in order."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        new = set(edges.get(pending.pop(), ())) - seen
        pending += new
        seen |= new
    return sorted(seen)


def deepest_stack(kernel: int, callees: Mapping[int, Sequence[int]], frame: Callable[[int], int]) -> int:
    """The most that the frames of any chain of calls take; `UNBOUNDED` if the calls recurse."""
    from graphlib import CycleError, TopologicalSorter

    edges = {symbol: callees.get(symbol, ()) for symbol in reach([kernel], callees)}
    depths: dict[int, int] = {}
    try:
        for symbol in TopologicalSorter(edges).static_order():
            depths[symbol] = frame(symbol) + max((depths[callee] for callee in edges[symbol]), default=0)
    except CycleError:
        return attributes.UNBOUNDED
    return depths[kernel]
