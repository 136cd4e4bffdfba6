"""The solver against an imitation of nvdisasm, whose one opcode has each of the real ones' quirks."""

import random
import struct

import pytest

from gpuasm.isa import _engine, tablefile
from gpuasm.solver.nvidia import layout, opcodes, solve
from gpuasm.solver.nvidia.oracle import Answer, Verdict

OPCODE = 0x123
CARRY_IN = 87


def bits(word, start, width=1):
    return word >> start & (1 << width) - 1


def signed(number, width):
    return number - (number >> width - 1 << width)


def register(word, start):
    return "RZ" if bits(word, start, 8) == 255 else f"R{bits(word, start, 8)}"


def predicate(index):
    return "PT" if index == 7 else f"P{index}"


def has_hidden_flag(word):
    return bits(word, 123) and not bits(word, 109)


def line(word, address):
    guard = "" if bits(word, 12, 4) == 7 else f"@{'!' * bits(word, 15)}{predicate(bits(word, 12, 3))} "
    mode, number = bits(word, 72, 2), bits(word, 40, 24)
    types = [("", ".F16", ".F32", ".INVALID3")[bits(word, start, 2)] for start in (75, 77)]
    shifts = mode == 0 and number in (2, 4, 0x200) and bits(word, 24, 8) == 255 and not has_hidden_flag(word)
    head = ("TOY", "TOY", "JUMP", "")[mode] + ".SHL" * shifts + ".TO".join(types) + ".X" * bits(word, 74)
    operands = [register(word, 16)]
    operands += [predicate(bits(word, at, 3)) for at in (81, 84) if bits(word, at, 3) != 7]
    source = "-" * bits(word, 79) + register(word, 24) + ".reuse" * (bits(word, 122) & bits(word, 109))
    if mode == 0:
        operands += [source, hex(signed(number, 24))]
    elif mode == 1:
        half = struct.unpack("<e", struct.pack("<H", bits(word, 48, 16) & ~(1 << 14)))[0]
        offset = f"+{bits(word, 32, 8) * 4:#x}" if bits(word, 32, 8) else ""
        operands += [f"[{register(word, 24)}{offset}]", "-0.0" if str(half) == "-0.0" else f"{half:.20g}"]
    else:
        operands += [hex(address + 16 + 4 * signed(bits(word, 32, 8) | number << 8, 32))]
    if bits(word, 74):
        operands.append(predicate(7 - bits(word, CARRY_IN, 3)))
    return f"{guard}{head} {', '.join(operands)}"


def answer(word, address):
    mode = bits(word, 72, 2)
    if word & layout.OPCODE != OPCODE or mode == 3 or (mode == 2 and bits(word, 110, 3) != 7):
        return Answer(Verdict.UNKNOWN)
    if bits(word, 109) and not 0 < bits(word, 105, 4) < 12:
        return Answer(Verdict.BAD_SCHEDULING)
    if mode == 1 and bits(word, 62):
        return Answer(Verdict.SILENT)
    return Answer(Verdict.PRINTED, address, line(word, address))


class Imitation:
    def __init__(self, base=0):
        self.base = base

    def ask(self, requests):
        return [[answer(word, self.base + 16 * at) for at, word in enumerate(words)] for words in requests]


def solved(oracle, habits=()):
    learned = solve.learn(oracle, opcodes.discover(oracle, [OPCODE, OPCODE + 1]).seeds, lambda *_: None)
    return tablefile.dumps(solve.build("imitation", learned, [habits], {}, lambda *_: None))


def code(word):
    return word.to_bytes(16, "little")


HABIT = OPCODE | layout.PLAIN | 7 << 12 | 3 << 40 | 7 << 81 | 7 << 84 | 5 << CARRY_IN | 1 << 100


@pytest.fixture(scope="module")
def table():
    return solved(Imitation(), [HABIT])


@pytest.fixture(scope="module")
def engine(table):
    return _engine.Engine(_engine.Table(table.encode()))


def random_words(count):
    rng = random.Random(1)
    for _ in range(count):
        word = rng.getrandbits(128) & ~layout.OPCODE | OPCODE
        for start, width in ((16, 8), (24, 8), (32, 8), (40, 24), (81, 3), (84, 3), (110, 3)):
            if rng.random() < 0.4:
                mask = (1 << width) - 1 << start
                word = word & ~mask | rng.choice([0, -1, -1, 1 << rng.randrange(width)]) << start & mask
        yield word


def test_prints_and_refuses_as_the_oracle_does(engine):
    words = list(random_words(20_000))
    ours = [
        found[1] if found else "" for found in engine.decode_each([code(w) for w in words], [64] * len(words))
    ]
    theirs = [answer(word, 64).text for word in words]
    assert any(".SHL" in text for text in theirs)
    assert [text.replace(" ", "") for text in ours] == [text.replace(" ", "") for text in theirs]


def test_every_line_assembles_to_a_word_that_prints_it(engine):
    lines = [text for word in random_words(3000) if (text := answer(word & ~(1 << 123), 64).text)]
    built = engine.encode_each(lines, [64] * len(lines))
    assert [answer(int.from_bytes(word, "little"), 64).text for word in built] == lines


def test_a_plain_spelling_sets_no_flag_that_it_does_not_show(engine):
    [built] = engine.encode_each(["[B------:R-:W-:Y:S04] TOY.TO R0, RZ, 0x4"])
    assert engine.text(built) == "TOY.SHL.TO R0, RZ, 0x4"
    assert line(int.from_bytes(built, "little") | 1 << 123, 0) == "TOY.TO R0, RZ, 0x4"


def test_ignored_bits_take_the_compilers_values(engine):
    [built] = engine.encode_each([line(HABIT, 0)])
    assert int.from_bytes(built, "little") & layout.OPERATION == HABIT & layout.OPERATION


def test_a_lone_predicate_takes_the_first_of_two_places(engine):
    [built] = engine.encode_each(["TOY.TO R0, P1, R2, 0x3"])
    assert bits(int.from_bytes(built, "little"), 81, 6) == 1 | 7 << 3


def test_examples_cover_each_list_of_operands(table):
    examples = [answer(word, 0).text for form in tablefile.loads(table).forms for word in form.examples]
    assert all(text and "INVALID" not in text and "@" not in text for text in examples)
    assert len(examples) == 4 * 3 * 2  # sources, predicates written, carry in


def test_the_table_does_not_depend_on_where_words_lay_in_their_batch(table):
    assert solved(Imitation(base=0x4560), [HABIT]) == table
