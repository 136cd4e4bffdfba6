"""`ISA`, and the functions on bare code."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gpuasm.api import backend
from gpuasm.errors import warn_caller
from gpuasm.isa import bare, instruction
from gpuasm.isa.codec import checked_address
from gpuasm.isa.instruction import Instruction

if TYPE_CHECKING:
    from gpuasm.isa.forms import Form

_Bytes = bytes | bytearray | memoryview
_ONE_STATEMENT = re.compile(r"\s*+[^\n;]*+;?\s*")


class ISA:
    """The instruction set of one target. It can be shared between threads, and pickled.

    `arch` is any name that the vendor knows, such as `sm_90a`, `gfx90a:xnack-` or `tonga`. `features` are
    LLVM's, for AMD targets: `"+wavefrontsize64,-real-true16"`.
    """

    __slots__ = ("_codec", "_given", "_is_sass")

    def __init__(self, arch: str, features: str = "") -> None:
        _require_text(arch=arch, features=features)
        self._given = arch, features
        self._codec = backend.codec(arch, features)
        self._is_sass = backend.is_nvidia(arch)

    @property
    def arch(self) -> str:
        """The canonical name of the target: `gfx802` for `tonga`."""
        return self._codec.arch

    @property
    def features(self) -> str:
        return self._given[1]

    def asm(self, source: str, address: int = 0) -> bytes:
        """The code of `source`, which may hold labels, comments, macros and data, to be run at `address`.

        SASS lines with no prefix are scheduled from their context. One line alone has none, and gets the
        conservative default of its opcode. Raises `AsmError` with all of the source's errors.
        """
        _require_text(source=source)
        checked_address(address)
        if not self._is_sass or _ONE_STATEMENT.fullmatch(source):
            from gpuasm.source.code import assemble_code

            return assemble_code(self._codec, source, address, warn=warn_caller)
        from gpuasm.api.assembly import assemble
        from gpuasm.api.sources import Source

        text = source.encode(errors="surrogateescape")
        built = assemble(Source(text, arch=self.arch, bare=True, address=address, is_lenient=True))
        for message in built.messages:
            if message.severity == "warning":
                warn_caller(message)
        return built.data

    def disasm(self, code: _Bytes, address: int = 0) -> str:
        """Exact source: `asm` turns it back into `code`, whatever bytes that holds."""
        return b"".join(bare.listing(self._codec, _copy(code), checked_address(address), "exact")).decode()

    def decode(self, code: _Bytes, address: int = 0) -> Iterator[Instruction]:
        """Instructions that cover every byte of `code`. Those that are data are not `valid`."""
        return instruction.decode(self._codec, _copy(code), checked_address(address))

    def forms(self, mnemonic: str | None = None) -> list["Form"]:
        """The reference's forms of a mnemonic, or all of them. `v_add_f32` stands for each of its encodings.

        Raises `Error`, with the nearest names, for a mnemonic that the target lacks.
        """
        _require_text(mnemonic="" if mnemonic is None else mnemonic)
        from gpuasm.isa.forms import catalog_of

        catalog = catalog_of(self._codec)
        names = catalog.mnemonics if mnemonic is None else catalog.resolve(mnemonic)
        return [form for name in names for form in catalog.forms(name)]

    def __reduce__(self) -> tuple[type["ISA"], tuple[str, str]]:
        return ISA, self._given

    def __repr__(self) -> str:
        return f"ISA({self._given[0]!r}" + (f", features={self.features!r})" if self.features else ")")


def asm(source: str, arch: str, *, features: str = "", address: int = 0) -> bytes:
    """Assembles bare code; see `ISA.asm`."""
    return ISA(arch, features).asm(source, address)


def disasm(code: _Bytes, arch: str, *, features: str = "", address: int = 0) -> str:
    """Disassembles bare code to exact source; see `ISA.disasm`."""
    return ISA(arch, features).disasm(code, address)


def _require_text(**arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, str):
            raise TypeError(f"{name} must be a str, not {type(value).__name__}")


def _copy(code: _Bytes) -> bytes:
    """Unlike `bytes(code)`, refuses an integer."""
    return code if isinstance(code, bytes) else memoryview(code).tobytes()
