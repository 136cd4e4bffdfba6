"""What a comparison must know about an AMD function: see `program.comparison.behaviour`."""

from collections.abc import Hashable, Iterator
from functools import lru_cache, partial

from gpuasm.amd.binary import calls, descriptor
from gpuasm.amd.binary.codeobject import Location, Relocation
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.binary.prefetch import only_prefetches
from gpuasm.amd.isa import facts, modes
from gpuasm.elf import records
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Register
from gpuasm.program.comparison.behaviour import (
    GLOBAL,
    LOCAL,
    MEMORY,
    MODE,
    ORDER,
    SHARED,
    Behaviour,
    Conduct,
    Reference,
    Timing,
    Use,
)

#: A buffer may be scratch memory.
_SPACES = {
    "global": (GLOBAL,),
    "image": (GLOBAL,),
    "buffer": (GLOBAL, LOCAL),
    "scratch": (LOCAL,),
    "lds": (SHARED,),
    "flat": (GLOBAL, SHARED, LOCAL),
}
#: An access with one of these makes a promise about other waves, or reaches a second memory.
_ORDERED = "glc", "dlc", "sc0", "sc1", "scc", "scope", "lds", "gds"
_COUNTERS = (
    *("vmcnt", "lgkmcnt", "vscnt", "loadcnt", "storecnt", "samplecnt", "bvhcnt", "dscnt", "kmcnt"),
    *("asynccnt", "tensorcnt"),
)
#: Scalar and flat accesses finish in any order. They have counters of their own here, which end in this, and
#: which only a wait for 0 tells anything about.
_ANY_ORDER = " in any order"
#: The registers behind the names that stand for a part, or for a test, of another.
_BEHIND = {"src_scc": "scc", "src_vccz": "vcc", "vccz": "vcc", "src_execz": "exec", "execz": "exec"}
_ON_QUADS = "MIMG", "LDSDIR"
_PAIRS = "vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma"
#: The fields of a descriptor that change no result.
_COUNTS = "vgpr_count", "sgpr_count", "accum_offset", "inst_pref_size"
#: The keys of the metadata that say how a kernel must be launched.
_LAUNCH = (
    *(".max_flat_workgroup_size", ".reqd_workgroup_size", ".uniform_work_group_size", ".cluster_dims"),
    *(".max_num_workgroups_x", ".max_num_workgroups_y", ".max_num_workgroups_z"),
    *(".uses_dynamic_stack", ".kind"),
)
#: A runtime sets up a launch from these keys of the metadata, whatever the descriptor says.
_SET_UP = (
    *(".group_segment_fixed_size", ".private_segment_fixed_size", ".kernarg_segment_size"),
    *(".kernarg_segment_align", ".wavefront_size"),
)


def behaviour(routine: AmdRoutine) -> Behaviour:
    codec = routine.codec
    is_preloaded = routine.descriptor and routine.descriptor.fields.get("user_sgpr_kernarg_preload_length")
    unfollowed = [
        each.instruction
        for each in routine.references
        if each.target is None and not only_prefetches(routine, each.instruction)
    ]
    return Behaviour(
        data=_data(routine.module) if routine.module else None,
        may_use_data=lambda: bool(routine.references or routine.relocations),
        junk_files=("v", "a", "s"),
        uses=partial(_spelt_uses, codec),
        conduct=partial(_conduct, codec),
        timing=dict(_timings(routine)),
        references=_references(routine),
        setting=_setting(routine),
        callees=callees(routine),
        entries=[routine.address + descriptor.PRELOAD_PROLOGUE] if is_preloaded else [],
        masked_files=("v", "a"),
        lane_mask=("exec_lo", "exec_hi") if codec.modes & modes.WAVE64 else ("exec_lo",),
        inherits_accesses=True,
        is_rigid=bool(routine.where(lambda operation: operation.renumbers)),
        obstacle=f"the address that `{routine.text(unfollowed[0])}` reads cannot be followed"
        if unfollowed
        else "",
    )


def _operation(codec: Codec, code: bytes) -> facts.Operation:
    return facts.operation(codec, codec.scan(code).forms[0])


def uses(codec: Codec, code: bytes) -> list[Use]:
    """A destination that may keep a part of its value counts as read too."""
    keeps = _operation(codec, code).may_write_part
    found = _spelt_uses(codec, code)
    return [use._replace(access="rw") if keeps and use.access == "w" else use for use in found]


