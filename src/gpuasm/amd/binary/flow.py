"""Where AMD code branches."""

from bisect import bisect_left

from gpuasm.amd.binary.addresses import ADDITIONS, Reference
from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.isa import facts
from gpuasm.program.graph import Transfer

#: How far a jump through a register may stand from the instruction that reads the program counter.
_REACH = 32
_THROUGH_REGISTER = (*facts.SETS_PC, *facts.SWAPS_PC)
#: A word of data, whose mnemonic is empty, is taken for a call of unknown code.
_CONTROL = {**facts.CONTROL, "": facts.Control("call")}
_WITHOUT_LABEL = [name for name, control in _CONTROL.items() if control.indirect or control.kind == "end"] + [
    ""
]


def transfers(code: AmdCode) -> dict[int, Transfer]:
    """By index, the instructions that may do other than go on to the next."""
    offsets, forms, branches = code.scan
    names, found = code.codec.mnemonics, {}
    for address, target in branches:
        index = bisect_left(offsets, address - code.address)
        control = _CONTROL.get(names[forms[index]])
        if control:  # a prefetch also names an address
            found[index] = Transfer(control.kind, (target,), control.conditional)
    is_computed = False
    for index in code.find(*_WITHOUT_LABEL):
        control = _CONTROL[code.mnemonic(index)]
        found[index] = Transfer(control.kind, (), control.conditional)
        is_computed |= control.indirect
    for reference in code.references if is_computed else ():
        user = _user(code, reference, found)
        if user is not None and reference.target is not None:
            found[user] = Transfer("call" if found[user].kind == "call" else "jump", (reference.target,))
    return found


def _user(code: AmdCode, reference: Reference, found: dict[int, Transfer]) -> int | None:
    """The far jump or call that goes to a computed address."""
    if reference.target in (None, reference.origin):  # not understood, or left to a relocation
        return None
    first = reference.instruction
    if first in found:
        return first
    following = range(first, min(first + _REACH, code.count))
    user = next((index for index in following if index in found), None)
    if user is None or code.mnemonic(user) not in _THROUGH_REGISTER:
        return None
    pair = code.instruction(first).regs_write
    if code.instruction(user).regs_read != pair:
        return None
    ready = max(part.instruction for part in reference.parts)
    for index in range(ready + 1, user):
        between = code.instruction(index)
        carries = between.mnemonic in ADDITIONS and between.regs_read & pair
        if between.regs_write & pair and not carries:
            return None
    return user
