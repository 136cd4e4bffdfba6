"""LLVM's source becomes a loadable code object, or errors at the right places. No LLVM is needed."""

import struct
from contextlib import suppress
from pathlib import Path

import pytest

import gpuasm
from gpuasm.amd.binary.codeobject import target_id
from gpuasm.amd.llvm import linker
from gpuasm.amd.llvm.object import write
from gpuasm.amd.llvm.program import Options, Program
from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import AsmError
from gpuasm.program.request import Request

SOURCES = Path(__file__).with_name("sources")
TILES = (SOURCES / "tiles.s").read_text()
INCLUDE = [str(SOURCES / "include")]
KERNEL = ".amdhsa_kernel k | .amdhsa_next_free_vgpr 1 | .amdhsa_next_free_sgpr 1 | {} | .end_amdhsa_kernel"


def build(source, arch="gfx900", warn=None):
    built = linker.build(Request(source.replace(" | ", "\n").encode(), "k.s", INCLUDE, arch))
    for message in built.messages if warn else ():
        warn(message)
    return built.data


def test_a_kernel_is_loadable():
    warnings = []
    elf = Elf(data := build(TILES, "gfx942", warnings.append))
    symbols = {symbol.name: symbol for symbol in elf.symbols(elf.find(".dynsym"))}
    code, descriptor, constants = symbols["tiles"], symbols["tiles.kd"], elf.find(".rodata")
    at = descriptor.value - constants.address
    assert struct.unpack_from("<I12xq", elf.contents(constants), at) == (16, code.value - descriptor.value)
    assert (elf.header.type, code.value % 256, warnings) == (records.ET_DYN, 0, [])
    (module,) = gpuasm.load(data)
    assert (module.arch, [kernel.name for kernel in module.kernels]) == ("gfx942", ["tiles"])
    assert gpuasm.build(module.disasm()).data == data


def test_the_descriptor_gives_the_wave_size():
    source = f"k: v_cmp_eq_u32 vcc, 0, v0 | .rodata | {KERNEL.format('.amdhsa_wavefront_size32 0')}"
    assert gpuasm.ISA("gfx1100", "+wavefrontsize64").asm("v_cmp_eq_u32 vcc, 0, v0") in build(
        source, "gfx1100"
    )


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_the_target_and_the_wave_size_are_found_behind_any_line_end(line_end):
    source = (
        '// .target gfx900 | .amdgcn_target "amdgcn-amd-amdhsa--gfx1100" | k: v_cmp_eq_u32 vcc, 0, v0 | '
        f".rodata | {KERNEL.format('  .amdhsa_wavefront_size32 0')}"
    )
    assert build(source.replace(" | ", line_end), None) == build(source, None)


@pytest.mark.parametrize(
    ("field", "size"),
    [
        (".if 0 | .amdhsa_wavefront_size32 0 | .endif", 32),
        ("/* | .amdhsa_wavefront_size32 0 | */", 32),
        ('.if 0 | .target gfx1100, "+wavefrontsize64" | .endif', 32),
        (".amdhsa_wavefront_size32 1 - 1", 64),
    ],
)
@pytest.mark.parametrize("count", [1, 2000])
def test_only_what_is_assembled_gives_the_wave_size(field, size, count):
    code = " | ".join([f"v_cmp_eq_u32 {'vcc' if size == 64 else 'vcc_lo'}, 0, v0"] * count)
    plain = f".amdhsa_wavefront_size32 {int(size == 32)}"
    built, meant = (
        build(f"k: {code} | .rodata | {KERNEL.format(each)}", "gfx1100") for each in (field, plain)
    )
    assert built == meant


def test_a_comment_names_no_target():
    with pytest.raises(gpuasm.TargetError, match=r"has no \.amdgcn_target"):
        build('/* | .amdgcn_target "amdgcn-amd-amdhsa--gfx900" | */ | s_endpgm', None)


def test_conditionals_may_choose_the_target():
    choice = ".if .amdgcn.gfx_generation_number == 9 | {} | .else | {} | .endif"
    directive = '.amdgcn_target "amdgcn-unknown-amdhsa--{}"'
    source = choice.format(directive.format("gfx900:xnack-"), directive.format("gfx1030"))
    built = [target_id(Elf(build(source, arch)).header) for arch in (None, "gfx900", "gfx1030")]
    assert built == ["gfx900:xnack-", "gfx900:xnack-", "gfx1030"]


