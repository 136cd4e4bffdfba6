"""Sets of registers as the bits of an integer."""

import re
from collections.abc import Iterable, Mapping, Sequence

_RUN = re.compile("1+")


class Layout:
    """Gives a bit to each register: those of the numbered `files`, such as `{"R": 255}`, then `named`."""

    def __init__(self, files: Mapping[str, int], named: Sequence[str] = ()) -> None:
        self.files = files
        #: By bit.
        self.names = [f"{file}{index}" for file, size in files.items() for index in range(size)] + [*named]
        self.bits = {name: bit for bit, name in enumerate(self.names)}
        #: Each file's first bit and size.
        self.ranges = {file: (self.bits[f"{file}0"], size) for file, size in files.items()}
        self._numbered = sum(files.values())

    def mask(self, names: Iterable[str]) -> int:
        """Raises KeyError for a name that has no bit."""
        return sum({1 << self.bits[name] for name in names})

    def row_mask(self, file: str, first: int, width: int) -> int:
        """The mask of `width` registers in a row."""
        first_bit, _ = self.ranges[file]
        return ((1 << width) - 1) << (first_bit + first)

    def file_mask(self, file: str) -> int:
        return self.row_mask(file, 0, self.files[file])

    def in_file(self, mask: int, file: str) -> int:
        """One file's part of a mask, in which bit n is that file's register n."""
        first_bit, size = self.ranges[file]
        return (mask >> first_bit) & ((1 << size) - 1)

    def members(self, mask: int) -> list[str]:
        found = []
        while mask:
            lowest = mask & -mask
            found.append(self.names[lowest.bit_length() - 1])
            mask ^= lowest
        return found

    def spell(self, mask: int) -> str:
        """Runs are shortened: `v0-3 v7 s2 scc`."""
        parts = []
        for file in self.files:
            lowest_first = f"{self.in_file(mask, file):b}"[::-1]
            for run in _RUN.finditer(lowest_first):
                first, last = run.start(), run.end() - 1
                parts.append(f"{file}{first}" if first == last else f"{file}{first}-{last}")
        return " ".join(parts + self.members(mask >> self._numbered << self._numbered))
