"""Code objects come back byte for byte, and every address and count in them follows an edit."""

import re
import shutil
import struct
import subprocess
from functools import cache
from pathlib import Path

import pytest

import gpuasm
from gpuasm.amd.binary import descriptor, metadata
from gpuasm.amd.binary.codeobject import CodeObject
from gpuasm.amd.binary.lift import LiftedCodeObject
from gpuasm.amd.binary.occupancy import most_vgprs
from gpuasm.amd.isa import processors
from gpuasm.elf import hashes, records
from gpuasm.elf.reader import Elf

EXAMPLES = Path(__file__).parents[3] / "examples" / "amd"
NOP = "    s_nop 0\n"
needs_clang = pytest.mark.skipif(
    not shutil.which("clang-22") or not shutil.which("ld.lld-22"), reason="needs clang"
)


@cache
def source(arch="gfx942"):
    return (EXAMPLES / f"kernels.{arch}.s").read_text()


def build(text, warnings=None):
    return gpuasm.build(text, warn=None if warnings is None else warnings.append)


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def in_saxpy(lines, text=None):
    return changed(text or source(), "    s_endpgm\n", f"{lines}\n    s_endpgm\n")


def with_nops(text, count=1):
    """No-ops after each instruction, even between those that compute an address."""
    return re.sub(r"(?m)^((?:\.L\w+:)? +[sv]_.*\n)(?<!endpgm\n)", lambda line: line[1] + NOP * count, text)


def clang(folder, *arguments):
    subprocess.run(["clang-22", *arguments, "-o", "out"], cwd=folder, check=True, timeout=60)
    return (folder / "out").read_bytes()


def compiled(folder, arch, *flags):
    device = ["--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib", "-O2"]
    return clang(folder, "-x", "hip", f"--offload-arch={arch}", *device, *flags, EXAMPLES / "kernels.hip")


def program(data):
    """A linked file's instructions without no-ops, and all its addresses as the symbols that they reach."""
    module = LiftedCodeObject(data)
    sections = module.elf.sections
    names = {sections[s.section].address + s.value: s.name for s in module.symbols if s.size}
    seen = {
        f"{each.name} enters": names[sections[each.entry.section].address + each.entry.offset]
        for each in module.descriptors
    }
    for routine in module.code.values():
        kept = [index for index in range(routine.count) if routine.mnemonic(index) != "s_nop"]
        seen[routine.name] = (
            [routine.mnemonic(index) for index in kept],
            [kept.index(routine.index_of(target)) for _, target in routine.scan.targets],
            [names[reference.target] for reference in routine.references],
        )
    relocations = [
        r
        for table in module.elf.of_type(records.SHT_RELA)
        if module.is_pending(table)
        for r in module.elf.relocations(table)
    ]
    return seen | {"pointers": [(names.get(r.offset), names[r.addend]) for r in relocations]}


def assert_loadable(data):
    """What a loader checks: segments that map their sections and share no page, and tables that agree."""
    elf, end = Elf(data), 0
    loads = [segment for segment in elf.segments if segment.type == records.PT_LOAD]
    for segment in loads:
        assert segment.address % segment.align == segment.offset % segment.align
        assert segment.address // segment.align >= -(-end // segment.align)
        end = segment.address + segment.memory_size
    for section in (s for s in elf.sections if s.flags & records.SHF_ALLOC):
        (load,) = (
            s for s in loads if s.address <= section.address <= s.address + s.memory_size - section.size
        )
        assert section.address % section.align == 0
        assert (
            section.type == records.SHT_NOBITS
            or section.address - load.address == section.offset - load.offset
        )
    tags = dict(struct.iter_unpack("<QQ", elf.contents(elf.find(".dynamic"))))
    assert [tags[tag] for tag in (4, 5, 6, 7)] == [
        elf.find(n).address for n in (".hash", ".dynstr", ".dynsym", ".rela.dyn")
    ]
    assert tags[10] == elf.find(".dynstr").size
    assert all(each.entry.offset % 256 == 0 for each in CodeObject(data).descriptors)


@pytest.mark.parametrize("arch", ["gfx942", "gfx1100"])
def test_the_example_is_its_own_disassembly(arch):
    module = build(source(arch))
    assert module.disasm() == source(arch)
    assert (module.arch, [kernel.name for kernel in module.kernels]) == (arch, ["saxpy", "evaluate"])
    assert program(module.data)["evaluate"][2] == ["_ZL6series", "_ZL6hornerPKfjf"]
    assert_loadable(module.data)


