"""Objects equal llvm-mc's byte for byte, and loadable files equal ld.lld's in all that a loader reads."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from gpuasm.amd.isa import processors, targets
from gpuasm.amd.llvm import linker
from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.program.request import Request
from tests import commands

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ["llvm-mc-22", "ld.lld-22", "clang-22"])), reason="needs LLVM 22"
)

SOURCES = Path(__file__).with_name("sources")
TARGETS = ["gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1200"]
HSA = "-triple=amdgcn-amd-amdhsa"
CASES = dict(case.split("\n", 1) for case in (SOURCES / "language.s").read_text("utf-8").split("\n;;; ")[1:])


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, timeout=60)


def both_objects(tmp_path, source, *flags):
    """Ours, and llvm-mc's, which is left in theirs.o."""
    path = tmp_path / "source.s"
    path.write_text(source, "utf-8")
    common = [*flags, "-filetype=obj", "-I", str(SOURCES / "include"), str(path), "-o"]
    run("llvm-mc-22", *common, tmp_path / "theirs.o")
    result = commands.invoke(["mc", *common, str(tmp_path / "ours.o")])
    assert result.exit_code == 0, result.output
    return (tmp_path / "ours.o").read_bytes(), (tmp_path / "theirs.o").read_bytes()


def parts(data):
    """The file in pieces, so that a failure shows where two differ."""
    elf = Elf(data)
    return [elf.header, *((section, bytes(elf.contents(section))) for section in elf.sections)]


def assert_same_object(tmp_path, source, *flags):
    ours, theirs = both_objects(tmp_path, source, *flags)
    assert parts(ours)[3:] == parts(theirs)[3:]
    assert ours == theirs


def loaded(data):
    """All but `.comment`, in which ld.lld names itself, and the places of sections that are not loaded."""
    elf = Elf(data)
    kept = [section for section in elf.sections if section.flags & records.SHF_ALLOC]
    (table,) = elf.of_type(records.SHT_SYMTAB)
    return {
        "header": elf.header._replace(sections_offset=0, section_count=0, names_section=0),
        "segments": elf.segments,
        "sections": [(section._replace(name_offset=0), bytes(elf.contents(section))) for section in kept],
        "debug": {
            s.name: bytes(elf.contents(s))
            for s in elf.sections
            if s.name in (".debug_addr", ".debug_frame", ".stack_sizes")
        },
        "symbols": sorted(symbol._replace(name_offset=0) for symbol in elf.symbols(table)),
    }


def assert_same_build(tmp_path, source, arch, *flags):
    assert_same_object(tmp_path, source, HSA, f"-mcpu={arch}", *flags)
    run("ld.lld-22", "-shared", tmp_path / "theirs.o", "-o", tmp_path / "theirs.so")
    ours = linker.build(Request(source.encode(), "source.s", [str(SOURCES / "include")], arch)).data
    assert loaded(ours) == loaded((tmp_path / "theirs.so").read_bytes())


def compiled(arch, *flags):
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib", "-cl-std=CL2.0"]
    return run("clang-22", *target, *flags, "-S", SOURCES / "compiled.cl", "-o", "-").stdout.decode()


@pytest.mark.parametrize("case", CASES)
def test_language(tmp_path, case):
    assert_same_object(tmp_path, CASES[case], HSA, "-mcpu=gfx900")


@pytest.mark.parametrize("arch", ["gfx803", "gfx90a", "gfx942", "gfx1100"])
def test_functions_follow_the_target(tmp_path, arch):
    assert_same_object(tmp_path, CASES["functions"], HSA, f"-mcpu={arch}")


def test_wide_literals_take_wide_relocations(tmp_path):
    source = "".join(f"s_mov_b64 s[0:1], x{suffix}\n" for suffix in ("", "@rel64+4", "@abs64", "@gotpcrel+4"))
    assert_same_object(tmp_path, source, HSA, "-mcpu=gfx1250")


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["0", "1", "7", "0x80", "before", "after", "0xfffffffffffffff1"])
    left, right = (random_expression(rng, rng.randrange(depth)) for _ in range(2))
    binary = rng.choice(
        ["+", "-", "*", "&", "|", "^", "!", "&&", "||", "==", "!=", "<>", "<", "<=", ">", ">="]
    )
    constant = rng.choice(["/ 3", "% 5", "/ -2", "<< 3", ">> 2"])
    return rng.choice(
        [*[f"{left} {binary} {right}"] * 4, f"{left} {constant}", f"{rng.choice('-~!+')}({left})"]
    )


def test_random_expressions(tmp_path):
    rng = random.Random(0)
    lines = [f".quad {random_expression(rng, 6)}" for _ in range(2000)]
    assert_same_object(tmp_path, "\n".join(["before = -3", *lines, "after = 5"]), HSA, "-mcpu=gfx900")


@pytest.mark.parametrize(
    "flags",
    [
        "-triple=amdgcn -mcpu=gfx90a",
        "-arch=amdgcn -mcpu=tonga",
        "-triple=amdgcn--amdpal -mcpu=gfx90a -mattr=-xnack",
        "-triple amdgcn--amdhsa -mcpu gfx90a -mattr=+xnack,-sramecc",
        f"{HSA} -mcpu=gfx900 --amdhsa-code-object-version=5 --defsym A=3 -defsym=B=-0x10",
    ],
)
def test_flags(tmp_path, flags):
    assert_same_object(tmp_path, "s_nop 0\n.long .option.machine_version_major\n", *flags.split())


