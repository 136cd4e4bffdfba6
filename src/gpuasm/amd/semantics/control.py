"""Branches, barriers, messages and the hardware registers."""

from collections.abc import Callable

from gpuasm.amd.semantics import machine
from gpuasm.amd.semantics.machine import EXEC, FLAT_SCRATCH, M0, SCC, VCC, Mode
from gpuasm.amd.semantics.operands import insert
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator import effects, lanes
from gpuasm.emulator.values import FALSE, TRUE, U32, U64, Value, constant
from gpuasm.isa.operands import BranchTarget

_DEBUG_TRAP = 3
#: The number, in 16 bits, of the barrier that all waves of a workgroup share.
_WORKGROUP_BARRIER = 0xFFFF
#: Neither changes anything that a kernel can see.
_HARMLESS_MESSAGES = ("MSG_DEALLOC_VGPRS", "MSG_INTERRUPT")

_CONDITIONS: dict[str, Callable[[Operation], Value]] = {
    "s_branch": lambda op: TRUE,
    "s_cbranch_scc0": lambda op: ~SCC[0],
    "s_cbranch_scc1": lambda op: SCC[0],
    "s_cbranch_vccz": lambda op: op.lane_mask(VCC) == 0,
    "s_cbranch_vccnz": lambda op: op.lane_mask(VCC) != 0,
    "s_cbranch_execz": lambda op: op.lane_mask(EXEC) == 0,
    "s_cbranch_execnz": lambda op: op.lane_mask(EXEC) != 0,
    # No debugger is attached.
    "s_cbranch_cdbgsys s_cbranch_cdbguser": lambda op: FALSE,
    "s_cbranch_cdbgsys_or_user s_cbranch_cdbgsys_and_user": lambda op: FALSE,
}


def _target(op: Operation) -> Value:
    target = op.operand("simm16")
    if not isinstance(target, BranchTarget):
        raise op.refusal("simm16")
    return lanes.instruction_address() + (target.address - op.instruction.address)


@meanings(_CONDITIONS)
def branch(op: Operation, condition: Callable[[Operation], Value]) -> None:
    with effects.when(condition(op)):
        effects.jump(_target(op))


@meaning("s_getpc", "b64")
def next_address(op: Operation) -> None:
    op.write(lanes.instruction_address() + op.instruction.size)


@meaning("s_setpc", "b64")
def jump(op: Operation) -> None:
    effects.jump(op.source(0))


@meaning("s_swappc s_call", "b64")
def call(op: Operation) -> None:
    next_address(op)
    effects.jump(op.source(0) if "ssrc0" in op.slots else _target(op))


@meaning("s_endpgm")
def end(op: Operation) -> None:
    op.ignore("simm16")
    effects.end()


@meaning("s_trap")
def trap(op: Operation) -> None:
    """Without a debugger, the runtime returns from a breakpoint at once."""
    if op.number("simm16") != _DEBUG_TRAP:
        effects.fault("trap", "the kernel traps")


@meaning("s_sethalt")
def halt(op: Operation) -> None:
    if op.number("simm16") & 1:
        effects.fault("trap", "the wave halts")


@meaning("s_code_end v_illegal")
def illegal(op: Operation) -> None:
    effects.fault("trap", f"{op.name} is an illegal instruction")


@meaning("s_sleep s_sleep_var")
def sleep(op: Operation) -> None:
    op.ignore("simm16", "ssrc0")
    effects.give_way()


@meaning(
    "s_icache_inv s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm s_wakeup"
    " s_wait_event v_clrexcp v_pipeflush"
)
def no_effect(op: Operation) -> None:
    op.ignore("simm16")


@meaning("s_barrier")
def barrier(op: Operation) -> None:
    effects.arrive(0)
    effects.wait(0)


@meanings({"s_barrier_signal": ("ssrc0", effects.arrive), "s_barrier_wait": ("simm16", effects.wait)})
def half_of_barrier(op: Operation, variant: tuple[str, Callable[[int], None]]) -> None:
    slot, effect = variant
    if op.number(slot) & 0xFFFF != _WORKGROUP_BARRIER:
        raise op.refusal(slot)
    effect(0)


@meaning("s_sendmsg")
def send_message(op: Operation) -> None:
    op.setting("simm16")
    op.ignore("simm16")
    if op.setting("sendmsg") not in _HARMLESS_MESSAGES:
        raise op.refusal("simm16")


