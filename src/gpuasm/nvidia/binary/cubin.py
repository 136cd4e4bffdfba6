"""What a cubin adds to ELF, and the target and kernels that one declares."""

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Kernel, Remarks, Section, Symbol
from gpuasm.nvidia.binary import attributes

SHT_INFO, SHT_CALLGRAPH, SHT_PROTOTYPE, SHT_COMPAT = 0x70000000, 0x70000001, 0x70000002, 0x70000086
STO_ENTRY = 0x10
INSTRUCTION_SIZE = 16
#: The `sh_info` of a function's code is its symbol, below the count of its registers on older targets.
REGISTERS_SHIFT = 24
SYMBOL_MASK = (1 << REGISTERS_SHIFT) - 1
BARRIERS_SHIFT = 20
BARRIERS_MASK = 0x7F << BARRIERS_SHIFT
#: ABI 8 keeps the index of this note in the top byte of the header's flags.
NOTE, NOTE_SHIFT, MAX_NOTE_INDEX = ".note.nv.cuinfo", 24, 0xFF
#: A call graph has parts that start with 0 and one of these. Their pairs are a caller and its callee; a
#: function whose address is taken and its prototype; a caller through a pointer and the prototype; and a
#: function and one whose address it holds.
CALLS, POINTED_TO, POINTER_CALLS, REFERENCES = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD, 0xFFFFFFFC
CONSTANT_BANKS = 18
#: The constant bank of jump tables, and of the offsets of functions.
TABLE_BANK_NUMBER = 2
TABLE_BANK = f".nv.constant{TABLE_BANK_NUMBER}"
#: ptxas declares two registers more than it names.
SPARE_REGISTERS = 2
MAX_REGISTERS = 255
MAX_THREADS = 1024
#: The no-op that ptxas pads functions with.
PADDING = bytes.fromhex("18790000000000000000000000c00f00")

_ACCELERATED_FLAGS = {7: 0x800, 8: 0x8}  # by ABI version
#: Cubins for older chips may have that flag too, with another meaning.
_FIRST_WITH_VARIANTS = 90
#: In ABI 8: the code has a second form, or is only machine code.
_TWO_FORMS, ONE_FORM = 0x2, 0x4
_STACK_SIZES = attributes.FRAME_SIZE, attributes.MIN_STACK_SIZE
_QUARTERS, _REGISTERS_PER_QUARTER = 4, 16384
_ALLOCATION_UNIT = 8
_WARP_SIZE = 32


def read(data: bytes | memoryview) -> Elf:
    """Raises FormatError unless `data` is a cubin of a known ABI."""
    elf = Elf(data)
    if elf.header.machine != records.EM_CUDA:
        raise elf.damage(records.MACHINE_AT, f"not a cubin: its ELF machine is {elf.header.machine}")
    if elf.header.abi_version not in _ACCELERATED_FLAGS:
        problem = f"the cubin has ELF ABI version {elf.header.abi_version}; gpuasm reads 7 and 8"
        raise elf.damage(records.ABI_VERSION_AT, problem)
    return elf


def processor(header: records.Header) -> str:
    """The target without its variant."""
    return f"sm_{sm(header)}"


def sm(header: records.Header) -> int:
    """The number in the processor's name."""
    return (header.flags if header.abi_version < 8 else header.flags >> 8) & 0xFF


def target(elf: Elf) -> str:
    is_accelerated = elf.header.flags & _ACCELERATED_FLAGS[elf.header.abi_version] or any(
        attribute.code == attributes.ACCELERATOR_TARGET and attribute.value
        for section in elf.of_type(SHT_COMPAT)
        for attribute in attributes.parse(bytes(elf.contents(section)))
    )
    has_variants = sm(elf.header) >= _FIRST_WITH_VARIANTS
    return processor(elf.header) + ("a" if is_accelerated and has_variants else "")


def is_entry(symbol: Symbol) -> bool:
    return symbol.type == records.STT_FUNC and symbol.other & STO_ENTRY != 0 and symbol.section != 0


def is_second_form(section: Section) -> bool:
    """Whether this holds the form of the code from which the driver makes code for other chips."""
    return section.name.startswith((".nv.merc.", ".nv.capmerc."))


def has_second_form(header: records.Header) -> bool:
    return header.abi_version >= 8 and header.flags & (_TWO_FORMS | ONE_FORM) == _TWO_FORMS


def without_second_form(header: records.Header) -> records.Header:
    if not has_second_form(header):
        return header
    return header._replace(flags=header.flags & ~_TWO_FORMS | ONE_FORM)


def use_of_second_form(header: records.Header) -> str:
    """Why it matters to one who has edited the code."""
    driver = f"on a chip other than {processor(header)} the driver may make"
    user = "nvlink makes" if header.type == records.ET_REL else driver
    return f"{user} code from that, which then lacks the edit or is broken"


def is_pending(section: Section) -> bool:
    """Whether this holds relocations that are yet to be applied."""
    return section.stored_type in (records.SHT_REL, records.SHT_RELA)


def declared_values(elf: Elf) -> dict[tuple[int, int], int]:
    """What `.nv.info` declares about each function, by the attribute and the index of its symbol."""
    info = elf.find(".nv.info")
    found = {}
    if not info:
        return {}
    for attribute in attributes.parse(bytes(elf.contents(info))):
        if len(attribute.payload) == attributes.SYMBOL_VALUE.size:
            symbol, value = attributes.SYMBOL_VALUE.unpack(attribute.payload)
            found[attribute.code, symbol] = value
    return found


def kernels(
    elf: Elf, symbols: list[Symbol], declared: dict[tuple[int, int], int] | None = None
) -> dict[int, Kernel]:
    """Each kernel, by the index of its code's section. Give the `declared_values` if they are at hand."""
    declared = declared or declared_values(elf)
    found = {}
    for number, symbol in enumerate(symbols):
        if is_entry(symbol) and symbol.section < len(elf.sections):
            code = elf.sections[symbol.section]
            shared = elf.find(f".nv.shared.{symbol.name}")
            stack = [declared.get((kind, number), 0) for kind in _STACK_SIZES]
            found[symbol.section] = Kernel(
                symbol.name,
                registers=declared.get((attributes.REGCOUNT, number), code.info >> REGISTERS_SHIFT),
                shared_memory=shared.size if shared else 0,
                local_memory=max(size if size != attributes.UNBOUNDED else 0 for size in stack),
                code_size=code.size,
            )
    return found


def barriers(section_flags: int) -> int:
    """Older compilers keep a function's count of named barriers in the flags of its section."""
    return (section_flags & BARRIERS_MASK) >> BARRIERS_SHIFT


def most_threads(registers: int) -> int:
    """In a block that can be launched. Each quarter of an SM's registers serves a quarter of the warps."""
    per_warp = records.align_up(max(registers, 1), _ALLOCATION_UNIT) * _WARP_SIZE
    warps = _REGISTERS_PER_QUARTER // per_warp * _QUARTERS
    return min(warps * _WARP_SIZE, MAX_THREADS)


def with_remarks(comments: dict[int, str], remarks: Remarks | None, section: int) -> dict[int, str]:
    if remarks:
        for offset, remark in remarks(section).items():
            comments[offset] = comments.get(offset, "") + remark
    return comments
