"""What a printer is asked to show of a module."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, NamedTuple

from gpuasm.elf.records import Remarks

if TYPE_CHECKING:
    from gpuasm.exact.revision import Revision

Style = Literal["exact", "vendor", "llvm"]


class View(NamedTuple):
    style: Style = "exact"
    #: Globs that pick the functions to show. With none, the whole module is shown.
    kernels: Sequence[str] = ()
    #: Gives the comments to end a section's instructions with, by offset.
    remarks: Remarks | None = None
    #: Edits to show in exact source, by the section and offset of their routine.
    revisions: Mapping[tuple[int, int], "Revision"] = MappingProxyType({})
