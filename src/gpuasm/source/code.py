"""Source to bare code: one section at a known address, with no module around it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from gpuasm.errors import Diagnostic
from gpuasm.isa.codec import Codec
from gpuasm.source import _reader

if TYPE_CHECKING:
    from gpuasm.source.assembler import Assembler
    from gpuasm.source.statement import Statement

#: Directives of the vendors' listings that describe a module, and make no code.
_DESCRIPTIVE = (
    *(".text", ".global", ".globl", ".weak", ".local", ".hidden", ".protected", ".type", ".size", ".other"),
    *(".headerflags", ".elftype", ".sectioninfo", ".sectionflags", ".file", ".loc"),
    *(".allow", ".allow_in_function"),
)
_ELIDED = "llvm-objdump left out zeros here, and so does this code; its -z lists them"


def assemble_code(
    codec: Codec,
    text: str | bytes,
    address: int = 0,
    name: str = "<source>",
    warn: Callable[[Diagnostic], None] | None = None,
) -> bytes:
    """The code of `text`, which may hold labels, data and macros. Raises `AsmError`."""
    source = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    code = _reader.assemble_plain(codec.engine, source, address)
    if code is not None:
        return code
    assembler = read_code(codec, source, address, name)
    for warning in assembler.finish():
        if warn:
            warn(warning)
    return assembler.sections[0].data


def read_code(
    codec: Codec,
    text: str | bytes,
    address: int = 0,
    name: str = "<source>",
    include_dirs: Sequence[str] = (),
    watch: "Callable[[Assembler], None] | None" = None,
) -> "Assembler":
    """As `assemble_code`, for a caller that wants the lines of `sections[0]` too. It must call `finish`.

    `watch` sees the assembler before it reads.
    """
    from gpuasm.source.assembler import Assembler

    assembler = Assembler(codec, include_dirs=include_dirs)
    assembler.directives |= dict.fromkeys(_DESCRIPTIVE, _skip) | {".section": _stay_in_code}
    assembler.directives["..."] = lambda statement: assembler.warning(statement.place, _ELIDED)
    assembler.directives[".original"] = lambda statement: _skip_record(assembler, statement)
    section = assembler.add_section(".text")
    section.place_at(address)
    section.pad_with(b"\0")
    assembler.switch(section)
    if watch:
        watch(assembler)
    assembler.read(text, name)
    assembler.resolve_all()
    return assembler


def _skip(statement: "Statement") -> None:
    statement.rest()


def _skip_record(assembler: "Assembler", statement: "Statement") -> None:
    assembler.raw_block(statement, ".end_original")


def _stay_in_code(statement: "Statement") -> None:
    if not statement.word().startswith(".text"):
        raise statement.error("bare code has one section, .text")
    statement.rest()
