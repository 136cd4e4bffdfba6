"""A module as every pass reads it: its functions, each decoded at most once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

from gpuasm.elf.reader import Elf
from gpuasm.host.caching import cached_property
from gpuasm.isa.code import Code
from gpuasm.isa.codec import Codec

if TYPE_CHECKING:
    from gpuasm.elf.dwarf.locations import Locations
    from gpuasm.program.graph import Graph, Transfer
    from gpuasm.program.liveness import Usage


class Parameter(NamedTuple):
    """An argument that the launch of a kernel passes. `offset` counts bytes from the first."""

    offset: int
    size: int


class Routine(Code, ABC):
    """The code of a kernel, with any subroutines inside it, or of a function.

    A routine never changes. What is known about it is worked out on first use, and kept. Its addresses are
    those of the vendor's listing. No member raises an error, whatever bytes the code holds.
    """

    #: Whether its instructions may have hidden fields whose right value depends on the code around them.
    has_context_fields = False

    #: The registers that hold a value when a kernel starts, as a mask of `usage.layout`.
    preset = 0

    def __init__(
        self,
        name: str,
        codec: Codec,
        data: bytes,
        address: int = 0,
        *,
        section: int = 0,
        offset: int = 0,
        is_kernel: bool = False,
        limits: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(codec, data, address)
        self.name = name
        #: The index of its ELF section, and its offset there. Both are 0 for bare code.
        self.section = section
        self.offset = offset
        self.is_kernel = is_kernel
        #: How many registers of each file it may use, where the module tells.
        self.limits = limits or {}

    @property
    @abstractmethod
    def parameters(self) -> Sequence[Parameter]:
        """A kernel's explicit parameters, in order."""

    @property
    @abstractmethod
    def fingerprint(self) -> Hashable:
        """All that its findings depend on: its bytes, what the module declares, and what its callees use.

        A build need not check a routine whose fingerprint equals the original's.
        """

    @property
    @abstractmethod
    def transfers(self) -> Mapping[int, Transfer]:
        """By index, the instructions that may do other than go on to the next."""

    @property
    @abstractmethod
    def usage(self) -> Usage: ...

    @abstractmethod
    def is_load(self, index: int) -> bool:
        """Whether the instruction's result comes from memory."""

    @cached_property
    def graph(self) -> Graph:
        from gpuasm.program import graph

        return graph.build(self.scan.offsets, self.address, self.transfers)

    @cached_property
    def live(self) -> list[int]:
        """By index, the registers that are not free there, as masks of `usage.layout`."""
        from gpuasm.program import liveness

        return liveness.live(self.graph, self.usage)

    @abstractmethod
    def with_data(self, data: bytes) -> Self:
        """The same function of the same module, with other bytes."""


class Binary(ABC):
    """A cubin or a code object. Each vendor's `binary.lift` has the subclass."""

    elf: Elf

    def inherit(self, other: Binary) -> None:
        """Takes over what has been read from a module that differs only in the bytes of its instructions."""
        self.elf.sections = other.elf.sections

    @cached_property
    def locations(self) -> Locations:
        """The source lines of its code. Raises `FormatError`."""
        from gpuasm.elf.dwarf.locations import Locations

        return Locations(self.elf)

    @property
    @abstractmethod
    def routines(self) -> Sequence[Routine]:
        """All of its code, in order. Raises `FormatError` or `TargetError`."""
