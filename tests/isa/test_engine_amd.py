"""The grammar on AMD's hard cases, with a small table written for the purpose."""

import random
from array import array
from itertools import accumulate

import pytest

from gpuasm.isa import _engine, tablefile
from gpuasm.isa import grammar as g
from gpuasm.isa.grammar import Arm, bits, choice, seq

WAVE64 = 1 << g.FIRST_MODE_BIT
INLINE = ((128, "0", 0), (129, "1", 1), (242, "1.0", 0x3F800000), (243, "-1.0", 0xBF800000))
LITERAL = 255


def when(field, raw, node, **more):
    return Arm(node, field.mask, field.place(raw), **more)


def vgpr(start, count=1):
    return g.Register("v", bits(start, 8), 256, count, ranged=True)


def constant(start, literal_at):
    field = bits(start, 9)
    literal = when(field, LITERAL, g.Literal(bits(literal_at, 32), "f32"), size=literal_at // 8 + 4)
    return choice(g.Const(field, "f32", INLINE), literal)


def register(start):
    return choice(when(bits(start + 8), 1, vgpr(start)), g.Register("s", bits(start, 9), 106, ranged=True))


def source(start, literal_at):
    return choice(register(start), constant(start, literal_at))


def modified(start, neg, abs_):
    plain, bars = source(start, 64), seq("|", source(start, 64), "|")
    negated = choice(
        when(bits(abs_), 1, seq("-", bars)),
        when(bits(abs_), 0, seq("-", register(start))),
        when(bits(abs_), 0, seq("neg(", plain, ")")),
    )
    return choice(when(bits(neg), 0, choice(when(bits(abs_), 0, plain), when(bits(abs_), 1, bars))),
                  when(bits(neg), 1, negated))  # fmt: skip


def half(start, select):
    return seq(vgpr(start), g.Names(bits(select), ((0, ".l"), (1, ".h"))))


def flag(bit, name):
    return g.Names(bits(bit), ((0, ""), (1, " " + name)))


def counter(name, field):
    return choice(when(field, -1, ""), seq(name + "(", g.Number(field, "dec"), ")"))


def form(name, size, value, *rest, mask=0xFF000000, **more):
    return g.Form(name, size, mask, value, seq(g.Mnemonic(), " ", *rest), **more)


SELECTS = seq(" op_sel:[", g.Number(bits(11), "dec"), ",", g.Number(bits(14), "dec"), "]")
OP_SEL = choice(Arm("", 1 << 11 | 1 << 14, 0), SELECTS, Arm("", use="parse"))
DMASK = bits(8, 4)
IMAGE_DATA = choice(*(when(DMASK, mask, vgpr(40, mask.bit_count())) for mask in range(1, 16)))
IMAGE_ADDRESS = choice(
    Arm(vgpr(32), 0b11, 0b00),
    Arm(vgpr(32, 2), 0b11, 0b10),
    Arm(seq("[", vgpr(32), ", ", vgpr(64), "]"), 0b11, 0b11, size=12),
)
DIM = g.Names(bits(1), ((0, " dim:1D"), (1, " dim:2D")))
SECOND = choice(when(bits(17, 5), 8, seq("v_dual_mov_b32 ", vgpr(56), ", ", source(32, 64))))
CARRY = choice(Arm("vcc", WAVE64, WAVE64), Arm("vcc_lo", WAVE64, 0))
COUNTERS = counter("vmcnt", g.Field(((0, 4), (14, 2)))), counter("lgkmcnt", bits(8, 4))
TABLE = g.Table(
    "none",
    g.Syntax(loose_commas=True, reserved=("v#", "s#")),
    (
        form("v_add_f32_e32", 4, 0x06000000, vgpr(17), ", ", source(0, 32), ", ", vgpr(9),
             mask=0xFE000000, aliases=("v_add_f32",)),
        form("v_add_f32_e64", 8, 0xD5000000, vgpr(0), ", ", modified(32, 61, 8), ", ", modified(41, 62, 9),
             g.Set((flag(15, "clamp"), flag(59, "mul:2"))), aliases=("v_add_f32",)),
        form("v_mov_b16", 8, 0xD6000000, half(0, 14), ", ", half(32, 11), OP_SEL),
        form("v_cmp", 4, 0x7C000000, CARRY, ", ", vgpr(9)),
        form("s_waitcnt", 4, 0xBF000000, g.Set(COUNTERS, " ", "&,")),
        form("s_branch", 4, 0xBE000000, g.Target(bits(0, 16, signed=True, scale=4), absolute=False)),
        form("image_load", 8, 0xF0000000, IMAGE_DATA, ", ", IMAGE_ADDRESS,
             g.Set((seq(" dmask:", g.Number(DMASK)), DIM))),
        form("v_dual_mov_b32", 8, 0xCA000000, vgpr(48), ", ", source(0, 64), " :: ", SECOND),
    ),
)  # fmt: skip
NATIVE = _engine.Table(tablefile.dumps(TABLE).encode())
ENGINE = _engine.Engine(NATIVE)


def code(words):
    return b"".join(int(word, 16).to_bytes(4, "little") for word in words.split())


def encode(line):
    return ENGINE.encode_each([line])[0]


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("06020702", "v_add_f32_e32 v1, v2, v3"),
        ("060206f2", "v_add_f32_e32 v1, 1.0, v3"),
        ("060206ff 40490fdb", "v_add_f32_e32 v1, 0x40490fdb, v3"),
        ("d5000101 60000702", "v_add_f32_e64 v1, -|v2|, -s3"),
        ("d5000001 2001e6f2", "v_add_f32_e64 v1, neg(1.0), -1.0"),
        ("d5008001 0801feff 00001234", "v_add_f32_e64 v1, 0x1234, 0x1234 clamp mul:2"),
        ("d6000801 00000002", "v_mov_b16 v1.l, v2.h op_sel:[1,0]"),
        ("7c000200", "v_cmp vcc_lo, v1"),
        ("bf004001", "s_waitcnt vmcnt(17) lgkmcnt(0)"),
        ("bf00c20f", "s_waitcnt lgkmcnt(2)"),
        ("be00ffff", "s_branch 65535"),
        ("f0000b02 00000402", "image_load v[4:6], v[2:3] dmask:0xb dim:2D"),
        ("f0000103 00000402 00000009", "image_load v4, [v2, v9] dmask:0x1 dim:2D"),
        ("ca1000ff 020100ff 00000063", "v_dual_mov_b32 v1, 0x63 :: v_dual_mov_b32 v2, 0x63"),
    ],
)
def test_pairs_run_both_ways(words, text):
    assert ENGINE.decode_each([code(words) + bytes(8)]) == [(len(code(words)), text)]
    assert encode(text) == code(words)


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("V_ADD_F32 v1 v[2] [v3]", "v_add_f32_e32 v1, v2, v3"),
        ("v_add_f32 v1, 0x3f800000, v3", "v_add_f32_e32 v1, 1.0, v3"),
        ("v_add_f32 v1, v2, s3", "v_add_f32_e64 v1, v2, s3"),
        ("v_add_f32 v1, v2, v3 mul:2, clamp", "v_add_f32_e64 v1, v2, v3 clamp mul:2"),
        ("v_mov_b16 v1.h, v2.l", "v_mov_b16 v1.h, v2.l op_sel:[0,1]"),
        ("s_waitcnt lgkmcnt(1) & vmcnt(2)", "s_waitcnt vmcnt(2) lgkmcnt(1)"),
        ("s_branch -2", "s_branch 65534"),
        ("image_load [v4,v5], v2 dim:1D dmask:3", "image_load v[4:5], v2 dmask:0x3 dim:1D"),
    ],
)
def test_other_spellings(typed, printed):
    assert ENGINE.text(encode(typed)) == printed


