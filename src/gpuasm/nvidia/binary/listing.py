"""Writes a cubin's code as a listing in the manner of `nvdisasm -c`."""

from collections.abc import Iterator, Mapping, Sequence

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Remarks, Symbol
from gpuasm.errors import printable
from gpuasm.host.parallel import in_order
from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary import cubin

_FILE_TYPES = {records.ET_REL: "ET_REL", records.ET_EXEC: "ET_EXEC"}
_BINDINGS = {records.STB_GLOBAL: ".global", records.STB_WEAK: ".weak"}


def print_listing(
    elf: Elf, codec: Codec, target: str, functions: Sequence[int], remarks: Remarks | None = None
) -> Iterator[bytes]:
    """`functions` are the indices of the sections to list."""
    symbols = elf.symbols()
    by_section: dict[int, list[Symbol]] = {}
    for symbol in symbols:
        if symbol.type == records.STT_FUNC:
            by_section.setdefault(symbol.section, []).append(symbol)
    comments = _relocation_comments(elf, symbols)
    kind = _FILE_TYPES.get(elf.header.type, elf.header.type)
    yield f'\t.target\t{target}\n\n\t.elftype\t@"{kind}"\n'.encode()

    def print_section(index: int) -> bytes:
        after = cubin.with_remarks(comments.get(index, {}), remarks, index)
        return _print_function(elf, codec, index, by_section.get(index, ()), after)

    yield from in_order(print_section, functions, lambda index: elf.sections[index].size)


def _print_function(
    elf: Elf, codec: Codec, index: int, symbols: Sequence[Symbol], after: Mapping[int, str]
) -> bytes:
    section = elf.sections[index]
    code, name = elf.contents(section), printable(section.name)
    labels, before = dict[int, str](), dict[int, str]()
    for symbol in symbols:
        if symbol.value < len(code) and symbol.value % cubin.INSTRUCTION_SIZE == 0:
            labels[symbol.value] = printable(symbol.name)
            before[symbol.value] = before.get(symbol.value, "") + _declare(symbol)
    for offset in {target for _, target in codec.engine.targets(code)} - labels.keys():
        if 0 <= offset <= len(code) and offset % cubin.INSTRUCTION_SIZE == 0:
            labels[offset] = f".L{index}_{offset:x}"
            before[offset] = labels[offset] + ":\n"
    heading = f"\n//--------------------- {name} --------------------------\n"
    heading += f'\t.section\t{name},"ax",@progbits\n\t.align\t{section.align}\n'
    return heading.encode() + codec.engine.render(code, 0, "commented", labels, before, {}, after)


def _declare(symbol: Symbol) -> str:
    name = printable(symbol.name)
    lines = [f"{_BINDINGS[symbol.binding]:16}{name}"] if symbol.binding in _BINDINGS else []
    lines += f".type           {name},@function", f".size           {name},{symbol.size:#x}"
    if cubin.is_entry(symbol):
        lines.append(f'.other          {name},@"STO_CUDA_ENTRY STV_DEFAULT"')
    return "".join(f"        {line}\n" for line in lines) + f"{name}:\n"


def _relocation_comments(elf: Elf, symbols: Sequence[Symbol]) -> dict[int, dict[int, str]]:
    """By section and offset."""
    comments: dict[int, dict[int, str]] = {}
    for table in filter(cubin.is_pending, elf.sections):
        if (
            table.size
            and table.info < len(elf.sections)
            and elf.sections[table.info].flags & records.SHF_EXECINSTR
        ):
            from gpuasm.nvidia.binary.dialect import DIALECT

            for offset, kind, symbol, addend in elf.relocations(table):
                name = printable(symbols[symbol].name) if symbol < len(symbols) else symbol
                comment = f" // {DIALECT.relocation_types.spell(kind)} {name}" + (
                    f"{addend:+#x}" if addend else ""
                )
                if offset < elf.sections[table.info].size:
                    comments.setdefault(table.info, {})[offset] = comment
    return comments
