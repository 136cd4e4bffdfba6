"""Lays a cubin out in memory and applies its relocations, as the driver does when it loads one."""

import re
from weakref import WeakKeyDictionary

from gpuasm.elf import records
from gpuasm.elf.records import Relocation, Section
from gpuasm.emulator.launch import Placed, Region
from gpuasm.errors import FaultKind, LaunchError, printable
from gpuasm.nvidia.binary import cubin
from gpuasm.nvidia.binary.dialect import RELOCATIONS
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
from gpuasm.nvidia.semantics import machine

_BANK = re.compile(r"\.nv\.constant(\d+)(\..*)?")
#: Keeps the end of one function from running on into the next.
_CODE_GAP = 0x100
_MOST_VARIABLE_BYTES = machine.WINDOW

#: Where each type of relocation puts an address: (lowest bit of the address, lowest bit of the place, width).
_WHOLE, _LOW, _HIGH = ((0, 0, 64),), ((0, 32, 32),), ((32, 32, 32),)
_FIELDS = {
    **dict.fromkeys(["64", "G64", "UNIFIED"], _WHOLE),
    **dict.fromkeys(["32", "G32", "32_LO", "UNIFIED_32"], ((0, 0, 32),)),
    "32_HI": [(32, 0, 32)],
    **dict.fromkeys(["ABS32_32", "ABS32_LO_32", "UNIFIED32_LO_32"], _LOW),
    **dict.fromkeys(["ABS32_HI_32", "UNIFIED32_HI_32"], _HIGH),
    "ABS47_34": [(2, 34, 47)],
    "ABS55_16_34": [(2, 16, 8), (10, 34, 47)],
    **dict.fromkeys(
        ["NONE", "YIELD_OPCODE9_0", "YIELD_CLEAR_PRED4_87", "UNUSED_CLEAR32", "UNUSED_CLEAR64"], ()
    ),
}

_images: WeakKeyDictionary[Cubin, "Image"] = WeakKeyDictionary()


def load(module: Cubin) -> "Image":
    """Raises `LaunchError` for a module that the driver would not load."""
    if module not in _images:
        _images[module] = Image(module)
    return _images[module]


class Image:
    def __init__(self, module: Cubin) -> None:
        self._sections = module.elf.sections
        #: By section.
        self._addresses: dict[int, int] = {}
        self._contents: dict[int, bytearray] = {}
        #: The fault of a call to each function that the driver would supply.
        self.externals: dict[int, tuple[FaultKind, str]] = {}
        self._lay_out(module)
        for table in filter(cubin.is_pending, self._sections):
            if table.info in self._contents:
                # Many of cuBLAS's cubins are relocatable, but have nothing that a linker would fill in.
                if not module.is_linked:
                    raise LaunchError("this cubin is relocatable; link it first, with `nvcc -dlink -cubin`")
                for relocation in module.elf.relocations(table):
                    self._relocate(module, table.info, relocation)
        self._functions = {index: bytes(self._contents.pop(index)) for index in module.functions}

    def address(self, routine: SassRoutine) -> int:
        return self._addresses[routine.section]

    def code(self, module: Cubin) -> list[Placed]:
        return [Placed(each, self.address(each), self._functions[each.section]) for each in module.routines]

    def regions(self, kernel: SassRoutine) -> list[Region]:
        """Fresh variables, and the constant banks that a kernel sees, but for bank 0."""
        found = []
        for index, contents in self._contents.items():
            section, address = self._sections[index], self._addresses[index]
            bank = _BANK.fullmatch(section.name)
            if not bank:
                fresh = bytearray(contents or section.size)
                found.append(Region(f"the variables of {printable(section.name)}", address, fresh, True))
            elif int(bank[1]) and (not bank[2] or index in kernel.own.sections):
                found.append(Region(f"constant bank {bank[1]}", address, contents))
        return found

    def _lay_out(self, module: Cubin) -> None:
        code, variables = machine.CODE, machine.VARIABLES
        for index, section in enumerate(self._sections):
            bank = _BANK.fullmatch(section.name)
            if records.is_code(section):
                self._addresses[index] = code
                code = records.align_up(code + section.size + _CODE_GAP, _CODE_GAP)
            elif bank and int(bank[1]) < cubin.CONSTANT_BANKS:
                self._addresses[index] = machine.bank_address(int(bank[1]))
            elif _holds_variables(section):
                self._addresses[index] = variables
                variables += 2 * machine.WINDOW
            else:
                continue
            is_stored = section.type != records.SHT_NOBITS
            self._contents[index] = bytearray(module.contents(index) if is_stored else b"")

    def _relocate(self, module: Cubin, index: int, relocation: Relocation) -> None:
        contents, start = self._contents[index], relocation.offset
        name = RELOCATIONS[relocation.type] if relocation.type < len(RELOCATIONS) else str(relocation.type)
        place = f"{printable(self._sections[index].name)}+{start:#x}"
        if name not in _FIELDS:
            raise LaunchError(f"the relocation R_CUDA_{name} at {place} is not supported")
        fields = _FIELDS[name]
        bits = max((bit + width for _, bit, width in fields), default=0)
        end = start + (bits + 7) // 8
        if end > len(contents) or relocation.symbol >= len(module.symbols):
            raise LaunchError(f"the relocation at {place} is damaged")
        word = int.from_bytes(contents[start:end], "little")
        addend = relocation.addend
        if addend is None:
            addend = sum((word >> bit & (1 << width) - 1) << lowest for lowest, bit, width in fields)
        address = self._symbol_address(module, relocation.symbol) + addend
        for lowest, bit, width in fields:
            mask = (1 << width) - 1
            word = word & ~(mask << bit) | (address >> lowest & mask) << bit
        contents[start:end] = word.to_bytes(end - start, "little")

    def _symbol_address(self, module: Cubin, number: int) -> int:
        symbol = module.symbols[number]
        if symbol.section != records.SHN_UNDEF or not number:
            return self._addresses.get(symbol.section, 0) + symbol.value
        address = machine.EXTERNALS + number * _CODE_GAP
        if symbol.name == "__assertfail":
            self.externals[address] = "trap", "an assertion fails"
        else:
            self.externals[address] = "unsupported", f"it calls {symbol.name}, which the driver supplies"
        return address


def _holds_variables(section: Section) -> bool:
    if not section.name.startswith(".nv.global"):
        return False
    if section.size > _MOST_VARIABLE_BYTES:
        raise LaunchError(f"{printable(section.name)} has over {_MOST_VARIABLE_BYTES >> 30} GiB of variables")
    return True