def test_source_as_editors_save_it_gives_the_same_bytes():
    saved = "\ufeff" + source().replace("    s_", "\ts_").replace("\n", "\r\n").rstrip()
    assert build(saved).data == build(source()).data


@pytest.mark.parametrize("arch", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("count", [1, 40])
def test_addresses_follow_inserted_lines(arch, count):
    before, after = build(source(arch)), build(with_nops(source(arch), count))
    assert after.kernels[1].code_size > before.kernels[1].code_size
    assert program(after.data) == program(before.data)
    assert_loadable(after.data)


def test_addresses_follow_a_longer_note_and_more_data():
    text = changed(source(), "amdhsa.version", f"remark: {'x' * 9000}\namdhsa.version")
    edited = build(changed(text, "_ZL6cosine:", ".zero 5000\n_ZL6cosine:")).data
    assert program(edited) == program(build(source()).data)
    assert_loadable(edited)


def test_a_renamed_kernel_is_found_through_the_hash_table():
    elf = Elf(build(changed(source(), "buckets=1,", "buckets=3,").replace("saxpy", "renamed")).data)
    names = [symbol.name for symbol in elf.symbols(elf.find(".dynsym"))]
    table = elf.contents(elf.find(".gnu.hash"))[24:].cast("I")
    for name in names[1:]:
        index = table[hashes.gnu_hash(name) % 3]
        while names[index] != name:
            assert not table[3 + index - 1] & 1
            index += 1
    assert "renamed.kd" in names


def counts(data, name):
    module = CodeObject(data)
    (each,) = (each for each in module.descriptors if each.name == name)
    fields, entry = (
        descriptor.unpack(each.data, module.target.processor),
        metadata.kernels(module.metadata)[f"{name}.kd"],
    )
    return (
        [fields.get(key) for key in ("vgpr_count", "accum_offset", "sgpr_count")],
        [entry.get(key) for key in (".vgpr_count", ".agpr_count", ".sgpr_count")],
    )


@pytest.mark.parametrize(
    ("arch", "line", "expected"),
    [
        ("gfx942", "v_mov_b32 v5, s7", ([8, 8, 16], [6, 0, 14])),
        ("gfx942", "v_mov_b32 v6, 0", ([8, 8, 16], [7, 0, 14])),
        ("gfx942", "v_mov_b32 v200, 0", ([208, 204, 16], [201, 0, 14])),
        ("gfx942", "v_accvgpr_write_b32 a9, 0", ([24, 8, 16], [18, 10, 14])),
        ("gfx942", "s_mov_b64 s[20:21], 0", ([8, 8, 32], [6, 0, 28])),
        ("gfx1100", "v_mov_b32 v40, 0\ns_mov_b32 s50, 0", ([48, None, None], [41, None, 53])),
    ],
)
def test_counts_rise_with_an_edit(arch, line, expected):
    warnings, before = [], build(source(arch)).data
    after = build(in_saxpy(line, source(arch)), warnings).data
    assert counts(after, "saxpy") == expected
    assert counts(after, "evaluate") == counts(before, "evaluate")
    assert any("more registers" in each.message for each in warnings) == (expected != counts(before, "saxpy"))
    assert_loadable(after)


WAVE32, WGP = {"wavefront_size32": 1}, {"workgroup_processor_mode": 1}


@pytest.mark.parametrize(
    ("chips", "fields", "expected"),
    [
        ("gfx803 gfx908", {}, [256, 128, 128, 84, 84, 64, 64]),
        ("gfx90a gfx942", {}, [512, 256, 256, 168, 168, 128, 128]),
        ("gfx1010", WAVE32 | WGP, [256, 256, 256, 200, 168, 144, 128]),
        ("gfx1030 gfx1102 gfx1150", WAVE32 | WGP, [256, 256, 256, 192, 160, 144, 128]),
        ("gfx1030 gfx1103 gfx1153", WAVE32, [256, 160, 128, 96, 80, 64, 64]),
        ("gfx1030 gfx1152", WGP, [256, 256, 256, 168, 168, 128, 128]),
        ("gfx1100 gfx1151 gfx1201", WAVE32 | WGP, [256, 256, 256, 256, 240, 216, 192]),
        ("gfx1101 gfx1200", WAVE32, [256, 240, 192, 144, 120, 96, 96]),
        ("gfx1100 gfx1200", WGP, [256, 256, 256, 252, 252, 192, 192]),
        ("gfx1250", WAVE32, [256, 256, 256, 192, 160, 144, 128]),
    ],
)
def test_the_most_registers_are_those_that_llc_uses(chips, fields, expected):
    for chip in map(processors.processor, chips.split()):
        most = [most_vgprs(fields, threads, chip) for threads in (256, 384, 512, 640, 768, 896, 1024)]
        assert [min(count, expected[0]) for count in most] == expected


def test_counts_see_a_line_above_the_record_and_in_a_callee():
    assert (
        counts(build(changed(source(), "saxpy:\n", "saxpy:\nv_mov_b32 v30, 0\n")).data, "saxpy")[1][0] == 31
    )
    data = build(changed(source(), "    s_setpc", "    v_mov_b32 v30, 0\n    s_setpc")).data
    assert (counts(data, "saxpy")[1][0], counts(data, "evaluate")[1][0]) == (6, 31)


def test_vcc_gets_room_where_the_kernel_had_none():
    text = re.sub(r"(?m)^    v_cmp_gt_u32.*\n.*\n", "    s_mov_b32 s15, 0\n", source(), count=1)
    tight = build(changed(text, "vgprs=6, sgprs=8", "vgprs=6, sgprs=16"))
    assert counts(tight.data, "saxpy")[0][2] == 16
    assert counts(build(in_saxpy("s_mov_b64 vcc, 0", tight.disasm())).data, "saxpy")[0][2] == 24


def test_vcc_gets_room_above_the_registers_of_a_callee():
    text = changed(source(), "    s_setpc", "    s_mov_b32 s39, 0\n    s_setpc").replace("vcc=1", "vcc=0")
    text = changed(text, "vgprs=6, sgprs=32", "vgprs=6, sgprs=40")
    assert counts(build(text).data, "evaluate")[0][2] == 48


def test_a_kernel_that_ends_in_a_branch_keeps_its_counts():
    text = changed(source(), "    s_endpgm\n", "1: s_endpgm\ns_branch 1b\n")
    data = build(changed(build(text).disasm(), ".sgpr_count: 14", ".sgpr_count: 10")).data
    assert counts(data, "saxpy")[1][2] == 10


def test_a_function_that_only_the_loader_s_table_has_is_not_new():
    data = bytearray(build(source()).data)
    elf = Elf(bytes(data))
    table = elf.find(".dynsym")
    number = [symbol.name for symbol in elf.symbols(table)].index("saxpy")
    data[table.offset + number * table.entry_size + 8] += 1  # its value
    assert build(gpuasm.load(data)[0].disasm()).data == data


def test_the_second_entry_of_a_kernel_with_preloaded_arguments_stays():
    text = changed(source(), ".user_sgpr_count 2", ".user_sgpr_count 4\n.user_sgpr_kernarg_preload_length 2")
    text = build(changed(text, "saxpy:\n", "saxpy:\ns_branch 63\n.fill 63, 4, 0xbf800000\n")).disasm()
    longer = changed(text, "saxpy:\n", "saxpy:\ns_nop 1\n")
    with pytest.raises(gpuasm.AsmError, match="preloaded arguments starts here"):
        build(longer)
    assert len(build(changed(longer, "    s_nop 0\n", "")).data) == len(build(text).data)


def test_a_kernel_that_declares_too_few_keeps_its_counts():
    module = build(changed(source(), ".vgpr_count: 6", ".vgpr_count: 2"))
    assert counts(module.data, "saxpy")[1][0] == 2
    assert build(module.disasm()).data == module.data


FAR_JUMPS = {
    "llvm": "s_add_u32 s8, s8, lit({})\ns_addc_u32 s9, s9, lit(0)",
    "older llvm": "s_add_u32 s8, s8, lit({})\ns_addc_u32 s9, s9, 0",
    "tensile": "s_add_i32 s10, lit({} - 4), 4\ns_add_u32 s8, s8, s10\ns_addc_u32 s9, s9, 0",
    "older llvm, back": "s_sub_u32 s8, s8, lit(-{})\ns_subb_u32 s9, s9, 0",
    "tensile, back": "s_add_i32 s10, lit({} - 4), 4\ns_abs_i32 s10, s10\n"
    "s_sub_u32 s8, s8, s10\ns_subb_u32 s9, s9, 0",
}


@pytest.mark.parametrize("kind", FAR_JUMPS)
def test_far_jumps_follow(kind):
    target = "saxpy" if "back" in kind else "evaluate"
    jump = (
        f"s_getpc_b64 s[8:9]\n.Lhere:\n{FAR_JUMPS[kind].format(f'({target} - .Lhere)')}\ns_setpc_b64 s[8:9]"
    )
    module = build(in_saxpy(jump))
    assert build(module.disasm()).data == module.data
    assert program(build(with_nops(module.disasm(), 9)).data)["saxpy"][2] == [target]


def test_a_64_bit_literal_keeps_its_size():
    text = (
        '.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"\n.text\n.type f,@function\nf: s_mov_b32 s2, 0\n'
        "s_get_pc_i64 s[0:1]\ns_add_nc_u64 s[0:1], s[0:1], lit64(table@rel64+4)\ns_add_pc_i64 lit64(-32)\n"
        ".size f, . - f\n.rodata\ntable: .long 1\n.size table, 4\n"
    )
    module = build(text)
    assert build(module.disasm()).data == module.data
    assert program(build(with_nops(module.disasm())).data)["f"][2] == ["table", "f"]


def test_version_3_names_its_features_with_single_bits():
    text = changed(source(), "abi_version=4, flags=0x54c", "abi_version=1, flags=0x14c")
    module = build(changed(text, ".target gfx942", ".target gfx942:sramecc-:xnack+"))
    assert module.target == "gfx942:sramecc-:xnack+"
    assert build(module.disasm()).data == module.data


def test_a_descriptor_and_data_among_code():
    descriptor_lines = ".amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 8\n"
    module = build(
        '.amdgcn_target "amdgcn-amd-amdhsa--gfx900"\n.text\n.p2align 8\n.globl k\n.type k,@function\n'
        "k: s_mov_b32 s2, 0\ns_endpgm\n.size k, . - k\n.type t,@object\nt: .long 0x7ffe0281\n.size t, 4\n"
        f".p2align 6\n.amdhsa_kernel k\n{descriptor_lines}.end_amdhsa_kernel\n"
    )
    text = module.disasm()
    assert "t:\n    .long 0x7ffe0281\n" in text
    assert build(text).data == module.data
    edited = build(with_nops(text, 30))
    assert (program(edited.data)["k enters"], edited.kernels[0].registers) == ("k", 4)


def test_an_address_that_is_not_understood_refuses_any_move():
    module = build(in_saxpy("s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, s6\ns_addc_u32 s5, s5, 0"))
    text = module.disasm()
    assert build(text).data == module.data
    assert build(changed(text, "v_mov_b32_e32 v1, 0", "v_mov_b32_e32 v1, 1")).data != module.data
    for edit in (
        changed(text, "    s_endpgm", NOP + "    s_endpgm"),
        changed(text, "    s_setpc", NOP + "    s_setpc"),
        changed(text, "_ZL6cosine:", ".zero 4\n_ZL6cosine:"),
        changed(text, "amdhsa.version", f"remark: {'x' * 60}\namdhsa.version"),
    ):
        with pytest.raises(gpuasm.AsmError, match=r"the s_getpc_b64 at 0x1970 leads to cannot be followed"):
            build(edit)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (".kernarg_size 28", ".kernarg_sise 28", "did you mean kernarg_size"),
        (".ieee_mode 1", ".ieee_mode 2", "ieee_mode is 2, but must be from 0 to 1"),
        (".kernel_descriptor saxpy", ".kernel_descriptor sxapy", "sxapy is no label in code"),
        (".name: saxpy", ".name: @", "bad YAML"),
        ("flags=0x54c", "flags=0x53f", "these flags are those of gfx90a, but the .target is gfx942"),
        ("address_of=.hash", "address_of=.hush", "there is no section .hush"),
    ],
)
def test_an_error_points_at_its_line(old, new, message):
    text = changed(source(), old, new)
    with pytest.raises(gpuasm.AsmError, match=message) as error:
        build(text)
    assert new in text.splitlines()[error.value.line - 1]


