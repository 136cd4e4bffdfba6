"""Finds what would not hold once a module is linked and loaded, which may put it anywhere."""

from typing import TYPE_CHECKING

from gpuasm.elf import records
from gpuasm.errors import printable
from gpuasm.exact import layout

if TYPE_CHECKING:
    from gpuasm.exact.builder import Builder

#: Thread-local storage and a vendor's own kinds of section are loaded by other rules.
_SPECIAL_FLAGS = records.SHF_TLS | records.SHF_VENDOR_MASK


def check_addresses(builder: "Builder") -> None:
    """Refuses a label in a field that only a relocation can fill."""
    loaded = [part.body for part in builder.parts.values() if part.header.flags & records.SHF_ALLOC]
    for use in builder.assembler.label_uses(loaded):
        user, target = builder.part_of[use.section], builder.part_of[use.target]
        name = printable(use.name)
        if use.origin is None:
            if not use.specifier and builder.means_offset(user, target):
                continue
            problem = f"the address of {name} is known only once the module is loaded"
            other_way = f"; for its offset in {printable(target.key)}, write {name}@srel"
        elif builder.has_addresses or use.origin == use.target:
            continue
        else:
            problem, other_way = f"the distance to {name}, in another section, is not known yet", ""
        zero = builder.dialect.placeholder if user.is_code else "0"
        builder.assembler.error(use.place, f"{problem}, so write {zero} here and add a .reloc{other_way}")


def check_segments(builder: "Builder") -> None:
    """Warns of a section that should be loaded, and that no segment holds."""
    loads = [(segment, parts) for segment, parts in builder.segments() if segment.type == records.PT_LOAD]
    held = {part for _, parts in loads for part in parts}
    for part in builder.parts.values() if loads else ():
        header = part.header
        size = header.size if builder.has_addresses else layout.file_size(header)
        is_plain = header.flags & (records.SHF_ALLOC | _SPECIAL_FLAGS) == records.SHF_ALLOC
        if part in held or not size or not is_plain or "same_as" in part.options:
            continue
        if not any(0 <= header.offset - each.offset <= each.file_size - size for each, _ in loads):
            fix = "put it between the from= and to= of a .segment load, by its index="
            builder.assembler.warning(part.place, f"no segment loads {printable(part.key)}; {fix}")
