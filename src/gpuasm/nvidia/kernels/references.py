"""Settles the fields that name a label: each becomes an offset, or gets a relocation."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from gpuasm.nvidia.binary.dialect import CALL_RELOCATIONS, RELOCATIONS
from gpuasm.nvidia.kernels.blocks import CONSTANT_BANK, SassBlocks
from gpuasm.source.kernels import Block, Variable
from gpuasm.source.sections import Fixup, Section
from gpuasm.source.statement import SourceError

#: By the start and the width of a field. A call's is split from sm_90, and this is its first part.
_CALLS = {(34, 47): "ABS47_34", (16, 8): "ABS55_16_34"}
_IMMEDIATE = 32, 32
_CONSTANTS = {
    (38, 16): "CONST_FIELD21_38",
    (37, 17): "CONST_FIELD22_37",
    (40, 14): "CONST_FIELD19_40",
    _IMMEDIATE: "ABS16_32",
}
_HALVES = {"abs32@lo": "ABS32_LO_32", "abs32@hi": "ABS32_HI_32"}
_BANK_SIZE = 1 << 16


class Reference(NamedTuple):
    """A relocation. Its symbol is a block or a variable, or else one of another module."""

    section: Section
    offset: int
    type: int
    symbol: str
    addend: int

    @property
    def is_call(self) -> bool:
        return self.type in CALL_RELOCATIONS


class References:
    """Resolves the source that `blocks` has read. Errors go to its assembler."""

    def __init__(self, blocks: SassBlocks) -> None:
        self._blocks, self._assembler = blocks, blocks.assembler
        self._code = {block.section: block for block in blocks.blocks.values()}
        self._variables: dict[Section, list[Variable]] = {}
        for variable in blocks.variables.values():
            self._variables.setdefault(variable.section, []).append(variable)
        self._constants = blocks.data_sections.get("constant")
        self._place_constants()
        self.fixups = self._assembler.resolve()
        self.relocations: list[Reference] = []
        for fixup in self.fixups:
            try:
                self._settle(fixup)
            except SourceError as error:
                self._assembler.error(*error.args)
        for use in self._assembler.label_uses(self._assembler.sections):
            if self._constants and use.target == self._constants.index and use.specifier:
                self._assembler.error(use.place, _no_address(use.name))

    def _place_constants(self) -> None:
        """Unless a linker is yet to join the banks of several modules, a constant's offset is final."""
        if not self._constants:
            return
        if not self._blocks.is_relocatable:
            self._constants.place_at(0, apart=True)
        for variable in self._variables.get(self._constants, ()):
            if variable.offset + variable.size > _BANK_SIZE:
                self._assembler.error(variable.place, f"the constants pass the limit of {_BANK_SIZE} bytes")
                break

    def _settle(self, fixup: Fixup) -> None:
        addend, name, minus, specifier = fixup.value
        for each in filter(None, (name, minus)):
            is_external = each == name and self._blocks.is_relocatable and not each.startswith(".L")
            if not self._assembler.symbol(each).section and not is_external:
                raise SourceError(fixup.place, f"undefined symbol {each}")
        if minus:
            problem = f"subtract {minus} from a label of its own block, such as the first"
            raise SourceError(fixup.place, problem)
        if fixup.kind == "target":
            problem = f"{name} is outside this block, where no relative branch or call can reach"
            raise SourceError(fixup.place, f"{problem}; call a .function with CALL.ABS.NOINC")
        symbol = self._assembler.symbol(name)
        owner = self._owner(symbol.section, symbol.value) if symbol.section else None
        if symbol.section and not owner:
            raise SourceError(fixup.place, f"{name} stands outside any block")
        if isinstance(owner, Block) and not specifier and _is_offset(fixup, owner):
            self._fill_offset(fixup, symbol.value + addend)
            return
        if owner:
            addend += symbol.value - (owner.offset if isinstance(owner, Variable) else 0)
        kind = RELOCATIONS.index(_relocation(fixup, owner))
        self.relocations.append(
            Reference(fixup.section, fixup.offset, kind, owner.name if owner else name, addend)
        )

    def _owner(self, section: Section, offset: int) -> Block | Variable | None:
        variables: Sequence[Variable] = self._variables.get(section, ())
        position = bisect_right(variables, offset, key=lambda variable: variable.offset)
        return variables[position - 1] if position else self._code.get(section)

    def _fill_offset(self, fixup: Fixup, offset: int) -> None:
        fixup.section.patch(fixup.offset + fixup.start // 8, (offset % (1 << 32)).to_bytes(4, "little"))


def _is_offset(fixup: Fixup, block: Block) -> bool:
    """Whether a label counts from its block's start, as in a jump table or a call's return address."""
    if fixup.kind == "data":
        return fixup.width == 32
    return fixup.section is block.section and (fixup.start, fixup.width) == _IMMEDIATE


def _relocation(fixup: Fixup, owner: Block | Variable | None) -> str:
    name, specifier, field = fixup.value.symbol, fixup.value.specifier, (fixup.start, fixup.width)
    if isinstance(owner, Variable) and owner.storage == "constant":
        if specifier or fixup.kind == "data" or field not in _CONSTANTS:
            raise SourceError(fixup.place, _no_address(name))
        return _CONSTANTS[field]
    if fixup.kind == "data" and fixup.width == 64 and not specifier:
        return "64"
    if fixup.kind == "operand" and specifier in _HALVES and field == _IMMEDIATE:
        return _HALVES[specifier]
    if fixup.kind == "operand" and not specifier and field in _CALLS and not isinstance(owner, Variable):
        if owner and owner.is_kernel:
            raise SourceError(fixup.place, f"{owner.name} is a kernel, which cannot be called")
        return _CALLS[field]
    advice = f"write 32@lo({name}) and 32@hi({name}) in an instruction, or .quad {name} in data"
    raise SourceError(fixup.place, f"the address of {name} has 64 bits; {advice}")


def _no_address(name: str) -> str:
    advice = f"read it as c[{CONSTANT_BANK:#x}][{name}]"
    return f"{name} is a constant, which has an offset and no address; {advice}"