def test_styles_and_excerpts():
    module = build(source())
    listing = module.disasm("vendor", "eval*")
    assert "0000000000001a00 <evaluate>:\n\ts_load_dwordx4 s[4:7], s[0:1], 0x0 " in listing
    assert "// 000000001A00: C00A0100 00000000\n" in listing
    excerpt, standalone = module.disasm("exact", "eval*"), module.disasm("llvm", "eval*")
    assert ".kernel_descriptor evaluate" in excerpt
    assert "saxpy" not in listing + excerpt + standalone
    assert [kernel.name for kernel in build(standalone).kernels] == ["evaluate"]


def test_the_llvm_style_links_to_the_same_program():
    module = build(source())
    assert program(build(module.disasm("llvm")).data) == program(module.data)


def test_relocations_without_a_symbol_table_come_back():
    data = bytearray(build(source()).data)
    elf = Elf(bytes(data))
    number = elf.sections.index(elf.find(".rela.dyn"))
    data[elf.header.sections_offset + number * records.SECTION.size + 40] = 0xFF
    assert build(gpuasm.load(data)[0].disasm()).data == data


def test_a_section_without_contents_holds_no_descriptor():
    with pytest.raises(gpuasm.AsmError, match=r"the type of \.rodata gives it no contents"):
        build(changed(source(), ".section .rodata,", ".section .rodata, type=nobits,"))


