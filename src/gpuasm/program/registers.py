"""Sets of registers as the bits of an integer."""

import re
from collections.abc import Iterable, Mapping, Sequence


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

    def file_mask(self, file: str) -> int:
        return (1 << self.files[file]) - 1 << self.bits[f"{file}0"]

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
        for file, size in self.files.items():
            if bits := mask >> self.bits[f"{file}0"] & (1 << size) - 1:
                for run in _RUN.finditer(f"{bits:b}"[::-1]):
                    first, last = run.start(), run.end() - 1
                    parts.append(f"{file}{first}" if first == last else f"{file}{first}-{last}")
        return " ".join(parts + self.members(mask >> self._numbered << self._numbered))


_RUN = re.compile("1+")
