"""What compilers put in the bits that nvdisasm ignores, and which of two encodings of one text they choose.

A corpus is boiled down to a few words an opcode, with their operands blanked. These habits are committed,
so that a solve without a corpus gives the same table.
"""

import hashlib
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import FormatError
from gpuasm.nvidia.isa import targets
from gpuasm.solver import corpus
from gpuasm.solver.cache import Cache
from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.model import Model
from gpuasm.solver.nvidia.oracle import Verdict
from gpuasm.solver.nvidia.trees import cubes_of, mask_of, path_of
from gpuasm.solver.report import Progress

FOLDER = Path(__file__).with_name("habits")

#: Tables whose encodings are close enough to borrow each other's habits.
_GENERATIONS = (("sm_86", "sm_80", "sm_89"), ("sm_100", "sm_120", "sm_103", "sm_110", "sm_107"))
#: Tables that borrow from these, but do not lend to all of them.
_LENDERS = {"sm_70": ("sm_72", "sm_75"), "sm_72": ("sm_70", "sm_75")}
#: A word's opcode with its guard, and its bits 72-103.
_SHAPE = struct.Struct("<H7xI3x")
_WORDS_A_SHAPE = 12
#: What stands for every number in a habit: no value that a spelling singles out.
_BLANK = 3


def path(table: str) -> Path:
    return FOLDER / f"{table}.txt"


def load(table: str) -> list[int]:
    return [int(line, 16) for line in path(table).read_text().split()] if path(table).exists() else []


def dumps(habits: Iterable[int]) -> str:
    return "".join(f"{word:032x}\n" for word in habits)


def related(table: str) -> list[list[int]]:
    """The habits that a table borrows, those of its nearest relative first."""
    generation = next((group for group in _GENERATIONS if table in group), ())
    return [load(other) for other in _LENDERS.get(table, generation) if other != table]


def sample(folder: Path, table: str, progress: Progress) -> list[int]:
    """Some words of each shape in a folder's cubins for one table, those of the commonest shapes first."""
    files = corpus.cubins(folder)
    listing = repr([(table, str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])

    def scan(_: list[bytes]) -> list[bytes]:
        words: dict[tuple[int, int], dict[bytes, None]] = defaultdict(dict)
        modules: Counter[tuple[int, int]] = Counter()
        for done, file in enumerate(files):
            progress("reading the corpus", done, len(files))
            code = _code(file, table)
            for (low, high), number in dict(zip(_SHAPE.iter_unpack(code), count(), strict=False)).items():
                shape = low & layout.OPCODE, high
                modules[shape] += 1
                if len(words[shape]) < _WORDS_A_SHAPE:
                    words[shape][code[number * layout.WORD_BYTES : (number + 1) * layout.WORD_BYTES]] = None
        return [b"".join(word for shape, _ in modules.most_common() for word in words[shape])]

    [packed] = Cache("corpus").answers([hashlib.sha256(listing.encode()).digest()], scan)
    if not packed:
        raise FormatError(f"{folder}: no *.cubin file here has code for {table}")
    return [low | high << 64 for low, high in struct.iter_unpack("<QQ", packed)]


def _code(file: Path, table: str) -> bytes:
    if targets.TARGETS.get(corpus.processor(file)) != table:
        return b""
    sections = _sections(file)
    return b"".join(code[: len(code) - len(code) % layout.WORD_BYTES] for code in sections)


def _sections(file: Path) -> list[memoryview]:
    """The code as the file has it. To lift it would take the table that is yet to be solved."""
    elf = Elf(file.read_bytes())
    return [elf.contents(section) for section in elf.sections if records.is_code(section)]


def distil(words: Iterable[int], models: Mapping[int, Model]) -> list[int]:
    """The words that show something new: values of ignored bits, a barrier, or one of two encodings.

    Where ignored bits vary, each spelling of the mnemonic is new too, since they may follow its modifiers.
    """
    known = []
    values: dict[tuple[int, int], set[int]] = defaultdict(set)
    for word in words:
        opcode = word & layout.OPCODE
        model = models.get(opcode)
        if model and model.verdict(word) == Verdict.PRINTED:
            blanked = _blanked(word, model)
            ignored = layout.OPERANDS & ~model.shown(blanked)
            values[opcode, ignored].add(blanked & ignored)
            known.append((blanked, opcode, model, ignored))
    seen: set[object] = set()
    habits = []
    for word, opcode, model, ignored in known:
        late = word & (layout.WRITE_BARRIER.mask | layout.READ_BARRIER.mask)
        news: list[object] = [(opcode, ignored, word & ignored), (opcode, late)]
        if len(values[opcode, ignored]) > 1:
            news.append((opcode, ignored, model.spell(word)))
        news += [(opcode, number, path_of(facet.tree, word)) for number, facet in enumerate(model.ambiguous)]
        if not seen.issuperset(news):
            seen.update(news)
            habits.append(word)
    return habits


def _blanked(word: int, model: Model) -> int:
    """Without what is particular to a program: its numbers, unless they shape the text, and its timing."""
    tested = [cube for facet in model.text_facets() for cube in cubes_of(facet.tree)]
    kept = mask_of(cube for cube in tested if cube.mask.bit_count() == 1 or word & cube.mask == cube.value)
    for reader in (reader for label in model.labels(word) for reader in label.readers):
        if not reader.mask & kept:
            word = word & ~reader.mask | reader.field.place(_BLANK)
    timing = layout.PLAIN
    for field, barrier in layout.DEFAULT_BARRIERS.items():
        if field.raw(word) != layout.NO_BARRIER:
            timing = timing & ~field.mask | field.place(barrier)
    return word & layout.OPERATION | timing
