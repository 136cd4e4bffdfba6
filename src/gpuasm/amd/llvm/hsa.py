"""AMD's own directives, symbols and functions: the target, kernel descriptors and metadata."""

import re
from typing import NamedTuple

from gpuasm.amd.binary import descriptor
from gpuasm.amd.binary.codeobject import DESCRIPTOR_SUFFIX
from gpuasm.amd.isa.processors import ALIASES
from gpuasm.amd.llvm import amdhsa
from gpuasm.amd.llvm import sections as section_directives
from gpuasm.amd.llvm.object import CODE_OBJECT_VERSIONS, Platform
from gpuasm.amd.llvm.sections import Sections
from gpuasm.amd.llvm.symbols import Symbols
from gpuasm.elf import records as elf
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Fixup, Section, Value
from gpuasm.source.statement import Expression, Place, SourceError, Statement
from gpuasm.source.target import Declared

#: Operands of `s_version`.
_MICROCODE_VERSIONS = {
    "GFX7": 0, "GFX10": 4, "GFX11": 6, "GFX12": 9, "W64_BIT": 0x2000, "W32_BIT": 0x4000, "MDP_BIT": 0x8000,
}  # fmt: skip
_UNSUPPORTED = {
    ".amd_kernel_code_t": "code object version 2",
    ".hsa_code_object_version": "code object version 2",
    ".hsa_code_object_isa": "code object version 2",
    ".amd_amdgpu_hsa_metadata": "code object version 2",
    ".amd_amdgpu_isa": "Mesa and PAL",
    ".amdgpu_pal_metadata": "PAL",
    ".amd_amdgpu_pal_metadata": "PAL",
}
#: In the metadata, the assembler's comments are still comments, outside double quotes.
_STRING_OR_COMMENT = r'"(?:[^"\\\n]|\\.)*"|((?:;|//).*|/\*(?s:.*?)(?:\*/|\Z))'
_NOTE_ALIGNMENT = 4
_END_KERNEL, _END_METADATA = ".end_amdhsa_kernel", ".end_amdgpu_metadata"
_WAVE32 = ".amdhsa_wavefront_size32"


class Kernel(NamedTuple):
    """An `.amdhsa_kernel`, whose descriptor is at `offset` in `section`."""

    name: str
    section: Section
    offset: int
    place: Place
    fields: dict[str, Expression]

    def entry(self) -> Fixup:
        """The field that holds the distance from the descriptor to the code."""
        value = Value(descriptor.ENTRY_OFFSET, self.name, specifier="rel64")
        return Fixup(
            self.section, self.offset + descriptor.ENTRY_OFFSET, 0, 64, "data", value, False, self.place
        )


