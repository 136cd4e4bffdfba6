"""What follows an edit of a cubin, and which edits are refused."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import gpuasm
from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.nvidia.binary import attributes, cubin
from tests.nvidia.exact import cubins as module
from tests.nvidia.exact.cubins import PREFIX, again, in_kernel, notes

NOP = f"{PREFIX}NOP ;\n"
TOOLS = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")


def doubled(source):
    """A no-op after every instruction, so that each offset in the code doubles."""
    return re.sub(r"(?m)^    \[B.*\n", lambda line: line[0] + NOP, source)


def instructions(data, function):
    elf = Elf(data)
    code = bytes(elf.contents(elf.find(f".text.{function}")))
    return {ins.address: ins.text for ins in gpuasm.ISA(module.target(data)).decode(code)}


def words(data, section, size="I"):
    elf = Elf(data)
    return elf.contents(elf.find(section)).cast(size).tolist()


def attribute(data, function, name):
    elf = Elf(data)
    found = attributes.parse(bytes(elf.contents(elf.find(f".nv.info.{function}"))))
    return [
        w for a in found if attributes.INFO_NAMES.get(a.code) == name for w in memoryview(a.payload).cast("I")
    ]


def registers(data):
    return {kernel.name: kernel.registers for kernel in module.kernels(data)}


def offsets(listing, mnemonic):
    return [offset for offset, text in listing.items() if re.search(rf"\b{mnemonic}\b", text)]


def constants(listing):
    return [int(found[1], 16) for text in listing.values() if (found := re.search(r"MOV.* (0x\w+)$", text))]


@pytest.fixture(params=["sm_75", "sm_80", "sm_90", "sm_100", "sm_120"])
def pair(request, sources):
    source = sources[f"kernels.{request.param}"]
    return module.assemble(source), module.assemble(doubled(source))


def test_calls_return_to_the_next_instruction(pair):
    listing = instructions(pair[1], "collatz")
    calls = offsets(listing, "CALL")
    assert calls == [2 * call for call in offsets(instructions(pair[0], "collatz"), "CALL")]
    assert [value for value in constants(listing) if value > 16] == [call + 16 for call in calls]


def test_a_jump_table_and_its_branch_follow(pair):
    before, after = (words(data, ".nv.constant2.dispatch") for data in pair)
    assert after == [2 * target for target in before]
    listing = instructions(pair[1], "dispatch")
    (branch,) = offsets(listing, "BRX")
    assert listing[branch].endswith(hex(-branch - 16))
    assert attribute(pair[1], "dispatch", "EIATTR_INDIRECT_BRANCH_TARGETS") == [branch, 0, 3, *after]


def test_symbols_follow(pair):
    before, after = (Elf(data) for data in pair)
    for old, new in zip(before.symbols(), after.symbols(), strict=True):
        if old.type == records.STT_FUNC:
            assert (new.value, new.value + new.size) == (2 * old.value, after.sections[new.section].size)
            assert after.sections[new.section].size % 128 == 0


def test_the_list_of_exits_gains_a_new_one(sources):
    data = module.assemble(in_kernel(sources["kernels.sm_90"], "saxpy", "@P6 EXIT"))
    assert attribute(data, "saxpy", "EIATTR_EXIT_INSTR_OFFSETS") == [0, 0x80, 0x130]


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_pointers_and_calls_into_the_driver_follow(sources, arch):
    before, after = (module.assemble(edit(sources[f"pointers.{arch}"])) for edit in (str, doubled))
    starts = {symbol.value for symbol in Elf(before).symbols() if symbol.type == records.STT_FUNC} - {0}
    table = words(before, ".nv.constant2.pointers", "Q")
    assert len(starts & set(table)) == 2
    assert words(after, ".nv.constant2.pointers", "Q") == [2 * v if v in starts else v for v in table]
    listing = instructions(after, "pointers")
    (counter,), (call,) = offsets(listing, "LEPC"), offsets(listing, "CALL.ABS")
    assert attribute(after, "pointers", "EIATTR_SYSCALL_OFFSETS") == [call]
    old, new = (attribute(data, "pointers", "EIATTR_COOP_GROUP_INSTR_OFFSETS") for data in (before, after))
    assert new == [2 * offset for offset in old] != []
    assert {each + 16 for each in offsets(listing, "CALL.REL")} <= set(constants(listing))
    assert listing[counter].endswith(hex(call + 16)) or {counter, call + 16} <= set(constants(listing))


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_relocations_follow(sources, arch):
    before, after = (Elf(module.assemble(edit(sources[f"relocatable.{arch}"]))) for edit in (str, doubled))
    old, new = (
        [r for s in elf.sections if re.match(r"\.rela?\.text", s.name) for r in elf.relocations(s)]
        for elf in (before, after)
    )
    assert [r.offset for r in new] == [2 * r.offset for r in old]
    returns = {r.addend for r in new if r.addend}
    calls = [
        call for f in ("pointers", "direct") for call in offsets(instructions(bytes(after.data), f), "CALL")
    ]
    assert returns == {call + 16 for call in calls}


def test_a_callee_s_jump_table_follows_in_the_bank_of_each_kernel(sources):
    source = sources["linked.sm_90"]
    before, after = module.assemble(source), module.assemble(in_kernel(source, "_Z4pickILi12EEiiPi", "NOP"))
    table = words(before, ".nv.constant2.both")[:3]
    moved = [target + 16 for target in table]
    assert words(before, ".nv.constant2.both") == table * 2
    assert words(after, ".nv.constant2.both") == table + moved
    assert words(after, ".nv.constant2.one") == [0, 0, 0, *moved]


def test_a_recursive_call_returns_by_its_relocation(sources):
    elf = Elf(module.assemble(doubled(sources["linked.sm_90"])))
    (name,) = (s.name.removeprefix(".text.") for s in elf.sections if s.name.startswith(".text._Z5chase"))
    (call,) = offsets(instructions(bytes(elf.data), name), "CALL.REL")
    assert {each.addend for each in elf.relocations(elf.find(f".rela.text.{name}"))} == {call + 16}


@pytest.mark.skipif(not shutil.which("nvdisasm", path=TOOLS), reason="needs nvdisasm")
def test_nvidia_s_tools_see_frames_and_lines_where_they_were(sources, tmp_path):
    def seen(source):
        path = tmp_path / "module.cubin"
        path.write_bytes(module.assemble(source))
        listing = subprocess.run(
            [TOOLS / "nvdisasm", "-c", "-g", path], check=True, capture_output=True, text=True
        )
        return re.findall(r"//## File.*|(?<=\*/) +(?!NOP|\s)(?:@\S+ )?[A-Z]+", listing.stdout)

    source = sources["relocatable.sm_90"]
    before = seen(source)
    assert sum(line.startswith("//") for line in before) > 5
    assert seen(doubled(source)) == before


def test_frames_follow(sources):
    """An anchor is an address in `.debug_frame`. Those at the ends of functions are behind the padding."""
    before, after = (again(edit(sources["pointers.sm_90"])) for edit in (str, doubled))
    old, new = (
        [int(each, 16) for each in re.findall(r"anchor (\w+)\n(?!\n)", text)] for text in (before, after)
    )
    assert len(old) > 4
    assert new == [2 * anchor for anchor in old]


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "message"),
    [
        ("kernels.sm_90", r"MOV R4, \.Lpast\w+", "MOV R4, R9", "offset that the call at 0x70 returns to"),
        ("kernels.sm_90", r"\.long \.L\w+", ".long 1", "table of the indirect branch at 0xd0 was not found"),
        ("kernels.sm_90", r"\.attribute EIATTR_INDIRECT.*", "", "targets of the indirect branch at 0xd0"),
        ("kernels.sm_90", r"EIATTR_SW_WAR, 8", "0xf0, 0x20", "attribute 0xf0, whose layout is not known"),
        ("kernels.sm_90", r"\[B.* BSSY .*", ".long 0x7945, -1, -1, 0x3e00", "looks like a branch"),
        ("pointers.sm_90", r"c\[0x2\]", "c[0x3]", "through a pointer that was not found"),
        ("linked.sm_90", r"c\[0x2\]\[R0.*\]", "c[0x2][R0+0x40]", "or into another function"),
        ("pointers.sm_80", r"(MOV R\d+), \.Lpast\w+ - 16 ;", r"\1, RZ ;", "address that LEPC reads"),
    ],
)
def test_an_address_that_cannot_be_followed_refuses_to_move(sources, name, pattern, replacement, message):
    obscured, count = re.subn(pattern, replacement, sources[name])
    assert count
    source = again(obscured)
    assert module.assemble(source.replace("S01]", "S02]")) != module.assemble(source)
    with pytest.raises(gpuasm.AsmError, match=f"the edit moves this place .*{message}"):
        module.assemble(doubled(source))


def test_a_call_that_returns_past_its_lepc_moves_only_with_it(sources):
    source = sources["kernels.sm_80"].replace("\nsaxpy:\n", f"\nsaxpy:\n.Lback: {PREFIX}RET.ABS R4 0x20 ;\n")
    source = again(in_kernel(in_kernel(source, "saxpy", "CALL.REL `(.Lback)"), "saxpy", "LEPC R4"))
    moved = instructions(module.assemble(in_kernel(source, "saxpy", "NOP")), "saxpy")
    assert [moved[0x10], moved[0x20]] == ["LEPC R4", "CALL.REL 0x30"]
    with pytest.raises(gpuasm.AsmError, match=r"from 0x10 to 0x30 past \.Lpast\w+, but the callee returns"):
        module.assemble(doubled(source))


def test_a_return_offset_that_the_callee_loads_follows_or_is_pinned(sources):
    def loading(constant):
        source = sources["kernels.sm_90"].replace("MOV R4, .Lpast18_80", "NOP")
        return again(re.sub(r"(?m)^.* RET\.", rf"{PREFIX}MOV R4, {constant} ;\n\g<0>", source))

    assert constants(instructions(module.assemble(doubled(loading(0x80))), "collatz"))[-1] == 0xF0
    assert '.pin 0x30, "the return at 0x150 leads here' in loading(0x30)


def test_each_return_of_a_callee_may_load_the_offset_through_a_copy(sources):
    source = sources["kernels.sm_90"].replace("MOV R4, .Lpast18_80", "NOP")
    loads = f"{PREFIX}MOV R7, 0x80 ;\n{PREFIX}MOV R4, R7 ;\n"
    source = again(re.sub(r"(?m)^(.*\]) +(RET\..*\n)", rf"{loads}\1 @P0 \2{loads}\g<0>", source))
    assert constants(instructions(module.assemble(doubled(source)), "collatz"))[-2:] == [0xF0, 0xF0]


def test_a_caller_s_constant_is_no_return_offset_where_the_callee_loads_that(sources):
    def passing(register):
        source = sources["kernels.sm_90"].replace("MOV R4, .Lpast18_80", f"MOV {register}, 0x80")
        return doubled(again(re.sub(r"(?m)^.* RET\.", rf"{PREFIX}MOV R4, 0x80 ;\n\g<0>", source)))

    found = constants(instructions(module.assemble(passing("R9")), "collatz"))
    assert (found[0], found[-1]) == (0x80, 0xF0)
    with pytest.raises(gpuasm.AsmError, match="call at 0x70 returns to was not found for certain"):
        module.assemble(passing("R4"))


def test_a_constant_that_is_overwritten_before_a_return_stays(sources):
    lines = f"{PREFIX}MOV R4, 0x80 ;\n{PREFIX}LDL R4, [R1] ;\n"
    source = again(re.sub(r"(?m)^.* RET\.", rf"{lines}\g<0>", sources["kernels.sm_90"]))
    assert constants(instructions(module.assemble(doubled(source)), "collatz"))[-1] == 0x80


def test_symbols_inside_attributes_leave_them_readable(sources):
    source = sources["kernels.sm_90"] + ".section .symtab\n.symbol stray, section=.nv.info.saxpy, value=4\n"
    assert again(source).count(".attribute") == source.count(".attribute")


def test_a_constant_that_only_looks_like_a_return_offset_stays(sources):
    source = re.sub(r"S2R R5, SR_TID.X ;", "MOV R9, 0x80 ;", sources["kernels.sm_90"].replace("W0:", "W-:"))
    assert constants(instructions(module.assemble(doubled(again(source))), "collatz"))[:2] == [0x80, 0xF0]


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_the_register_count_rises_with_an_edit_and_never_falls(sources, arch):
    source = sources[f"kernels.{arch}"]
    before = registers(module.assemble(source))
    assert registers(module.assemble(doubled(source))) == before
    data = module.assemble(in_kernel(source, "saxpy", "MOV R40, RZ"))
    assert registers(data) == before | {"saxpy": 43}
    assert Elf(data).find(".text.saxpy").info >> cubin.REGISTERS_SHIFT == (43 if arch == "sm_80" else 0)
    assert registers(module.assemble(in_kernel(source, "saxpy", "MOV R254, RZ")))["saxpy"] == 255


def test_a_wide_operand_counts_all_of_its_registers(sources):
    source = in_kernel(sources["kernels.sm_90"], "saxpy", "LDS.128 R40, [RZ]")
    assert registers(module.assemble(source))["saxpy"] == 46


def test_an_unedited_kernel_keeps_even_a_count_that_is_too_low(sources):
    source = sources["kernels.sm_90"].replace("symbol=saxpy, 10", "symbol=saxpy, 2")
    assert registers(module.assemble(in_kernel(source, "collatz", "NOP")))["saxpy"] == 2


def test_a_caller_s_count_rises_with_its_callee_s(sources):
    source = in_kernel(sources["relocatable.sm_90"], "_Z6triplei", "MOV R70, RZ")
    assert registers(module.assemble(source)) == {"pointers": 73, "direct": 73}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\ncollatz:\n", f"\n{NOP}collatz:\n", "collatz must stay at the start of its section"),
        ("    .balign 128\n", "    .long 0\n", "no whole number of instructions"),
    ],
)
def test_a_function_keeps_its_shape(sources, old, new, message):
    with pytest.raises(gpuasm.AsmError, match=message):
        module.assemble(sources["kernels.sm_90"].replace(old, new))


def test_a_line_above_a_call_comes_before_what_names_the_call(sources):
    above = re.sub(r"(?m)^.* CALL\.", rf"{NOP}\g<0>", sources["kernels.sm_90"])
    code = instructions(module.assemble(above), "collatz")
    assert constants(code)[:2] == [at + 16 for at, text in code.items() if text.startswith("CALL")]


def test_a_relocation_stays_with_its_instruction(sources):
    def relocated(source):
        elf = Elf(data := module.assemble(source))
        code = instructions(data, "direct")
        return [code[each.offset] for each in elf.relocations(elf.find(".rela.text.direct"))]

    source = sources["relocatable.sm_90"]
    assert relocated(re.sub(r"(?m)^    \[B", rf"{NOP}\g<0>", source)) == relocated(source) != []


@pytest.mark.parametrize("line", ["BRA `(dispatch)", "CALL.REL.NOINC `($collatz$_Z12collatz_stepi)"])
def test_no_branch_leaves_its_section(sources, line):
    with pytest.raises(gpuasm.AsmError, match="is in another section"):
        module.assemble(in_kernel(sources["kernels.sm_90"], "saxpy", line))


def test_the_count_of_a_caller_through_a_pointer_rises_too(sources):
    graph = ".section .nv.callgraph\n.pair 0, -2\n.pair saxpy, 1\n.pair 0, -3\n.pair collatz, 1\n"
    counts = registers(module.assemble(in_kernel(sources["kernels.sm_90"] + graph, "saxpy", "MOV R70, RZ")))
    assert counts == {"saxpy": 73, "collatz": 73, "dispatch": 11}


def test_a_pointer_may_be_copied_before_its_call(sources):
    """Unoptimised code does that."""
    load = "LDC.64 R6, c[0x2][R6] ;\n"
    copies = "".join(f"{PREFIX}{line} ;\n" for line in ("MOV R0, R6", "MOV R6, R7", "MOV R7, R6"))
    assert load in sources["pointers.sm_90"]
    for last, is_followed in ("MOV R6, R0", True), ("MOV R6, 0x40", False):
        source = again(sources["pointers.sm_90"].replace(load, f"{load}{copies}{PREFIX}{last} ;\n"))
        assert (".quad $pointers$" in source, ".pin" in source) == (is_followed, not is_followed)


def test_a_call_that_leads_to_another_function_is_listed_and_gets_its_registers(sources):
    grown = again(in_kernel(sources["linked.sm_90"], "_Z4pickILi4EEiiPi", "MOV R70, RZ"))
    assert registers(module.assemble(grown)) == {"both": 73, "one": 24}
    source = re.sub(r"(\.reloc \.Lpast28.*ABS55_16_34, ).*", r"\1_Z4pickILi4EEiiPi", grown)
    assert registers(module.assemble(source)) == {"both": 73, "one": 73}
    assert notes(source) == [
        "the registers of one rise from 24 to 73, so its blocks can have at most 768 threads"
    ]
    assert ".pair 0, -1\n    .pair one, _Z4pickILi4EEiiPi\n" in again(source)
    assert notes(doubled(again(source))) == []


def test_an_edit_that_needs_no_more_registers_leaves_the_callers_alone(sources):
    source = again(in_kernel(sources["relocatable.sm_90"], "_Z6triplei", "MOV R70, RZ"))
    source = source.replace("REGCOUNT, symbol=direct, 73", "REGCOUNT, symbol=direct, 24")
    assert registers(module.assemble(in_kernel(source, "_Z6triplei", "NOP")))["direct"] == 24


def test_variables_take_no_room_in_a_relocatable_cubin(sources):
    for edit in str, doubled:
        data = module.assemble(edit(sources["variables.sm_86"]))
        variables = map(Elf(data).find, (".nv.global", ".nv.shared.gather"))
        assert [(each.stored_type, each.size) for each in variables] == [
            (0x70000007, 400000),
            (0x7000000A, 16384),
        ]
        assert len(data) < 8000


def test_relocations_that_have_been_applied_follow(sources):
    before, after = (Elf(module.assemble(edit(sources["resolved.sm_80"]))) for edit in (str, doubled))
    old, new = (elf.relocations(elf.find(".nv.resolvedrela.text.gather")) for elf in (before, after))
    assert [each.offset for each in new] == [2 * each.offset for each in old] != []
    assert notes(doubled(sources["resolved.sm_80"])) == []


def test_a_section_of_an_unknown_type_pins_what_it_may_name(sources):
    section = ".section .nv.new, type=0x700000f0, flags=info_link, info=.text.saxpy\n.long 0x20\n"
    with pytest.raises(gpuasm.AsmError, match=r"from 0x20 to 0x40, but \.nv\.new, whose type is not known"):
        module.assemble(doubled(again(sources["kernels.sm_90"] + section)))


def test_a_kernel_with_usetmaxreg_keeps_its_count(sources):
    source = sources["kernels.sm_90"].replace(".target sm_90", ".target sm_90a")
    edited = in_kernel(source, "saxpy", "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0x40", "MOV R61, RZ")
    assert registers(module.assemble(edited))["saxpy"] == 10


def test_each_count_that_rises_is_said_once(sources):
    source = in_kernel(sources["relocatable.sm_90"], "_Z6triplei", "MOV R50, RZ")
    said = sorted(note.split(" rise ")[0] for note in notes(in_kernel(source, "direct", "MOV R40, RZ")))
    assert said == [f"the registers of {name}" for name in ("_Z6triplei", "direct", "pointers")]
    assert notes(in_kernel(sources["kernels.sm_90"], "saxpy", "MOV R7, RZ")) == []


def test_an_edited_kernel_gets_a_count_where_it_has_none(sources):
    source = re.sub(r".*EIATTR_REGCOUNT, symbol=saxpy.*\n", "", sources["kernels.sm_90"])
    assert registers(module.assemble(in_kernel(source, "saxpy", "NOP")))["saxpy"] == 10


def test_the_cap_on_registers_rises_with_the_count(sources):
    source = sources["kernels.sm_90"].replace("MAXREG_COUNT, half=255", "MAXREG_COUNT, half=32")
    assert again(in_kernel(source, "saxpy", "MOV R40, RZ")).count("MAXREG_COUNT, half=43") == 1


def stacks(source):
    return dict(re.findall(r"EIATTR_((?:FRAME|MIN_STACK)_SIZE, symbol=\S+), (\w+)", again(source)))


def test_a_new_frame_is_declared_for_the_function_and_its_kernels(sources):
    frame = "IADD3 R1, R1, -0x18, RZ", "STL [R1+0x4], RZ", "IADD3 R1, R1, 0x18, RZ"
    source = sources["linked.sm_90"]
    edited = in_kernel(source, "_Z4pickILi12EEiiPi", *frame)
    assert stacks(edited) == stacks(source) | {
        "FRAME_SIZE, symbol=_Z4pickILi12EEiiPi": "24",
        "MIN_STACK_SIZE, symbol=one": "24",
    }
    assert "the stack of one rises from 0 to 24 bytes" in notes(edited)


def test_a_new_callee_brings_its_stack_and_its_barriers(sources):
    lines = "IADD3 R1, R1, -0x8, RZ", "STL [R1], RZ", "IADD3 R1, R1, 0x8, RZ", "BAR.SYNC 0x2"
    grown = again(in_kernel(sources["linked.sm_90"], "_Z4pickILi4EEiiPi", *lines))
    assert grown.count("NUM_BARRIERS, byte=3") == 2
    source = re.sub(r"(\.reloc \.Lpast28.*ABS55_16_34, ).*", r"\1_Z4pickILi4EEiiPi", grown)
    assert again(source).count("NUM_BARRIERS, byte=3") == 3
    assert [stacks(each)["MIN_STACK_SIZE, symbol=one"] for each in (grown, source)] == ["0", "8"]


def test_a_new_parameter_gets_room(sources):
    parameter = ".section .nv.info.saxpy\n.attribute EIATTR_KPARAM_INFO, ordinal=4, offset=0x18, size=8\n"
    source = in_kernel(sources["kernels.sm_90"], "saxpy", "LDC.64 R6, c[0x0][0x228]") + parameter
    (kernel,) = (each for each in module.lifted(source).routines if each.name == "saxpy")
    assert (kernel.parameter_span, kernel.member_size("constant0")) == (range(0x210, 0x230), 0x230)
    assert module.faults(sources["kernels.sm_90"], source) == []