def test_a_kernel_in_the_middle_of_code_must_be_aligned():
    with pytest.raises(AsmError, match=r":3:1: error: a kernel must start at a multiple of 256"):
        build(f".globl k | s_nop 0 | k: s_endpgm | .rodata | {KERNEL.format('')}")


def test_a_kernel_is_aligned_and_exported_without_being_told():
    elf = Elf(build(f"k: s_endpgm | .rodata | .byte 1 | {KERNEL.format('')}"))
    (table,) = elf.of_type(records.SHT_DYNSYM)
    exported = {symbol.name: symbol.value for symbol in elf.symbols(table)}
    assert (exported["k"] % 256, exported["k.kd"] % 64) == (0, 0)


def test_constructors_run_in_the_order_of_their_priorities():
    pieces = (f".section .init_array{suffix} | .quad {n}" for n, suffix in enumerate(["", ".1000", ".200"]))
    elf = Elf(build(" | ".join([*pieces, ".data | .quad __init_array_end"])))
    array, (_, _, end) = elf.find(".init_array"), struct.unpack("<3Q", elf.contents(elf.find(".rela.dyn")))
    assert (struct.unpack("<3Q", elf.contents(array)), end) == ((2, 1, 0), array.address + 24)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s_add_u32 s0, a, b", "cannot share"),
        ("s_add_u32 s0, a@rel32@lo, a@rel32@hi", "cannot share"),
        ("s_add_u32 s0, lit(0), a", "cannot share"),
        ("v_fmaak_f32 v0, a, v1, b", "cannot share"),
        ("v_add_f32 v0, neg(a), v1", "cannot be negated"),
        ("v_add_f32 v0, abs(a), v1", "cannot be negated"),
    ],
)
def test_a_literal_that_a_linker_fills_holds_nothing_else(line, message):
    with pytest.raises(gpuasm.AsmError, match=message):
        build(f"{line} | a: s_nop 0 | b:", "gfx1100")


@pytest.mark.parametrize(
    ("source", "line", "message"),
    [
        ("s_mov_b32 s0, typo", 1, "undefined symbol typo"),
        ("ds_read_b32 v0, v1 offset:typo", 1, "undefined symbol typo"),
        ("v_mov_b32 v0, v1.hi", 1, "unexpected '.hi'"),
        (".amdhsa_next_free_vgpr 1", 1, "belongs between"),
        (".end_amdhsa_kernel", 1, "ends no block"),
        ('.amdgcn_target "gfx900"', 1, "starts with its triple"),
        ("k: | " + KERNEL.format(".text"), 5, "or .end_amdhsa_kernel"),
        ("k: | " + KERNEL.format(".amdhsa_reserve_xnack_mask 0"), 5, "0 needs the target gfx900:xnack-"),
        ("s_branch typo", 1, "undefined symbol typo"),
        (".quad .Ltypo", 1, "undefined symbol .Ltypo"),
        ("s_nop x | .data | x:", 1, "16 bits cannot hold x"),
        ("s_mov_b32 s0, x@rel33", 1, "unknown specifier @rel33"),
        ("x: s_mov_b32 s0, x@abs32@lo", 1, "not known until load time"),
        ("x: .quad x", 1, "not known until load time"),
        (".long x - y | x: | .data | y:", 1, "y can only be subtracted in its own section"),
        ("x: .long x * 2", 1, "only a linker will know"),
        (".amdgpu_lds x, 4 | s_mov_b32 s0, x@abs32@lo", 2, "no address in the LDS"),
        (".bss | .long 1", 2, "can only hold zeros"),
        (".bss | s_nop 0", 2, "cannot hold instructions"),
        ('.section .a, "a" | .section .a, "aw"', 2, "already has another"),
        ('.section .a, "q"', 1, "unknown section flag"),
        (".popsection", 1, "has no .pushsection"),
        (".globl x | .local x", 2, "another binding"),
        ("x: .size x, y", 1, "undefined symbol y"),
        (KERNEL.format(""), 1, "undefined symbol k"),
        ("k: | " + KERNEL.format(".amdhsa_next_free_vgpr 2"), 5, "already has .amdhsa_next_free_vgpr"),
        ("k: | " + KERNEL.format(".amdhsa_kernarg_sise 2"), 5, "did you mean .amdhsa_kernarg_size"),
        ("k: | " + KERNEL.format("s_nop 0"), 2, "only its own directives"),
        ("k: | .amdhsa_kernel k | .end_amdhsa_kernel", 2, "needs .amdhsa_next_free_vgpr"),
        (".amdhsa_kernel k", 1, "has no .end_amdhsa_kernel"),
        (".amdgpu_metadata | a: 1 | b: c: d | .end_amdgpu_metadata", 3, "not allowed"),
        (".amd_kernel_code_t", 1, "code object version 2"),
        (".amdhsa_code_object_version 3", 1, "takes 4 to 6"),
        (".text 1", 1, "no subsections"),
        (".zero later", 1, "undefined symbol later"),
        (".fill n | n = -1", 1, "cannot be negative"),
        ("a: .zero b - a + 1 | b:", 1, "limit of 10 readings"),
        (".cfi_startproc | .cfi_offset 1, 2 | .cfi_endproc", 2, "multiple of 4"),
        (".loc 3 1", 1, "no .file has the number 3"),
        (".cfi_sections .debug_frame | .cfi_startproc", 2, "has no .cfi_endproc"),
    ],
)
def test_errors(source, line, message):
    with pytest.raises(gpuasm.AsmError) as caught:
        build(source)
    assert caught.value.line == line
    assert message in caught.value.message


