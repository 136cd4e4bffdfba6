"""Learns how one form uses each of its register fields.

Random modifiers come first, with each legal mix of those that constrain each other, and most forms answer
alike to all of them. Where a field's use varies, the keys between two unlike answers show a bit that it
depends on. Every combination of those bits is asked against a random background, and random keys test the
whole. A surprise adds bits, until nothing is left to ask.
"""

import random
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

from gpuasm.solver.access import ranges
from gpuasm.solver.access.shape import SLOTS, RegisterField, Shape, index
from gpuasm.solver.nvidia.layout import WORD_BITS, set_bits, subsets
from gpuasm.solver.nvidia.trees import union

#: The marks on the registers from a field's own upward, such as `^^` for a 64-bit result.
Use = str
#: Tells which words the table prints with no unnamed value.
Screen = Callable[[Sequence[int]], list[bool]]

_WALKERS, _STEPS = 20, 8
_TRIES_AN_ISLAND = 48
_MAX_ROUNDS = 16
#: A test is this many walks for each bit that a use depends on.
_WALKS_A_BIT = 2
_MAX_CELL_BITS, _CELLS_A_ROUND, _TRIES_A_CELL = 11, 1024, 3
_PATHS_A_ROUND = 4


class _Probe(NamedTuple):
    """`alone` is the field that has its whole file to itself, if any."""

    key: int
    word: int
    alone: RegisterField | None


