"""Instructions that work across the lanes of a warp, and special registers."""

import operator
from collections.abc import Callable

from gpuasm.emulator import effects, floats, lanes
from gpuasm.emulator.values import F32, FALSE, I32, TRUE, U32, U64, Value, constant, maximum, minimum, select
from gpuasm.isa.operands import Register
from gpuasm.nvidia.semantics.integers import COMBINATIONS, Binary
from gpuasm.nvidia.semantics.machine import LANES, LOCAL_WINDOW, SHARED_SIZE, SHARED_WINDOW, THREAD_ID
from gpuasm.nvidia.semantics.operands import Operation, meaning

_REDUCTIONS: dict[str, Binary] = {**COMBINATIONS, "SUM": operator.add, "MIN": minimum, "MAX": maximum}


@meaning("SHFL")
def shuffle(op: Operation) -> None:
    """The last source has the bound of a segment, and above it the bits of a lane that name its segment."""
    value, distance, bounds = map(op.read, op.sources())
    lane, distance, segment = lanes.lane_id().signed, distance & 31, bounds.field(8, 5)
    last = lane & segment | bounds & 31 & ~segment
    mode = op.word("UP DOWN BFLY IDX")
    sources = {"UP": lane - distance, "DOWN": lane + distance, "BFLY": lane ^ distance}
    source = sources.get(mode, lane & segment | distance & ~segment)
    is_inside = source >= last if mode == "UP" else source <= last
    op.write(lanes.shuffle(value, select(is_inside, source, lane)))
    op.write(is_inside, "pdst0")


@meaning("VOTE VOTEU")
def vote(op: Operation) -> None:
    yes = lanes.ballot(op.truth("psrc0")).low
    is_all = yes == lanes.ballot(TRUE).low
    op.write(yes)
    op.write(op.choice({"ALL": is_all, "ANY": yes != 0, "EQ": is_all | (yes == 0)}), "pdst0")


@meaning("MATCH")
def match(op: Operation) -> None:
    alike = lanes.match(op.read("src0", U64 if op.has("U64") else U32)).low
    if op.word("ANY ALL") == "ALL":
        is_all = alike == lanes.ballot(TRUE).low
        op.write(is_all, "pdst0")
        alike = select(is_all, alike, 0)
    op.write(alike)


@meaning("REDUX CREDUX")
def reduce(op: Operation) -> None:
    type = op.choice({"S32": I32, "F32": F32}, U32)
    value, name = op.read("src0", type), op.word(" ".join([*_REDUCTIONS, "MINABS", "MAXABS"]), "AND")
    if name.endswith("ABS"):
        value, name = abs(value), name.removesuffix("ABS")
    result = lanes.reduce(_REDUCTIONS[name], value, LANES)
    if op.has("NAN"):
        result = select(lanes.ballot(floats.is_nan(value)) != 0, constant(0x7FFF_FFFF, type), result)
    op.write(result)


@meaning("ELECT")
def elect(op: Operation) -> None:
    is_candidate = lanes.lanes_of(op.read("src0")) if "src0" in op.slots else op.truth("psrc0")
    with effects.when(is_candidate):
        leader = lanes.first(lanes.lane_id())
    op.write(leader)
    op.write(is_candidate & (lanes.lane_id() == leader), "pdst0")


@meaning("R2UR")
def to_uniform(op: Operation) -> None:
    """The predicate tells which lanes have another value than the one that was taken."""
    op.allow({"BROADCAST", "FILL"})
    value = op.read("src0")
    earlier = op.truth("pdst0") if op.has("OR") else FALSE
    op.write(lanes.first(value))
    op.write(earlier | (value != lanes.first(value)), "pdst0")


def _own_bit() -> Value:
    return 1 << lanes.lane_id()


#: The chip that is modelled has one multiprocessor.
_SPECIAL_REGISTERS: dict[str, Callable[[], Value]] = {
    "SRZ": lambda: constant(0, U64),
    "SR_LANEID": lanes.lane_id,
    "SR_TID.X": lambda: THREAD_ID[0],
    "SR_TID.Y": lambda: THREAD_ID[1],
    "SR_TID.Z": lambda: THREAD_ID[2],
    "SR_CTAID.X": lambda: lanes.block_id(0),
    "SR_CTAID.Y": lambda: lanes.block_id(1),
    "SR_CTAID.Z": lambda: lanes.block_id(2),
    "SR_EQMASK": _own_bit,
    "SR_LTMASK": lambda: _own_bit() - 1,
    "SR_LEMASK": lambda: _own_bit() * 2 - 1,
    "SR_GTMASK": lambda: -(_own_bit() * 2),
    "SR_GEMASK": lambda: -_own_bit(),
    "SR_CLOCKLO": lanes.clock,
    "SR_CLOCKHI": lambda: lanes.clock().high,
    "SR_GLOBALTIMERLO": lanes.clock,
    "SR_GLOBALTIMERHI": lambda: lanes.clock().high,
    "SR_VIRTID": lambda: lanes.warp_id() << 8 | lanes.lane_id(),
    "SR_VIRTUALSMID": lambda: constant(0),
    "SR_SMEMSZ": lambda: SHARED_SIZE[0],
    "SR_SWINLO": lambda: constant(0),
    "SR_SWINHI": lambda: constant(SHARED_WINDOW >> 32),
    "SR_LWINLO": lambda: constant(0),
    "SR_LWINHI": lambda: constant(LOCAL_WINDOW >> 32),
    # The lowest address of the stack, which code for the debugger checks.
    "SR_LMEMHIOFF": lambda: constant(0),
    "SR_CgaCtaId": lanes.block_rank,
    # It picks one of two sets of launch constants, and the emulator fills in the first.
    "SR_CgaSize": lambda: constant(0),
}


@meaning("S2R S2UR CS2R CS2UR")
def read_special(op: Operation) -> None:
    register = op.operand("src0", Register)
    if register.name not in _SPECIAL_REGISTERS:
        raise op.refusal(register)
    value = _SPECIAL_REGISTERS[register.name]()
    if op.has("32") or op.mnemonic.startswith("S2"):
        op.write(value.to(U32))
    elif value.type is U64:
        op.write(value)
    else:
        raise op.refusal(register)