@pytest.mark.parametrize(
    "source",
    [
        '.rept 9 | .section .a\\+, "a" | .p2align 28 | .byte 1 | .endr',
        '.section .bss.a | .zero 1 << 40 | .section .bss.b, "aw", @progbits | .long 1',
    ],
)
def test_padding_has_a_limit(source):
    with pytest.raises(gpuasm.Error, match="limit of 320 MiB"):
        build(source)


def test_a_limit_is_the_only_error():
    with pytest.raises(gpuasm.AsmError, match="limit of 20000 sections") as caught:
        build(".long missing | .rept 30000 | .section .a\\+ | .endr")
    assert len(caught.value.diagnostics) == 1


def test_a_field_of_another_processor_is_no_misspelling():
    with pytest.raises(gpuasm.AsmError) as caught:
        build("k: | " + KERNEL.format(".amdhsa_user_sgpr_private_segment_buffer 1"), "gfx1100")
    assert caught.value.message.endswith("has no .amdhsa_user_sgpr_private_segment_buffer")


def test_all_readings_share_one_limit():
    with pytest.raises(gpuasm.AsmError, match="limit of 10000000 statements"):
        build(".rept 3000000 | x=1 | .endr | a: .zero b - a + 1 | b:")


def test_a_size_may_depend_on_later_lines(capsys):
    elf = Elf(build('.print "once" | .rodata | a: .uleb128 b - a | .fill n, 1, 7 | b: | n = 127'))
    assert bytes(elf.contents(elf.find(".rodata"))) == b"\x81\x01" + b"\7" * 127
    assert capsys.readouterr().out == "once\n"


WORDS = """
    .text .data .bss .section .pushsection .previous .note .dynamic .got "aw" "axG" @nobits , .globl .weak
    .local .hidden .comm .lcomm .size .type .amdgpu_lds .quad .long .p2align .zero .file .loc "f" 0 1 9 -1
    . - + tiles scale @gotpcrel @rel64 @abs32@lo : = .cfi_startproc .cfi_endproc .amdhsa_kernel
    .addrsig_sym .ident s_branch
"""


def test_fuzz(fuzz):
    lines = (SOURCES / "include" / "registers.inc").read_text().splitlines() + TILES.splitlines()[5:]
    built, vocabulary = 0, WORDS.split()
    for rng in fuzz(150):
        edited = lines.copy() if rng.random() < 0.5 else [""]
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(edited) + 1)
            words = [
                rng.choice([word for word in vocabulary if word[0] == "."]),
                *rng.choices(vocabulary, k=rng.randrange(4)),
            ]
            edited[at : at + rng.randrange(2)] = [rng.choice([" ".join(words), rng.choice(lines)])]
        source = "\n".join(edited).encode()
        with suppress(gpuasm.Error):
            program = Program(source, "k.s", Options("gfx900"))
            code = program.object()
            program.assembler.finish()
            assert Elf(write(code)).find(".text")
            built += Elf(linker.build(Request(source, "k.s", arch="gfx900")).data).find(".dynsym").size > 0
    assert built
