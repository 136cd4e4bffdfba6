"""Finds the attributes, calls and memory that an edit has taken from a cubin whose code still needs them.

Most attributes are undocumented. So the loss of any is an error, unless it is known to do no harm.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from gpuasm.elf import records
from gpuasm.nvidia.binary import attributes, cubin
from gpuasm.nvidia.binary.addresses import CALLS
from gpuasm.nvidia.binary.attributes import Attribute
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
from gpuasm.program.findings import Finding
from gpuasm.program.losses import PUT_BACK, first_uncovered, lost_padding, of_routine
from gpuasm.program.structure import LOST, MOVED, of_module

#: These only tell how the code was compiled.
_HARMLESS = frozenset(attributes.codes("MAXREG_COUNT ANNOTATIONS STATISTICS PERF_STATISTICS"))
#: Each of these goes with a list of instructions.
_BESIDE_LISTS = dict(
    zip(
        attributes.codes("COOP_GROUP_MASK_REGIDS NUM_MBARRIERS"),
        attributes.codes("COOP_GROUP_INSTR_OFFSETS MBARRIER_INSTR_OFFSETS"),
        strict=True,
    )
)
#: What the driver is to do for each type of relocation.
_ACTIONS = ".nv.rel.action"
#: ptxas ends a function with at least so many bytes of no-ops, where it pads at all.
_LEAST_PADDING = 128
_PARAMETERS = attributes.KPARAM_INFO, attributes.KPARAM_INFO_V2
#: The memory whose variables linked code addresses by number.
_WINDOWS = ".nv.constant", ".nv.shared."


def findings(old: Cubin, new: Cubin, pairs: Mapping[SassRoutine, SassRoutine]) -> Iterator[Finding]:
    """`pairs` has what each function of `new` was."""
    for routine, original in pairs.items():
        if routine.fingerprint != original.fingerprint:
            yield from _of_function(original, routine)
    unedited = {before.own.symbol: now for now, before in pairs.items() if now.data == before.data}
    yield from _module_attributes(old, new, unedited)
    yield from _compatibility(old, new)
    yield from _calls(old, new, unedited)
    yield from _other_tables(old, new)
    if new.is_linked:
        yield from _moved_variables(old, new)


def _misshapen(old: Sequence[Attribute], new: Sequence[Attribute]) -> Iterator[int]:
    """The codes of the records that have lost their value, or a part of it."""
    least: dict[int, tuple[int, int]] = {}
    for each in old:
        shape = each.format, len(each.payload)
        least[each.code] = min(least.get(each.code, shape), shape)
    for each in new:
        has_any_length = attributes.is_list(each.code) or each.code in (*_BESIDE_LISTS, attributes.EXTERNS)
        if each.code in least and not has_any_length and (each.format, len(each.payload)) < least[each.code]:
            yield each.code


def _name(code: int, names: Mapping[int, str] = attributes.INFO_NAMES) -> str:
    return names.get(code, f"attribute {code:#x}")


# One function.


def _of_function(old: SassRoutine, new: SassRoutine) -> Iterator[Finding]:
    if old.own.info and not new.own.info:
        yield of_routine(new, f"the attributes of {new.name} are gone", "put its .nv.info section back")
        return
    before, after = _sizes(old.attributes), _sizes(new.attributes)
    for code in before:
        if code in _HARMLESS or code in _PARAMETERS:
            continue
        is_list = attributes.is_list(code) or code in _BESIDE_LISTS
        if code not in after and _is_still_needed(code, old, new):
            yield of_routine(new, f"the {_name(code)} of {new.name} is gone")
        elif is_list and after[code] < before[code] and new.data == old.data:
            yield of_routine(new, f"an entry is gone from the {_name(code)} of {new.name}")
    for code in _misshapen(old.attributes, new.attributes):
        yield of_routine(new, f"the {_name(code)} of {new.name} has lost its value")
    yield from _parameters(old, new)
    if new.data == old.data:
        yield from _memory(old, new)
    elif _is_padded(old) and not _is_padded(new):
        yield lost_padding(new)


def _is_padded(routine: SassRoutine) -> bool:
    end = routine.whole_size
    offsets = range(end - _LEAST_PADDING, end, cubin.INSTRUCTION_SIZE)
    return end >= _LEAST_PADDING and all(routine.at(offset).mnemonic == "NOP" for offset in offsets)


def _sizes(found: Sequence[Attribute]) -> Counter[int]:
    """The bytes of all the records of each attribute."""
    sizes = Counter[int]()
    for attribute in found:
        sizes[attribute.code] += attribute.size
    return sizes


def _is_still_needed(code: int, old: SassRoutine, new: SassRoutine) -> bool:
    """An attribute that follows from instructions may go with them."""
    from gpuasm.nvidia.exact import needs

    if new.data == old.data or not new.module:
        return True
    if code in needs.FORMATS:
        sm = cubin.sm(new.module.elf.header)
        return code in needs.of(new, sm) or code not in needs.of(old, sm)
    if code == attributes.EXTERNS:
        return len(new.offsets_of(*CALLS)) >= len(old.offsets_of(*CALLS))
    code = _BESIDE_LISTS.get(code, code)
    if not attributes.is_list(code):
        return True
    if new.attribute(code):
        return True
    words = [word for each in old.attributes if each.code == code for word in each.words]
    offsets = [words[at] for at in attributes.offset_words(code, words) or ()]
    if code == attributes.INDIRECT_BRANCH_TARGETS:
        offsets = list(old.jump_tables)
    mnemonics = {old.at(offset).mnemonic for offset in offsets if old.is_instruction(offset)}
    return _operations(new, mnemonics) >= _operations(old, mnemonics)


def _operations(routine: SassRoutine, mnemonics: set[str]) -> Counter[int]:
    return Counter(map(routine.operation, routine.offsets_of(*mnemonics)))


def _parameters(old: SassRoutine, new: SassRoutine) -> Iterator[Finding]:
    before, after = old.parameter_span, new.parameter_span
    if before is None or after is None:
        return
    if after.start != before.start:
        message = (
            f"a launch now puts the parameters of {new.name} at {after.start:#x}, and not {before.start:#x}"
        )
        yield of_routine(new, message, "put the offset= of its EIATTR_PARAM_CBANK back")
    if gap := first_uncovered(old.parameters, new.parameters, len(after)):
        message = f"no EIATTR_KPARAM_INFO of {new.name} holds bytes {gap.start} to {gap.stop - 1} any more"
        yield of_routine(new, message)


def _memory(old: SassRoutine, new: SassRoutine) -> Iterator[Finding]:
    """The same code needs the same memory. Bank 0 may shrink with the parameters."""
    for kind in ("shared", "local", "constant0", f"constant{cubin.TABLE_BANK_NUMBER}"):
        before, after = old.member_size(kind), new.member_size(kind)
        if before is None or (after is not None and kind == "constant0" and new.parameter_span):
            continue
        if after is None:
            yield of_routine(new, f"the .nv.{kind} section of {new.name} is gone, but its code is the same")
        elif after < before:
            message = f"the .nv.{kind} section of {new.name} has lost {before - after} bytes"
            yield of_routine(new, f"{message}, but its code is the same", "put them back")


# The whole module.


def _contents(module: Cubin, section_type: int) -> bytes:
    return b"".join(module.elf.contents(section) for section in module.elf.of_type(section_type))


def _module_attributes(old: Cubin, new: Cubin, unedited: Mapping[int, SassRoutine]) -> Iterator[Finding]:
    """Those of `.nv.info`, which give a value to a symbol. `unedited` is keyed by the old symbols."""
    if old.declared == new.declared:
        return
    numbers = {symbol.name: number for number, symbol in enumerate(new.symbols)}
    for (code, old_number), value in old.declared.items():
        name = old.symbols[old_number].name if old_number < len(old.symbols) else ""
        if not name or name not in numbers:
            continue
        now, routine = new.declared.get((code, numbers[name])), unedited.get(old_number)
        if now is None:
            finding = of_module(LOST, f"the {_name(code)} of {name} is gone", PUT_BACK, name)
            yield finding._replace(kernel=name)
        elif code == attributes.MIN_STACK_SIZE and now < value and routine:
            callees = old.by_symbol[old_number].callees
            if all(each.own.symbol in unedited for each in callees):
                message = f"the {_name(code)} of {name} has fallen from {value}, but its code is the same"
                yield of_routine(routine, message)


def _compatibility(old: Cubin, new: Cubin) -> Iterator[Finding]:
    before = attributes.parse(_contents(old, cubin.SHT_COMPAT))
    after = attributes.parse(_contents(new, cubin.SHT_COMPAT))
    kept = {each.code for each in after}.difference(_misshapen(before, after))
    if not any(map(cubin.is_second_form, new.elf.sections)):
        kept.add(attributes.CAN_FASTPATH_FINALIZE)
    for attribute in before:
        if attribute.code not in kept:
            name = _name(attribute.code, attributes.COMPAT_NAMES)
            yield of_module(LOST, f"{name} or its value is gone from .nv.compat", PUT_BACK, ".nv.compat")


def _calls(old: Cubin, new: Cubin, unedited: Mapping[int, SassRoutine]) -> Iterator[Finding]:
    """The call graph and the prototypes. Each of their pairs starts with a function."""
    for section_type in (cubin.SHT_CALLGRAPH, cubin.SHT_PROTOTYPE):
        before, after = _contents(old, section_type), _contents(new, section_type)
        if before == after or not before:
            continue
        section = old.elf.of_type(section_type)[0].name
        counts, kept = _pair_counts(before), _pair_counts(after)
        if kept[0] < counts[0]:
            yield of_module(LOST, f"a `.pair 0` that starts a part of {section} is gone", PUT_BACK, section)
        for number, routine in unedited.items():
            if number and kept[routine.own.symbol] < counts[number]:
                yield of_routine(routine, f"a .pair of {routine.name} is gone from {section}")
        externs = {symbol.name: number for number, symbol in enumerate(new.symbols) if not symbol.section}
        for number, symbol in enumerate(old.symbols):
            if number and symbol.name in externs and kept[externs[symbol.name]] < counts[number]:
                yield of_module(LOST, f"a .pair of {symbol.name} is gone from {section}", PUT_BACK, section)


def _pair_counts(data: bytes) -> Counter[int]:
    """By the symbol that they start with."""
    return Counter(memoryview(data[: len(data) & -8]).cast("I")[::2])


def _other_tables(old: Cubin, new: Cubin) -> Iterator[Finding]:
    if old.elf.header.flags >> cubin.NOTE_SHIFT and not new.elf.header.flags >> cubin.NOTE_SHIFT:
        yield of_module(LOST, ".elf has lost its note=", PUT_BACK)
    before, after = old.elf.find(_ACTIONS), new.elf.find(_ACTIONS)
    if before and (not after or after.size < before.size):
        yield of_module(LOST, f"{_ACTIONS} has lost bytes", "put them back", _ACTIONS)


def _moved_variables(old: Cubin, new: Cubin) -> Iterator[Finding]:
    """The first of each section. Those after it have mostly moved for the same reason."""
    places = _variables(old)
    reported = set()
    for (section, name), offset in _variables(new).items():
        before = places.get((section, name), offset)
        if before != offset and section not in reported:
            reported.add(section)
            message = f"{name} has moved from {before:#x} to {offset:#x} in {section}"
            fix = "add new data at the end of the section, or change the code and allow this rule"
            yield of_module(MOVED, f"{message}, and code addresses it by number", fix, name)


def _variables(module: Cubin) -> dict[tuple[str, str], int]:
    """The offset of each one in constant or shared memory, by its section and its name."""
    windows = {
        index: section.name
        for index, section in enumerate(module.elf.sections)
        if section.name.startswith(_WINDOWS)
    }
    symbols = (each for each in module.symbols if each.size and each.type != records.STT_SECTION)
    return {(windows[each.section], each.name): each.value for each in symbols if each.section in windows}
