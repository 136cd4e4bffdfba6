"""A long SASS source is encoded on several cores, and still means what it does when it is read in order."""

import random

import pytest

from gpuasm import ISA, AsmError

SASS = ISA("sm_80")
PREFIX = "[B------:R-:W-:-:S01]"
SHAPES = ["MOV R{}, {:#x}", "FADD R{}, R1, c[0x0][{:#x}]", "LDG.E R{}, [R2.64+{:#x}]", "IMAD R{}, R3, {}, R8"]


def lines(rng, count):
    return [
        f"{PREFIX} {rng.choice(SHAPES).format(rng.randrange(250), 4 * rng.randrange(999))} ;"
        for _ in range(count)
    ]


FILLER = "\n".join(lines(random.Random(0), 8000))


def in_order(source):
    """Nothing is read ahead in the body of a repeat that ends the file."""
    return SASS.asm(f".rept 1\n{source}\n.endr")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", " "])
def test_each_line_has_the_bits_that_it_has_alone(newline):
    written = lines(random.Random(1), 12_000)
    assert SASS.asm(newline.join(written)) == b"".join(map(SASS.asm, written))


@pytest.mark.parametrize("before", ["", FILLER], ids=["early", "late"])
def test_a_keyword_may_become_a_symbol(before):
    line = f"{PREFIX} BMOV.32 B0, THREAD_STATE_ENUM.0 ;"
    code = SASS.asm(f"{line}\n{before}\nTHREAD_STATE_ENUM.0 = 4\n{FILLER}\n{line}")
    assert code[-16:] == SASS.asm(f"THREAD_STATE_ENUM.0 = 4\n{line}") != code[:16]


def test_a_macro_may_hide_an_instruction():
    code = SASS.asm(f"{FILLER}\n.macro NOP\n.zero 16\n.endm\n{FILLER}\nNOP")
    assert code[-16:] == bytes(16)


def test_a_late_error_has_its_place():
    with pytest.raises(AsmError) as caught:
        SASS.asm(f"{FILLER}\n{FILLER}\nMOV R300, R1")
    assert (caught.value.line, caught.value.column) == (16_001, 5)


def test_long_source_with_anything_between(fuzz):
    wrappers = [
        "{}",
        "/*\n{}\n*/",
        ".if 0\n{}\n.endif",
        ".rept 2\n{}\n.endr",
        "1:\n{}\nBRA 1b",
        "x = x + 4\n{}",
    ]
    extras = [
        "MOV R1, x",
        "MOV R1, /* , */ 0x4",
        "BRA 0x100",
        "MOV R1, .",
        "/*0010*/ NOP ; /* 0x0 */",
        "c = 1",
    ]
    for rng in fuzz(3):
        blocks = (
            rng.choice(wrappers).format("\n".join(lines(rng, rng.randrange(1500))))
            + "\n"
            + rng.choice(extras)
            for _ in range(16)
        )
        source = "\n".join(["x = 0", *blocks])
        assert SASS.asm(source) == in_order(source)


def test_an_encoding_comment_counts_among_plain_lines():
    stalled = SASS.asm("[B------:R-:W-:-:S07] NOP ;")
    low, high = (int.from_bytes(half, "little") for half in (stalled[:8], stalled[8:]))
    listed = f"NOP ; /* {low:#018x} */\n/* {high:#018x} */"
    assert SASS.asm(f"{FILLER}\nNOP ;\n{listed}")[-16:] == stalled


def test_branches_that_differ_only_in_their_label():
    labelled = [f".L{n}: {PREFIX} @P0 BRA `(.L{7 * n % 20}) ;" for n in range(20)]
    numbered = [f"{PREFIX} @P0 BRA {16 * (7 * n % 20):#x} ;" for n in range(20)]
    assert SASS.asm("\n".join(labelled)) == SASS.asm("\n".join(numbered))
    with pytest.raises(AsmError, match=r"undefined symbol \.Lnone") as caught:
        SASS.asm("\n".join([*labelled, f"{PREFIX} @P0 BRA `(.Lnone) ;"]))
    assert (caught.value.line, caught.value.column) == (21, 33)
