"""Branches, convergence and barriers."""

from gpuasm.emulator import effects, lanes
from gpuasm.emulator.effects import ACTIVE
from gpuasm.emulator.values import FALSE, TRUE, U64, Value, select
from gpuasm.isa.operands import Operand, Register
from gpuasm.nvidia.semantics.machine import AWAITED, LANES, NEEDS_ALL_VOTES, B
from gpuasm.nvidia.semantics.operands import Operation, meaning

#: These count calls for the debugger.
_CALL_DEPTH = frozenset({"INC", "DEC", "NOINC", "NODEC"})
#: Code after a region with one of these relies on all its threads being together again.
_PROMISES = frozenset({"RELIABLE", "RECONVERGENT"})


def _condition(op: Operation) -> Value:
    return op.truth("psrc0") & op.truth_or("psrc1", TRUE)


@meaning("BRA")
def branch(op: Operation) -> None:
    """`.DIV` branches if some of the named lanes are elsewhere, and `.CONV` if none is."""
    op.allow(_CALL_DEPTH)
    is_taken = _condition(op)
    if test := op.word("DIV CONV", ""):
        named = lanes.live().low & (op.read("src0") if "src0" in op.slots else -1)
        is_apart = named & ~ACTIVE.low != 0
        is_taken &= is_apart if test == "DIV" else ~is_apart
    elif op.has("U") and op.has("ANY"):
        is_taken = lanes.ballot(is_taken) != 0
        with effects.unguarded(), effects.when(is_taken):
            effects.jump(op.target())
        return
    with effects.when(is_taken):
        effects.jump(op.target())


@meaning("BRX BRXU JMP JMX JMXU CALL RET")
def branch_by_address(op: Operation) -> None:
    """Compilers keep return addresses in registers, so a call and a return are plain jumps."""
    op.allow(_CALL_DEPTH | {"REL", "ABS", "U"})
    if "target" in op.slots or "offset" in op.slots:
        address = op.target() if "target" in op.slots else op.read("offset", U64)
        if "src0" in op.slots:
            address += op.read("src0", U64)
    else:
        address = op.read("src0", U64)
    if op.mnemonic.startswith("BRX"):
        address += lanes.instruction_address() + op.instruction.size
    with effects.when(_condition(op)):
        effects.jump(address)


@meaning("LEPC ULEPC")
def own_address(op: Operation) -> None:
    op.write(op.target() if "target" in op.slots else lanes.instruction_address())


@meaning("EXIT")
def end(op: Operation) -> None:
    with effects.when(_condition(op)):
        effects.end()


@meaning("BPT")
def trap(op: Operation) -> None:
    op.word("TRAP INT")
    op.number("src0")
    effects.fault("trap", "the kernel traps")


def _convergence_barrier(op: Operation) -> int:
    op.allow(_PROMISES)
    register = op.operand("src0", Register)
    if register.file != "B" or register.number is None:
        raise op.refusal(register)
    return register.number


@meaning("BSSY")
def start_region(op: Operation) -> None:
    op.target()
    with effects.when(_condition(op)):
        B[_convergence_barrier(op)] = effects.lanes_on().low


@meaning("BSYNC")
def rejoin(op: Operation) -> None:
    is_promised = bool(op.word(" ".join(_PROMISES), ""))
    with effects.when(_condition(op)):
        effects.converge(B, _convergence_barrier(op), may_give_up=not is_promised)


@meaning("BREAK")
def leave_region(op: Operation) -> None:
    """The other lanes of the region no longer wait for these."""
    number = _convergence_barrier(op)
    leaving = lanes.ballot(_condition(op)).low
    with effects.when(_condition(op)):
        members = select(leaving != 0, lanes.first(B[number]), 0)
    with effects.every_lane(), effects.when(lanes.lanes_of(members)):
        B[number] &= ~leaving


@meaning("BMOV")
def move_barrier(op: Operation) -> None:
    op.word("32")
    op.write(op.read("src0"))
    if op.has("CLEAR"):
        B[_convergence_barrier(op)] = 0


@meaning("WARPSYNC")
def synchronise_lanes(op: Operation) -> None:
    op.allow({"COLLECTIVE", "EXCLUSIVE"})
    if "target" in op.slots:
        op.target()
    with effects.when(_condition(op)):
        AWAITED[0] = -1 if op.has("ALL") else op.read("src0")
        effects.converge(AWAITED, 0)


@meaning("BAR")
def barrier(op: Operation) -> None:
    """Without a count of threads, it is for the whole block."""
    op.allow({"DEFER_BLOCKING"})
    kind = op.word("SYNC ARV RED")
    number, threads = op.read("src0"), op.read("src1")
    if all(isinstance(op.slots[slot], Register) for slot in op.sources()):
        threads >>= 16  # one register holds both
    vote = TRUE
    if kind == "RED":
        NEEDS_ALL_VOTES[0] = op.choice({"AND": TRUE, "OR": FALSE, "POPC": FALSE})
        vote = op.truth("psrc0")
    effects.arrive(number & 0xF, ((threads & 0xFFF) + LANES - 1) // LANES, vote)
    if kind != "ARV":
        effects.wait(number & 0xF)


@meaning("B2R")
def barrier_result(op: Operation) -> None:
    op.word("RESULT")
    votes, voters = lanes.barrier_votes()
    op.write(votes)
    op.write(select(NEEDS_ALL_VOTES[0], votes == voters, votes != 0), "pdst0")


@meaning("YIELD NANOSLEEP")
def give_way(op: Operation) -> None:
    op.allow({"WARP", "RAND", "SYNCS"})
    if "src0" in op.slots:
        op.read("src0")
    with effects.when(_condition(op)):
        effects.give_way()


@meaning("NOP ERRBAR CGAERRBAR ENDCOLLECTIVE PMTRIG PREEXIT ACQBULK ACQSHMINIT USETSHMSZ")
def no_effect(op: Operation) -> None:
    """These wait for something, or tell the chip something, and change no result."""
    op.allow({"FLUSH"})
    for slot in op.slots:
        op.operand(slot, Operand)
