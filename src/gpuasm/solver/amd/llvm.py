"""LLVM's disassembler and assembler for one processor, observed from outside, many questions at a time."""

import ctypes
import faulthandler
import mmap
import os
import re
import resource
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache

from gpuasm.solver.cache import Cache, OracleError

#: The longest instruction, in bytes.
WORD_BYTES = 20
#: The assembler's answer for an operand that it takes as a branch target.
BRANCH = "branch"

_LIBRARY, _ASSEMBLER = "libLLVM.so.22.1", "llvm-mc-22"
_INSTALL = "install it with: apt-get install llvm-22"
#: The room for a row, and what of it the size and the line's end may take.
_TEXT_BYTES, _ROW_OVERHEAD = 512, 8
_CHUNK = 16384
_ERROR = re.compile(r"^<stdin>:(\d+):\d+: error: (.*)", re.M)
_ENCODING = re.compile(r"encoding: \[(.*)\]")


@cache
def version() -> str:
    """The name and version of the oracle, such as `LLVM 22.1.8`."""
    banner = subprocess.run([_assembler(), "--version"], capture_output=True, text=True, check=False).stdout
    found = re.search(r"LLVM version (\d[\d.]*)", banner)
    if not found:
        raise OracleError(f"{_ASSEMBLER} does not tell its version; re{_INSTALL}")
    return f"LLVM {found[1]}"


class Tools:
    """The two tools, for a processor and a feature string. Answers are cached on disk by batch."""

    def __init__(self, processor: str, features: str = "") -> None:
        self.processor, self.features = processor, features
        self.probes = 0
        self._cache = Cache(f"{version().replace(' ', '-').lower()}-{processor}")

    def disassemble(self, words: Sequence[int]) -> list[str]:
        """Each word as `SIZE TEXT`, or as nothing where LLVM refuses it or crashes."""
        self.probes += len(words)
        code = b"".join(word.to_bytes(WORD_BYTES, "little") for word in words)
        request = f"disassemble {self.features}\n".encode() + code
        (answer,) = self._cache.answers([request], lambda _: ["\n".join(self._disassemble(code)).encode()])
        return answer.decode().split("\n") if words else []

    def assemble(self, lines: Sequence[str]) -> list[bytes | str]:
        """Each line's bytes, or the assembler's error message, or `BRANCH`."""
        self.probes += len(lines)
        request = "\n".join([f"assemble {self.features}", *lines]).encode()
        (answer,) = self._cache.answers([request], lambda _: ["\n".join(self._assemble(lines)).encode()])
        rows = answer.decode().split("\n") if lines else []
        return [bytes.fromhex(row[1:]) if row[0] == "=" else row for row in rows]

    def _disassemble(self, code: bytes) -> list[str]:
        step = _CHUNK * WORD_BYTES
        return [text for at in range(0, len(code), step) for text in self._in_children(code[at : at + step])]

    def _in_children(self, code: bytes) -> list[str]:
        """Some words crash LLVM, so children do the work, each from the word after the last one's crash."""
        count, context = len(code) // WORD_BYTES, _context(self.processor, self.features)
        rows: list[bytes] = []
        with mmap.mmap(-1, count * _TEXT_BYTES) as shared:
            while len(rows) < count:
                shared[0] = 0
                child = os.fork()
                if child == 0:
                    try:
                        _write_rows(context, code[len(rows) * WORD_BYTES :], shared)
                    finally:
                        os._exit(0)
                os.waitpid(child, 0)
                rows += shared[: shared.find(b"\0")].split(b"\n")[:-1]
                if len(rows) < count:
                    rows.append(b"")
        return [row.decode(errors="replace") for row in rows]

    def _assemble(self, lines: Sequence[str]) -> list[str]:
        flags = ["-triple=amdgcn", f"-mcpu={self.processor}", f"-mattr={self.features}", "-show-encoding"]
        result = subprocess.run(
            [_assembler(), *flags],
            input="".join(f"{line}\n.byte 0\n" for line in lines),
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            env={"LLVM_DISABLE_SYMBOLIZATION": "1"},
        )
        outputs = result.stdout.split("\t.byte\t0\n")[:-1]
        if result.returncode < 0 or len(outputs) != len(lines):
            if len(lines) == 1:
                return ["the assembler crashed"]
            return self._assemble(lines[: len(lines) // 2]) + self._assemble(lines[len(lines) // 2 :])
        errors = {(int(number) - 1) // 2: message for number, message in _ERROR.findall(result.stderr)}
        return [errors.get(index) or _encoding(output) for index, output in enumerate(outputs)]


def _write_rows(context: int, code: bytes, shared: mmap.mmap) -> None:
    """In a child that may crash quietly: a line for each word, with a NUL behind the last whole one."""
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    decode = _library().LLVMDisasmInstruction
    source, text = ctypes.create_string_buffer(code), ctypes.create_string_buffer(_TEXT_BYTES)
    start = ctypes.addressof(source)
    for address in range(start, start + len(code), WORD_BYTES):
        size = decode(context, address, WORD_BYTES, 0, text, _TEXT_BYTES - _ROW_OVERHEAD)
        shared.write(b"%d %s\n\0" % (size, b" ".join(text.value.split())) if size else b"\n\0")
        shared.seek(-1, os.SEEK_CUR)


def _encoding(output: str) -> str:
    if "fixup A" in output:
        return BRANCH if "sopp_br" in output else "relocated"
    found = _ENCODING.search(output)
    return "=" + found[1].replace("0x", "").replace(",", "") if found else "no instruction"


def _assembler() -> str:
    if path := shutil.which(_ASSEMBLER):
        return path
    raise OracleError(f"{_ASSEMBLER} was not found; {_INSTALL}")


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(_LIBRARY)
    except OSError:
        raise OracleError(f"{_LIBRARY} was not found; {_INSTALL}") from None
    for part in ("TargetInfo", "TargetMC", "Disassembler"):
        getattr(library, f"LLVMInitializeAMDGPU{part}")()
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    library.LLVMCreateDisasmCPUFeatures.restype = pointer
    library.LLVMDisasmInstruction.restype = size
    library.LLVMDisasmInstruction.argtypes = (pointer, pointer, size, size, pointer, size)
    return library


@cache
def _context(processor: str, features: str) -> int:
    create = _library().LLVMCreateDisasmCPUFeatures
    context: int | None = create(b"amdgcn", processor.encode(), features.encode(), None, 0, None, None)
    if not context:
        raise OracleError(f"{_LIBRARY} has no disassembler for {processor}")
    return context
