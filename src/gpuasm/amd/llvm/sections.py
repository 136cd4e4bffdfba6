"""The directives that make ELF sections and switch between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gpuasm.amd.llvm.object import (
    SHF_EXCLUDE,
    SHF_GNU_RETAIN,
    SHF_GROUP,
    SHT_FINI_ARRAY,
    SHT_INIT_ARRAY,
)
from gpuasm.elf import records as elf
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Fixup, Section, Value
from gpuasm.source.statement import NOWHERE, Place, SourceError, Statement

INSTRUCTION_ALIGNMENT = 4

_S_NOP = bytes.fromhex("000080bf")
#: With a relocation section and a group for each, section numbers still fit their 16 bits.
_MAX_SECTIONS = 20_000
_SHT_PREINIT_ARRAY, _SHF_LINK_ORDER = 16, 0x80
_FLAGS = {
    "a": elf.SHF_ALLOC, "w": elf.SHF_WRITE, "x": elf.SHF_EXECINSTR, "M": elf.SHF_MERGE, "S": elf.SHF_STRINGS,
    "G": SHF_GROUP, "T": elf.SHF_TLS, "R": SHF_GNU_RETAIN, "e": SHF_EXCLUDE, "o": _SHF_LINK_ORDER,
}  # fmt: skip
_FLAG_WORDS = {"#alloc": "a", "#write": "w", "#execinstr": "x", "#tls": "T"}
_TYPES = {
    "progbits": elf.SHT_PROGBITS,
    "nobits": elf.SHT_NOBITS,
    "note": elf.SHT_NOTE,
    "init_array": SHT_INIT_ARRAY,
    "fini_array": SHT_FINI_ARRAY,
    "preinit_array": _SHT_PREINIT_ARRAY,
    "llvm_linker_options": 0x6FFF4C01,
    "llvm_dependent_libraries": 0x6FFF4C04,
    "llvm_offloading": 0x6FFF4C0B,
    "llvm_call_graph": 0x6FFF4C0F,
}
#: What a name implies, alone or before a dot.
_BY_NAME = {
    ".text": (elf.SHT_PROGBITS, "ax"),
    ".rodata": (elf.SHT_PROGBITS, "a"),
    ".data": (elf.SHT_PROGBITS, "aw"),
    ".bss": (elf.SHT_NOBITS, "aw"),
    ".init_array": (SHT_INIT_ARRAY, "aw"),
    ".fini_array": (SHT_FINI_ARRAY, "aw"),
    ".preinit_array": (_SHT_PREINIT_ARRAY, "aw"),
    ".tdata": (elf.SHT_PROGBITS, "awT"),
    ".tbss": (elf.SHT_NOBITS, "awT"),
}
#: Names that imply what another does, but only alone.
_LIKE = {".init": ".text", ".fini": ".text", ".rodata1": ".rodata", ".data1": ".data"}


class Attributes(NamedTuple):
    type: int
    flags: int
    entry_size: int = 0
    #: The name of its group, and whether a linker keeps only one group of that name.
    group: str = ""
    is_comdat: bool = False
    #: A label in the section that this one describes.
    linked: str = ""


class Sections:
    """`attributes[i]` and `starts[i]`, the label of its first byte, are those of `assembler.sections[i]`."""

    def __init__(self, assembler: Assembler) -> None:
        self._assembler = assembler
        self.attributes: list[Attributes] = []
        self.starts: list[str] = []
        #: The fields that `refer` has appended.
        self.fixups: list[Fixup] = []
        self._by_key: dict[tuple[str, str, str, int | None], Section] = {}
        self._previous: Section | None = None
        self._stack: list[tuple[Section, Section | None]] = []
        assembler.directives |= dict.fromkeys((".text", ".data", ".rodata", ".bss"), self._standard)
        assembler.directives |= {
            ".section": self._section,
            ".pushsection": self._push,
            ".popsection": self._pop,
            ".previous": self._swap,
            ".subsection": _first_subsection,
            ".ident": self._ident,
        }
        assembler.switch(self.find(".text"))
        assembler.align(INSTRUCTION_ALIGNMENT, NOWHERE)

    @property
    def current(self) -> Section:
        assert self._assembler.section
        return self._assembler.section

    def find(
        self,
        name: str,
        attributes: Attributes | None = None,
        unique: int | None = None,
        place: Place = NOWHERE,
    ) -> Section:
        """The section of this name, made with `attributes` if there is none yet."""
        attributes = attributes or _implied(name)
        key = name, attributes.group, attributes.linked, unique
        if key in self._by_key:
            return self._by_key[key]
        if len(self._by_key) == _MAX_SECTIONS:
            self._assembler.refuse(place, f"the source passes the limit of {_MAX_SECTIONS} sections")
        assembler, current = self._assembler, self._assembler.section
        section = self._by_key[key] = assembler.add_section(name, has_bytes=attributes.type != elf.SHT_NOBITS)
        if attributes.flags & elf.SHF_EXECINSTR:
            section.pad_with(_S_NOP)
        if attributes.group:
            assembler.declare(attributes.group, place=place)
        # A section's name is also a symbol, as debug information needs.
        start = name if assembler.symbol(name).kind == "undefined" else f".L{name}:{section.index}"
        self.attributes.append(attributes)
        self.starts.append(start)
        assembler.switch(section)
        assembler.define_label(start, place)
        assembler.switch(current or section)
        return section

    def has_bytes(self, section: Section) -> bool:
        return self.attributes[section.index].type != elf.SHT_NOBITS

    def refer(self, target: Section, offset: int, size: int, *, relative: bool = False) -> None:
        """Appends a field of `size` bytes for the address of a place in `target`, or the distance to it."""
        section, value = self.current, Value(offset, self.starts[target.index])
        if relative:
            value = value._replace(addend=offset - section.size, minus=self.starts[section.index])
        self._assembler.emit_zeros(size, NOWHERE)
        self.fixups.append(Fixup(section, section.size - size, 0, 8 * size, "data", value, False, NOWHERE))

    @contextmanager
    def inside(self, name: str, attributes: Attributes | None = None) -> Iterator[Section]:
        """Appends to another section for a while."""
        current = self.current
        section = self.find(name, attributes)
        if not self.has_bytes(section) and _implied(name).type != elf.SHT_NOBITS:
            raise SourceError(NOWHERE, f"the assembler writes to {name}, so it cannot be @nobits")
        self._assembler.switch(section)
        try:
            yield self.current
        finally:
            self._assembler.switch(current)

    def _switch(self, section: Section) -> None:
        self._previous = self.current
        self._assembler.switch(section)

    def _standard(self, statement: Statement) -> None:
        self._switch(self.find(statement.name, place=statement.place))
        _first_subsection(statement)

    def _section(self, statement: Statement) -> None:
        name, place = statement.word(), statement.last
        implied = _implied(name)
        given = _read_attributes(statement, implied) if statement.accept(",") else None
        if given and given.linked and not self._assembler.symbol(given.linked).section:
            raise SourceError(place, f"{given.linked} is no label before this line")
        unique = None
        if statement.accept("unique"):
            statement.expect(",")
            unique = statement.integer(0, (1 << 32) - 2)
        section = self.find(name, given, unique, place)
        self._switch(section)
        if given and given not in (implied, self.attributes[section.index]):
            raise SourceError(place, f"{name} already has another type, flags or entry size")

    def _push(self, statement: Statement) -> None:
        self._stack.append((self.current, self._previous))
        self._section(statement)

    def _pop(self, statement: Statement) -> None:
        if not self._stack:
            raise statement.error(".popsection has no .pushsection")
        section, self._previous = self._stack.pop()
        self._assembler.switch(section)

    def _swap(self, statement: Statement) -> None:
        if not self._previous:
            raise statement.error("there is no previous section")
        self._switch(self._previous)

    def _ident(self, statement: Statement) -> None:
        text = statement.string()
        with self.inside(".comment", STRINGS) as comment:
            if not comment.size:  # the section starts with an empty string
                text = b"\0" + text
            self._assembler.emit(text + b"\0", statement.place)


#: Of a section of strings that is not loaded.
STRINGS = Attributes(elf.SHT_PROGBITS, elf.SHF_MERGE | elf.SHF_STRINGS, 1)


def _first_subsection(statement: Statement) -> None:
    if not statement.at_end() and statement.integer():
        raise statement.error("gpuasm has no subsections; use a section of another name, such as .text.cold")


def _flags(letters: str) -> int:
    return sum({_FLAGS[letter] for letter in letters})


def _implied(name: str) -> Attributes:
    for stem, (kind, letters) in _BY_NAME.items():
        if f"{_LIKE.get(name, name)}.".startswith(f"{stem}."):
            return Attributes(kind, _flags(letters))
    return Attributes(elf.SHT_NOTE if name.startswith(".note") else elf.SHT_PROGBITS, 0)


def _read_attributes(statement: Statement, implied: Attributes) -> Attributes:
    """Reads `"FLAGS", @TYPE, ENTRY_SIZE, LABEL, GROUP, comdat`, as far as it goes, and any comma after it."""
    words = [statement.word()]
    more = statement.accept(",")
    while more and statement.peek() == "#":
        words.append(statement.word())
        more = statement.accept(",")
    letters = "".join(_FLAG_WORDS.get(word, word) for word in words)
    if not set(letters) <= set(_FLAGS):
        raise statement.error(f"unknown section flag; the flags are {', '.join(_FLAGS)}")
    attributes = implied._replace(flags=implied.flags | _flags(letters))
    if more:
        kind = statement.word().lstrip("@%")
        if kind not in _TYPES:
            raise statement.error(f"unknown section type; the types are @{', @'.join(_TYPES)}")
        attributes = attributes._replace(type=_TYPES[kind])
    if "M" in letters:
        statement.expect(",")
        attributes = attributes._replace(entry_size=statement.integer(1, 1 << 31))
    if "o" in letters:
        statement.expect(",")
        attributes = attributes._replace(linked=statement.symbol())
    if "G" in letters:
        statement.expect(",")
        attributes = attributes._replace(group=statement.word())
    if statement.accept(",") and "G" in letters and statement.accept("comdat"):
        attributes = attributes._replace(is_comdat=True)
        statement.accept(",")
    return attributes