def test_header_of_each_processor(tmp_path):
    for name in targets.names():
        version = 6 if processors.processor(name).generic else 4
        assert_same_object(
            tmp_path, "s_nop 0\n", HSA, f"-mcpu={name}", f"--amdhsa-code-object-version={version}"
        )


@pytest.mark.parametrize("arch", TARGETS)
def test_macro_heavy_source(tmp_path, arch):
    assert_same_build(tmp_path, (SOURCES / "tiles.s").read_text("utf-8"), arch)


@pytest.mark.parametrize("arch", TARGETS)
def test_compiler_output(tmp_path, arch):
    assert_same_build(tmp_path, compiled(arch, "-O2"), arch)


@pytest.mark.parametrize(
    "flags",
    [
        "-O0",
        "-O2 -g",
        "-O1 -gdwarf-4",
        "-O2 -ffunction-sections -fdata-sections",
        "-O2 -fstack-size-section -ffunction-sections",
    ],
)
def test_compiler_output_of_other_kinds(tmp_path, flags):
    assert_same_build(tmp_path, compiled("gfx942", *flags.split()), "gfx942")


@pytest.mark.parametrize("arch", ["gfx90a:xnack-", "gfx1250"])
def test_hip_templates(tmp_path, arch):
    device = ["-x", "hip", f"--offload-arch={arch}", "--offload-device-only", "-nogpuinc", "-nogpulib"]
    source = run("clang-22", *device, "-O2", "-g", "-S", SOURCES / "templates.hip", "-o", "-").stdout.decode()
    assert_same_build(tmp_path, source, *arch.replace(":xnack-", " -mattr=-xnack").split())


def test_links_through_the_offset_table(tmp_path):
    source = """
        .globl k, v
        k:
        .irp x, v, u, h
        s_add_u32 s0, s0, \\x@gotpcrel32@lo+4
        s_addc_u32 s1, s1, \\x@gotpcrel32@hi+12
        .endr
        s_branch far
        .section .text.far, "ax"
        .p2align 4
        far: s_nop 1
        .data
        h: v: .quad v, u, h
        .section .init_array
        .quad k
        .section .data.rel.ro, "aw"
        .quad h
        .section .other, "a"
        .long 1
        .bss
        .p2align 5
        .zero 40
        .comm c, 8, 4
    """
    assert_same_build(tmp_path, source, "gfx900")


@pytest.mark.parametrize("array", [".init_array", ".fini_array", ".data"])
def test_links_constructors_and_the_bounds_of_sections(tmp_path, array):
    source = f"""
        .weak absent
        .hidden absent
        .irp x, __init_array_start, __init_array_end, __fini_array_start, __fini_array_end, absent
        s_add_u32 s0, s0, \\x@gotpcrel32@lo+4
        .endr
        s_add_u32 s0, s0, __start_table@rel32@lo+4
        s_add_u32 s0, s0, __stop_table@gotpcrel32@lo+4
        .irp suffix, .200, , .1000, .101
        .text
        f\\+: s_nop 0
        .section {array}\\suffix
        .quad f\\+
        .endr
        .section table, "aw"
        .quad absent
    """
    assert_same_build(tmp_path, source, "gfx900")


def test_links_frames_for_unwinding(tmp_path):
    assert_same_build(tmp_path, CASES["frames for unwinding"], "gfx900")


def test_many_symbols_hash_alike(tmp_path):
    assert_same_build(tmp_path, ".rept 300\n.globl f\\+\nf\\+: s_nop 0\n.endr\n", "gfx900")


@pytest.mark.parametrize("arch", ["gfx900", "gfx1100"])
def test_listing_assembles_to_the_same_object(tmp_path, arch):
    flags = [HSA, f"-mcpu={arch}"]
    _, expected = both_objects(tmp_path, (SOURCES / "tiles.s").read_text("utf-8"), *flags)
    arguments = ["mc", *flags, "-show-encoding", "-I", str(SOURCES / "include"), str(SOURCES / "tiles.s")]
    assert both_objects(tmp_path, commands.invoke(arguments).stdout, *flags) == (expected, expected)


@pytest.mark.parametrize("seed", range(3))
def test_branches_are_padded_off_their_faulty_offset(tmp_path, seed):
    rng = random.Random(seed)
    lines = [".globl far", "s_branch far", "s_call_b64 s[0:1], .L63"]
    for number in range(400):
        branch = f"s_cbranch_scc0 .L{min(400, number + rng.randint(61, 65))}"
        lines.append(f".L{number}: {branch if rng.random() < 0.2 else 's_nop 1'}")
    assert_same_object(tmp_path, "\n".join([*lines, ".L400:", "far: s_endpgm"]), HSA, "-mcpu=gfx1010")


@pytest.mark.parametrize("more", ["", '.section .text.b, "ax"\nother: s_endpgm'])
def test_debug_information_about_the_source(tmp_path, more):
    source = f".macro m\ns_nop 1\n.endm\nk: s_nop 0\nm\n.long 0\n_end: s_endpgm\n.data\nd: .long 1\n{more}\n"
    both_objects(tmp_path, source, HSA, "-mcpu=gfx942", "-g")
    dumps = []
    for name in ("ours.o", "theirs.o"):
        text = run("llvm-dwarfdump-22", "--all", "--diff", tmp_path / name).stdout.decode()
        lines = text.splitlines()[1:]
        dumps.append(
            [line for line in lines if "DW_AT_producer\t(" not in line and "Compile Unit" not in line]
        )
    assert dumps[0] == dumps[1]