@pytest.mark.parametrize(
    ("line", "place", "cause"),
    [
        ("v_add_f32 v1, 0x1234, 0x1235", "0x1235", "only one literal"),
        ("v_add_f32 v[1:2], v2, v3", "v[1:2]", "takes 1 register"),
        ("v_add_f32 v1, v2, v3 clamp clamp", "clamp", "unexpected"),
        ("v_mov_b16 v1.l, v2.h op_sel:[0,0]", "0", "cannot be combined"),
        ("v_cmp vcc, v1", "vcc", "this target's features"),
        ("s_waitcnt vmcnt(64)", "64", "use 0 to 63"),
        ("image_load v[4:5], v2 dmask:0x7 dim:1D", "v[4:5]", "takes 3 registers"),
    ],
)
def test_failures_name_place_and_cause(line, place, cause):
    failure = encode(line)
    assert line[failure.start : failure.end] == place
    assert cause in failure.message


def test_modes_change_both_directions():
    wave64 = _engine.Engine(NATIVE, WAVE64)
    assert wave64.text(code("7c000200")) == "v_cmp vcc, v1"
    assert wave64.encode_each(["v_cmp vcc, v1"]) == [code("7c000200")]


def test_an_instruction_cut_before_its_literal_is_data():
    assert ENGINE.render(code("060206ff") + b"\1", 0, "exact").split() == [
        b".long",
        b"0x060206ff",
        b".byte",
        b"0x01",
    ]


@pytest.mark.parametrize("style", ["exact", "plain"])
def test_remembered_lines_equal_fresh_ones(style):
    rng = random.Random(0)
    items = [code(f"060206ff {literal:x}") for literal in range(100, 200)] + [
        code("06020702"),
        code("bf00c27f"),
    ]
    stream = rng.choices(items, k=20_000)
    fresh = {item: ENGINE.render(item, 0, style) for item in items}
    assert ENGINE.render(b"".join(stream), 0, style) == b"".join(map(fresh.get, stream))
    assert list(array("I", ENGINE.scan(b"".join(stream))[0])) == [0, *accumulate(map(len, stream))]


def test_plain_style_never_annotates():
    word = code("bf00c27f")
    assert ENGINE.render(word, 0, "exact").strip() == b"s_waitcnt lgkmcnt(2) {xor=0x70}"
    assert ENGINE.render(word, 0, "plain").strip() == b".long 0xbf00c27f  // s_waitcnt lgkmcnt(2)"


def test_a_table_survives_its_file():
    assert tablefile.loads(tablefile.dumps(TABLE)) == TABLE
