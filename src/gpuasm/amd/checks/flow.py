"""Where AMD code branches, and what its instructions mean for liveness."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable
from functools import reduce
from operator import or_

from gpuasm.amd import addresses
from gpuasm.amd.checks.words import Code, Facts, Vocabulary, Word
from gpuasm.amd.registers import EXEC, LAYOUT, MARKS, SCALAR, SGPRS, VECTOR, Operation
from gpuasm.analysis import graph
from gpuasm.analysis.graph import Graph, Transfer
from gpuasm.analysis.liveness import Usage
from gpuasm.isa.codec import Scan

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

#: Operations that may leave a part of their destination, or all of it, as it was.
_KEEPS_PART = re.compile(
    r"v_writelane|s_cmov|s_bitset|[sv]_movrel(d|sd)|\w+_d16|v_\w+mix(lo|hi)_|v_cvt_pkaccum"
)
_WRITES_PART = re.compile(
    r"^\S+ v\d+\.[lh]|UNUSED_PRESERVE|_mask:0x[^f]| op_sel:\[[01,]+1\]| (row_sh|wave_sh)"
)
_INDEXES_REGISTERS = {
    "s_movrels": SGPRS,
    "v_movrels": VECTOR,
    "v_swaprel": VECTOR,
    "s_set_gpr_idx_on": VECTOR,
}


class Flow:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._transfers = Facts(vocabulary, _transfer_reader)
        self._kept = Facts(vocabulary, _kept_reader)
        self._indexed = Facts(vocabulary, _indexed_reader)

    def graph(self, code: Code) -> Graph:
        transfers = dict(self._transfers.where(code))
        computed: dict[int, int] | None = None
        for index, transfer in transfers.items():
            target = code.targets.get(index)
            if target is None and _THROUGH_REGISTER.match(code.words[index].operation.name):
                computed = _computed_targets(code, transfers) if computed is None else computed
                target = computed.get(index)
            if target is not None:
                kind = "jump" if transfer.kind == "return" else transfer.kind
                transfers[index] = Transfer(kind, (target,), transfer.conditional)
        return graph.build(code.offsets, code.routine.address, transfers)

    def usage(self, code: Code) -> Usage:
        read = [word.read & ~MARKS for word in code.words]
        written = [word.written & ~MARKS for word in code.words]
        replaced, named = written.copy(), reduce(or_, {*read, *written}, 0)
        for index, kept in self._kept.where(code):
            replaced[index] &= ~kept
        for index, file in self._indexed.where(code):
            read[index] |= file & named
        wakes = {
            index: word.read & SCALAR & ~(EXEC | word.written)
            or word.read & SCALAR & ~EXEC  # `s_or_saveexec` may write the register that it reads
            for index, word in enumerate(code.words)
            if word.written & EXEC
            and word.operation.unit == "salu"
            and not word.operation.name.startswith("s_and_")
        }
        return Usage(LAYOUT, read, written, replaced, named, wakes, VECTOR)


def _transfer_reader(operation: Operation) -> Callable[[Word], Transfer] | None:
    transfer = next((t for pattern, t in _TRANSFERS.items() if re.match(pattern, operation.name)), None)
    return transfer and (lambda word: transfer)


def _kept_reader(operation: Operation) -> Callable[[Word], int] | None:
    if _KEEPS_PART.match(operation.name):
        return lambda word: word.written
    if operation.unit == "valu":
        return lambda word: word.written & VECTOR if _WRITES_PART.search(word.text) else 0
    return None


def _indexed_reader(operation: Operation) -> Callable[[Word], int] | None:
    file = next((file for name, file in _INDEXES_REGISTERS.items() if operation.name.startswith(name)), 0)
    return (lambda word: file) if file else None


def _computed_targets(code: Code, transfers: dict[int, Transfer]) -> dict[int, int]:
    """The targets of far jumps and calls: those that follow `s_getpc_b64` and its additions."""
    routine, words = code.routine, code.words
    scan = Scan(array("I", code.offsets), array("i", [word.form for word in words]), [])
    targets = {}
    for found in addresses.pc_relative(routine.codec, memoryview(routine.code), 0, scan):
        if not found.distance:  # unknown, or left to a relocation
            continue
        first = bisect_left(code.offsets, found.offset)
        pair, ready = words[first].written, max(operand.offset for operand in found.operands)
        for index in range(first, min(first + _REACH, len(words))):
            word = words[index]
            if index in transfers:
                if _THROUGH_REGISTER.match(word.operation.name) and word.read == pair:
                    targets[index] = routine.address + found.origin + found.distance
                break
            adds = word.read & pair and word.operation.name.startswith(("s_add", "s_sub"))
            if word.written & pair and code.offsets[index] > ready and not adds:
                break
    return targets
