"""Where AMD code branches."""

from bisect import bisect_left, bisect_right

from gpuasm.amd.binary.addresses import Reference
from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.isa import facts
from gpuasm.program.graph import Transfer

_THROUGH_REGISTER = (*facts.SETS_PC, *facts.SWAPS_PC)
#: A word of data, whose mnemonic is empty, is taken for a call of unknown code.
_CONTROL = {**facts.CONTROL, "": facts.Control("call")}
_WITHOUT_LABEL = [name for name, control in _CONTROL.items() if control.indirect or control.kind == "end"] + [
    ""
]


def transfers(code: AmdCode) -> dict[int, Transfer]:
    """By index, the instructions that may do other than go on to the next."""
    offsets, forms, branches = code.scan
    names = code.codec.mnemonics
    found = {}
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
    if is_computed:
        found |= _computed(code, found)
    return found


def _computed(code: AmdCode, found: dict[int, Transfer]) -> dict[int, Transfer]:
    """The far jumps and calls whose address is computed in their own block, however far above them."""
    ends = sorted(found)
    landings = [target for _, target in code.scan.targets]
    landings += [each.target for each in code.references if each.target and each.target != each.origin]
    landings.sort()
    computed = {}
    for reference in code.references:
        position = bisect_left(ends, reference.instruction)
        # A target at the origin is left to a relocation.
        if reference.target is None or reference.target == reference.origin or position == len(ends):
            continue
        user = ends[position]
        # A path that joins on the way may bring another address.
        is_joined = bisect_left(landings, reference.origin) < bisect_right(landings, code.address_of(user))
        if user == reference.instruction or (not is_joined and _takes(code, user, reference)):
            computed[user] = Transfer("call" if found[user].kind == "call" else "jump", (reference.target,))
    return computed


def _takes(code: AmdCode, user: int, reference: Reference) -> bool:
    """Whether a jump or call takes its address from the registers that still hold a computed one."""
    pair = code.instruction(reference.instruction).regs_write
    if code.mnemonic(user) not in _THROUGH_REGISTER or code.instruction(user).regs_read != pair:
        return False
    ready = max(part.instruction for part in reference.parts)
    writers = (index for index in range(ready + 1, user) if code.instruction(index).regs_write & pair)
    if reference.has_fixed_sign:
        next(writers, None)  # it adds the carry to the upper half
    return next(writers, None) is None
