"""Finds a computed address that counts from the label of another instruction, as a copied one does."""

import re
from bisect import bisect_left

from gpuasm.amd.binary import addresses
from gpuasm.amd.isa import undecoded
from gpuasm.isa.codec import Codec
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Section
from gpuasm.source.statement import Place

#: How `dis` names an instruction that reads the program counter.
_LABEL = re.compile(r"\.Lpc\d\w*")


def check(assembler: Assembler, codec: Codec, section: Section) -> None:
    """Warns once for each such address. The section's literals must have their values."""
    code = memoryview(section.data)
    offsets, _, places = section.instructions()
    for found in addresses.pc_relative(codec, code, 0, undecoded.scan(codec, code)):
        for operand in found.operands:
            line = bisect_left(offsets, operand.offset)
            if line == len(offsets) or offsets[line] != operand.offset:
                continue
            names = _LABEL.findall(assembler.diagnostic(places[line], "").source.partition("//")[0])
            labels = (each for each in map(assembler.symbol, names) if each.section is section)
            if stray := [each.name for each in labels if each.value not in (found.offset, found.origin)]:
                problem = f"this counts from {stray[0]}, which is not at the {found.mnemonic} that it adds to"
                assembler.warning(Place(places[line]), f"{problem}; give that a label of its own")
                break
