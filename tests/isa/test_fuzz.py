"""The engine in both directions and the table reader, on mutations of real words, lines and tables."""

import random
import re
from functools import cache
from pathlib import Path

import pytest

from gpuasm.api import backend
from gpuasm.isa import _engine

ARCHES = ["sm_75", "sm_86", "sm_90a", "sm_120a", "gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1250"]
PIECES = [
    *"[](){},:|-+!~.@`;\0\t é",
    *["0x", "9" * 30, "-0x8000000000000000", "0x7fffffffffffffff", "1e999", "0.0", "+QNAN(", "{xor=0x1}"],
    *["v[", "R255", "s[0:", "[v0,", "`(", "lit(", "neg("],
]


@cache
def examples(arch):
    table = backend.codec(arch).table
    words = [word for form in range(len(table.names())) for word in table.examples(form)]
    return [word % (1 << 160) for word in words]


def mutated_word(rng, arch):
    word = rng.choice(examples(arch))
    for _ in range(rng.randrange(4)):
        word ^= rng.getrandbits(rng.randint(1, 16)) << rng.randrange(128)
    return word.to_bytes(20, "little")


def mutated_text(rng, text, pieces):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        other = rng.randrange(len(text) + 1)
        piece = rng.choice(["", rng.choice(pieces), text[other : other + rng.randrange(12)]])
        text = text[:start] + piece + text[start + rng.randrange(4) :]
    return text


def test_any_word_is_described_and_comes_back_from_exact_source(fuzz):
    for rng in fuzz(3000):
        arch = rng.choice(ARCHES)
        engine, word, address = backend.codec(arch).engine, mutated_word(rng, arch), 16 * rng.getrandbits(20)
        if not (answer := engine.decode_each([word], [address])[0]):
            continue
        size, text = answer
        assert all(0 <= span.start <= span.end <= len(text) for span in engine.spans(word, address))
        assert all(count > 0 for _, _, count, _, _ in engine.effects(word))
        reader = backend.codec(arch).reader
        assert all(each.text in text for each in reader.operands(word, address)), (arch, text)
        assert "" not in reader.slots(word, address) | reader.settings(word, address), (arch, text)
        if not (line := engine.text(word, address, exact=True)).startswith(".long"):
            assert engine.encode_each([line], [address]) == [word[:size]], (arch, line)


def test_any_line_gives_code_or_a_failure_with_a_place(fuzz):
    for rng in fuzz(3000):
        arch = rng.choice(ARCHES)
        engine = backend.codec(arch).engine
        line = mutated_text(rng, engine.text(mutated_word(rng, arch), exact=rng.random() < 0.5), PIECES)
        (answer,) = engine.encode_each([line])
        if isinstance(answer, bytes):
            assert 4 <= len(answer) <= 20
        else:
            assert answer.message
            assert answer.start <= answer.end <= len(line.encode()) + 1, (arch, line)


@cache
def table_start(arch):
    """The records of a real table, up to the end of its first few forms."""
    text = Path(backend.codec(arch).path).read_text()
    forms = list(re.finditer(r'^\["form".*\n', text, re.MULTILINE))
    return text[: forms[5].end()] + '["end"]\n'


def test_a_damaged_table_is_refused_or_runs(fuzz):
    pieces = [*'[]",-09@:*\\', "191", "255", "64", "9" * 20, '"seq",', '["mnemonic"]']
    for rng in fuzz(300):
        try:
            table = _engine.Table(mutated_text(rng, table_start(rng.choice(ARCHES)), pieces).encode())
        except ValueError as error:
            assert re.match(r"line \d+: |the table names rules", str(error))
            continue
        engine = _engine.Engine(table)
        for form in range(len(table.names())):
            _, mask, value, default = table.pattern(form)
            noise = rng.getrandbits(104) & rng.getrandbits(104)
            code = ((value | (default ^ noise) & ~mask) % (1 << 160)).to_bytes(20, "little")
            assert engine.render(code, 0, "exact").endswith(b"\n")
            engine.spans(code)
            reader = _engine.Reader(engine)
            for read in (reader.slots, reader.settings, reader.places, reader.op_str):
                read(code, 0)
            engine.encode_each([mutated_text(rng, engine.text(code), PIECES)])


def test_many_lines_in_one_call_encode_as_each_does_alone(fuzz):
    """One call remembers the scheduling prefixes that it has read."""
    engine = backend.codec("sm_90a").engine
    for rng in fuzz(3):
        prefixes = [f"[B-{rng.choice('-1')}----:R-:W-:Y:S{stall}]" for stall in ("1", "01", "11", "16", "2")]
        lines = [rng.choice(prefixes) + rng.choice([" NOP", "NOP", " MOV R1, R2", "]"]) for _ in range(300)]
        alone = [engine.try_each([line])[0] for line in lines]
        assert engine.try_each(lines) == alone
        assert None in alone and len(set(alone)) > 4


@pytest.mark.parametrize("arch", ["sm_90a", "gfx1100"])
def test_long_code_lists_as_its_instructions_do_alone(arch):
    """A listing remembers the words that it has seen, and starts again when that memory is full."""
    engine, rng = backend.codec(arch).engine, random.Random(0)
    words = [mutated_word(rng, arch) for _ in range(200_000)]
    found = {
        word[: each[0]]: each[1] for word, each in zip(words, engine.decode_each(words), strict=True) if each
    }
    distinct = [word for word in found if not engine.targets(word)]
    assert len(distinct) > 1 << 16
    chosen = distinct + rng.choices(distinct[-2000:], k=10_000)
    lines = engine.render(b"".join(chosen), 0, "commented").decode().splitlines()
    assert [line.partition("*/")[2].strip(" ;") for line in lines] == [found[word].strip() for word in chosen]
