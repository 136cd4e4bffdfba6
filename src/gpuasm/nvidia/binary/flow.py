"""Where a SASS instruction sends control.

Convergence barriers (`BSSY`, `BSYNC`, `BREAK`) decide when threads run, and not where: they just go on.
A branch is conditional under a guard, with a predicate among its operands, or if it asks whether the warp has
diverged. A relative call whose return offset nothing loads is a far branch.
"""

from gpuasm.nvidia.binary.decoded import Decoded
from gpuasm.program.graph import KINDS, Transfer


def transfers(decoded: Decoded) -> dict[int, Transfer]:
    return {
        index: Transfer(KINDS[kind], tuple(targets), conditional)
        for index, kind, targets, conditional in decoded.native.transfers()
    }


def undecoded_code(decoded: Decoded) -> list[int]:
    """The words that are no known instruction, but for padding after a last branch that always leaves."""
    words = decoded.undecoded()
    branches = decoded.native.transfers() if words else []
    if not branches:
        return words
    last, kind, _, conditional = branches[-1]
    targets = [target for _, _, each, _ in branches for target in each]
    if conditional or KINDS[kind] == "call" or any(decoded.index_at(target) > last for target in targets):
        return words
    return [index for index in words if index < last]
