"""The llvm style: source that clang assembles, and ld.lld links, into a code object that does the same.

What a linker makes is left out: segments, the loader's tables, and also debug information.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

from gpuasm.amd.binary import descriptor, metadata
from gpuasm.amd.binary.addresses import Reference
from gpuasm.amd.binary.bodies import Body
from gpuasm.amd.binary.codeobject import (
    DESCRIPTOR_SUFFIX,
    RELRO_PADDING,
    VERSION_BIAS,
    Descriptor,
    Function,
    Location,
    Relocation,
    between,
)
from gpuasm.amd.binary.lift import LiftedCodeObject
from gpuasm.amd.isa.lengths import WORD
from gpuasm.amd.isa.targets import TRUE16_FEATURE
from gpuasm.amd.llvm import amdhsa
from gpuasm.amd.llvm.object import SHN_AMDGPU_LDS, SHT_FINI_ARRAY, SHT_INIT_ARRAY
from gpuasm.elf import records
from gpuasm.elf.records import Remarks, Section, Symbol, is_code
from gpuasm.exact.data import INDENT, Field, print_data, print_zeros
from gpuasm.exact.places import BranchLabels
from gpuasm.source.statement import quote

_OLDEST_VERSION = 4  # that LLVM still writes
_SPECIFIERS = {
    Relocation.ABS32_LO: "@abs32@lo",
    Relocation.ABS32_HI: "@abs32@hi",
    Relocation.GOTPCREL: "@gotpcrel",
    Relocation.GOTPCREL32_LO: "@gotpcrel32@lo",
    Relocation.GOTPCREL32_HI: "@gotpcrel32@hi",
    Relocation.REL32_LO: "@rel32@lo",
    Relocation.REL32_HI: "@rel32@hi",
    Relocation.REL32: "@rel32",
    Relocation.REL64: "@rel64",
    Relocation.ABS32: "",
    Relocation.ABS64: "",
    Relocation.RELATIVE64: "",
}
_HALVES = {"low": "@rel32@lo", "high": "@rel32@hi", "whole": "@rel64"}
_WIDE = (Relocation.ABS64, Relocation.REL64, Relocation.RELATIVE64)
_DATA_TYPES = {
    records.SHT_PROGBITS: "progbits",
    records.SHT_NOBITS: "nobits",
    SHT_INIT_ARRAY: "init_array",
    SHT_FINI_ARRAY: "fini_array",
}
_FLAGS = {records.SHF_ALLOC: "a", records.SHF_WRITE: "w", records.SHF_EXECINSTR: "x"}
_BINDINGS = {records.STB_GLOBAL: ".globl", records.STB_WEAK: ".weak"}
_VISIBILITIES = {
    records.STV_INTERNAL: ".internal",
    records.STV_HIDDEN: ".hidden",
    records.STV_PROTECTED: ".protected",
}
#: Where the linker allocates a symbol, its value is its alignment.
_SECTIONLESS = {
    records.SHN_COMMON: ".comm {name}, {size}, {power}",
    SHN_AMDGPU_LDS: ".amdgpu_lds {name}, {size}, {value}",
    records.SHN_ABS: ".set {name}, {value}",
}
_TYPES = {records.STT_FUNC: "@function", records.STT_OBJECT: "@object"}
#: A symbol always takes a literal, and LLVM refuses it inside `lit()`.
_SYMBOL_IN_LITERAL = re.compile(rb"lit(?:64)?\(\0(.*?)\0\)|\0(.*?)\0")


def source(
    module: LiftedCodeObject, functions: Sequence[Function], remarks: Remarks | None
) -> Iterator[bytes]:
    """With only some `functions`, it still has all data, all but kernels, and the kernels that those name."""
    draft = _Source(module, functions, remarks)
    missing = draft.missing()
    while missing:
        functions = [*functions, *missing]
        draft = _Source(module, functions, remarks)
        missing = draft.missing()
    return draft.text()


class _Source:
    def __init__(
        self, module: LiftedCodeObject, functions: Sequence[Function], remarks: Remarks | None
    ) -> None:
        self._module, self._sections, self._remarks = module, module.elf.sections, remarks
        chosen = {function.location for function in functions}
        self._functions = {function.location: function for function in module.functions}
        dropped = {at for at, function in self._functions.items() if function.kind == "kernel"} - chosen
        self._bodies = [Body(module, f) for f in module.functions if f.location not in dropped]
        self._dropped = dropped
        #: By the place of each literal of a computed address, the offset that it counts from.
        self._origins: dict[Location, int] = {}
        for body in self._bodies:
            for reference in body.references:
                for part in reference.parts:
                    field = Location(body.function.section, body.offset_of(part.instruction) + WORD)
                    self._origins[field] = reference.origin - body.base
        self._marks: dict[int, dict[int, str]] = {}
        self._fields: dict[int, dict[int, Field]] = {}
        #: The `.size` lines that end the function at each place.
        self._sizes: dict[Location, str] = {}
        self._labelled: set[Location] = set()
        self._referenced: dict[str, Symbol] = {}
        self._defined: set[str] = set()
        self._left_out = {each.symbol for each in module.descriptors if each.entry in dropped}
        for each in module.descriptors:
            self._describe(each)
        for symbol in module.symbols:
            if (symbol.section, symbol.value) not in dropped:
                self._define(symbol)
        self._relocated = dict(self._relocations())
        self._operands = {body: dict(self._distances(body)) for body in self._bodies}
        self._labels = {body: dict(self._branches(body)) for body in self._bodies}

    def missing(self) -> list[Function]:
        """The kernels that are left out, though the rest refers to their code or their descriptors."""
        places = sorted(self._labelled)
        names = {name.removesuffix(DESCRIPTOR_SUFFIX) for name in self._referenced}
        return [
            each
            for each in map(self._functions.__getitem__, self._dropped)
            if not names.isdisjoint(each.names)
            or bisect_left(places, each.location) < bisect_left(places, (each.section, each.limit))
        ]

    def _is_dropped(self, at: Location) -> bool:
        owner = self._module.owner(at)
        return bool(owner and owner.function and owner.function.location in self._dropped)

    def _mark(self, at: Location, lines: str) -> None:
        marks = self._marks.setdefault(at.section, {})
        marks[at.offset] = marks.get(at.offset, "") + lines

    def _put(self, at: Location, field: Field) -> None:
        self._fields.setdefault(at.section, {})[at.offset] = field

    def _name(self, at: Location) -> str:
        """A local label: unlike a symbol, it cannot be preempted, or be taken for a register."""
        name = f".L{at.section}_{at.offset:x}"
        if at not in self._labelled:
            self._labelled.add(at)
            self._mark(at, f"{name}:\n")
        return name

    def _is_written(self, section: Section) -> bool:
        is_loaded = section.flags & records.SHF_ALLOC and section.type in _DATA_TYPES
        return bool(is_loaded and section.size) and section.name not in (RELRO_PADDING, ".eh_frame")

    def _attributes(self, symbol: Symbol) -> str:
        directives = [_BINDINGS.get(symbol.binding), _VISIBILITIES.get(symbol.other & 3)]
        lines = [f"{directive} {quote(symbol.name)}" for directive in directives if directive]
        lines += [f".type {quote(symbol.name)}, {_TYPES[symbol.type]}"] if symbol.type in _TYPES else []
        return "".join(f"{INDENT}{line}\n" for line in lines)

    def _declare(self, symbol: Symbol) -> str:
        """For a symbol that lies in no section."""
        line = _SECTIONLESS.get(symbol.section, "").format(
            name=quote(symbol.name), size=symbol.size, value=symbol.value, power=_power(symbol.value)
        )
        return self._attributes(symbol) + (f"{INDENT}{line}\n" if line else "")

    def _define(self, symbol: Symbol) -> None:
        """Local symbols of several linked objects may share a name; only the first keeps it."""
        is_new = symbol.name and symbol.name not in self._defined
        if not (is_new and self._is_written(self._sections[symbol.section])):
            return
        self._defined.add(symbol.name)
        name, at = quote(symbol.name), Location(symbol.section, symbol.value)
        size = f"{INDENT}.size {name}, {symbol.size}\n" if symbol.size else ""
        function = self._functions.get(at)
        if function and function.kind != "data" and function.end == at.offset + symbol.size:
            size = ""
            self._sizes[at] = self._sizes.get(at, "") + f"{INDENT}.size {name}, . - {name}\n"
        self._mark(at, f"{self._attributes(symbol)}{size}{name}:\n")

    def _describe(self, each: Descriptor) -> None:
        target, name = self._module.target, each.symbol
        fields, comment = dict(each.fields), ""
        if target.processor.major >= 10 and fields.pop("sgpr_count", 0):
            comment = "  // without the original's count of SGPRs, which this processor ignores"
        directives = amdhsa.directives_of(descriptor.pack(fields, target.processor), target)
        entry = self._functions.get(each.entry) if each.entry else None
        if name in self._left_out:
            text = f".zero {descriptor.SIZE}"
        elif directives and entry and each.name in entry.names:
            lines = [f"{INDENT}{directive} {value}" for directive, value in directives.items()]
            text = f"\n{INDENT}".join(
                [f".amdhsa_kernel {quote(each.name)}{comment}", *lines, ".end_amdhsa_kernel"]
            )
        else:
            self._describe_as_data(each)
            return
        self._defined.add(name)
        self._put(each.location, Field(descriptor.SIZE, text))

    def _describe_as_data(self, each: Descriptor) -> None:
        """For a descriptor with bits that no directive sets."""
        if each.entry:
            text = f".quad {self._name(each.entry)}@rel64 + {descriptor.ENTRY_OFFSET}"
            self._put(each.entry_field, Field(8, text))

    def _relocations(self) -> Iterator[tuple[Location, str]]:
        """Makes fields of the relocations in data, and gives the expressions of those in code."""
        entries = {each.entry_field for each in self._module.descriptors}
        for at, (kind, symbol, addend, table) in self._module.relocations.items():
            if (
                addend is None
                or at in entries
                or self._is_dropped(at)
                or not self._is_written(self._sections[at.section])
            ):
                continue
            if kind not in _SPECIFIERS or not symbol:
                problem = f"LLVM's source cannot express a relocation of type {kind} here"
                raise self._module.elf.damage(table.offset, problem)
            expression = self._reference(symbol, Relocation(kind), addend, at)
            if is_code(self._sections[at.section]):
                yield at, expression
            else:
                size, directive = (8, ".quad") if kind in _WIDE else (4, ".long")
                self._put(at, Field(size, f"{directive} {expression}"))

    def _reference(self, symbol: Symbol, kind: Relocation, addend: int, at: Location) -> str:
        """An offset in a section becomes a label, since what lies before it may be left out, or merged."""
        if kind == Relocation.RELATIVE64:
            name, addend = self._nearest(addend, at)
        elif symbol.type == records.STT_SECTION and symbol.section < len(self._sections):
            offset = addend - (at.offset - self._origins.get(at, at.offset))
            offset = min(max(offset, 0), self._sections[symbol.section].size)
            name, addend = self._name(Location(symbol.section, offset)), addend - offset
        else:
            name = quote(symbol.name)
            self._referenced[symbol.name] = symbol
        return name + _SPECIFIERS[kind] + (f"{addend:+}" if addend else "")

    def _nearest(self, address: int, user: Location) -> tuple[str, int]:
        """A label at an address of a linked file or near it, and the distance from there."""
        places = []
        for index, section in enumerate(self._sections):
            if self._is_written(section):
                offset = min(max(address - section.address, 0), section.size)
                places.append((abs(address - section.address - offset), Location(index, offset)))
        if not places:
            problem = f"the address {address:#x} lies in no section"
            raise self._module.elf.damage(self._sections[user.section].offset + user.offset, problem)
        at = min(places, key=lambda place: (place[0], place[1].offset))[1]
        return self._name(at), address - self._sections[at.section].address - at.offset

    def _branches(self, body: Body) -> Iterator[tuple[int, str]]:
        index = body.function.section
        for target in body.branches:
            if 0 <= target <= self._sections[index].size:
                yield target, self._name(Location(index, target))

    def _distances(self, body: Body) -> Iterator[tuple[int, str]]:
        index = body.function.section
        for reference in body.references:
            if any(
                (index, body.offset_of(part.instruction) + WORD) in self._relocated
                for part in reference.parts
            ):
                continue
            operands = self._operands_of(body, reference)
            if not operands:
                at = Location(index, body.offset_of(reference.instruction))
                self._mark(at, "// This address has no label, and may now be wrong.\n")
            yield from operands.items()

    def _operands_of(self, body: Body, reference: Reference) -> dict[int, str]:
        """The expression of each literal, by the offset of its instruction."""
        if reference.target is None:
            return {}
        index, parts = (
            body.function.section,
            {body.offset_of(part.instruction): part for part in reference.parts},
        )
        section, offset, origin = (
            self._sections[index],
            reference.target - body.base,
            reference.origin - body.base,
        )
        if 0 <= offset <= section.size:
            names = self._name(Location(index, offset)), self._name(Location(index, origin))
            return {at: part.expression(*names) for at, part in parts.items()}
        is_subtracted = any(part.sign < 0 for part in reference.parts)
        if is_subtracted or reference.has_fixed_sign or not self._module.is_linked:
            return {}
        name, beyond = self._nearest(
            section.address + offset, Location(index, body.offset_of(reference.instruction))
        )
        addend = beyond + WORD - origin
        return {at: f"{name}{_HALVES[part.half]}{addend + at - part.bias:+}" for at, part in parts.items()}

    def text(self) -> Iterator[bytes]:
        module = self._module
        version = max(module.elf.header.abi_version + VERSION_BIAS, _OLDEST_VERSION)
        flags = f"-mcpu={module.target.id} -mcode-object-version={version}"
        if module.wave_size != module.target.wave_size:
            flags += " -mwavefrontsize64"
        if module.needs_true16:
            flags += f" -Xclangas -target-feature -Xclangas {TRUE16_FEATURE}"
        outside = [symbol for name, symbol in self._referenced.items() if name not in self._defined]
        files = "kernel.s -o kernel.co"
        if any(each.section in (records.SHN_UNDEF, SHN_AMDGPU_LDS) for each in outside):
            files = f"-Wl,-z,undefs {files}" if module.is_linked else "-c kernel.s -o kernel.o"
        lines = [
            f"// clang -target amdgcn-amd-amdhsa {flags} {files}",
            f'{INDENT}.amdgcn_target "amdgcn-amd-amdhsa--{module.target.id}"',
            f"{INDENT}.amdhsa_code_object_version {version}",
        ]
        yield "\n".join([*lines, "".join(map(self._declare, outside))]).encode()
        written = [index for index, section in enumerate(self._sections) if self._is_written(section)]
        for index in sorted(written, key=lambda index: not is_code(self._sections[index])):
            section, marks = self._sections[index], self._marks.get(index, {})
            yield _section_line(section, module.is_linked).encode()
            if is_code(section):
                yield from self._code(index, marks)
            elif section.type == records.SHT_NOBITS:
                yield print_zeros(section.size, marks).encode()
            else:
                data = bytes(module.elf.contents(section))
                yield print_data(data, marks, self._fields.get(index, {})).encode()
        yield self._metadata().encode()

    def _code(self, index: int, marks: dict[int, str]) -> Iterator[bytes]:
        bodies = [body for body in self._bodies if body.function.section == index]
        offsets, comments = sorted(marks), self._remarks(index) if self._remarks else {}
        commented = sorted(comments)
        relocated = sorted(at.offset for at in self._relocated if at.section == index)
        for body, following in zip(bodies, [*(each.function for each in bodies[1:]), None], strict=False):
            start, limit = body.function.start, body.function.limit
            body.codec = self._module.codec(self._module.wave_size)  # clang takes one wave size for a file
            own = {at: marks[at] for at in between(offsets, start, limit)}
            sizes = self._sizes.get(Location(index, start), "")
            if sizes and body.function.end:
                own[body.function.end] = sizes + own.get(body.function.end, "")
            operands = self._operands[body] | {
                body.instruction_at(at): self._relocated[Location(index, at)]
                for at in between(relocated, start, limit)
            }
            after = {at: comments[at] for at in between(commented, start, limit)}
            marked = {at: f"\0{expression}\0" for at, expression in operands.items()}
            labels, fields = BranchLabels(self._labels[body]), self._fields.get(index, {})
            text = body.render(body.pieces("plain", own, fields, labels, marked, after), "plain")
            yield _SYMBOL_IN_LITERAL.sub(lambda found: found[1] or found[2], text) if operands else text
            yield "".join([*body.padding(body.padding_start(own), following), "\n"]).encode()
        yield marks.get(self._sections[index].size, "").encode()

    def _metadata(self) -> str:
        """A linked file has a document for each of its objects, and source has only one."""
        documents = self._module.metadata
        if not documents or not isinstance(documents[0], dict):
            return ""
        kernels = [entry for name, entry in metadata.kernels(documents).items() if name not in self._left_out]
        merged: dict[Any, Any] = documents[0] | {"amdhsa.kernels": kernels}
        text = metadata.to_yaml(metadata.encode(merged), llvm=True)
        if text is None:
            elf = self._module.elf
            start = next(
                s for s in elf.of_type(records.SHT_NOTE) if any(map(metadata.is_metadata, elf.notes(s)))
            )
            raise elf.damage(start.offset, "the metadata holds values that YAML cannot express")
        return f"\n{INDENT}.amdgpu_metadata\n---\n{text}...\n{INDENT}.end_amdgpu_metadata\n"


def _section_line(section: Section, is_linked: bool) -> str:
    """The linker makes its own `.got`, so the original's slots become constant data.

    A linked section keeps the flags of the mergeable ones that went into it, but can be merged no further.
    """
    name = ".data.rel.ro" if section.name == ".got" else section.name
    flags = "".join(letter for flag, letter in _FLAGS.items() if section.flags & flag)
    kind = f"@{_DATA_TYPES[section.type]}"
    if section.flags & records.SHF_MERGE and section.entry_size and not is_linked:
        flags += "MS" if section.flags & records.SHF_STRINGS else "M"
        kind += f", {section.entry_size}"
    line = f'.section {quote(name)}, "{flags}", {kind}'
    return f"\n{INDENT}{line}\n{INDENT}.p2align {_power(section.align)}\n"


def _power(alignment: int) -> int:
    return min(max(alignment, 1).bit_length() - 1, 31)
