"""Where AMD code branches, and what its instructions mean for liveness."""

import re
from functools import cache, reduce
from operator import or_
from typing import cast

from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.hazards import rules
from gpuasm.amd.hazards.words import Code
from gpuasm.amd.isa.registers import EXEC, LAYOUT, MARKS, SCALAR, SGPRS, VECTOR, Operation
from gpuasm.program import graph
from gpuasm.program.graph import Graph, Transfer
from gpuasm.program.liveness import Usage

#: The first pattern that fits a mnemonic counts. Data, whose name is empty, is taken for unknown code.
_TRANSFERS = {
    r"s_branch|s_add_pc": Transfer("jump"),
    r"s_cbranch_|s_subvector_loop": Transfer("jump", conditional=True),
    r"s_call_|s_swap_?pc|$": Transfer("call"),
    r"s_set_?pc|s_rfe": Transfer("return"),
    r"s_endpgm": Transfer("end"),
}
_THROUGH_REGISTER = re.compile(r"s_(set|swap|add)_?pc")
#: How far a jump through a register may stand from the instruction that reads the program counter.
_REACH = 32

#: `exec` is never free, so it is not followed.
_USABLE = ~(MARKS | EXEC)
#: Operations that may leave a part of their destination, or all of it, as it was.
_KEEPS_PART = re.compile(
    r"v_writelane|s_cmov|s_bitset|[sv]_movrel(d|sd)|\w+_d16|v_\w+mix(lo|hi)_|v_cvt_pkaccum"
)
_WRITES_PART = re.compile(
    r"^\S+ v\d+\.[lh]|UNUSED_PRESERVE|_mask:0x[^f]| op_sel:\[[01,]+1\]| (row_sh|wave_sh)"
)
_NARROW = re.compile(r"16|[bf]p?[48]")
#: Writes to `exec` that can only switch lanes off.
_ONLY_NARROWS = re.compile(r"s_and(_saveexec|n2|_not1)?_b\d")
_INDEXES_REGISTERS = {
    "s_movrels": SGPRS,
    "v_movrels": VECTOR,
    "v_swaprel": VECTOR,
    "s_set_gpr_idx_on": VECTOR,
}


def control_flow(code: Code) -> Graph:
    return graph.build(code.offsets, code.routine.address, transfers(code))


def transfers(code: Code) -> dict[int, Transfer]:
    by_form = {form: _transfer(operation.name) for form, operation in code.operations.items()}
    places = code.where(lambda operation: _transfer(operation.name))
    transfers = {index: transfer for index in places if (transfer := by_form[code.forms[index]])}
    targets = code.targets
    if next(code.where(lambda operation: _THROUGH_REGISTER.match(operation.name)), None) is not None:
        targets = targets | _computed_targets(code, transfers)
    for index, target in targets.items():
        if index in transfers:  # a prefetch also names an address
            kind, _, conditional = transfers[index]
            transfers[index] = Transfer("jump" if kind == "return" else kind, (target,), conditional)
    return transfers


def usage(code: Code) -> Usage:
    words = code.words
    read, written = [word.read & _USABLE for word in words], [word.written & _USABLE for word in words]
    replaced, named, wakes = written.copy(), reduce(or_, code.touched, 0) & _USABLE, {}
    for index in code.where(lambda operation: _KEEPS_PART.match(operation.name)):
        replaced[index] = 0
    for index in code.where(_may_write_part):
        if _WRITES_PART.search(words[index].text):
            replaced[index] &= ~VECTOR
    for prefix, file in _INDEXES_REGISTERS.items():
        for index in code.where(rules.named(prefix)):
            read[index] |= file & named
    for index in code.where(_may_wake_lanes):
        if words[index].written & EXEC:
            wakes[index] = read[index] & SCALAR
    return Usage(LAYOUT, read, written, replaced, named, wakes, VECTOR)


@cache
def _transfer(name: str) -> Transfer | None:
    return next((transfer for pattern, transfer in _TRANSFERS.items() if re.match(pattern, name)), None)


def _may_wake_lanes(operation: Operation) -> bool:
    return operation.unit == "salu" and not _ONLY_NARROWS.match(operation.name)


def _may_write_part(operation: Operation) -> bool:
    is_partial = {"SDWA", "DPP16"} & operation.traits or _NARROW.search(operation.name)
    return operation.unit == "valu" and bool(is_partial)


def _computed_targets(code: Code, transfers: dict[int, Transfer]) -> dict[int, int]:
    """The targets of far jumps and calls: those that follow `s_getpc_b64` and its additions."""
    routine, words = code.routine, code.words
    targets = {}
    for found in cast(AmdCode, routine).references:
        if found.target is None or found.target == found.origin:  # unknown, or left to a relocation
            continue
        first = found.instruction
        pair, ready = words[first].written, code.offsets[max(part.instruction for part in found.parts)]
        for index in range(first, min(first + _REACH, len(words))):
            word = words[index]
            if index in transfers:
                if _THROUGH_REGISTER.match(word.operation.name) and word.read == pair:
                    targets[index] = found.target
                break
            adds = word.read & pair and word.operation.name.startswith(("s_add", "s_sub"))
            if word.written & pair and code.offsets[index] > ready and not adds:
                break
    return targets