def test_damaged_code_objects_come_back_or_are_refused(fuzz):
    original, outcomes = build(source()).data, set()
    elf = Elf(original)
    regions = [(0, 0x238), (elf.header.sections_offset, len(original))]
    regions += [
        (s.offset, s.offset + min(s.size, 400))
        for s in elf.sections
        if s.size and s.type != records.SHT_NOBITS
    ]
    for rng in fuzz(120):
        data = bytearray(original)
        for _ in range(rng.randrange(1, 5)):
            at = rng.randrange(*rng.choice(regions[:2] * 4 + regions))
            data[at] = rng.choice([0, 1, 0xFF, 0x80, rng.randrange(256), data[at] ^ 1 << rng.randrange(8)])
        try:
            (module,) = gpuasm.load(data)
            text = module.disasm()
        except gpuasm.Error:
            outcomes.add("refused")
            continue
        outcomes.add("rebuilt")
        assert build(text).data == data
        try:
            assert module.disasm("vendor") and module.disasm("llvm") and module.kernels is not None
        except gpuasm.Error:
            outcomes.add("refused")
    assert outcomes == {"refused", "rebuilt"}


@needs_clang
@pytest.mark.parametrize(
    ("arch", "flags"),
    [
        ("gfx803", ["-mcode-object-version=4"]),
        ("gfx90a:xnack+", ["-g"]),
        ("gfx1030", ["-mwavefrontsize64"]),
        ("gfx1200", []),
        ("gfx1250", []),
    ],
)
def test_compiler_output_survives_every_style(tmp_path, arch, flags):
    def link(data, *options):
        (tmp_path / "in.o").write_bytes(data)
        return clang(tmp_path, "-target", "amdgcn-amd-amdhsa", f"-mcpu={arch}", *options, "in.o")

    unlinked = compiled(tmp_path, arch, "-S", "-Xclang", "-emit-obj", *flags)
    linked = link(unlinked)
    for data, finish in (linked, bytes), (unlinked, link), (link(unlinked, "-Wl,--emit-relocs"), bytes):
        (module,) = gpuasm.load(data)
        assert build(module.disasm()).data == data
        assert program(finish(build(with_nops(module.disasm(), 3)).data)) == program(linked)
        (tmp_path / "kernel.s").write_text(text := module.disasm("llvm"))
        again = clang(tmp_path, *text.partition("\n")[0].split()[2:-2])
        assert program(again) == program(linked)
        assert gpuasm.load(again)[0].kernels == module.kernels
        assert [d.data[24:] for d in CodeObject(again).descriptors] == [
            d.data[24:] for d in CodeObject(data).descriptors
        ]


def test_bytes_cannot_follow_zeros_in_a_segment():
    source = '.amdgcn_target "amdgcn-amd-amdhsa--gfx900"\ns_endpgm\n.bss\n.globl counter\ncounter: .zero 8\n'
    text = gpuasm.build(source).disasm()
    index = int(re.search(r"\.section \.bss.*index=(\d+)", text)[1])

    def with_data(place, span):
        data = f".section .data, flags=alloc|write, align=8, index={place}\n.quad 1\n"
        return text.replace("from=.bss", span) + data

    with pytest.raises(gpuasm.AsmError, match=r"\.data would overlap \.bss; give it an index= before"):
        gpuasm.build(with_data(index, "from=.bss, to=.data"))
    elf = Elf(gpuasm.build(with_data(index - 1, "from=.data, to=.bss")).data)
    assert elf.find(".bss").address == elf.find(".data").address + 8


def test_a_label_that_names_an_instruction_shares_its_line():
    text = gpuasm.build(source()).disasm()
    tagged = re.findall(r"(?m)^\.Lpc\w+:(.*)", text)
    assert tagged
    assert all(line.startswith(" s_getpc_b64 ") for line in tagged)
