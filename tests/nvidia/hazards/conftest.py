"""Short SASS programs as routines."""

import re

import pytest

from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.isa import targets
from gpuasm.source.code import assemble_code

_SHORT = re.compile(r"^\s*\{(.*?)\}", re.MULTILINE)


def _prefix(found):
    """`{B02 W1 S4}` stands for `[B0-2---:R-:W1:Y:S04]`. The stall is 15 unless given; `K` does not yield."""
    fields = {word[0]: word[1:] for word in found[1].split()}
    waits = "".join(digit if digit in fields.get("B", "") else "-" for digit in "012345")
    barriers = f"R{fields.get('R', '-')}:W{fields.get('W', '-')}"
    return f"[B{waits}:{barriers}:{'-' if 'K' in fields else 'Y'}:S{int(fields.get('S', 15)):02}]"


@pytest.fixture
def routine():
    """Lines end at `;`, and an `EXIT` follows the last."""

    def build(text, arch="sm_90a", jumps=None, **more):
        codec = targets.codec(arch)
        source = _SHORT.sub(_prefix, (text + "; {} EXIT").replace(";", "\n"))
        routine = SassRoutine("test", codec, assemble_code(codec, source), **more)
        routine.jumps = jumps or {}
        return routine

    return build
