"""Finds the labels whose values would not hold once a loader has put the module somewhere."""

from gpuasm.elf import records
from gpuasm.errors import printable
from gpuasm.exact.contents import Contents


def check_addresses(builder: Contents) -> None:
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
