"""Writes a cubin's code as a listing in the manner of `nvdisasm -c`."""

from collections.abc import Iterator, Mapping, Sequence

from gpuasm.elf import records
from gpuasm.elf.records import Remarks, Symbol
from gpuasm.errors import printable
from gpuasm.host.parallel import in_order
from gpuasm.nvidia.binary import cubin
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine

_FILE_TYPES = {records.ET_REL: "ET_REL", records.ET_EXEC: "ET_EXEC"}
_BINDINGS = {records.STB_GLOBAL: ".global", records.STB_WEAK: ".weak"}


def print_listing(module: Cubin, sections: Sequence[int], remarks: Remarks | None = None) -> Iterator[bytes]:
    """Of the functions in these sections."""
    routines = [module.functions[index] for index in sections]
    kind = _FILE_TYPES.get(module.elf.header.type, module.elf.header.type)
    yield f'\t.target\t{module.target}\n\n\t.elftype\t@"{kind}"\n'.encode()
    yield from in_order(lambda each: _print(module, each, remarks), routines, lambda each: len(each.data))


def _print(module: Cubin, routine: SassRoutine, remarks: Remarks | None) -> bytes:
    labels, before = _labels(routine)
    comments = _relocation_comments(module, routine) | _table_comments(routine, labels)
    after = cubin.with_remarks(comments, remarks, routine.section)
    section = module.elf.sections[routine.section]
    name = printable(section.name)
    heading = f"\n//--------------------- {name} --------------------------\n"
    heading += f'\t.section\t{name},"ax",@progbits\n\t.align\t{section.align}\n'
    return heading.encode() + routine.codec.engine.render(
        routine.data, 0, "commented", labels, before, {}, after
    )


def _labels(routine: SassRoutine) -> tuple[dict[int, str], dict[int, str]]:
    """The name of each place that has one, and the lines that define it."""
    labels, definitions = dict[int, str](), dict[int, str]()
    for symbol in routine.own.starts:
        if routine.is_instruction(symbol.value):
            labels[symbol.value] = printable(symbol.name)
            definitions[symbol.value] = definitions.get(symbol.value, "") + _declare(symbol)
    targets = set(routine.branches.values()).union(*routine.jump_tables.values())
    for offset in targets - labels.keys():
        if routine.is_instruction(offset) or offset == routine.whole_size:
            labels[offset] = f".L{routine.section}_{offset:x}"
            definitions[offset] = labels[offset] + ":\n"
    return labels, definitions


def _declare(symbol: Symbol) -> str:
    name = printable(symbol.name)
    lines = [f"{_BINDINGS[symbol.binding]:16}{name}"] if symbol.binding in _BINDINGS else []
    lines += f".type           {name},@function", f".size           {name},{symbol.size:#x}"
    if cubin.is_entry(symbol):
        lines.append(f'.other          {name},@"STO_CUDA_ENTRY STV_DEFAULT"')
    return "".join(f"        {line}\n" for line in lines) + f"{name}:\n"


def _table_comments(routine: SassRoutine, labels: Mapping[int, str]) -> dict[int, str]:
    comments = {}
    for branch, targets in routine.jump_tables.items():
        comments[branch] = " // BRANCH_TARGETS " + ",".join(labels.get(each, hex(each)) for each in targets)
    return comments


def _relocation_comments(module: Cubin, routine: SassRoutine) -> dict[int, str]:
    if not routine.own.relocations:
        return {}
    from gpuasm.nvidia.binary.dialect import DIALECT

    comments = {}
    for offset, kind, symbol, addend in routine.own.relocations:
        name = printable(module.symbols[symbol].name) if symbol < len(module.symbols) else str(symbol)
        if addend:
            name += f"{addend:+#x}"
        if offset < len(routine.data):
            comments[offset] = f" // {DIALECT.relocation_types.spell(kind)} {name}"
    return comments