class Hsa:
    """`platform` follows `.amdhsa_code_object_version`. If the object `is_linked`, kernels are exported."""

    def __init__(
        self, assembler: Assembler, sections: Sections, symbols: Symbols, platform: Platform, is_linked: bool
    ) -> None:
        self._assembler, self._sections, self._symbols = assembler, sections, symbols
        self._is_linked = is_linked
        self.platform = platform
        self.kernels: list[Kernel] = []
        self.metadata_places: list[Place] = []
        #: What the first `.amdgcn_target` or `.target` that was assembled says, and the kernels' wave sizes.
        self.declared: Declared | None = None
        self.wave_sizes: set[int] = set()
        assembler.directives |= dict.fromkeys(amdhsa.directive_names(platform.target), _refuse_stray_field)
        assembler.directives |= dict.fromkeys((_END_KERNEL, _END_METADATA), _refuse_stray_end)
        assembler.directives |= dict.fromkeys(_UNSUPPORTED, _refuse) | {
            ".amdgcn_target": self._check_target,
            ".target": self._check_processor,
            ".amdhsa_code_object_version": self._version,
            ".amdhsa_kernel": self._kernel,
            ".amdgpu_metadata": self._metadata,
        }
        self._define_symbols()
        self._define_functions()

    def finish(self) -> list[Fixup]:
        """Fills in the descriptors, and returns the references to their entries."""
        for kernel in self.kernels:
            values = {name: self._assembler.number(value) for name, value in kernel.fields.items()}
            if _WAVE32 in values:
                self.wave_sizes.add(32 if values[_WAVE32] else 64)
            try:
                kernel.section.patch(kernel.offset, amdhsa.build(values, self.platform.target))
            except descriptor.DirectiveError as error:
                culprit = kernel.fields.get(error.directive, kernel)
                self._assembler.error(culprit.place, str(error))
        return [kernel.entry() for kernel in self.kernels]

    def _define_symbols(self) -> None:
        if self.platform.is_hsa:
            versions = [f".amdgcn.gfx_generation_{part}" for part in ("number", "minor", "stepping")]
            counters = {file: f".amdgcn.next_free_{file}gpr" for file in "vs"}
        else:
            versions = [f".option.machine_version_{part}" for part in ("major", "minor", "stepping")]
            counters = {file: f".kernel.{file}gpr_count" for file in "vsa"}
        constants = dict(zip(versions, self.platform.target.processor.version, strict=True))
        constants |= {f"UC_VERSION_{name}": value for name, value in _MICROCODE_VERSIONS.items()}
        for name, value in (constants | dict.fromkeys(counters.values(), 0)).items():
            self._assembler.define_constant(name, value)
        for file, name in counters.items():
            self._assembler.count_registers(file, name)

    def _define_functions(self) -> None:
        """Those that clang uses to count a kernel's registers. A true comparison is -1."""
        chip, define = self.platform.target.processor, self._assembler.define_function
        define("alignto", ["value", "step"], "(value + step - 1) / step * step")
        unified = "agprs + vgprs + ((-vgprs & 3) & (agprs != 0))"
        separate = "max(agprs, vgprs)"
        define(
            "totalnumvgprs",
            ["agprs", "vgprs"],
            unified if descriptor.has_unified_registers(chip) else separate,
        )
        uses = ("vcc", "flat_scratch", "xnack")
        counts = {use: descriptor.extra_sgprs(chip, **{each: each == use for each in uses}) for use in uses}
        least = descriptor.extra_sgprs(chip, **dict.fromkeys(uses, False))
        define(
            "extrasgprs",
            uses,
            f"max({least}, {', '.join(f'{n} & ({use} != 0)' for use, n in counts.items())})",
        )

    def _check_target(self, statement: Statement) -> None:
        written, platform = statement.word(), self.platform
        if written.count("-") < 4:
            raise statement.error(f'a target starts with its triple, as in "{platform.name}"')
        self.declared = self.declared or Declared(written.split("-", 4)[-1], "", False)
        # The vendor and the environment change nothing in an object.
        _, _, system, _, target_id = written.split("-", 4)
        _, _, own_system, _, own_id = platform.name.split("-", 4)
        if (system, target_id) != (own_system, own_id):
            raise statement.error(f"this source is for {written}, but the options give {platform.name}")

    def _check_processor(self, statement: Statement) -> None:
        """The features of `.target NAME, "FEATURES"` are in the options by now."""
        written, own = statement.word(), self.platform.target.processor.name
        place, features = statement.last, statement.word() if statement.accept(",") else ""
        self.declared = self.declared or Declared(written, features, False)
        name = written.partition(":")[0]
        if ALIASES.get(name, name) != own:
            raise SourceError(place, f"this source is for {written}, but the options give {own}")

    def _version(self, statement: Statement) -> None:
        version = statement.integer(CODE_OBJECT_VERSIONS[0], CODE_OBJECT_VERSIONS[-1])
        self.platform = self.platform._replace(version=version)

    def _require_hsa(self, statement: Statement) -> None:
        if not self.platform.is_hsa:
            raise SourceError(statement.place, f"{statement.name} needs -triple=amdgcn-amd-amdhsa")

    def _kernel(self, opening: Statement) -> None:
        fields: dict[str, Expression] = {}

        def read_field(statement: Statement) -> None:
            if not statement.name.startswith(".amdhsa_"):
                raise statement.error(f"expected a directive of the descriptor, or {_END_KERNEL}")
            if statement.name in fields:
                raise statement.error(f"this kernel already has {statement.name}")
            fields[statement.name] = statement.expression()

        assembler, section = self._assembler, self._sections.current
        offset = section.size
        try:
            name, place = opening.symbol(), opening.last
        finally:
            assembler.block(opening, _END_KERNEL, read_field)
        self._require_hsa(opening)
        if section.size != offset:
            raise SourceError(place, "a kernel descriptor holds only its own directives, and no code or data")
        if not self._sections.has_bytes(section):
            raise SourceError(place, "this section has no contents, so it cannot hold a descriptor")
        if self._is_linked and offset % descriptor.SIZE:
            assembler.emit_zeros(-offset % descriptor.SIZE, place)
            offset = section.size
        assembler.define_label(name + DESCRIPTOR_SUFFIX, place)
        assembler.emit_zeros(descriptor.SIZE, place)
        assembler.declare(name, place=place)
        self.kernels.append(Kernel(name, section, offset, place, fields))
        code, own = self._symbols.attributes[name], self._symbols.attributes[name + DESCRIPTOR_SUFFIX]
        if self._is_linked and self._symbols.binding(name) == elf.STB_LOCAL:
            code.binding = elf.STB_GLOBAL
        own.binding, own.visibility = self._symbols.binding(name), code.visibility
        own.type, own.size = elf.STT_OBJECT, descriptor.SIZE
        # The entry's offset must be fixed when the object is linked, so no other module may replace the code.
        code.visibility = code.visibility or elf.STV_PROTECTED

    def _metadata(self, statement: Statement) -> None:
        from gpuasm.amd.binary import metadata

        block = self._assembler.raw_block(statement, _END_METADATA)
        self._require_hsa(statement)
        text = re.sub(_STRING_OR_COMMENT, _without_comment, block.text)
        try:
            packed = metadata.from_llvm_yaml(text)
        except metadata.MetadataError as error:
            index = sum(len(line) + 1 for line in text.split("\n")[: error.line]) + error.column
            raise SourceError(self._assembler.within(block, index), str(error)) from None
        self.metadata_places.append(statement.place)
        self.add_metadata(packed, statement.place)

    def add_metadata(self, packed: bytes, place: Place) -> None:
        from gpuasm.amd.binary import metadata

        with self._sections.inside(".note", section_directives.Attributes(elf.SHT_NOTE, elf.SHF_ALLOC)):
            self._assembler.align(_NOTE_ALIGNMENT, place)
            self._assembler.emit(metadata.note(packed), place)


def _without_comment(found: re.Match[str]) -> str:
    """Spaces keep the places of what follows."""
    return re.sub(".", " ", found[0]) if found[1] else found[0]


def _refuse_stray_field(statement: Statement) -> None:
    raise statement.error(f"{statement.name} belongs between .amdhsa_kernel and {_END_KERNEL}")


def _refuse_stray_end(statement: Statement) -> None:
    raise statement.error(f"{statement.name} ends no block")


def _refuse(statement: Statement) -> None:
    raise statement.error(
        f"{statement.name} is for {_UNSUPPORTED[statement.name]}, which gpuasm does not build"
    )
