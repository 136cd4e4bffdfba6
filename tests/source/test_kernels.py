"""The language of `.kernel` blocks, as both vendors have it."""

import pytest

import gpuasm

ENDS = {"sm_90": "EXIT ;", "gfx942": "s_endpgm"}
both = pytest.mark.parametrize("arch", ENDS)


def build(arch, text):
    return gpuasm.build(f".target {arch}\n" + text.replace("END", ENDS[arch]))


def kernel(body):
    return f".kernel k\n{body}\nEND\n.end_kernel\n"


@both
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (kernel(".param a, u33"), "3:11: error: unknown type of parameter"),
        (kernel(".param a, size=12"), "also needs align="),
        (kernel(".param a, size=12, align=3"), "a power of two"),
        (kernel(".param a, size=70000, align=4"), "the parameters take 70000 bytes"),
        (kernel(".param a, u32\n.shared a, 4"), r"(?s)4:9: error: a is already declared.*3:8: note"),
        (kernel(".shared s, 1 << 20"), "the shared arrays take 1048576 bytes"),
        (kernel(".local s, 64, align=32"), "at most 16"),
        (kernel(".threads 64, 32"), "at most 1024 threads, and this has 2048"),
        (kernel(".threads 64\n.max_threads 64"), "k already has .threads"),
        (kernel("") + kernel(""), "k is already defined"),
        (kernel("") + ".param a, u32", "belongs between .kernel and .end_kernel"),
        (kernel("") + ".function f\n.shared s, 4\nEND\n.end_function", "belongs between .kernel"),
        (kernel("") + ".end_kernel", "ends no block"),
        (kernel("") + ".constant t\n.long 1", "this .constant has no .end_constant"),
        (".kernel k\nEND", "2:9: error: this .kernel has no .end_kernel"),
        (".kernel j\nEND\n" + kernel(""), "2:9: error: this .kernel has no .end_kernel"),
        (".kernel k\nEND\n.end_function", "k must end with .end_kernel"),
        (".kernel k\n.param a, u32\n.end_kernel", "k has no instructions"),
        (".kernel\nEND\n.end_kernel", "2:8: error"),
        (".function f\nEND\n.end_function", "this module has no kernel"),
    ],
)
def test_errors(arch, text, cause):
    with pytest.raises(gpuasm.AsmError, match=cause):
        build(arch, text)


@both
def test_the_limit_on_registers_holds_for_the_final_ones(arch):
    move, add = (
        ("MOV {}, 1 ;", "IADD3 a, a, b, c ;")
        if arch == "sm_90"
        else ("v_mov_b32 {}, 1", "v_add3_u32 a, a, b, c")
    )
    body = "\n".join([".reg a, b, c", *map(move.format, "abc"), add])
    assert build(arch, kernel(f".max_registers 6\n{body}")).kernels[0].registers <= 6
    with pytest.raises(gpuasm.AsmError, match=r"k needs \d registers, which is more than 2"):
        build(arch, kernel(f".max_registers 2\n{body}"))


@both
def test_a_macro_makes_kernels_and_wins_over_a_directive(arch, capsys):
    text = """
        .macro .threads count
            .param p\\count, u64
        .endm
        .irp count, 1, 2
            .kernel k\\count
                .print "read"
                .param first, u8
                .threads \\count
                END
            .end_kernel
        .endr
    """
    program = build(arch, text).program()
    assert {each.name: each.parameters for each in program} == dict.fromkeys(["k1", "k2"], ((0, 1), (8, 8)))
    assert capsys.readouterr().out == "read\nread\n"


@both
def test_source_as_it_is_saved(arch):
    text = f".target {arch}\n" + kernel("\t.PARAM a, F32").replace("END", ENDS[arch])
    clean = gpuasm.build(text).data
    assert gpuasm.build("\ufeff" + text.replace("\n", "\r\n").replace(".kernel", ".KERNEL")).data == clean
    assert gpuasm.build(f".gpuasm 2\n{text}").data == clean
    assert gpuasm.build("// a long comment\n" * 500 + text).data == clean