def _spelt_uses(codec: Codec, code: bytes) -> list[Use]:
    found = []
    access = ""
    for span in codec.engine.spans(code):
        node = span.node
        if node == "operand":
            access = span.access or (access if span.depth else "rw")
        elif node == "register":
            found.append(Use(span.label, span.value, span.count, access, span.mask))
    return found


def _conduct(codec: Codec, instruction: Instruction) -> Conduct:
    operation = _operation(codec, instruction.bytes)
    if _is_idle(operation, instruction):
        return Conduct(is_idle=True)
    reads, writes = list[str](), list[str]()
    if "m0" in instruction.regs_read:
        reads.append("m0")
    for operand in instruction.slots.values():
        if isinstance(operand, Register) and operand.file == "special" and operand.name != "null":
            name = _BEHIND.get(operand.name, operand.name)
            halves = [f"{name}_lo", f"{name}_hi"] if name in _PAIRS else [name]
            if operand.access != "w" or operation.may_write_part:
                reads += halves
            if "w" in operand.access:
                writes += halves
    changes_lanes = any(name.startswith("exec") for name in writes)
    if operation.unit not in ("salu", "smem"):
        reads += ["exec_lo", "exec_hi"] if codec.modes & modes.WAVE64 else ["exec_lo"]
    if "src_lds_direct" in reads:
        reads += SHARED, ORDER
    if operation.idle or is_ordered(operation, instruction):
        reads += *MEMORY, ORDER
        writes += *MEMORY, ORDER
    elif operation.access:
        reads += *_SPACES[operation.space], ORDER
        if operation.access == "store":
            writes += _SPACES[operation.space]
    if operation.space in ("flat", "scratch"):
        reads += "flat_scratch_lo", "flat_scratch_hi"
    may_set_mode = operation.has_effects and operation.unit == "salu" and not operation.control
    if may_set_mode and not operation.name.startswith("s_barrier"):
        writes.append(MODE)
    return Conduct(
        reads=tuple(reads),
        writes=tuple(writes),
        writes_part=operation.may_write_part or bool(instruction.settings.get("tfe")),
        # Samples and parameters work on whole quads of lanes.
        crosses_lanes=operation.crosses_lanes or not operation.traits.isdisjoint(_ON_QUADS),
        wakes_lanes=changes_lanes and not (operation.narrows_lanes and writes.count("exec_lo") == 1),
    )


def _is_idle(operation: facts.Operation, instruction: Instruction) -> bool:
    """To run the padding is a fault, and a wait for the count in a register is not known."""
    if operation.idle == "wait":
        return not instruction.regs_read
    return bool(operation.idle) and operation.name != "s_code_end"


def is_ordered(operation: facts.Operation, instruction: Instruction) -> bool:
    """Whether it keeps its place among all accesses to memory."""
    if operation.access == "store" or (operation.access == "load" and not operation.has_effects):
        settings = instruction.settings
        return any(settings.get(name) for name in _ORDERED) or "lds" in operation.name
    return operation.has_effects


def _timings(routine: AmdRoutine) -> Iterator[tuple[int, Timing]]:
    used = {
        name for each in routine.operations.values() for name in (*each.counters, *each.returning_counters)
    }
    meets_other_code = not routine.is_kernel or routine.find(*facts.CALLS)
    names = [name for name in _COUNTERS if name in used or meets_other_code]
    follows = (*names, *(name + _ANY_ORDER for name in names))
    known: dict[bytes, Timing] = {}
    for index in routine.where(lambda each: each.idle == "wait" or each.counters or each.has_effects):
        code = routine.bytes_of(index)
        if code not in known:
            known[code] = _timing(routine.operation(index), routine.instruction(index), follows)
        yield index, known[code]


def _timing(operation: facts.Operation, instruction: Instruction, follows: tuple[str, ...]) -> Timing:
    if operation.idle:
        settings = instruction.settings
        counts = [(name, settings.get(name)) for name in _COUNTERS]
        if operation.name == "s_wait_idle":
            counts = [(name, 0) for name in _COUNTERS]
        waits = [(name, count) for name, count in counts if isinstance(count, int)]
        waits += [(name + _ANY_ORDER, 0) for name, count in waits if count == 0]
        return Timing(waits=tuple(waits) if _is_idle(operation, instruction) else ())
    if operation.control and operation.control.kind in ("jump", "end"):
        return Timing()
    returns = operation.access == "atomic" and any(name[0] in "va" for name in instruction.regs_write)
    counters = operation.returning_counters if returns else operation.counters
    is_plain_load = operation.access in ("load", "") and not is_ordered(operation, instruction)
    suffix = _ANY_ORDER if operation.unit in ("smem", "salu") or operation.space == "flat" else ""
    raises = tuple(name + suffix for name in counters if name in _COUNTERS)
    return Timing((), raises, follows, is_plain_load)