@meaning("s_sendmsg_rtn", "b32 b64")
def ask(op: Operation) -> None:
    op.setting("imm8")
    op.ignore("imm8")
    answers = {"MSG_RTN_GET_REALTIME": lanes.clock(), "MSG_RTN_GET_DOORBELL": constant(0, U64)}
    message = op.setting("sendmsg")
    if message not in answers:
        raise op.refusal("imm8")
    op.write(answers[message].to(op.result.type))


@meaning("s_memtime s_memrealtime")
def read_clock(op: Operation) -> None:
    time = lanes.clock()
    op.write_words("sdata", [time.low, time.high])


# Hardware registers.


def _hardware_field(op: Operation) -> tuple[str, int, int]:
    """The register's name without `HW_REG_`, and the offset and width of the field."""
    op.ignore("simm16")
    bits, spelled = op.setting("simm16"), op.setting("hwreg")
    name = str(spelled[0] if isinstance(spelled, tuple) else spelled)
    offset, width = bits >> 6 & 31, (bits >> 11 & 31) + 1
    return name.removeprefix("HW_REG_").removeprefix("WAVE_"), offset, min(width, 32 - offset)


@meaning("s_getreg", "b32")
def read_hardware_register(op: Operation) -> None:
    """Every wave runs in the first slot of the first compute unit."""
    name, offset, width = _hardware_field(op)
    windows = machine.SHARED_WINDOW >> 32 | machine.LOCAL_WINDOW >> machine.WINDOW_SHIFT
    registers = {
        "MODE": constant(op.mode & ~Mode.OUR_OWN),
        "SH_MEM_BASES": constant(windows),
        "FLAT_SCR_LO": FLAT_SCRATCH[0],
        "FLAT_SCR_HI": FLAT_SCRATCH[1],
        "SHADER_CYCLES": lanes.clock().low.field(0, 20),
        "SHADER_CYCLES_LO": lanes.clock().low,
        "SHADER_CYCLES_HI": lanes.clock().high,
        **dict.fromkeys(("HW_ID", "HW_ID1", "HW_ID2", "XCC_ID"), constant(0)),
    }
    if name not in registers:
        raise op.refusal("simm16")
    op.write(registers[name].field(offset, width))


@meaning("s_setreg s_setreg_imm32", "b32")
def write_hardware_register(op: Operation) -> None:
    name, offset, width = _hardware_field(op)
    value = op.word("literal" if "literal" in op.slots else "sdst")
    if name == "MODE":
        _change_mode(op, value, offset, width)
    elif name in ("FLAT_SCR_LO", "FLAT_SCR_HI"):
        half = int(name == "FLAT_SCR_HI")
        FLAT_SCRATCH[half] = insert(FLAT_SCRATCH[half], value, offset, width)
    elif name != "SCHED_MODE":
        raise op.refusal("simm16")


def _change_mode(op: Operation, value: Value, offset: int, width: int) -> None:
    changed = insert(constant(op.mode), value, offset, width)
    effects.set_mode(changed & ~Mode.OUR_OWN | op.mode & Mode.OUR_OWN)


@meanings({"s_round_mode": Mode.ROUNDING, "s_denorm_mode": Mode.DENORMALS})
def set_float_mode(op: Operation, offset: int) -> None:
    _change_mode(op, op.word("simm16"), offset, 4)


@meaning("s_setvskip")
def skip_vector_instructions(op: Operation) -> None:
    bits, index = op.sources()
    _change_mode(op, bits.bit(index & 31).to(U32), Mode.SKIPS_VECTORS.bit_length() - 1, 1)


@meaning("s_set_gpr_idx_on s_set_gpr_idx_idx s_set_gpr_idx_mode")
def index_registers(op: Operation) -> None:
    """`m0` holds the index, and which operands of vector instructions it is added to."""
    op.setting("gpr_idx")
    control = insert(M0[0], op.source(0), 0, 8) if "ssrc0" in op.slots else M0[0]
    for slot in {"imm8", "simm16"} & op.slots.keys():
        op.ignore(slot)
        control = insert(control, constant(op.setting(slot)), 12, 4)
    M0[0] = control
    if op.name == "s_set_gpr_idx_on":
        effects.set_mode(op.mode | Mode.INDEXES_REGISTERS)


@meaning("s_set_gpr_idx_off")
def stop_indexing(op: Operation) -> None:
    effects.set_mode(op.mode & ~Mode.INDEXES_REGISTERS)
