"""Lays a code object out in memory and applies its relocations, as the runtime does when it loads one."""

from weakref import WeakKeyDictionary

from gpuasm.amd.binary.codeobject import Location, Pending, Relocation
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.semantics.machine import EXTERNALS, IMAGE
from gpuasm.elf import records
from gpuasm.emulator.launch import Placed, Region
from gpuasm.errors import FaultKind, LaunchError, printable

_LARGEST_IMAGE = 1 << 32
_EXTERNAL_SPACING = 0x100
#: The lowest bit of an address that each type of relocation stores, and how many bytes.
_FIELDS = {
    Relocation.NONE: (0, 0),
    Relocation.ABS32: (0, 4),
    Relocation.ABS32_LO: (0, 4),
    Relocation.ABS32_HI: (32, 4),
    Relocation.ABS64: (0, 8),
    Relocation.RELATIVE64: (0, 8),
}

_images: WeakKeyDictionary[LiftedCodeObject, "Image"] = WeakKeyDictionary()


def load(module: LiftedCodeObject) -> "Image":
    """Raises `LaunchError` for a module that the runtime would not load."""
    if module not in _images:
        _images[module] = Image(module)
    return _images[module]


class Image:
    def __init__(self, module: LiftedCodeObject) -> None:
        if not module.is_linked:
            raise LaunchError("this code object is relocatable; link it first, with `ld.lld -shared`")
        self._sections = module.elf.sections
        #: By section. One that starts as zeros has none.
        self._contents: dict[int, bytearray] = {}
        #: The fault of a call to each function that the module does not define.
        self.externals: dict[int, tuple[FaultKind, str]] = {}
        for index, section in enumerate(self._sections):
            if not section.flags & records.SHF_ALLOC:
                continue
            if section.address + section.size > _LARGEST_IMAGE:
                raise LaunchError(
                    f"{printable(section.name)} ends over {_LARGEST_IMAGE >> 30} GiB into memory"
                )
            is_stored = section.type != records.SHT_NOBITS
            self._contents[index] = bytearray(module.contents(index) if is_stored else b"")
        for at, relocation in module.relocations.items():
            self._relocate(at, relocation)

    def address(self, at: Location) -> int:
        return IMAGE + self._sections[at.section].address + at.offset

    def code(self, module: LiftedCodeObject) -> list[Placed]:
        return [self._placed(routine) for routine in module.routines if routine.section in self._contents]

    def regions(self) -> list[Region]:
        """Variables are fresh in each launch."""
        found = []
        for index, contents in self._contents.items():
            section = self._sections[index]
            is_writable = bool(section.flags & records.SHF_WRITE)
            data = bytearray(contents or section.size) if is_writable or not contents else contents
            name = f"the section {printable(section.name)}"
            found.append(Region(name, self.address(Location(index, 0)), data, is_writable))
        return found

    def _placed(self, routine: AmdRoutine) -> Placed:
        start, data = self.address(Location(routine.section, routine.offset)), routine.data
        if routine.relocations:
            data = bytes(self._contents[routine.section][routine.offset : routine.offset + len(data)])
        return Placed(routine, start, data)

    def _relocate(self, at: Location, relocation: Pending) -> None:
        contents = self._contents[at.section]
        place = f"{printable(self._sections[at.section].name)}+{at.offset:#x}"
        if relocation.type not in _FIELDS:
            raise LaunchError(f"the relocation of type {relocation.type} at {place} is not supported")
        lowest, size = _FIELDS[Relocation(relocation.type)]
        field = slice(at.offset, at.offset + size)
        if relocation.symbol is None or field.stop > len(contents):
            raise LaunchError(f"the relocation at {place} is damaged")
        addend = int.from_bytes(contents[field], "little") if relocation.addend is None else relocation.addend
        base = IMAGE if relocation.type == Relocation.RELATIVE64 else self._symbol_address(relocation.symbol)
        contents[field] = ((base + addend >> lowest) % (1 << 8 * size)).to_bytes(size, "little")

    def _symbol_address(self, symbol: records.Symbol) -> int:
        if symbol.section == records.SHN_ABS:
            return symbol.value
        if symbol.section != records.SHN_UNDEF:
            return IMAGE + symbol.value
        if symbol.binding == records.STB_WEAK or not symbol.name:
            return 0
        address = EXTERNALS + len(self.externals) * _EXTERNAL_SPACING
        message = f"it calls {printable(symbol.name)}, which another module defines"
        self.externals[address] = "unsupported", message
        return address
