"""The grammar on SASS's hard cases, with a small table written for the purpose."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuasm.isa import _engine, tablefile
from gpuasm.isa import grammar as g
from gpuasm.isa.grammar import Arm, bits, choice, seq

RZ, PT = 255, 7
IDLE = 15 << 105 | 7 << 110
ALWAYS = PT << 12


def when(field, raw, node):
    return Arm(node, field.mask, field.place(raw))


def register(start):
    field = bits(start, 8)
    return g.Operand(choice(when(field, RZ, "RZ"), g.Register("R", field, RZ)), "operand")


def predicate(start):
    return choice(when(bits(start, 3), PT, "PT"), g.Register("P", bits(start, 3), PT))


def unless_true(start):
    return choice(when(bits(start, 3), PT, ""), seq(predicate(start), ", "))


def form(name, opcode, *rest, default=0, **more):
    guard = choice(
        when(bits(12, 4), PT, ""), seq("@", g.Names(bits(15), ((0, ""), (1, "!"))), predicate(12), " ")
    )
    return g.Form(name, 16, 0xFFF, opcode, seq(guard, g.Mnemonic(), *rest), IDLE | default, **more)


FACTOR = bits(32, 32, signed=True)
OFFSET = bits(40, 24, signed=True)
IMAD_SPELLING = choice(
    when(FACTOR, 0, ".MOV"),
    when(FACTOR, 1, ".IADD"),
    seq(g.Require(FACTOR, ((2, 2), (4, 4), (0x20000, 0x20000))), g.Require(bits(64, 8), ((RZ, RZ),)), ".SHL"),
    "",
)
ADDRESS = choice(
    when(OFFSET, 0, register(24)),
    when(bits(24, 8), RZ, g.Number(OFFSET)),
    seq(register(24), "+", g.Number(OFFSET)),
)
WIDTH = g.Names(bits(73, 2), ((0, ""), (1, ".64"), (2, ".128")))
DESCRIPTOR = choice(Arm(seq(" {desc=", g.Register("UR", bits(32, 6), 63), "}"), g.EXACT, g.EXACT), "")
NO_WRITE_BARRIER = g.Require(bits(110, 3), ((7, 7),))
LOAD_EFFECTS = seq(
    choice(*(when(bits(73, 2), n, g.Access("R", bits(16, 8), "w", RZ, 1 << n)) for n in range(3))),
    g.Access("R", bits(24, 8), "r", RZ, 2),
)
PREFIX = seq("[W", g.Names(bits(110, 3), ((7, "-"), (0, "0"))), ":S", g.Number(bits(105, 4), "digits"), "]")
BAR_MODE = choice(when(bits(80, 2), 3, g.Invalid("no such mode")), when(bits(80, 2), 0, ".SYNC"), "")
TABLE = g.Table(
    "none",
    g.Syntax(
        unit=16,
        prefix=PREFIX,
        terminator=" ;",
        label_marks=("`(", ")"),
        fold_case=True,
        reserved=("R#", "RZ"),
    ),
    (
        form("IMAD", 0x824, IMAD_SPELLING, " ", register(16), ", ", register(24), ", ",
             g.Number(FACTOR, accept=(-(2**31), 2**32 - 1)), ", ", register(64), NO_WRITE_BARRIER,
             g.Hidden(7 << 81, 7 << 81, "observed")),
        form("LDG", 0x381, WIDTH, " ", register(16), ", [", ADDRESS, "]", DESCRIPTOR,
             default=4 << 32, effects=LOAD_EFFECTS),
        form("IADD3", 0x210, " ", register(16), ", ", unless_true(81), unless_true(84), register(24)),
        form("FADD", 0x421, " ", register(16), ", ", g.Float(bits(32, 32), 8)),
        form("DADD", 0x429, " ", register(16), ", ", g.Float(bits(32, 32), 11)),
        form("HADD2", 0x430, " ", g.Float(bits(48, 16), 5), ", ", g.Float(bits(32, 16), 5)),
        form("BRA", 0x947, " ", g.Target(g.Field(((16, 8), (34, 48)), signed=True, scale=4))),
        form("BAR", 0xB1D, BAR_MODE, g.Require(bits(105, 4), ((0, 11),))),
    ),
)  # fmt: skip
ENGINE = _engine.Engine(_engine.Table(tablefile.dumps(TABLE).encode()))


def code(word):
    return word.to_bytes(16, "little")


def encode(line, address=0):
    return ENGINE.encode_each([line], [address])[0]


def imad(factor, addend):
    return 0x824 | 1 << 16 | 2 << 24 | factor << 32 | addend << 64 | 7 << 81


PAIRS = [
    (imad(0, 3), "IMAD.MOV R1, R2, 0x0, R3"),
    (imad(1, 3), "IMAD.IADD R1, R2, 0x1, R3"),
    (imad(0x20000, RZ), "IMAD.SHL R1, R2, 0x20000, RZ"),
    (imad(0x10000, RZ), "IMAD R1, R2, 0x10000, RZ"),
    (imad(4, 3), "IMAD R1, R2, 0x4, R3"),
    (imad(0xFFFFFFFF, 3), "IMAD R1, R2, -0x1, R3"),
    (0x381 | 2 << 24 | 4 << 32, "LDG R0, [R2]"),
    (0x381 | RZ << 24 | 4 << 32 | 16 << 40 | 1 << 73, "LDG.64 R0, [0x10]"),
    (0x381 | 2 << 24 | 4 << 32 | 0xFFFFF0 << 40, "LDG R0, [R2+-0x10]"),
    (0x210 | PT << 81 | PT << 84, "IADD3 R0, R0"),
    (0x210 | 1 << 81 | 2 << 84, "IADD3 R0, P1, P2, R0"),
    (0x421 | 0x3DCCCCCD << 32, "FADD R0, 0.10000000149011611938"),
    (0x421 | 0x4E6E6B28 << 32, "FADD R0, 1.00000000000000000000e+09"),
    (0x421 | 1 << 32, "FADD R0, 1.4012984643248170709e-45"),
    (0x421 | 0xFF800000 << 32, "FADD R0, -INF"),
    (0x429 | 1 << 32, "DADD R0, 2.1219957909652723151e-314"),
    (0x430 | 0x80007E00 << 32, "HADD2 -0.0 , +QNAN"),
    (0x947 | 0xFC << 16 | (2**48 - 1) << 34, "BRA 0x0"),
]


@pytest.mark.parametrize(("word", "text"), PAIRS)
def test_pairs_run_both_ways(word, text):
    assert ENGINE.text(code(word | ALWAYS | IDLE)) == text
    assert encode(text) == code(word | ALWAYS | IDLE)


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("imad r1,r2,4,rz;", "IMAD.SHL R1, R2, 0x4, RZ"),
        ("IMAD R1, R2, 0xffffffff, R3", "IMAD R1, R2, -0x1, R3"),
        ("\t@!P1  LDG R0 , [ R2 + 0x0 ]", "@!P1 LDG R0, [R2]"),
        ("LDG R0, [R2-8]", "LDG R0, [R2+-0x8]"),
        ("IADD3 R0, PT, PT, R1", "IADD3 R0, R1"),
        ("FADD R0, 0x3f800000", "FADD R0, 1"),
        ("HADD2 65504, 0.1", "HADD2 65504, 0.0999755859375"),
        ("BRA `(0x40)", "BRA 0x40"),
    ],
)
def test_other_spellings(typed, printed):
    assert ENGINE.text(encode(typed)) == printed


def test_open_bits_move_to_meet_requirements_and_escape_earlier_arms():
    word = int.from_bytes(encode("BAR"), "little")
    assert word >> 80 & 3 in (1, 2)
    assert word >> 105 & 15 == 11


@pytest.mark.parametrize(
    ("line", "place", "cause"),
    [
        ("IMUL R0", "IMUL", "unknown instruction"),
        ("IMAD.SHL R1, R2, 0x3, RZ", "IMAD", "cannot be combined"),
        ("IMAD.MOV R1, R2, 0x3, RZ", "0x3", "cannot be combined"),
        ("IMAD R255, R2, 0x3, RZ", "R255", "use R0 to R254"),
        ("IMAD R1, R2, 0x100000000, RZ", "0x100000000", "use -0x80000000 to 0xffffffff"),
        ("LDG R0, [R2+0x800000]", "0x800000", "use -0x800000 to 0x7fffff"),
        ("LDG.32 R0, [R2]", ".32", "unexpected"),
        ("HADD2 65520, 0", "65520", "range"),
        ("FADD R0, +QNAN(0x1)", "+QNAN(0x1)", "NaN"),
        ("BRA 0x2", "0x2", "multiple of 4"),
        ("[W0:S1] IMAD R1, R2, 0x3, RZ", "[W0:S1]", "scheduling is not legal"),
        ("[W9:S1] BAR", "9", "malformed scheduling prefix"),
        ("IADD3 R0, R0 {xor=0x10000}", "{xor=0x10000}", "would change the instruction"),
    ],
)
def test_failures_name_place_and_cause(line, place, cause):
    failure = encode(line)
    assert line[failure.start : failure.end] == place
    assert cause in failure.message


@pytest.mark.parametrize(
    ("word", "line"),
    [
        (0x421 | 0x7FC00001 << 32, "FADD R0, +QNAN(0x7fc00001) ;"),
        (0x381 | 6 << 32, "LDG R0, [R0] {desc=UR6} ;"),
        (imad(3, 3) ^ 1 << 81, "IMAD R1, R2, 0x3, R3 {xor=0x200000000000000000000} ;"),
    ],
)
def test_exact_source_shows_what_the_text_hides(word, line):
    exact = ENGINE.text(code(word | ALWAYS | IDLE), exact=True)
    assert exact.split(None, 1) == ["[W-:S15]", line]
    assert encode(exact) == code(word | ALWAYS | IDLE)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.sampled_from(TABLE.forms), st.integers(0, 2**98 - 1))
def test_any_valid_word_survives_exact_source(form, noise):
    word = code(form.value | noise << 12 | 7 << 110)
    if ENGINE.decode_each([word])[0]:
        assert encode(ENGINE.text(word, exact=True)) == word


def test_render_places_labels_symbols_and_data():
    words = encode("BRA 0x20") + encode("IMAD R1, R2, 0x30, R3") + bytes(16) + b"\1\2"
    listing = ENGINE.render(
        words, 0, "exact", {32: "end"}, {32: "end:", 40: "half:"}, {16: "back"}, {0: " // go"}
    )
    assert [" ".join(line.split()) for line in listing.decode().splitlines()] == [
        "[W-:S15] BRA `(end) ; // go",
        "[W-:S15] IMAD R1, R2, back, R3 ;",
        "end:",
        ".long 0x00000000, 0x00000000",
        "half:",
        ".long 0x00000000, 0x00000000",
        ".byte 0x01, 0x02",
    ]


def test_targets_are_those_of_a_scan():
    words = encode("BAR") + encode("BRA 0x100", 0x110) + bytes(16) + encode("BRA 0x180", 0x130)
    assert ENGINE.targets(words, 0x100) == ENGINE.scan(words, 0x100)[2] == [(0x110, 0x100), (0x130, 0x180)]


def test_effects_follow_modifiers_and_skip_the_zero_register():
    assert [e[:4] for e in ENGINE.effects(encode("LDG.128 R4, [R2]"))] == [("R", 4, 4, "w"), ("R", 2, 2, "r")]
    assert [e[:4] for e in ENGINE.effects(encode("LDG RZ, [R2]"))] == [("R", 2, 2, "r")]
    assert ENGINE.extents(encode("BAR") + encode("LDG.128 R4, [R2]")) == {"R": (8, 16)}


def test_spans_tie_text_to_bits():
    word = encode("IMAD R1, R2, 0x30, RZ")
    text = ENGINE.text(word)
    operands = [(text[s.start : s.end], s.mask) for s in ENGINE.spans(word) if s.node == "operand"]
    assert operands == [("R1", 0xFF << 16), ("R2", 0xFF << 24), ("RZ", 0xFF << 64)]


def test_a_table_survives_its_file():
    assert tablefile.loads(tablefile.dumps(TABLE)) == TABLE
