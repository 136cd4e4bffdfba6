"""What a vendor's checker is given, and what it gives back."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from gpuasm.errors import Diagnostic, printable
from gpuasm.isa.codec import Codec


class Callee(NamedTuple):
    """A function of the module that a kernel may reach, by way of its instruction at `address`."""

    address: int
    name: str
    #: One past the highest that it names, for each file.
    registers: Mapping[str, int]


class Routine(NamedTuple):
    """Code that is analysed as one piece: a kernel with the subroutines inside it, or a function.

    Addresses, here and in all results, are those of the vendor's listing.
    """

    name: str
    codec: Codec
    code: bytes
    address: int = 0
    #: The index of its ELF section, and its offset there. Both are 0 for bare code.
    section: int = 0
    offset: int = 0
    #: Where each indirect or relocated branch may go, by its address, as far as the module tells.
    jumps: Mapping[int, tuple[int, ...]] = MappingProxyType({})
    #: How many registers of a file it may use, where the module tells.
    limits: Mapping[str, int] = MappingProxyType({})
    #: The functions that those limits hold for too.
    callees: tuple[Callee, ...] = ()


class Finding(NamedTuple):
    """A hazard at the instruction that comes too early: the consumer."""

    kernel: str
    address: int
    severity: Literal["error", "warning"]
    #: A word for the sort of hazard, such as `wait`, `wait-states`, `stall` or `register-limit`.
    kind: str
    #: One sentence that names the consumer, the register and the producer. It leaves out the fix.
    message: str
    #: The smallest change that removes the hazard, such as "insert `s_nop 1` before it".
    fix: str = ""
    register: str = ""
    #: The text of the two instructions.
    consumer: str = ""
    producer: str = ""
    producer_address: int | None = None
    #: The module's name, in a library.
    module: str = ""
    #: For code that was built from source: the consumer's line, with the producer's among its notes.
    diagnostic: Diagnostic | None = None
    producer_line: int | None = None

    @property
    def advice(self) -> str:
        return f"{self.message}; {self.fix}" if self.fix else self.message

    def describe(self, file: str) -> str:
        """As a compiler's message: at its line of source if it has one, and else at its address in `file`."""
        if self.diagnostic:
            return str(self.diagnostic)
        place = [file, self.module, self.kernel and f"{self.kernel} at {self.address:#x}"]
        return printable(": ".join([*filter(None, place), self.severity, self.advice]))


class Edit(NamedTuple):
    """Scheduling's change to the instruction at `address`: new bytes of the same size, or bytes before it."""

    address: int
    data: bytes
    inserted: bool = False
    #: What to tell the user, if anything.
    message: str = ""
