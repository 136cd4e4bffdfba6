"""What a comparison must know about a SASS function: see `program.comparison.behaviour`."""

from collections.abc import Hashable, Iterator
from functools import cache, lru_cache, partial

from gpuasm.elf import records
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Constant, Immediate, Register
from gpuasm.nvidia.binary import attributes, cubin, driver
from gpuasm.nvidia.binary.addresses import CALLS, RETURNS
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
from gpuasm.nvidia.isa import control, facts
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program.comparison.behaviour import (
    GLOBAL,
    LOCAL,
    MEMORY,
    MODE,
    ORDER,
    SHARED,
    TENSOR,
    Behaviour,
    Conduct,
    Reference,
    Timing,
    Use,
)

_SPACES = {
    "global": (GLOBAL,),
    "texture": (GLOBAL,),
    "shared": (SHARED,),
    "local": (LOCAL,),
    "generic": (GLOBAL, SHARED, LOCAL),
    "tensor": (TENSOR,),
    "attribute": MEMORY,
}
#: An access with one of these makes a promise about other threads, and so keeps its place among all others.
_ORDERED = frozenset({"STRONG", "MMIO", "VOLATILE", "SYS", "GPU"})
_UNIFORM_FILES = "UR", "UP"
_SCHEDULING_BITS = sum(control.FIELDS.values())
_BARRIER_BITS = control.WAIT_MASK | control.READ_BARRIER | control.WRITE_BARRIER
#: Each scoreboard stands for three counters. Any access must follow a copy, and a fence all three.
_ACCESSES = tuple(f"accesses on scoreboard {number}" for number in range(control.SCOREBOARDS))
_COPIES = tuple(f"copies on scoreboard {number}" for number in range(control.SCOREBOARDS))
#: A store to tensor memory must follow these. The last is for loads with no scoreboard, and never drains.
_TENSOR_LOADS = tuple(f"tensor loads on scoreboard {number}" for number in range(control.SCOREBOARDS + 1))
#: The attributes that say how a kernel must be launched.
_LAUNCH = attributes.codes(
    "MAX_THREADS REQNTID CTA_PER_CLUSTER EXPLICIT_CLUSTER MAX_CLUSTER_RANK BLOCKS_ARE_CLUSTERS"
)
#: The mask of a `MOV` that does not print one.
_WHOLE_MOVE = 0xF
_DATA_NAMES = ".nv.constant", ".nv.global"


