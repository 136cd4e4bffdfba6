"""Loads, stores, atomics and fences."""

import operator
from collections.abc import Callable
from functools import partial

from gpuasm.emulator import asynchronous, effects, floats, lanes
from gpuasm.emulator.effects import CLUSTER_RANK_SHIFT, Space
from gpuasm.emulator.values import (
    BF16,
    F16,
    F32,
    F64,
    I32,
    I64,
    TRUE,
    U32,
    U64,
    Type,
    Value,
    constant,
    maximum,
    minimum,
    pack,
    select,
    widened,
)
from gpuasm.nvidia.semantics import waits
from gpuasm.nvidia.semantics.integers import COMBINATIONS, Binary
from gpuasm.nvidia.semantics.machine import LOCAL_WINDOW, SHARED_WINDOW
from gpuasm.nvidia.semantics.operands import Operation, meaning

_SPACES = {
    **dict.fromkeys(["LD", "ST", "ATOM", "RED"], Space.GENERIC),
    **dict.fromkeys(["LDG", "STG", "ATOMG", "REDG"], Space.GLOBAL),
    **dict.fromkeys(["LDS", "STS", "ATOMS"], Space.SHARED),
    **dict.fromkeys(["LDL", "STL"], Space.LOCAL),
}
#: Bytes, and whether they are extended with their sign.
_SIZES = {
    "U8": (1, False),
    "S8": (1, True),
    "U16": (2, False),
    "S16": (2, True),
    "32": (4, False),
    "64": (8, False),
    "128": (16, False),
    "256": (32, False),
}
#: The scopes at which an access is ordered. Here every thread sees every access at once.
_SCOPES = frozenset({"PRIVATE", "CTA", "SM", "GPU", "SYS", "VC", "STRONG", "CONSTANT", "MMIO"})
#: Hints to the caches, and `.E` for an address of 64 bits, which its registers show too.
HINTS = _SCOPES | {
    "E", "U", "EF", "EL", "EU", "LU", "NA", "EFL2", "ENL2", "ELL2", "LTC64B", "LTC128B", "LTC256B",
}  # fmt: skip
_WHOLE_MASK = constant(0xFF)


def _loaded(space: Space, address: Value, size: int, signed: bool) -> list[Value]:
    words = effects.load(space, address, size)
    return [words[0].field(0, 8 * size, signed=True)] if signed else words


@meaning("LD LDG LDS LDL")
def load(op: Operation) -> None:
    """Where its predicate source is false, it loads zeros."""
    op.allow(HINTS)
    space, address = _SPACES[op.mnemonic], op.address()
    size, signed = op.choice(_SIZES, _SIZES["32"])
    is_wanted = op.truth_or("psrc0", TRUE)
    if op.mode.has_plain_mbarriers and space in (Space.SHARED, Space.GENERIC) and size in (4, 8):
        asynchronous.notice_phase(address.to(U32) & ~7)
    with effects.when(is_wanted):
        if size == 32:
            op.require("src0", _WHOLE_MASK)
            results = {
                "dst": effects.load(space, address, 16, size),
                "dst1": effects.load(space, address + 16, 16),
            }
        else:
            results = {"dst": _loaded(space, address, size, signed)}
    for slot, words in results.items():
        op.write_words([select(is_wanted, word, 0) for word in words], slot)


@meaning("LDC ULDC LDCU")
def load_constant(op: Operation) -> None:
    address = op.constant_address("src0")
    size, signed = op.choice(_SIZES, _SIZES["32"])
    if size == 32:
        op.require("src1", _WHOLE_MASK)
        op.write_words(effects.load(Space.CONSTANT, address, 16, size))
        op.write_words(effects.load(Space.CONSTANT, address + 16, 16), "dst1")
    else:
        op.write_words(_loaded(Space.CONSTANT, address, size, signed))


@meaning("ST STG STS STL")
def store(op: Operation) -> None:
    op.allow(HINTS)
    space, address = _SPACES[op.mnemonic], op.address()
    size, _ = op.choice(_SIZES, _SIZES["32"])
    if size == 32:
        op.require("src2", _WHOLE_MASK)
        effects.store(space, address, op.words("src0", 4), 16, size)
        effects.store(space, address + 16, op.words("src1", 4), 16)
    else:
        effects.store(space, address, op.words("src0", effects.word_count(size)), size)


