"""An AMD line that has been seen before takes a short cut, and still means what it does in its context."""

import random

import pytest

from gpuasm import ISA, AsmError

GFX = ISA("gfx942")
LINE = "v_add_f32 v1, v2, v3"
FILLER = "\n".join([*(f"s_mov_b32 s{number}, 1" for number in range(40)), *[LINE] * 20])


def after_filler(source):
    return GFX.asm(f"{FILLER}\n{source}")[len(GFX.asm(FILLER)) :]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", " \n\n\t", " // note\n"])
def test_each_line_has_the_bits_that_it_has_alone(newline):
    rng = random.Random(1)
    written = [f"v_mov_b32 v{rng.randrange(20)}, {rng.randrange(60, 70)}" for _ in range(2000)]
    assert GFX.asm(newline.join(written)) == b"".join(map(GFX.asm, written))


@pytest.mark.parametrize(
    "around",
    ["/*\n{}\n*/", ".if 0\n{}\n.endif", ".rept 0\n{}\n.endr", ".macro unused\n{}\n.endm", ".end\n{}"],
)
def test_a_line_that_is_not_read_gives_nothing(around):
    assert after_filler(around.format(f"{LINE}\n{LINE}")) == b""


def test_a_macro_may_hide_an_instruction():
    assert after_filler(f".macro v_add_f32 a, b, c\n.long 7\n.endm\n{LINE}") == bytes([7, 0, 0, 0])


def test_a_symbol_may_change():
    code = after_filler("n = 1\ns_nop n\ns_nop n\nn = 2\ns_nop n")
    assert code == GFX.asm("s_nop 1\ns_nop 1\ns_nop 2")


def test_a_longer_line_is_another():
    with pytest.raises(AsmError) as caught:
        after_filler(f"{LINE}, v4")
    assert caught.value.line == 61


def test_branches_of_one_text_have_their_own_distances():
    rng = random.Random(2)
    names = ["s_branch", "s_cbranch_scc0", "s_call_b64 s[4:5],"]
    jumps = [(rng.choice(names), rng.randrange(max(at - 3, 0), min(at + 4, 300))) for at in range(300)]
    labelled = [f".L{at}: {name} .L{target}" for at, (name, target) in enumerate(jumps)]
    numbered = [f"{name} {target - at - 1}" for at, (name, target) in enumerate(jumps)]
    assert GFX.asm("\n".join(labelled)) == GFX.asm("\n".join(numbered))


def test_a_branch_like_an_earlier_one_is_still_checked():
    with pytest.raises(AsmError, match="out of range") as caught:
        GFX.asm("s_branch .La\n.La: .zero 0x40000\ns_branch .La")
    assert (caught.value.line, caught.value.column) == (3, 10)
    with pytest.raises(AsmError, match=r"undefined symbol \.Lb") as caught:
        GFX.asm("s_branch .La\n.La:\ns_branch .Lb")
    assert (caught.value.line, caught.value.column) == (3, 10)


def test_a_branch_like_an_earlier_one_may_name_a_number():
    assert GFX.asm("s_branch .La\n.La:\n.Lb = 5\ns_branch .Lb") == GFX.asm("s_branch 0\ns_branch 5")
