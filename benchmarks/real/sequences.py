"""Generators of random numbers, in plain integers and from their published definitions."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from real.device import Array

WORD = 2**32

PHILOX_FACTORS = 0xD2511F53, 0xCD9E8D57
PHILOX_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
PHILOX_ROUNDS = 10

XORWOW_START = 123456789, 362436069, 521288629, 88675123, 5783321
XORWOW_COUNTER_START, XORWOW_COUNTER_STEP = 6615241, 362437
XORWOW_BITS = 160

MRG_START = 12345
MRG_MODULI = 4294967087, 4294944443
#: Each takes the last three values of one component, oldest first, a step further.
MRG_STEPS = (
    [[0, 1, 0], [0, 0, 1], [-810728, 1403580, 0]],
    [[0, 1, 0], [0, 0, 1], [-1370589, 0, 527612]],
)


def philox(counter: int, key: int) -> list[int]:
    """The four words of Philox 4x32-10 for a counter of 128 bits and a key of 64."""
    a, b, c, d = (counter // WORD**index % WORD for index in range(4))
    key_high, key_low = divmod(key, WORD)
    for _ in range(PHILOX_ROUNDS):
        a_high, a_low = divmod(a * PHILOX_FACTORS[0], WORD)
        c_high, c_low = divmod(c * PHILOX_FACTORS[1], WORD)
        a, b, c, d = c_high ^ b ^ key_low, c_low, a_high ^ d ^ key_high, a_low
        key_low = (key_low + PHILOX_KEY_STEPS[0]) % WORD
        key_high = (key_high + PHILOX_KEY_STEPS[1]) % WORD
    return [a, b, c, d]


def xorshift(words: Sequence[int]) -> list[int]:
    """One step of XORWOW's five words. Its output is the last word plus a counter."""
    oldest = words[0] ^ (words[0] >> 2)
    newest = words[4] ^ (words[4] << 4) ^ oldest ^ (oldest << 1)
    return [*words[1:], newest % WORD]


def bits_of(words: Sequence[int]) -> Array:
    return np.unpackbits(np.array(words, np.uint32).view(np.uint8)).astype(int)


def words_of(bits: Array) -> list[int]:
    return [int(word) for word in np.packbits(bits).view(np.uint32)]


@cache
def xorshift_matrix(doublings: int) -> Array:
    """A row of bits times this, modulo 2, is 2**doublings steps further."""
    if doublings == 0:
        return np.array([bits_of(xorshift(words_of(unit))) for unit in np.eye(XORWOW_BITS, dtype=int)])
    half = xorshift_matrix(doublings - 1)
    return half @ half % 2


def xorshift_ahead(words: Sequence[int], steps: int) -> list[int]:
    bits = bits_of(words)
    for doublings in range(steps.bit_length()):
        if steps >> doublings & 1:
            bits = bits @ xorshift_matrix(doublings) % 2
    return words_of(bits)


@cache
def mrg_matrix(component: int, doublings: int) -> Array:
    if doublings == 0:
        return np.array(MRG_STEPS[component], object)
    half = mrg_matrix(component, doublings - 1)
    return half @ half % MRG_MODULI[component]


def mrg_ahead(state: Sequence[int], steps: int) -> list[int]:
    """The six words of MRG32k3a, some steps further."""
    words: list[int] = []
    for component, values in enumerate(np.array(state, object).reshape(2, 3)):
        for doublings in range(steps.bit_length()):
            if steps >> doublings & 1:
                values = mrg_matrix(component, doublings) @ values % MRG_MODULI[component]
        words += list(values)
    return words


def mrg_output(state: Sequence[int]) -> int:
    """From 1 to the first modulus."""
    return (state[2] - state[5] - 1) % MRG_MODULI[0] + 1


def sobol(directions: Array, indices: Array) -> Array:
    """Each point is the exclusive or of the directions that the Gray code of its index picks."""
    gray = indices ^ (indices >> 1)
    is_picked = (gray[:, None] >> np.arange(len(directions))) & 1
    return np.asarray(np.bitwise_xor.reduce(np.where(is_picked, directions, 0), axis=1))


def box_muller(words: Array) -> Array:
    """Two normal numbers from each two words."""
    uniform = (words.reshape(-1, 2) + 1.0) / WORD
    radius = np.sqrt(-2 * np.log(uniform[:, 0]))
    angle = 2 * np.pi * uniform[:, 1]
    return np.column_stack([radius * np.sin(angle), radius * np.cos(angle)]).ravel()
