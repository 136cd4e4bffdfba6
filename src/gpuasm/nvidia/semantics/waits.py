"""The ways of waiting for asynchronous work: scoreboards, mbarriers and the barrier of a cluster."""

from enum import IntEnum

from gpuasm.emulator import asynchronous, effects, lanes
from gpuasm.emulator.asynchronous import PhasedBarrier
from gpuasm.emulator.effects import CLUSTER_BARRIER, Space
from gpuasm.emulator.values import Value
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Register
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.isa import facts
from gpuasm.nvidia.isa.control import SCOREBOARDS
from gpuasm.nvidia.semantics.machine import Mode
from gpuasm.nvidia.semantics.operands import Operation, meaning


class Queue(IntEnum):
    """Work that signals an mbarrier with its bytes has a queue of its own, named by that one's address."""

    LOADS = 1
    BULK_STORES = 2
    MULTIPLIES = 3
    TENSOR_STORES = 4


#: The counters 0 to 5 are the scoreboards.
MULTIPLY_GROUPS, _TENSOR_STORES = SCOREBOARDS, SCOREBOARDS + 1

MBARRIER = PhasedBarrier(expected=range(1, 21), missing=range(43, 63), bytes=range(21, 42))
#: Before sm_90, code sets one up, changes it and tests it with ordinary accesses.
_PLAIN_MBARRIER = PhasedBarrier(expected=range(30), missing=range(32, 63))
#: Where a `DEPBAR` has the mask of the scoreboards in its braces.
_LISTED, _LISTED_AFTER_REGISTER = 32, 38
_COMMITS = {"LDGDEPBAR": Queue.LOADS, "UTMACMDFLUSH": Queue.BULK_STORES}


def mode_for(routines: list[SassRoutine], generation: int) -> Mode:
    """What a kernel's other instructions must take into account, given the code that it may run."""
    scoreboards, has_plain_mbarriers = 0, False
    for routine in routines:
        for index in routine.find(*_COMMITS):
            number = _scoreboard(routine.instruction(index))
            if number is not None:
                scoreboards |= 1 << number
        if 80 <= generation < 90:
            found = map(routine.instruction, routine.find("ARRIVES", "ATOMS"))
            has_plain_mbarriers |= any({"ARRIVE", "LDGSTSBAR"} & set(each.modifiers) for each in found)
    return Mode(scoreboards, has_plain_mbarriers)


def _scoreboard(commit: Instruction) -> int | None:
    """Loads are counted until they have written, and stores until they have read."""
    assert commit.control
    counts_writes = facts.of(commit.mnemonic).commits == "write_barrier"
    return commit.control.write_barrier if counts_writes else commit.control.read_barrier


def wait_for_scoreboards(op: Operation, mask: int) -> None:
    for number in range(SCOREBOARDS):
        if (mask & op.mode.scoreboards) >> number & 1:
            asynchronous.wait(number)


def in_one_lane() -> Value:
    """True in one lane only, for what a uniform instruction does once."""
    return lanes.lane_id() == lanes.first(lanes.lane_id())


@meaning(" ".join(_COMMITS))
def commit(op: Operation) -> None:
    """Its scoreboard counts it until the copies before it are complete."""
    number = _scoreboard(op.instruction)
    if number is not None:
        asynchronous.commit(_COMMITS[op.mnemonic], number)


@meaning("DEPBAR")
def wait_for_count(op: Operation) -> None:
    """The scoreboards in braces must drain."""
    if op.has("LE"):
        asynchronous.wait(op.operand("src0", Register).number or 0, op.read("src1"))
    if "keyword" in op.slots:
        op.ignore("keyword")
        lowest = _LISTED_AFTER_REGISTER if isinstance(op.slots.get("src1"), Register) else _LISTED
        wait_for_scoreboards(op, int.from_bytes(op.instruction.bytes, "little") >> lowest)


@meaning("FENCE")
def fence(op: Operation) -> None:
    """Asynchronous work sees ordinary writes at once here, so only stores to tensor memory need it."""
    op.allow({"VIEW", "ASYNC", "S", "G"})
    if op.has("T"):
        asynchronous.commit(Queue.TENSOR_STORES, _TENSOR_STORES)
        asynchronous.wait(_TENSOR_STORES)


@meaning("SYNCS")
def use_mbarrier(op: Operation) -> None:
    match op.word("ARRIVE PHASECHK EXCH LD CCTL FLUSH"):
        case "ARRIVE":
            _arrive(op)
        case "PHASECHK":
            op.allow({"TRANS64", "TRYWAIT"})
            is_over = asynchronous.is_phase_over(op.address(), op.read("src0") >> 31)
            op.write(is_over, "pdst0")
            with effects.when(~is_over):
                asynchronous.poll_again()
        case "EXCH":
            op.word("64")
            with effects.when(in_one_lane()):
                asynchronous.forget_phases(op.address())
                if op.wants("dst"):
                    op.write_words(effects.load(Space.SHARED, op.address(), 8))
                effects.store(Space.SHARED, op.address(), op.words("src0", 2), 8)
        case "LD":
            op.word("64")
            asynchronous.notice_phase(op.address())
            op.write_words(effects.load(Space.SHARED, op.address(), 8))
        case "CCTL":
            if op.word("IV WB IVALL WBALL") in ("IV", "WB"):
                op.address()


def _arrive(op: Operation) -> None:
    """In `.A1T0` and its like, A gives the arrivals and T the bytes. R and X add and subtract the source."""
    op.allow({"TRANS64", "RED"})
    given = op.read("src0")
    counts: dict[str, tuple[Value | int, Value | int]] = {
        "A1T0": (1, 0),
        "A0T1": (0, 1),
        "A0TR": (0, given),
        "A0TX": (0, -given),
        "ART0": (given, 0),
    }
    state = MBARRIER.arrive(op.address(), *op.choice(counts, (1, given)), leaves=op.has("OPTOUT"))
    op.write(state)


def arrive_plainly(op: Operation) -> None:
    """`ATOMS.ARRIVE`."""
    op.write(_PLAIN_MBARRIER.arrive(op.address(), 1))


@meaning("ARRIVES")
def arrive_after_loads(op: Operation) -> None:
    op.word("LDGSTSBAR")
    op.word("64")
    if op.generation < 90:
        _PLAIN_MBARRIER.signal(Queue.LOADS, op.address(), arrivals=1)
    elif op.word("ARVCNT TRANSCNT") == "ARVCNT":
        MBARRIER.signal(Queue.LOADS, op.address(), arrivals=1)
    else:
        MBARRIER.signal(Queue.LOADS, op.address(), bytes=1)


@meaning("UCGABAR_ARV")
def arrive_in_cluster(op: Operation) -> None:
    effects.arrive(CLUSTER_BARRIER)


@meaning("UCGABAR_WAIT")
def wait_for_cluster(op: Operation) -> None:
    effects.wait(CLUSTER_BARRIER)