UPDATES: dict[str, Binary] = {
    **COMBINATIONS,
    "ADD": operator.add,
    "MIN": minimum,
    "MAX": maximum,
    "EXCH": lambda old, given: given,
    "INC": lambda old, limit: select(old >= limit, 0, old + 1),
    "DEC": lambda old, limit: select((old == 0) | (old > limit), limit, old - 1),
}
_ATOMIC_TYPES = {"32": U32, "S32": I32, "64": U64, "S64": I64, "F64": F64}
#: The type of the floats, and how many words they fill.
_ATOMIC_VECTORS = {
    "F32": (F32, 1),
    **{f"F32x{count}": (F32, count) for count in (2, 4)},
    **{f"F16x{count}": (F16, count // 2) for count in (2, 4, 8)},
    **{f"BF16x{count}": (BF16, count // 2) for count in (2, 4, 8)},
}


@meaning("ATOM ATOMG ATOMS RED REDG")
def atomic(op: Operation) -> None:
    """A generic atomic's predicate tells whether it could be done in that memory. Here it always can."""
    op.allow(HINTS | {"RN", "SPIN"})
    space, address = _SPACES[op.mnemonic], op.address()
    element, count = op.choice(_ATOMIC_VECTORS, (U32, 0))
    type = op.choice(_ATOMIC_TYPES, U32)
    is_done = TRUE
    if op.has("ARRIVE"):
        waits.arrive_plainly(op)
    elif count:
        update = _float_update(op, element)
        updates = [partial(update, given=word) for word in op.words("src0", count)]
        op.write_words([effects.atomic(space, address + 4 * n, U32, each) for n, each in enumerate(updates)])
    elif kind := op.word("CAS CAST", ""):
        expected, new = op.read("src0", type).bits, op.read("src1", type).bits
        old = effects.atomic(
            space, address, new.type, lambda old: select(old == expected, new, old), swaps=True
        )
        # `.CAST` tells whether it swapped: in its register, or else in its predicate.
        op.write(old if kind == "CAS" else (old == expected).to(U32))
        is_done = TRUE if "dst" in op.slots else old == expected
    else:
        name = op.word("ADD" if type is F64 else " ".join(UPDATES))
        if name == "INC" and op.has("POPC"):
            name, given = "ADD", constant(1, type)
        else:
            given = op.read("src0", type)
        is_polled = name == "EXCH" or op.mode.has_plain_mbarriers
        op.write(effects.atomic(space, address, type, lambda old: UPDATES[name](old, given), swaps=is_polled))
    op.write(is_done, "pdst0")


def _float_update(op: Operation, type: Type) -> Callable[..., Value]:
    name, flushes = op.word("ADD MIN MAX"), op.has("FTZ")

    def combine(a: Value, b: Value) -> Value:
        if name != "ADD":
            return floats.convert(UPDATES[name](widened(a), widened(b)), type)
        return floats.flush(floats.add(floats.flush(a), floats.flush(b))) if flushes else floats.add(a, b)

    def update(old: Value, given: Value) -> Value:
        return pack(
            [combine(old.part(n, type), given.part(n, type)) for n in range(32 // type.bits)], type.bits
        )

    return update


@meaning("QSPC")
def query_space(op: Operation) -> None:
    """Whether a generic address is global, local, shared, or shared anywhere in the cluster."""
    op.allow({"E"})
    address = op.address().to(U64)
    is_shared, is_local = address.high == SHARED_WINDOW >> 32, address.high == LOCAL_WINDOW >> 32
    is_own = is_shared & (address.low >> CLUSTER_RANK_SHIFT == lanes.block_rank())
    op.write(op.choice({"G": ~(is_shared | is_local), "L": is_local, "S": is_own, "D": is_shared}), "pdst0")


@meaning("MEMBAR")
def fence(op: Operation) -> None:
    op.allow(_SCOPES | {"SC", "ALL"})
    effects.fence()


@meaning("CCTL CCTLL")
def control_cache(op: Operation) -> None:
    """Prefetching, writing back and invalidating change nothing where there is no cache."""
    op.word("PF1 PF2 WB IV IVALL IVALLP WBALL WBALLP PML2 DML2")
    op.allow({"E", "U", "C", "I", "LDCU", "DEEP", "SHALLOW"})
    op.require("src0", constant(0))
    if "addr" in op.slots:
        op.address()
