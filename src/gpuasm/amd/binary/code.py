"""AMD machine code, with what can be known of it without a module around it."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from gpuasm.amd.binary import banks
from gpuasm.amd.binary.padding import unpadded_size
from gpuasm.amd.isa import facts, processors, undecoded
from gpuasm.host.caching import cached_property
from gpuasm.isa.code import Code, mark_forms
from gpuasm.isa.codec import Codec, Scan

if TYPE_CHECKING:
    from gpuasm.amd.binary.addresses import Reference


class Counts(NamedTuple):
    """One past the highest register of each file that code names."""

    vgprs: int = 0
    agprs: int = 0
    sgprs: int = 0

    def __or__(self, other: "Counts") -> "Counts":
        return Counts(*map(max, self, other))


class AmdCode(Code):
    @cached_property
    def scan(self) -> Scan:
        return undecoded.scan(self.codec, self.data, self.address)

    @cached_property
    def has_data(self) -> bool:
        """Whether any word is no instruction."""
        return -1 in self.used_forms

    @property
    def chip(self) -> processors.Processor:
        return processors.processor(self.codec.arch)

    def operation(self, index: int) -> facts.Operation:
        return facts.operation(self.codec, self.scan.forms[index])

    def index_at(self, address: int) -> int:
        """Of the instruction that holds the byte at an address."""
        return bisect_right(self.scan.offsets, address - self.address) - 1

    def where(self, fits: Callable[[facts.Operation], object]) -> list[int]:
        """The indices of the instructions whose operations fit, in order."""
        judged, fitting = _judged_forms(self.codec, fits)
        if not judged.issuperset(self.used_forms):
            fitting.update(form for form, operation in self.operations.items() if fits(operation))
            judged.update(self.used_forms)
        forms = fitting.intersection(self.used_forms)
        return self.find_forms(mark_forms(self.codec, forms)) if forms else []

    @cached_property
    def operations(self) -> dict[int, facts.Operation]:
        """Those that it uses, by form."""
        return {form: facts.operation(self.codec, form) for form in self.used_forms}

    @cached_property
    def references(self) -> list["Reference"]:
        """The addresses that it computes from the program counter, in order."""
        from gpuasm.amd.binary.addresses import references

        return references(self)

    @cached_property
    def _extents(self) -> dict[str, tuple[int, int]]:
        """Ask for it before the scan, which then comes with it."""
        survey([self])
        return self._extents

    @cached_property
    def counts(self) -> Counts:
        extents = self._extents
        if self.has_data:
            instructions = undecoded.without_data(self.data, self.scan)
            extents = self.codec.engine.extents(instructions[: unpadded_size(instructions)])
        vgprs, agprs, sgprs = (extents.get(file, (0, 0))[0] for file in "vas")
        for registers in banks.high_registers(self).values():
            vgprs = max(vgprs, *(each.number + each.width for each in registers))
        return Counts(vgprs, agprs, sgprs)


@lru_cache(maxsize=64)
def _judged_forms(codec: Codec, fits: Callable[[facts.Operation], object]) -> tuple[set[int], set[int]]:
    """The forms that `fits` has been asked about, and those that fit. Functions mostly use the same ones."""
    return set(), set()


def survey(codes: Sequence[AmdCode]) -> None:
    """Does the decoding for the `scan` and the `counts` of codes that have one codec, in one call."""
    runs = [(code.data, code.address, unpadded_size(code.data)) for code in codes]
    for code, (extents, plain) in zip(codes, codes[0].codec.engine.survey(runs), strict=True):
        code._extents = extents
        if "scan" not in vars(code):
            code.scan = undecoded.regrouped(code.codec, code.data, code.address, Scan.unpack(*plain))
