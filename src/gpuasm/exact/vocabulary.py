"""The words that exact source has for an ELF file's numbers, and the `key=value` options that hold them."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from operator import methodcaller
from typing import Any, NamedTuple

from gpuasm.elf import records
from gpuasm.source.diagnostics import nearest
from gpuasm.source.statement import Place, Statement, quote


class Words:
    """Names for the values of a field of `bits` bits. A value with no name is written as a number."""

    def __init__(self, bits: int, names: Mapping[int, str]) -> None:
        self.bits, self.names = bits, names
        self._values = {name: value for value, name in names.items()}

    def extended(self, names: Mapping[int, str]) -> "Words":
        return type(self)(self.bits, {**self.names, **names})

    def spell(self, value: int) -> str:
        return self.names.get(value) or hex(value)

    def read(self, statement: Statement) -> int:
        word = statement.word()
        value = self._values.get(word)
        return self._parse(word, statement) if value is None else value

    def _parse(self, word: str, statement: Statement) -> int:
        if word in self._values:
            return self._values[word]
        try:
            value = int(word, 0)
        except ValueError:
            hint = nearest(word, self._values)
            if not hint and 0 < len(self._values) <= _LISTED_CHOICES:
                hint = f"; expected a number or one of {', '.join(self._values)}"
            raise statement.error(
                f"unknown name {word}{hint}" if word else f"a value is missing{hint}"
            ) from None
        if not 0 <= value < 1 << self.bits:
            raise statement.error(f"{word} does not fit in {self.bits} bits")
        return value


class Flags(Words):
    """Names for single bits, joined by `|`."""

    def __init__(self, bits: int, names: Mapping[int, str]) -> None:
        super().__init__(bits, names)
        self._spelled = lru_cache(self._spell)

    def spell(self, value: int) -> str:
        return self._spelled(value)

    def _spell(self, value: int) -> str:
        rest = value & ~sum(self.names)
        words = [name for bit, name in self.names.items() if value & bit]
        return "|".join([*words, hex(rest)] if rest or not words else words)

    def read(self, statement: Statement) -> int:
        value = 0
        for word in statement.word().split("|"):
            value |= self._parse(word, statement)
        return value


_LISTED_CHOICES = 16

FILE_TYPES = Words(
    16, {records.ET_REL: "relocatable", records.ET_EXEC: "executable", records.ET_DYN: "shared"}
)
SECTION_TYPES = Words(
    32,
    {
        records.SHT_NULL: "null",
        records.SHT_PROGBITS: "progbits",
        records.SHT_SYMTAB: "symtab",
        records.SHT_STRTAB: "strtab",
        records.SHT_RELA: "rela",
        records.SHT_HASH: "hash",
        records.SHT_DYNAMIC: "dynamic",
        records.SHT_NOTE: "note",
        records.SHT_NOBITS: "nobits",
        records.SHT_REL: "rel",
        records.SHT_DYNSYM: "dynsym",
        records.SHT_GNU_HASH: "gnu_hash",
    },
)
SECTION_FLAGS = Flags(
    64,
    {
        records.SHF_ALLOC: "alloc",
        records.SHF_WRITE: "write",
        records.SHF_EXECINSTR: "exec",
        records.SHF_MERGE: "merge",
        records.SHF_STRINGS: "strings",
        records.SHF_INFO_LINK: "info_link",
    },
)
SYMBOL_TYPES = Words(4, dict(enumerate(("none", "object", "function", "section", "file"))))
BINDINGS = Words(4, dict(enumerate(("local", "global", "weak"))))
SYMBOL_OTHER = Words(8, dict(enumerate(("default", "internal", "hidden", "protected"))))
#: Written behind an `@`, in place of a section.
NO_SECTION = Words(
    16, {records.SHN_UNDEF: "undefined", records.SHN_ABS: "absolute", records.SHN_COMMON: "common"}
)
SEGMENT_TYPES = Words(
    32,
    {
        **dict(enumerate(("null", "load", "dynamic", "interp", "note", "shlib", "phdr"))),
        records.PT_GNU_EH_FRAME: "gnu_eh_frame",
        records.PT_GNU_STACK: "gnu_stack",
        records.PT_GNU_RELRO: "gnu_relro",
    },
)
SEGMENT_FLAGS = Flags(32, {records.PF_R: "read", records.PF_W: "write", records.PF_X: "exec"})

#: What `entry_size=` is when left out.
ENTRY_SIZES = {
    records.SHT_SYMTAB: records.SYMBOL.size,
    records.SHT_DYNSYM: records.SYMBOL.size,
    records.SHT_REL: records.REL.size,
    records.SHT_RELA: records.RELA.size,
}
RELOCATION_TABLES = (records.SHT_REL, records.SHT_RELA)


class Dialect(NamedTuple):
    """What a vendor's files add to ELF."""

    machine: int
    relocation_types: Words
    #: The relocation types that put a whole address or offset into data, with its size in bytes.
    address_sizes: Mapping[int, int]
    #: Those that put a distance from their own place there, as `.eh_frame` does.
    distance_sizes: Mapping[int, int] = {}
    section_types: Words = SECTION_TYPES
    symbol_other: Words = SYMBOL_OTHER
    #: Matches the names that an instruction's operand would take for something else, such as a register.
    reserved: str = "(?!)"
    #: Whether, once linked, symbols and relocations hold addresses. In a cubin they stay offsets.
    has_addresses: bool = True
    #: The operand that leaves room for a relocation.
    placeholder: str = "0"


