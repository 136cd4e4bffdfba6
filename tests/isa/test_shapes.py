"""A scan decodes each shape of word once, and must agree with a walk of every word."""

import random

import pytest

from gpuasm.api import backend
from gpuasm.isa.codec import LONGEST


def neighbours(codec, rng):
    """For some forms, a trail of words that each differ from the one before in a bit or a byte."""
    for form in rng.sample(range(len(codec.mnemonics) - 1), 150):
        size, mask, value, word = codec.table.pattern(form)
        for _ in range(40):
            if rng.random() < 0.7:
                word ^= 1 << rng.randrange(8 * size + 8)
            else:
                word |= 0xFF << rng.randrange(8 * size)
            yield ((word & ~mask | value) % (1 << 8 * LONGEST)).to_bytes(LONGEST, "little")


@pytest.mark.parametrize("arch", ["gfx803", "gfx950", "gfx1100", "gfx1250", "sm_75", "sm_120"])
def test_a_known_shape_decodes_as_a_new_one(arch):
    codec = backend.codec(arch)
    words = list(neighbours(codec, random.Random(arch)))
    walked = codec.engine.decode_each(words)
    for word, expected in zip(words, walked, strict=True):
        offsets, forms, _ = codec.scan(word)
        assert (forms[0] >= 0) == bool(expected), word.hex()
        if expected:
            size, text = expected
            assert offsets[1] == size and codec.mnemonics[forms[0]] in text, word.hex()
    assert sum(map(bool, walked)) > len(words) // 10
