"""The records of a little-endian ELF64 file, and the numbers that decide how it is laid out."""

from collections.abc import Callable, Mapping
from struct import Struct
from typing import NamedTuple

MAGIC = b"\x7fELF"
#: The magic number, then 64-bit, little-endian, version 1.
IDENTITY = MAGIC + b"\x02\x01\x01"

ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
EM_CUDA, EM_AMDGPU = 190, 224

SHT_NULL, SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_HASH, SHT_DYNAMIC = range(7)
SHT_NOTE, SHT_NOBITS, SHT_REL, SHT_DYNSYM, SHT_GNU_HASH = 7, 8, 9, 11, 0x6FFFFFF6
SYMBOL_TABLES = SHT_SYMTAB, SHT_DYNSYM
#: The types of section that take no room in the file.
WITHOUT_BYTES = SHT_NOBITS, SHT_NULL
#: Relocations that have been applied, and the global, local, shared and reserved variables of a cubin.
SHT_CUDA_RESOLVED_RELA, SHT_CUDA_GLOBAL, SHT_CUDA_LOCAL = 0x70000003, 0x70000007, 0x70000009
SHT_CUDA_SHARED, SHT_CUDA_RESERVED_SHARED = 0x7000000A, 0x70000015
_CUDA_TYPES = {
    SHT_CUDA_RESOLVED_RELA: SHT_RELA,
    **dict.fromkeys((SHT_CUDA_GLOBAL, SHT_CUDA_LOCAL, SHT_CUDA_SHARED, SHT_CUDA_RESERVED_SHARED), SHT_NOBITS),
}
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_MERGE, SHF_STRINGS, SHF_INFO_LINK = 1, 2, 4, 0x10, 0x20, 0x40
SHF_TLS, SHF_VENDOR_MASK = 0x400, 0xF0000000
SHN_UNDEF, SHN_LORESERVE, SHN_ABS, SHN_COMMON, SHN_XINDEX = 0, 0xFF00, 0xFFF1, 0xFFF2, 0xFFFF

STB_LOCAL, STB_GLOBAL, STB_WEAK = range(3)
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_SECTION, STT_FILE = range(5)
STV_DEFAULT, STV_INTERNAL, STV_HIDDEN, STV_PROTECTED = range(4)

PT_NULL, PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_SHLIB, PT_PHDR = range(7)
PT_GNU_EH_FRAME, PT_GNU_STACK, PT_GNU_RELRO = range(0x6474E550, 0x6474E553)
PF_X, PF_W, PF_R = 1, 2, 4

#: Where the file header holds these fields, for messages and for a quick look at a file.
ABI_VERSION_AT, MACHINE_AT, NAMES_SECTION_AT = 8, 18, 62

HEADER = Struct("<7sBB7sHHIQQQIHHHHHH")
SECTION = Struct("<IIQQQQIIQQ")
SEGMENT = Struct("<IIQQQQQQ")
SYMBOL = Struct("<IBBHQQ")
REL = Struct("<QII")
RELA = Struct("<QIIq")
NOTE = Struct("<III")

#: Gives, for the index of a section of code, comments to end its instructions' lines with, by offset.
Remarks = Callable[[int], Mapping[int, str]]


class Header(NamedTuple):
    """The file header, field for field. `writer.link` fills in the places and counts."""

    os_abi: int = 0
    abi_version: int = 0
    padding: bytes = bytes(7)
    type: int = ET_REL
    machine: int = 0
    version: int = 1
    entry: int = 0
    segments_offset: int = 0
    sections_offset: int = 0
    flags: int = 0
    size: int = HEADER.size
    segment_size: int = 0
    segment_count: int = 0
    section_size: int = SECTION.size
    section_count: int = 0
    names_section: int = 0


class Section(NamedTuple):
    """A section header. `name_offset` is where the string table holds `name`.

    A vendor's type that is laid out like a standard one is in `vendor_type`, and `type` is the standard one.
    """

    name: str = ""
    type: int = SHT_NULL
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    align: int = 0
    entry_size: int = 0
    name_offset: int = 0
    vendor_type: int = 0

    @property
    def stored_type(self) -> int:
        return self.vendor_type or self.type

    def placed(self, offset: int, size: int) -> "Section":
        if offset == self.offset and size == self.size:
            return self
        return Section(self.name, self.type, self.flags, self.address, offset, size, *self[6:])

    def with_standard_type(self, machine: int) -> "Section":
        kind = standard_type(self.type, machine)
        return self if kind == self.type else self._replace(type=kind, vendor_type=self.type)


def standard_type(stored_type: int, machine: int) -> int:
    """The standard type of section that is laid out like a vendor's; else the type itself."""
    return _CUDA_TYPES.get(stored_type, stored_type) if machine == EM_CUDA else stored_type


class Segment(NamedTuple):
    """A program header."""

    type: int = PT_NULL
    flags: int = 0
    offset: int = 0
    address: int = 0
    physical_address: int = 0
    file_size: int = 0
    memory_size: int = 0
    align: int = 0


class Symbol(NamedTuple):
    """`section` is an index or an `SHN_` value. The low two bits of `other` are the visibility."""

    name: str = ""
    binding: int = STB_LOCAL
    type: int = STT_NOTYPE
    other: int = 0
    section: int = SHN_UNDEF
    value: int = 0
    size: int = 0
    name_offset: int = 0


class Relocation(NamedTuple):
    """`symbol` is an index. `addend` is None in an `SHT_REL` section, where the place holds it."""

    offset: int
    type: int
    symbol: int
    addend: int | None = None


class Note(NamedTuple):
    """`owner` is the note's name without its final zero byte."""

    owner: str
    type: int
    data: bytes


class Kernel(NamedTuple):
    """An entry point of a module, with what it declares. Sizes are in bytes."""

    name: str
    #: Vector registers of a thread: R on NVIDIA, VGPRs on AMD.
    registers: int = 0
    #: Statically allocated shared memory, which AMD calls LDS.
    shared_memory: int = 0
    #: Stack or scratch memory of a thread.
    local_memory: int = 0
    code_size: int = 0
    #: AMD's SGPRs and AGPRs; None on NVIDIA.
    scalar_registers: int | None = None
    accumulator_registers: int | None = None


def is_code(section: Section) -> bool:
    return section.flags & SHF_EXECINSTR != 0 and section.type == SHT_PROGBITS


def decode_name(raw: bytes) -> str:
    """A name from a file as text. `encode_name` gives the same bytes back, whatever they are."""
    return raw.decode("utf-8", "surrogateescape")


def encode_name(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


def align_up(value: int, alignment: int) -> int:
    """An alignment of 0 is the same as 1."""
    return value + -value % (alignment or 1)
