"""Source to bare code: one section at a known address, with no module around it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from gpuasm.errors import Diagnostic
from gpuasm.isa.codec import Codec
from gpuasm.isa.errata import faulty_distance
from gpuasm.source import _reader

if TYPE_CHECKING:
    from gpuasm.source.assembler import Assembler
    from gpuasm.source.statement import Statement

#: Directives of the vendors' listings that describe a module, and make no code.
_DESCRIPTIVE = (
    *(".text", ".global", ".globl", ".weak", ".local", ".hidden", ".protected", ".type", ".size", ".other"),
    *(".headerflags", ".elftype", ".sectioninfo", ".sectionflags", ".file", ".loc"),
    *(".allow", ".allow_in_function"),
    ".amdhsa_code_object_version",
)


def assemble_code(
    codec: Codec,
    text: str | bytes,
    address: int = 0,
    name: str = "<source>",
    warn: Callable[[Diagnostic], None] | None = None,
) -> bytes:
    """The code of `text`, which may hold labels, data and macros. Raises `AsmError`."""
    source = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    may_need_padding = faulty_distance(codec.arch) is not None
    code = _reader.assemble_plain(codec.engine, source, address, may_need_padding)
    if code is not None:
        return code
    assembler = read_code(codec, source, address, name, is_lenient=True)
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
    *,
    is_lenient: bool = False,
) -> "Assembler":
    """As `assemble_code`, for a caller that wants the lines of `sections[0]` too. It must call `finish`.

    `watch` sees each assembler before it reads.
    """
    from gpuasm.source.assembler import Assembler, Manner
    from gpuasm.source.listings import only_code
    from gpuasm.source.padding import Prepare, read_padded

    source = only_code(text.encode(errors="surrogateescape") if isinstance(text, str) else text, codec.arch)
    manner = Manner.LENIENT if is_lenient else Manner.STRICT

    def read(prepare: Prepare) -> Assembler:
        assembler = Assembler(codec, include_dirs=include_dirs, manner=manner)
        assembler.directives |= dict.fromkeys(_DESCRIPTIVE, _skip)
        assembler.directives[".section"] = _stay_in_code
        assembler.directives[".amdgcn_target"] = lambda statement: _require_target(statement, codec)
        assembler.directives[".original"] = lambda statement: _skip_record(assembler, statement)
        section = assembler.add_section(".text")
        section.place_at(address)
        section.pad_with(b"\0")
        assembler.switch(section)
        prepare(assembler)
        assembler.read(source, name)
        assembler.resolve_all()
        return assembler

    return read_padded(read, watch)


def _require_target(statement: "Statement", codec: Codec) -> None:
    """The processor follows the four parts of the triple."""
    processor = statement.word().split("-", 4)[-1].partition(":")[0]
    if processor != codec.arch:
        raise statement.error(f"this source is for {processor}, but the target is {codec.arch}")


def _skip(statement: "Statement") -> None:
    statement.rest()


def _skip_record(assembler: "Assembler", statement: "Statement") -> None:
    assembler.raw_block(statement, ".end_original")


def _stay_in_code(statement: "Statement") -> None:
    if not statement.word().startswith(".text"):
        raise statement.error("bare code has one section, .text")
    statement.rest()