def behaviour(routine: SassRoutine) -> Behaviour:
    addresses = routine.addresses
    return Behaviour(
        data=_data(routine.module) if routine.module else None,
        may_use_data=partial(_may_use_data, routine),
        junk_files=tuple(LAYOUT.files),
        uses=partial(uses, routine.codec),
        uses_effects=True,
        conduct=_conduct,
        timing=dict(_timings(routine)),
        references={offset // INSTRUCTION_SIZE: each for offset, each in _references(routine).items()},
        setting=_setting(routine),
        tables=[entry.target for entry in addresses.entries],
        callees=callees(routine),
        scheduling_bits=_SCHEDULING_BITS,
        shared_files=_UNIFORM_FILES,
        obstacle=next(iter(addresses.pins.values()), ""),
    )


def uses(codec: Codec, code: bytes) -> list[Use]:
    return [Use(*effect) for effect in codec.engine.effects(code)]


def _conduct(instruction: Instruction) -> Conduct:
    known = facts.of(instruction.mnemonic, instruction.modifiers)
    if known.no_op:
        return Conduct(is_idle=True)
    reads = _SPACES.get(known.loads, ()) + _SPACES.get(known.stores, ())
    writes = _SPACES.get(known.stores, ())
    registers = [each for each in instruction.slots.values() if isinstance(each, Register)]
    is_unsteady = known.reads_special and not all(
        facts.is_steady(each.name) for each in registers if each.file == "SR"
    )
    is_strong = known.touches_memory and not _ORDERED.isdisjoint(instruction.modifiers)
    has_other_effects = known._replace(stores="").has_effects or known.atomic or known.volatile
    if has_other_effects or is_unsteady or is_strong:
        reads = writes = (*MEMORY, ORDER)
    elif reads or known.cross_lane or any(each.file in _UNIFORM_FILES for each in registers):
        reads += (ORDER,)
    if (
        known is facts.UNKNOWN
        or known.sets_register_count
        or known.fences_registers
        or (known.unit == "special" and known.changes_state)
    ):
        writes += (MODE,)
    guard = instruction.guard
    is_guarded = guard is not None and (guard.number is not None or "not" in guard.modifiers)
    mask = instruction.slots.get("mask") if known.copies else None
    writes_part = isinstance(mask, Immediate) and mask.value != _WHOLE_MOVE
    return Conduct(
        reads=reads,
        writes=writes,
        is_guarded=is_guarded,
        writes_part=writes_part,
        crosses_lanes=known.cross_lane,
    )


def _timings(routine: SassRoutine) -> Iterator[tuple[int, Timing]]:
    words = [int.from_bytes(routine.bytes_of(index), "little") for index in range(routine.count)]
    commits = routine.find(*facts.having(lambda each: each.commits))
    groups = frozenset(
        getattr(control.read(words[index]), facts.of(routine.mnemonic(index)).commits) for index in commits
    )
    for index, word in enumerate(words):
        if timing := _timing(routine.mnemonic(index), word & _BARRIER_BITS, groups):
            yield index, timing


@cache
def _timing(mnemonic: str, scheduling: int, groups: frozenset[int | None]) -> Timing | None:
    """`groups` are the scoreboards that count groups of copies."""
    known, fields = facts.of(mnemonic), control.read(scheduling)
    waited = [number for number in range(control.SCOREBOARDS) if fields.wait_mask >> number & 1]
    waits = tuple(
        (counters[number], 0) for number in waited for counters in (_ACCESSES, _COPIES, _TENSOR_LOADS)
    )
    barrier = getattr(fields, known.commits or known.signals or "write_barrier")
    follows = _COPIES if known.fence or known.touches_memory else ()
    if known.fence or known.stores == "tensor":
        follows += _TENSOR_LOADS
    if known.fence:
        follows += _ACCESSES
    # A `DEPBAR` names the scoreboard of such groups and a count, so what counts there must stay.
    counted = [
        each for each in (fields.read_barrier, fields.write_barrier) if each is not None and each in groups
    ]
    mark = (*counted, "signals") if known.signals and barrier is not None else tuple(counted)
    timing = Timing(waits, _raised(known, barrier), follows, is_plain_load=False, mark=mark or None)
    return timing if timing != Timing() else None


def _raised(known: facts.Facts, barrier: int | None) -> tuple[str, ...]:
    """The counter that an instruction adds to, if any. `barrier` is the scoreboard that it sets."""
    if barrier is None or barrier >= control.SCOREBOARDS:
        return _TENSOR_LOADS[-1:] if known.loads == "tensor" and not known.asynchronous else ()
    if known.commits or known.signals:
        return (_COPIES[barrier],)
    if known.loads == "tensor":
        return (_TENSOR_LOADS[barrier],)
    return (_ACCESSES[barrier],) if known.touches_memory else ()


def _references(routine: SassRoutine) -> dict[int, Reference]:
    """By the offset of the instruction."""
    base, addresses = routine.address, routine.addresses
    found = {address - base: Reference(target) for address, target in routine.scan.targets}
    for offset in routine.offsets_of(*RETURNS, *CALLS):
        goes_by_register = any(
            isinstance(each, Register) and each.file in ("R", "UR") for each in routine.at(offset).operands
        )
        if offset in found and goes_by_register:  # the target is only what the register counts from
            found[offset] = Reference(name=found[offset].address)
    for offset, call in addresses.returns.items():
        found[offset] = Reference(base + call + INSTRUCTION_SIZE)
    for offset, counter in addresses.offsets.items():
        found[offset] = Reference(base + counter)
    for offset in addresses.rewinds:
        found[offset] = Reference(name="the function's start")
    symbols = routine.module.symbols if routine.module else []
    for offset, kind, number, addend in routine.own.relocations:
        symbol = symbols[number] if number < len(symbols) else records.Symbol()
        start = offset - offset % INSTRUCTION_SIZE
        if symbol.section == routine.section and addend:
            found[start] = Reference(symbol.value + addend, kind)
        else:
            stored = (
                int.from_bytes(routine.data[start : start + INSTRUCTION_SIZE], "little") & ~_SCHEDULING_BITS
            )
            found[start] = Reference(name=(kind, symbol.name, addend, stored >> 32 & 0xFFFFFFFF))
    return found


def callees(routine: SassRoutine) -> list[str] | None:
    """A call that no relocation names may lead to any function."""
    symbols = routine.module.symbols if routine.module else []
    named = [symbols[number] for _, _, number, _ in routine.own.relocations if number < len(symbols)]
    relocated = {each.offset // INSTRUCTION_SIZE for each in routine.own.relocations}
    for block in routine.graph.blocks:
        if block.kind in ("call", "jump") and block.escapes and block.end - 1 not in relocated:
            return None
    functions = [each.name for each in named if each.type == records.STT_FUNC]
    return [*(each.name for each in routine.callees), *functions]


def _setting(routine: SassRoutine) -> dict[str, Hashable]:
    banks = {index: bytearray(bank) for index, bank in routine.own.banks.items()}
    for section, offset, size, _ in routine.addresses.entries:
        if section in banks:
            banks[section][offset : offset + size] = bytes(size)
    return {
        "parameters": (*routine.parameters, routine.parameter_span),
        "order of parameters": tuple(attributes.ordinals(routine.attributes)),
        "shared memory": routine.member_size("shared") or 0,
        "stack": (routine.declared(attributes.FRAME_SIZE), routine.declared(attributes.MIN_STACK_SIZE)),
        "rules for a launch": tuple(
            (each.code, each.value, each.payload) for each in routine.attributes if each.code in _LAUNCH
        ),
        "constants": (*map(bytes, banks.values()), *(entry.offset for entry in routine.addresses.entries)),
    }


def _may_use_data(routine: SassRoutine) -> bool:
    """Variables are reached through a relocation, a bank of their own, or that bank's generic address."""
    if routine.own.relocations:
        return True
    window = (
        driver.bank_layout(cubin.sm(routine.module.elf.header)).constant_window if routine.module else None
    )
    operands = (each for instruction in routine.instructions() for each in instruction.operands)
    return any(isinstance(each, Constant) and (each.bank != 0 or each.offset == window) for each in operands)


@lru_cache(maxsize=2)
def _data(module: Cubin) -> Hashable:
    """The variables that all functions share, with the addresses that the loader puts among them."""
    elf, found = module.elf, list[Hashable]()
    own = {index for routine in module.functions.values() for index in routine.own.sections}
    shared = {
        index for index, section in enumerate(elf.sections) if section.name.startswith(_DATA_NAMES)
    } - own
    for index, section in enumerate(elf.sections):
        if index in shared:
            found.append((section.name, section.size, bytes(elf.contents(section))))
        elif cubin.is_pending(section) and section.info in shared:
            for offset, kind, number, addend in elf.relocations(section):
                found.append((offset, kind, module.symbols[number % len(module.symbols)].name, addend))
    found += [(each.name, each.value) for each in module.symbols if each.section in shared]
    return tuple(found)
