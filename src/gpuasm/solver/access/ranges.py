"""nvdisasm's life ranges as a function from words to the registers that each reads and writes.

Life ranges need a cubin, so each request becomes a function of a made-up one.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from gpuasm.elf import records, writer
from gpuasm.nvidia.binary import cubin
from gpuasm.nvidia.isa import targets
from gpuasm.solver.cache import OracleError
from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.layout import WORD_BYTES
from gpuasm.solver.nvidia.nvdisasm import Nvdisasm, Result

#: The register files in the order of a row's cells, by nvdisasm's heading for each.
FILES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}
#: A row has a cell for each file, joined by `|`, and a cell has one of these for each register.
READ, WRITTEN, BOTH, UNUSED = "v", "^", "x", " "

#: A cubin's OS ABI, ABI version and flags. CUDA 12 follows code older than sm_75 only in its own ABI.
_ABI, _CUDA_12_ABI = (0x41, 8, 0x6000004), (0x33, 7, 0x500)
_FIRST_OF_CUDA_13 = 75
#: The attribute that marks an `a` variant.
_ACCELERATED = b"\x02\x09\x01\x00"
_UNKNOWN = "?"
_HEADING = re.compile(r"// \|((?: +U?(?:GPR|PRED) +\|)+)")
_RULER = re.compile(r"// \|((?: +# [\d ]*\|)+)")
_REFUSAL = re.compile(r"at address 0x(\w+)")
_BAD_BRANCH = re.compile(r"pc= 0x(\w+)")
_FELL_THROUGH = re.compile(r"falls through: 'f(\d+)_0'")


class LifeRanges:
    """`exit_word` ends a function. `probes` counts the words asked, whether or not the cache knew them."""

    def __init__(self, arch: str, exit_word: int) -> None:
        self._tool, self._arch = Nvdisasm(arch), arch
        self._exit = layout.code(exit_word)
        #: Under the guard P0, so that control may fall through it.
        self._endless = layout.code(exit_word & ~layout.GUARD.mask)
        self._cache = self._tool.cache(f"{arch}-ranges")
        self.probes = 0

    def ask(self, requests: Sequence[Sequence[int]]) -> list[list[str | None]]:
        """Each word's row, or None where nvdisasm refuses the word or cannot follow its request's flow."""
        self.probes += sum(map(len, requests))
        answers = self._cache.answers(list(map(layout.pack, requests)), self._answer)
        tables = [answer.decode().splitlines() for answer in answers]
        return [[None if row == _UNKNOWN else row for row in rows] for rows in tables]

    def _answer(self, requests: list[bytes]) -> list[bytes]:
        split = list(map(layout.split, requests))
        rows = self._rows(split)
        return ["\n".join([rows.get(word, _UNKNOWN) for word in words]).encode() for words in split]

    def _rows(self, functions: list[list[bytes]]) -> dict[bytes, str]:
        """One section holds every function, so that an address in an error is unique."""
        rows: dict[bytes, str] = {}
        while functions:
            words = [word for function in functions for word in (*function, self._exit)]
            result = self._run([[b"".join(function) + self._exit for function in functions]])
            if result.returncode == 0:
                return rows | {words[address // WORD_BYTES]: row for address, row in _parse(result.stdout)}
            if refused := _blamed(words, _REFUSAL, result):
                if self._exit in refused:
                    raise OracleError(f"nvdisasm refuses the table's EXIT on {self._arch}")
                functions = [[word for word in function if word not in refused] for function in functions]
            elif bad := _blamed(words, _BAD_BRANCH, result):
                # nvdisasm follows indirect branches only in a section that has no other kinds of flow.
                branches = [function for function in functions if not bad.isdisjoint(function)]
                functions = [function for function in functions if bad.isdisjoint(function)]
                if functions:
                    rows |= self._rows(branches)
            elif lost := self._unfollowed(functions):
                functions = [function for n, function in enumerate(functions) if n not in lost]
            elif len(functions) > 1:
                half = len(functions) // 2
                return rows | self._rows(functions[:half]) | self._rows(functions[half:])
            else:
                break
        return rows

    def _unfollowed(self, functions: list[list[bytes]]) -> set[int]:
        """The functions whose control flow nvdisasm rejects.

        Such an error names no place. But errors come in order, and one for a section with no end names it.
        """
        marked = [
            [code] for function in functions for code in (b"".join(function) + self._exit, self._endless)
        ]
        lost = set()
        failed = False
        for line in self._run(marked).stderr.splitlines():
            if marker := _FELL_THROUGH.search(line):
                if failed:
                    lost.add(int(marker[1]) // 2)
                failed = False
            else:
                failed |= not line.startswith("nvdisasm info")
        return lost

    def _run(self, sections: list[list[bytes]]) -> Result:
        return self._tool.read(_cubin(self._arch, sections), "-c", "-plr", "-lrm", "narrow")


def _blamed(words: list[bytes], error: re.Pattern[str], result: Result) -> set[bytes]:
    """The words at the addresses that nvdisasm gives in errors of one kind."""
    return {words[int(address, 16) // WORD_BYTES] for address in error.findall(result.stderr)}


def _cubin(arch: str, code: list[list[bytes]]) -> bytes:
    """`code` holds each section's functions."""
    sections = [
        records.Section(),
        records.Section(".strtab", records.SHT_STRTAB, align=1),
        records.Section(".symtab", records.SHT_SYMTAB, link=1, info=1, align=8, entry_size=24),
        records.Section(".nv.compat", cubin.SHT_COMPAT, align=4),
    ]
    text = records.Section("", records.SHT_PROGBITS, records.SHF_ALLOC | records.SHF_EXECINSTR, link=2)
    symbols = [records.Symbol()]
    for number, functions in enumerate(code):
        entry = records.Symbol("", records.STB_GLOBAL, records.STT_FUNC, cubin.STO_ENTRY, len(sections))
        sections.append(text._replace(name=f".text.f{number}_0", info=len(symbols)))
        starts = accumulate(map(len, functions), initial=0)
        symbols += [
            entry._replace(name=f"f{number}_{n}", value=start, size=len(function))
            for n, (function, start) in enumerate(zip(functions, starts, strict=False))
        ]
    names = writer.StringTable()
    table = writer.pack_symbols(symbols, names)
    number = targets.generation(arch)
    if number >= _FIRST_OF_CUDA_13:
        os_abi, version, flags = _ABI
        flags |= number << 8
    else:
        os_abi, version, flags = _CUDA_12_ABI
        flags |= number | number << 16
    header = records.Header(os_abi, version, type=records.ET_EXEC, machine=records.EM_CUDA, flags=flags)
    compat = _ACCELERATED if f"sm_{number}a" in targets.TARGETS else b""
    return writer.link(header, sections, [b"", bytes(names.data), table, compat, *map(b"".join, code)])


def _parse(listing: str) -> Iterator[tuple[int, str]]:
    """Each instruction's address and row. A listing has cells only for the files that its code uses."""
    heading, ruler = _HEADING.search(listing), _RULER.search(listing)
    if not heading or not ruler:
        return
    places = {}
    start = 0
    for name, cell in zip(heading[1].split("|")[:-1], ruler[1].split("|"), strict=False):
        places[name.strip()] = slice(start + cell.index("#") + 2, start + len(cell))
        start += len(cell) + 1
    cells = [places.get(name, slice(0)) for name in FILES]
    for line in listing.replace(":", UNUSED).splitlines():
        head, _, marks = line.partition("// |")
        head = head.lstrip()
        if head.startswith("/*"):
            yield int(head[2 : head.index("*/")], 16), "|".join([marks[cell].rstrip() for cell in cells])
