"""The directives that give symbols their ELF attributes."""

from collections import defaultdict
from functools import partial

from gpuasm.amd.llvm.object import SHN_AMDGPU_LDS
from gpuasm.amd.llvm.sections import Sections
from gpuasm.elf import records as elf
from gpuasm.source.assembler import Assembler
from gpuasm.source.statement import Expression, Statement

_STT_AMDGPU_HSA_KERNEL = 10
_MAX_SIZE, _MAX_ALIGNMENT_LOG2 = 1 << 47, 28
_BINDINGS = {
    ".globl": elf.STB_GLOBAL,
    ".global": elf.STB_GLOBAL,
    ".weak": elf.STB_WEAK,
    ".local": elf.STB_LOCAL,
}
_VISIBILITIES = {".internal": elf.STV_INTERNAL, ".hidden": elf.STV_HIDDEN, ".protected": elf.STV_PROTECTED}
_TYPES = {"notype": elf.STT_NOTYPE, "object": elf.STT_OBJECT, "function": elf.STT_FUNC}
_TYPES |= {"STT_NOTYPE": elf.STT_NOTYPE, "STT_OBJECT": elf.STT_OBJECT, "STT_FUNC": elf.STT_FUNC}


class Attributes:
    """Without a `binding`, a symbol is local if it is defined, and else global."""

    __slots__ = ("alignment", "binding", "common_section", "size", "type", "visibility")

    def __init__(self) -> None:
        self.binding: int | None = None
        self.type, self.visibility = elf.STT_NOTYPE, elf.STV_DEFAULT
        self.size: Expression | int | None = None
        #: Of a symbol that is given its storage by the linker.
        self.common_section = self.alignment = 0


class Symbols:
    def __init__(self, assembler: Assembler, sections: Sections) -> None:
        self._assembler, self._sections = assembler, sections
        self.attributes: defaultdict[str, Attributes] = defaultdict(Attributes)
        #: The symbols whose addresses are significant; None without `.addrsig`.
        self.significant: list[str] | None = None
        assembler.directives |= dict.fromkeys([*_BINDINGS, *_VISIBILITIES], self._mark)
        assembler.directives |= {
            ".type": self._type,
            ".size": self._size,
            ".comm": partial(self._common, False),
            ".lcomm": partial(self._common, True),
            ".extern": _skip_names,
            ".no_dead_strip": self._mention,
            ".amdgpu_lds": self._lds,
            ".amdgpu_hsa_kernel": self._kernel,
            ".addrsig": self._significant,
            ".addrsig_sym": self._significant,
        }

    def binding(self, name: str) -> int:
        binding = self.attributes[name].binding
        if binding is not None:
            return binding
        return elf.STB_GLOBAL if self._assembler.symbol(name).kind == "undefined" else elf.STB_LOCAL

    def _declare(self, statement: Statement, *, preemptible: bool = False) -> Attributes:
        name = statement.symbol()
        self._assembler.declare(name, preemptible=preemptible, place=statement.last)
        return self.attributes[name]

    def _mark(self, statement: Statement) -> None:
        binding = _BINDINGS.get(statement.name)
        while True:
            attributes = self._declare(statement, preemptible=bool(binding))
            if binding is None:
                attributes.visibility = _VISIBILITIES[statement.name]
            elif attributes.binding in (None, binding) or binding == elf.STB_WEAK:
                attributes.binding = binding
            else:
                raise statement.error("this symbol already has another binding")
            if not statement.accept(","):
                return

    def _mention(self, statement: Statement) -> None:
        """Compilers write it for what is marked as used. In ELF it only names the symbol."""
        self._declare(statement)
        while statement.accept(","):
            self._declare(statement)

    def _type(self, statement: Statement) -> None:
        attributes = self._declare(statement)
        statement.accept(",")
        kind = statement.word().lstrip("@%#")
        if kind not in _TYPES:
            raise statement.error("unknown symbol type; the types are @function, @object and @notype")
        attributes.type = max(attributes.type, _TYPES[kind])

    def _kernel(self, statement: Statement) -> None:
        self._declare(statement).type = _STT_AMDGPU_HSA_KERNEL

    def _size(self, statement: Statement) -> None:
        attributes = self.attributes[statement.symbol()]
        statement.expect(",")
        attributes.size = statement.expression()

    def _storage(self, statement: Statement) -> tuple[str, int]:
        """Reads `NAME, SIZE`."""
        name = statement.symbol()
        if self._assembler.symbol(name).kind != "undefined" or self.attributes[name].common_section:
            raise statement.error(f"{name} is already defined")
        statement.expect(",")
        size, attributes = statement.integer(0, _MAX_SIZE), self.attributes[name]
        attributes.type, attributes.size = elf.STT_OBJECT, size
        if attributes.binding is None:
            attributes.binding = elf.STB_GLOBAL
        return name, size

    def _common(self, is_local: bool, statement: Statement) -> None:
        name, size = self._storage(statement)
        alignment = 1 << statement.integer(0, _MAX_ALIGNMENT_LOG2) if statement.accept(",") else 1
        attributes = self.attributes[name]
        self._assembler.declare(name, place=statement.place)
        if not is_local and attributes.binding != elf.STB_LOCAL:
            attributes.common_section, attributes.alignment = elf.SHN_COMMON, alignment
            return
        attributes.binding = elf.STB_LOCAL
        with self._sections.inside(".bss"):
            self._assembler.align(alignment, statement.place)
            self._assembler.define_label(name, statement.place)
            self._assembler.emit_zeros(size, statement.place)

    def _lds(self, statement: Statement) -> None:
        attributes = self.attributes[self._storage(statement)[0]]
        alignment = statement.integer(1, 1 << _MAX_ALIGNMENT_LOG2) if statement.accept(",") else 4
        if alignment & alignment - 1:
            raise statement.error("an alignment is a power of two")
        attributes.common_section, attributes.alignment = SHN_AMDGPU_LDS, alignment

    def _significant(self, statement: Statement) -> None:
        if self.significant is None:
            self.significant = []
        if statement.name == ".addrsig_sym":
            self.significant.append(statement.symbol())


def _skip_names(statement: Statement) -> None:
    """Every undefined symbol is external already."""
    statement.symbol()
    while statement.accept(","):
        statement.symbol()
