"""The text that `gpuasm mc` prints: a source after expansion, or the instructions of a list of bytes."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from gpuasm.amd.isa import targets
from gpuasm.amd.llvm.program import Program
from gpuasm.errors import AsmError, Diagnostic
from gpuasm.isa.codec import Codec
from gpuasm.source.statement import quote

_TEXT_WIDTH = 39
#: These have had their effect by the time that the listing is written.
_CONSUMED = (".include", ".print", ".amdgcn_target", ".target", ".gpuasm")
_TOKEN = re.compile(r"#[^\r\n]*|[\[\]]|[^\s,#\[\]]+")
_BYTE = re.compile(r"0[xX][0-9a-fA-F]{1,20}|0[bB][01]{1,64}|[1-9][0-9]{0,20}|(0[0-7]{0,20})")
#: The source operand that says that a literal follows.
_LITERAL = 255
_LONGEST_INSTRUCTION = 20
_MAX_ERRORS = 1000


class _Run(NamedTuple):
    """Bytes, and where the text of each starts."""

    code: bytearray
    starts: list[int]
    is_bracketed: bool = False


def _line(text: str, encoding: Sequence[str] | None) -> str:
    if encoding is None:
        return f"\t{text}\n"
    return f"\t{text:<{_TEXT_WIDTH}} ; encoding: [{','.join(encoding)}]\n"


def _byte(text: str) -> int | None:
    number = _BYTE.fullmatch(text)
    if not number:
        return None
    is_octal = bool(number[1])
    value = int(text, 8 if is_octal else 0)
    return value if value < 256 else None


def _spelled(code: bytes) -> list[str]:
    return [f"0x{byte:02x}" for byte in code]


def assembly(program: Program, *, show_encoding: bool) -> Iterator[str]:
    """The lines of a program whose assembler kept a listing. A byte that awaits a relocation shows as A."""
    yield from (f".set {quote(name)}, {value}\n" for name, value in program.constants.items())
    if program.hsa.platform.is_hsa:
        yield f'\t.amdgcn_target "{program.hsa.platform.name}"\n'
    contents = [section.data for section in program.assembler.sections]
    fixups = {(fixup.section.index, fixup.offset): fixup for fixup in program.fixups}
    for kind, text, section, offset, size in program.assembler.listing():
        if kind == "label":
            yield f"{text}\n"
        elif kind == "block":
            yield text
        elif kind == "directive":
            if text.split(maxsplit=1)[0].lower() not in _CONSUMED:
                yield _line(text, None)
        else:
            code = contents[section][offset : offset + size]
            encoding = _spelled(code)
            if fixup := fixups.get((section, offset)):
                field = range(fixup.start // 8, (fixup.start + fixup.width + 7) // 8)
                encoding = ["A" if index in field else byte for index, byte in enumerate(encoding)]
            if kind == "instruction":
                text = _canonical(program.codec, code) or text
            yield _line(text, encoding if show_encoding else None)


def _canonical(codec: Codec, code: bytes) -> str | None:
    """The vendor's text, if that gives the same bytes back."""
    (decoded,) = codec.engine.decode_each([code])
    return decoded[1] if decoded and codec.engine.encode_each([decoded[1]]) == [code] else None


class Disassembly:
    """The instructions of bytes written as numbers. Square brackets hold bytes that are read on their own.

    16-bit operands have the older spelling, unless `features` names `real-true16` or a word needs true16.
    """

    def __init__(self, source: bytes, name: str, arch: str, features: str) -> None:
        self._text, self._name = source.decode("utf-8-sig", errors="replace"), name
        spellings = [""] if "real-true16" in features else ["-real-true16", "+real-true16"]
        self._codecs = [targets.codec(arch, f"{features},{spelling}") for spelling in spellings]
        self._line_starts: list[int] = []
        self.warnings: list[Diagnostic] = []
        #: Whether a group in brackets had such a word, which llvm-mc tells by its exit status.
        self.has_failed = False
        self._runs = self._read_runs()

    def lines(self, *, show_encoding: bool) -> Iterator[str]:
        """Adds to `warnings` for each word that is no instruction. In brackets, that ends the group."""
        for code, starts, is_bracketed in self._runs:
            offset = 0
            while offset < len(code):
                word = bytes(code[offset : offset + _LONGEST_INSTRUCTION])
                size, line = self._first(word, show_encoding)
                if line:
                    yield line
                else:
                    self.warnings.append(self._at(starts[offset], "invalid instruction encoding", "warning"))
                    if is_bracketed:
                        self.has_failed = True
                        break
                offset += size

    def _first(self, word: bytes, show_encoding: bool) -> tuple[int, str]:
        """The size and the line of the instruction that starts `word`; no line if none does."""
        for codec in self._codecs:
            if decoded := codec.engine.decode_each([word])[0]:
                size, text = decoded
                encoding = _spelled(_reencoded(codec, word[:size], text)) if show_encoding else None
                return size, _line(text, encoding)
        return self._codecs[0].table.unit, ""

    def _read_runs(self) -> list[_Run]:
        runs = [_Run(bytearray(), [])]
        opened_at = None
        errors: list[Diagnostic] = []
        for token in _TOKEN.finditer(self._text):
            text = token[0]
            value = _byte(text)
            if text == "[" and opened_at is None:
                runs.append(_Run(bytearray(), [], is_bracketed=True))
                opened_at = token.start()
            elif text == "]" and opened_at is not None:
                runs.append(_Run(bytearray(), []))
                opened_at = None
            elif value is not None:
                runs[-1].code.append(value)
                runs[-1].starts.append(token.start())
            elif text[0] != "#" and len(errors) < _MAX_ERRORS:
                errors.append(self._at(token.start(), "expected a byte, such as 0x7e", "error"))
        if opened_at is not None:
            errors.append(self._at(opened_at, "this [ has no ]", "error"))
        if errors:
            raise AsmError(errors)
        return runs

    def _at(self, index: int, message: str, severity: Literal["error", "warning"]) -> Diagnostic:
        if not self._line_starts:
            ends = (newline.end() for newline in re.finditer("\r\n?|\n", self._text + "\n"))
            self._line_starts = [0, *ends]
        number = bisect_right(self._line_starts, index)
        start, end = self._line_starts[number - 1 : number + 1]
        line = self._text[start:end].rstrip()
        return Diagnostic(self._name, number, index - start + 1, message, line, severity=severity)


def _reencoded(codec: Codec, code: bytes, text: str) -> bytes:
    """What llvm-mc shows: not the input, but the encoding of what it read, without the ignored bits."""
    (built,) = codec.engine.encode_each([text])
    if isinstance(built, bytes):
        return built if len(built) >= len(code) else code
    # An inline constant that prints in hexadecimal comes back as a literal, even where none can follow.
    word = int.from_bytes(code, "little")
    for span in codec.engine.spans(code):
        if span.node == "const" and text.startswith("0x", span.start):
            word = word & ~span.mask | _LITERAL * (span.mask & -span.mask)
    return word.to_bytes(len(code), "little")
