"""The attributes of a cubin that is being built, in a form that the build can change."""

from collections.abc import Sequence

from gpuasm.exact.parts import Part
from gpuasm.nvidia.binary import attributes
from gpuasm.nvidia.binary.attributes import Attribute

#: The order in which ptxas writes the records that a build may add, among those around them.
_ORDER = attributes.codes(
    """KPARAM_INFO KPARAM_INFO_V2 AT_ENTRY_FRAGMENTS RESERVED_SMEM_USED SPARSE_MMA_MASK TCGEN05_1CTA_USED
    TCGEN05_2CTA_USED MAXREG_COUNT NUM_BARRIERS EXTERNS ANNOTATIONS MERCURY_ISA_VERSION REG_RECONFIG
    INT_WARP_WIDE_INSTR_OFFSETS COOP_GROUP_MASK_REGIDS COOP_GROUP_INSTR_OFFSETS VRC_CTA_INIT_COUNT
    INSTR_REG_MAP MBARRIER_INSTR_OFFSETS NUM_MBARRIERS SYSCALL_OFFSETS EXIT_INSTR_OFFSETS CTAIDZ_USED"""
)
#: A longer list takes several records. This is a multiple of the size of any entry.
_MAX_WORDS = 16380


class Records:
    def __init__(self, records: list[Attribute]) -> None:
        self.records = records

    def value(self, code: int) -> int:
        """That of a record without a payload. A flag has 1, and what is absent 0."""
        found = [each for each in self.records if each.code == code and each.format != attributes.SIZED]
        return max((1 if each.format == attributes.FLAG else each.value for each in found), default=0)

    def words(self, code: int) -> list[int]:
        return [word for each in self.records if each.code == code for word in each.words]

    def set_words(self, code: int, words: Sequence[int]) -> None:
        if list(words) != self.words(code):
            pieces = [words[start : start + _MAX_WORDS] for start in range(0, len(words), _MAX_WORDS)]
            self.put(code, *(Attribute.of_words(code, piece) for piece in pieces))

    def put(self, code: int, *new: Attribute) -> None:
        """These take the place of all records with the code. With none, those are removed."""
        codes = [each.code for each in self.records]
        if code in codes:
            position = codes.index(code)
        else:
            earlier = _ORDER[: _ORDER.index(code)] if code in _ORDER else codes
            position = max((at + 1 for at, each in enumerate(codes) if each in earlier), default=0)
        later = [each for each in self.records[position:] if each.code != code]
        self.records[position:] = [*new, *later]


class Info(Records):
    """The records of one section. `save` gives them back to it."""

    def __init__(self, part: Part) -> None:
        super().__init__(attributes.parse(part.contents))
        self.part = part
        self._unreadable = part.contents[sum(each.size for each in self.records) :]

    def save(self) -> None:
        self.part.data = b"".join(each.pack() for each in self.records) + self._unreadable


class ModuleInfo(Info):
    """`.nv.info`, whose records give a value to the symbol of a function."""

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        self._positions: dict[tuple[int, int], list[int]] = {}
        for position, each in enumerate(self.records):
            if len(each.payload) == attributes.SYMBOL_VALUE.size:
                self._positions.setdefault((each.code, each.words[0]), []).append(position)

    def declared(self, code: int, symbol: int) -> int:
        positions = self._positions.get((code, symbol), ())
        return max((self.records[position].words[1] for position in positions), default=0)

    def declares(self, code: int, symbol: int) -> bool:
        return (code, symbol) in self._positions

    def declare(self, code: int, symbol: int, value: int) -> None:
        record = Attribute.of_words(code, [symbol, value])
        if not self.declares(code, symbol):
            self._positions[code, symbol] = [len(self.records)]
            self.records.append(record)
        for position in self._positions[code, symbol]:
            self.records[position] = record
