"""What AMD instructions mean for liveness."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.isa import registers, vocabulary
from gpuasm.amd.isa.registers import AGPRS, BANK_SIZE, EXEC, LAYOUT, SCALAR, SGPRS, VECTOR, VGPRS
from gpuasm.amd.isa.vocabulary import named
from gpuasm.isa.codec import Codec
from gpuasm.isa.operands import Immediate, Register
from gpuasm.program import dataflow, graph
from gpuasm.program.analysis import Analysis, Stream
from gpuasm.program.graph import Transfer
from gpuasm.program.liveness import Usage
from gpuasm.program.patterns import WRITES, field, form, has

#: The other writes to `exec` can only switch lanes off.
_WAKES = form(lambda operation: operation.unit == "salu") & ~named(r"s_and(_saveexec|n2|_not1)?_b\d")
_STOPS_SKIPPING = named("s_setvskip") & field(((0, 8),), 128)  # its first source is 0
_WATCHED = (
    _WAKES.writing(EXEC),
    has(WRITES, EXEC),
    form(lambda operation: operation.indexes == "s"),
    form(lambda operation: operation.indexes == "v"),
    vocabulary.SPARES_IDLE_LANES,
    (named("s_setvskip") & ~_STOPS_SKIPPING) | vocabulary.SETS_VSKIP,
    _STOPS_SKIPPING,
)


def usage(code: AmdCode, transfers: Mapping[int, Transfer]) -> Usage:
    """`exec` is never free, so it is not followed."""
    analysis = _analysis(code.codec.arch, code.codec.path, code.codec.modes)
    stream = Stream(code.data, code.scan.offsets, code.address, transfers)
    read, written, replaced, used, watched = analysis.registers(stream)
    waking, sets_exec, index_scalars, index_vectors, sparing, skips, stops_skipping = watched
    wakes = {index: read[index] & SCALAR for index in waking}
    for indices, file in ((index_scalars, SGPRS), (index_vectors, VECTOR)):
        for index in indices:
            read[index] |= file & used
    if sets_exec:
        for index in sparing:
            replaced[index] = 0
    if skips and code.chip.major < 10:
        for index in _skippable(code, transfers, skips, stops_skipping):
            replaced[index] = 0
    if code.has_data:
        anything = _all_registers(code, used)
        for index in code.find(""):
            read[index] = anything
    return Usage(LAYOUT, read, written, replaced, used, wakes, VECTOR, partial(_notes_active_lanes, code))


def _notes_active_lanes(code: AmdCode, index: int) -> bool:
    name = code.operation(index).name
    if name.startswith("v_"):
        return not name.startswith("v_read")
    if "saveexec" in name:
        return True
    if not name.startswith(("s_mov_", "s_and")):
        return False
    sources = code.instruction(index).operands[1:]
    # The second source of `s_andn2` and `s_and_not1` is inverted.
    for source in sources if name.startswith("s_and_b") else sources[:1]:
        is_exec = isinstance(source, Register) and source.name.startswith("exec")
        if is_exec or (isinstance(source, Immediate) and not source.bits):
            return True
    return False


@cache
def _analysis(arch: str, path: str, modes: int) -> Analysis:
    codec = Codec(arch, path, modes)
    return Analysis(vocabulary.hardware_engine(codec), vocabulary.vocabulary(codec), watched=_WATCHED)


def _all_registers(code: AmdCode, used: int) -> int:
    """Those that a word of data may name."""
    first_bank = VGPRS & (1 << BANK_SIZE) - 1
    vgprs = VGPRS if used & VGPRS & ~first_bank else first_bank
    agprs = AGPRS if "v_accvgpr_read_b32" in code.codec.mnemonics else 0
    return used | vgprs | agprs | SGPRS | registers.VCC | registers.M0 | registers.SCC


def _skippable(
    code: AmdCode, transfers: Mapping[int, Transfer], starts: Sequence[int], stops: Sequence[int]
) -> set[int]:
    """The vector instructions that may run under `s_setvskip`, and so do nothing."""
    flow = graph.build(code.scan.offsets, code.address, transfers)
    changes = dict.fromkeys(starts, True) | dict.fromkeys(stops, False)
    found = set()

    def step(number: int, skips: bool) -> bool:
        block = flow.blocks[number]
        for index in range(block.first, block.end):
            skips = changes.get(index, skips)
            if skips and code.operation(index).unit not in ("salu", "smem"):
                found.add(index)
        return skips

    dataflow.forward(flow, False, step, max)
    return found