def _references(routine: AmdRoutine) -> dict[int, Reference]:
    found = {}
    for address, target in routine.scan.targets:
        found[routine.index_at(address)] = _leading_to(routine, routine.place(target), target)
    for reference in routine.references:
        for part in reference.parts:
            own, name = _leading_to(routine, routine.destination(reference), reference.target)
            found[part.instruction] = Reference(own, (name, part.half, part.sign, part.bias))
    for address, pending in routine.relocations.items():
        index = routine.index_at(address)
        if index not in found or pending.type not in (Relocation.REL32_LO, Relocation.REL32_HI):
            found[index] = Reference(
                name=(pending.type, pending.symbol and pending.symbol.name, pending.addend)
            )
    return found


def _leading_to(routine: AmdRoutine, place: Location | None, address: int | None) -> Reference:
    if not routine.module:
        is_inside = address is not None and routine.index_of(address) is not None
        return (
            Reference(address)
            if is_inside
            else Reference(name=(address or 0) - routine.address - len(routine.data))
        )
    if not place:
        return Reference(name=address)
    own_address = routine.address + place.offset - routine.offset
    if place.section == routine.section and routine.index_of(own_address) is not None:
        return Reference(own_address)
    return Reference(name=_name(routine.module, place))


def _name(module: LiftedCodeObject, place: Location) -> Hashable:
    """A place in terms that do not change when code moves."""
    owner = module.owner(place)
    if owner and owner.function:
        return owner.name, place.offset - owner.function.start
    return module.elf.sections[place.section].name, place.offset


def callees(routine: AmdRoutine) -> list[str] | None:
    """A call through a pointer that was loaded may lead to any function."""
    transfers = routine.transfers.values()
    if any(each.kind == "call" and not each.targets for each in transfers):
        return None
    return [call.callee.name for call in calls.reached(routine)]


def _setting(routine: AmdRoutine) -> dict[str, Hashable]:
    fields = routine.descriptor.fields if routine.descriptor else {}
    arguments = routine.metadata.get(".args")
    setting: dict[str, Hashable] = {
        "target's features": routine.codec.modes,
        "parameters": tuple(
            repr([each.get(key) for key in (".offset", ".size", ".value_kind", ".pointee_align")])
            for each in (arguments if isinstance(arguments, list) else ())
            if isinstance(each, dict)
        ),
        "rules for a launch": repr([routine.metadata.get(key) for key in _LAUNCH]),
    }
    setting |= {f"descriptor's {name}": value for name, value in fields.items() if name not in _COUNTS}
    setting |= {f"metadata's {key}": repr(routine.metadata.get(key)) for key in _SET_UP}
    return setting


@lru_cache(maxsize=2)
def _data(module: LiftedCodeObject) -> Hashable:
    return tuple(_variables(module))


def _variables(module: LiftedCodeObject) -> Iterator[Hashable]:
    """All variables, with the addresses that the loader puts among them, and without the descriptors."""
    for index, section in enumerate(module.elf.sections):
        is_data = section.type in (records.SHT_PROGBITS, records.SHT_NOBITS) and not records.is_code(section)
        if is_data and section.flags & records.SHF_ALLOC and not section.name.startswith((".relro", ".eh_")):
            contents = bytearray(module.elf.contents(section))
            for each in module.descriptors:
                if each.location.section == index:
                    contents[each.location.offset : each.location.offset + descriptor.SIZE] = bytes(
                        descriptor.SIZE
                    )
            yield section.name, section.size, bytes(contents)
    for function in module.functions:
        if function.kind == "data":
            yield bytes(module.contents(function.section)[function.start : function.code_start])
    for at, pending in module.relocations.items():
        section = module.elf.sections[at.section]
        if section.flags & records.SHF_ALLOC and not records.is_code(section):
            place = module.locate(pending.addend or 0) if pending.type == Relocation.RELATIVE64 else None
            target = (
                _name(module, place) if place else (pending.symbol and pending.symbol.name, pending.addend)
            )
            yield section.name, at.offset, pending.type, target