class Reference(NamedTuple):
    """A section, symbol or label by its name in source, to look up once everything has been read."""

    key: str
    place: Place


Reader = Callable[[Statement], Any]


def read_options(
    statement: Statement, readers: Mapping[str, Reader], *, comma: bool = True
) -> dict[str, Any]:
    """Reads `, key=value` to the end of the statement. Without `comma`, the first has none before it."""
    options: dict[str, Any] = {}
    while statement.accept(",") or not (comma or options or statement.at_end()):
        key = statement.symbol()
        if key not in readers:
            hint = nearest(key, readers) or f"; it takes {', '.join(readers)}"
            raise statement.error(f"{statement.name} has no option {key}{hint}")
        if key in options:
            raise statement.error(f"{key} is given twice")
        statement.expect("=")
        options[key] = readers[key](statement)
    return options


def unsigned(bits: int) -> Reader:
    high = (1 << bits) - 1
    return methodcaller("integer", 0, high)


def reference(statement: Statement) -> Reference:
    """A name, or `@name` for a part of the file that is no section."""
    key = "@" + statement.symbol() if statement.accept("@") else statement.symbol()
    return Reference(key, statement.last)


def reference_or_number(statement: Statement) -> Reference | int:
    return statement.integer(0, 0xFFFFFFFF) if statement.peek().isdigit() else reference(statement)


def read_name(statement: Statement) -> str:
    """The string of a `name=` option, which a string table must be able to hold."""
    name = statement.string()
    if 0 in name:
        raise statement.error("a name cannot hold a zero byte")
    return records.decode_name(name)


def hex_string(statement: Statement) -> bytes:
    try:
        return bytes.fromhex(statement.string().decode())
    except ValueError:
        raise statement.error("this string must have two hex digits for each byte") from None


def spell_key(key: str) -> str:
    return key if key.startswith("@") else quote(key)


def unique_keys(names: list[str]) -> list[str]:
    """What source calls each of these. It is the name, unless that is empty, taken, or looks like a part."""
    taken: dict[str, None] = {}
    for index, name in enumerate(names):
        key = name if name and name[0] != "@" else f"_{name}.{index}"
        while key in taken:
            key += f".{index}"
        taken[key] = None
    return list(taken)