class Learner:
    def __init__(self, shape: Shape, screen: Screen, seed: int) -> None:
        self._shape, self._screen, self._random = shape, screen, random.Random(seed)
        #: What each field was seen to do, by key.
        self.uses: dict[RegisterField, dict[int, Use]] = {register: {} for register in shape.registers}
        #: The bits of a key that each field's use depends on.
        self._relevant = dict.fromkeys(shape.registers, 0)
        self._tested = dict(self._relevant)
        self._asked: dict[int, None] = {}
        self._cells_tried: set[tuple[int, int]] = set()
        self._cells_searched: set[tuple[RegisterField, int, int]] = set()
        #: Files with an operand too wide for a slot. Their fields are probed one at a time.
        self._wide: set[str] = set()
        self._readings: dict[tuple[int, str], list[tuple[RegisterField, Use]]] = {}
        self._zeros = [register.zero for register in shape.registers]
        self._choices = [*shape.groups.items()]

    def run(self) -> Generator[list[int], list[str | None], None]:
        """Yields the words to ask, and is sent their rows."""
        keys = self._starts()
        keys += self._walk(keys)
        keys += self._every_name(keys)
        keys += self._islands(keys)
        if keys:
            keys += self._cells(self._shape.gates, keys, ())
        for _ in range(_MAX_ROUNDS):
            keys = [key for key in dict.fromkeys(keys) if key not in self._asked]
            if not keys:
                return
            self._asked |= dict.fromkeys(keys)
            yield from self._ask(keys)
            keys = self._next_keys() or self._test()

    def _ask(self, keys: Iterable[int]) -> Generator[list[int], list[str | None], None]:
        """If the answers show a file to be wide, every key so far is asked again for its fields."""
        probes = self._probes(keys, self._wide)
        while probes:
            before = set(self._wide)
            rows = yield [probe.word for probe in probes]
            for probe, row in zip(probes, rows, strict=True):
                if row is not None:
                    self._record(probe, row)
            widened = self._wide - before
            probes = self._probes(self._asked, widened) if widened else []
            for register, uses in self.uses.items():
                if register.file in widened:
                    uses.clear()

    def _probes(self, keys: Iterable[int], wide: set[str]) -> list[_Probe]:
        alone: list[RegisterField | None] = [register for register in self.uses if register.file in wide]
        probes = []
        for key in keys:
            for register in alone or [None]:
                if not register or not key & register.zero:
                    probes.append(_Probe(key, self._shape.word(key, register), register))
        return probes

    def _record(self, probe: _Probe, row: str) -> None:
        key, word, alone = probe
        place = word & self._shape.register_bits, row
        if place not in self._readings:
            self._readings[place] = list(self._read(word, row))
        for register, use in self._readings[place]:
            if not alone or register == alone or register.file not in self._wide:
                self.uses[register][key] = use

    def _read(self, word: int, row: str) -> Iterator[tuple[RegisterField, Use]]:
        """A field's marks run up to the next field's register. Fields that share one tell nothing."""
        cells = dict(zip(ranges.FILES.values(), row.split("|"), strict=True))
        if cells["R"][: SLOTS["R"][0]].strip():  # a call: what it writes, its callee writes
            unwritten = str.maketrans(ranges.BOTH + ranges.WRITTEN, ranges.READ + ranges.UNUSED)
            cells = {file: marks.translate(unwritten) for file, marks in cells.items()}
        for file, marks in cells.items():
            named = [(index(other.field, word), other) for other in self.uses if other.file == file]
            starts = [start for start, _ in named]
            for start, register in named:
                if SLOTS[file][0] <= start < register.limit and starts.count(start) == 1:
                    end = min(later for later in (*starts, register.limit) if later > start)
                    use = marks[start:end].rstrip()
                    if file.endswith("P"):
                        use = use[:1].strip()
                    elif len(use) == end - start and end < register.limit:
                        self._wide.add(file)
                    yield register, use

    # Choosing keys.

    def _valid(self, keys: Sequence[int]) -> list[int]:
        accepted = self._screen([self._shape.word(key) for key in keys])
        return [key for key, valid in zip(keys, accepted, strict=True) if valid]

    def _starts(self) -> list[int]:
        """Each example, with as many of its fields on real registers as the table allows."""
        keys = [self._shape.key(word) for word in self._shape.examples]
        found = self._valid([key & self._shape.modifiers for key in keys])
        if not found:
            found = self._valid(keys)
            for zero in self._zeros:
                found = self._valid([key & ~zero for key in found]) or found
        return list(dict.fromkeys(found))

    def _walk(self, starts: Sequence[int]) -> list[int]:
        """Random valid keys. Each step redraws fewer groups, so that a form with many refusals moves too."""
        if not starts:
            return []
        rng = self._random
        keys = [rng.choice(starts) for _ in range(_WALKERS)]
        for step in range(_STEPS if self._choices else 0):
            count = max(1, len(self._choices) >> step // 2)
            moved = []
            for key in keys:
                for mask, values in rng.sample(self._choices, count):
                    key = key & ~mask | values[int(rng.random() * len(values))]
                moved.append(key)
            valid = set(self._valid(moved))
            keys = [new if new in valid else old for old, new in zip(keys, moved, strict=True)]
        return keys + self._valid([key ^ zero for zero in self._zeros for key in rng.sample(keys, 2)])

    def _every_name(self, keys: Sequence[int]) -> list[int]:
        """A key for each named value of a modifier that none of `keys` has."""
        if not keys:
            return []
        found: list[int] = []
        for mask, values in self._choices:
            for value in sorted(set(values) - {key & mask for key in [*keys, *found]}):
                found += self._valid([key & ~mask | value for key in self._some(keys, _TRIES_A_CELL)])[:1]
        return found

    def _islands(self, keys: Sequence[int]) -> list[int]:
        """Keys for the spellings that no walk reached, because several groups must change at once."""
        if not keys:
            return []
        found: list[int] = []
        rng, modifiers = random.Random(len(keys)), self._shape.modifiers
        stuck = modifiers
        for key in keys:
            stuck &= ~(key ^ keys[0])
        for mask, value in self._shape.spellings:
            if not any(key & mask == value for key in (*found, *keys)):
                noise = [rng.getrandbits(WORD_BITS) for _ in range(_TRIES_AN_ISLAND)]
                flips = [bits & (stuck if n % 2 else modifiers) for n, bits in enumerate(noise)]
                found += self._valid([(rng.choice(keys) ^ flip) & ~mask | value for flip in flips])[:2]
        return found

    def _some(self, keys: Sequence[int], count: int) -> list[int]:
        return self._random.choices(keys, k=count)

    def _next_keys(self) -> list[int]:
        keys: list[int] = []
        for register, uses in self.uses.items():
            if len(set(uses.values())) < 2:
                continue
            if clues := [key for key in self._clues(register) if key not in self._asked]:
                keys += clues
                continue
            self._relevant[register] = bits = relevant_bits(uses)
            keys += self._cells(bits, uses, keys)
            keys += self._cells(self._whole_groups(bits), uses, keys)
        return [key for key in keys if key not in self._asked]

    def _clues(self, register: RegisterField) -> Iterator[int]:
        """Keys that may prove another bit. Each cell of the proven bits gets one try."""
        uses = self.uses[register]
        bits = _proven_bits(uses)
        pairs = {(register, bits, pair[0] & bits): pair for pair in _unexplained(uses, bits)}
        for cell in [cell for cell in pairs if cell not in self._cells_searched][:_PATHS_A_ROUND]:
            self._cells_searched.add(cell)
            yield from self._between(*pairs[cell])

    def _between(self, key: int, goal: int) -> list[int]:
        """Keys that lead from one to another a bit at a time, as far as legal ones do, and its neighbours."""
        path = self._neighbours(key)
        while steps := self._valid([key ^ 1 << bit for bit in set_bits(key ^ goal)]):
            key = self._random.choice(steps)
            path.append(key)
        return path

    def _test(self) -> list[int]:
        """Random keys, whenever the relevant bits have changed."""
        if self._tested == self._relevant:
            return []
        self._tested, asked = dict(self._relevant), list(self._asked)
        walks = _WALKS_A_BIT * max(bits.bit_count() for bits in self._relevant.values())
        return [key for _ in range(walks) for key in self._walk(asked)]

    def _whole_groups(self, bits: int) -> int:
        """One bit of a type may tell apart the types seen so far, but not the others."""
        return bits | union(mask for mask in self._shape.groups if mask & bits)

    def _neighbours(self, key: int) -> list[int]:
        flips = [1 << bit for bit in set_bits(self._shape.modifiers)] + self._zeros
        return self._valid([key ^ flip for flip in flips])

    def _cells(self, relevant: int, seen: Collection[int], planned: Sequence[int]) -> list[int]:
        """A key for each combination of the relevant bits that has none."""
        known = {key & relevant for key in (*seen, *planned)}
        positions = set_bits(relevant)
        if len(positions) > _MAX_CELL_BITS:
            cells = [self._random.getrandbits(positions[-1] + 1) & relevant for _ in range(_CELLS_A_ROUND)]
        else:
            cells = list(subsets(relevant))
        cells = [cell for cell in cells if cell not in known and (relevant, cell) not in self._cells_tried]
        self._random.shuffle(cells)
        backgrounds = list(seen)
        found: dict[int, int] = {}
        for start in range(0, len(cells), _CELLS_A_ROUND):
            batch = cells[start : start + _CELLS_A_ROUND]
            self._cells_tried.update((relevant, cell) for cell in batch)
            for _ in range(_TRIES_A_CELL):
                others = self._some(backgrounds, len(batch))
                tries = [key & ~relevant | cell for key, cell in zip(others, batch, strict=True)]
                found |= {key & relevant: key for key in self._valid(tries)}
                batch = [cell for cell in batch if cell not in found]
            if len(found) >= _CELLS_A_ROUND:
                break
        return list(found.values())


def _proven_bits(uses: dict[int, Use]) -> int:
    """The bits whose flip alone was seen to change the use."""
    first = next(iter(uses))
    varied = union(key ^ first for key in uses)
    proven = 0
    for position in set_bits(varied):
        bit = 1 << position
        if any(uses.get(key ^ bit, use) != use for key, use in uses.items()):
            proven |= bit
    return proven


def _unexplained(uses: dict[int, Use], bits: int) -> Iterator[tuple[int, int]]:
    """Pairs of keys that agree in the bits and differ in their use."""
    firsts: dict[int, int] = {}
    for key, use in uses.items():
        first = firsts.setdefault(key & bits, key)
        if uses[first] != use:
            yield key, first


def relevant_bits(uses: dict[int, Use]) -> int:
    """Bits that together decide the use, none of which can be spared.

    A bit whose flip alone changed the use stays. The others go while the rest still explain every sample,
    first those whose flip was most often seen to change nothing.
    """
    proven = _proven_bits(uses)
    if not any(_unexplained(uses, proven)):
        return proven
    first = next(iter(uses))
    relevant = union(key ^ first for key in uses)

    def harmless(bit: int) -> tuple[int, int]:
        return sum(key ^ bit in uses for key in uses), bit

    for bit in sorted((1 << at for at in set_bits(relevant & ~proven)), key=harmless, reverse=True):
        if not any(_unexplained(uses, relevant & ~bit)):
            relevant &= ~bit
    return relevant
