"""What a vendor is given to build a module from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpuasm.program.routine import Binary
from gpuasm.source.assembler import Assembler


class Request(NamedTuple):
    text: bytes
    name: str = "<source>"
    include_dirs: Sequence[str] = ()
    #: The target. AMD source may name another.
    arch: str | None = None
    #: Whether the source has an `.elf` line. If not, it has blocks, or is in the vendor's own manner.
    is_exact: bool = True
    #: Whether the caller will go on to work out all scheduling afresh.
    is_rescheduled: bool = False
    #: To be called on each assembler before it reads the source.
    prepare: Callable[[Assembler], None] = lambda assembler: None
    #: The same for a survey of `.kernel` blocks, which is silent and takes nothing from other readings.
    prepare_survey: Callable[[Assembler], None] = lambda assembler: None
    #: Once the source has been read, gives the module that it was printed from, if it records that.
    original: Callable[[], Binary | None] = lambda: None
    #: For a directive's handler: allows a rule in the function that is being read.
    allow: Callable[[str], None] = lambda rule: None
