"""What the checker knows of how long an instruction takes, in a sentence."""

from functools import cache

from gpuasm.amd.isa import facts
from gpuasm.api import backend
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Register
from gpuasm.nvidia.hazards import timing
from gpuasm.nvidia.isa import targets
from gpuasm.nvidia.isa.operations import operation
from gpuasm.reference.phrases import counted, in_a_row

_CYCLES_A_PASS = 4
_USES = {"read": "", "guard": " as a guard"}


def latency(codec: Codec, instruction: Instruction) -> str:
    """Empty if it knows nothing."""
    if not backend.is_nvidia(codec.arch):
        return _amd(facts.operation(codec, codec.scan(instruction.bytes).forms[0]))
    results = (each for each in instruction.operands if isinstance(each, Register) and "w" in each.access)
    files = tuple(dict.fromkeys(each.file for each in results))
    name = operation(instruction.mnemonic, instruction.modifiers)
    return _sass(targets.processor(codec.arch), name, files)


def _amd(known: facts.Operation) -> str:
    if known.passes:
        passes = f"{known.passes} passes ({_CYCLES_A_PASS * known.passes} cycles)"
        return f"{passes}, or twice that with an 8-bit factor" if "f8f6f4" in known.name else passes
    if known.returning_counters and known.returning_counters != known.counters:
        returning = in_a_row(known.returning_counters)
        return f"variable; counted by {in_a_row(known.counters)}, or by {returning} if it returns a value"
    return f"variable; counted by {in_a_row(known.counters)}" if known.counters else ""


@cache
def _sass(processor: str, name: str, files: tuple[str, ...]) -> str:
    known = timing.for_target(processor)
    habit = known.habits.get(name)
    if habit and habit.variable:
        return "variable; wait for it with a scoreboard" if files else ""
    found = []
    for file in files:
        for use, suffix in _USES.items():
            cycles = _cycles(processor, f"{name}:w{file}", use)
            subject = f" for {file}" if len(files) > 1 else ""
            if cycles:
                found.append(f"{cycles}{subject}{suffix}")
    return "; ".join(found)


def _cycles(processor: str, source: str, use: str) -> str:
    """The least and the most cycles that the checker asks for, among the readers that ptxas waited for."""
    known, mined = timing.for_target(processor), processor
    while mined:
        seen = timing.for_target(mined).distances.get(source, {})
        sinks = [sink for sink, distance in seen.items() if distance.firm and timing.use_of(sink) == use]
        cycles = sorted({known.latency(source, sink).likely for sink in sinks} - {0})
        if cycles:
            least = counted(cycles[0], "cycle")
            return f"{least} (up to {cycles[-1]} for some readers)" if cycles[1:] else least
        mined = timing.RELATIVES.get(mined, "")
    return ""
