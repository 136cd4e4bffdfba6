"""The shipped generators of cuRAND and rocRAND, against those of `sequences.py` and NumPy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from real import sequences
from real.device import Array, Device, Kernel, Recipe, along_x
from real.sequences import WORD

#: rocRAND's MRG32k3a multiplies by the seed, and a longer one would overflow there.
SEED = 0x67_89AB_CDEF
OFFSET = 1_000_003
BLOCKS, BLOCK_THREADS = 2, 256
THREADS = BLOCKS * BLOCK_THREADS
GRID, BLOCK = along_x(BLOCKS), along_x(BLOCK_THREADS)
#: How many numbers each thread draws.
DRAWS = 12
#: The steps between the sequences of two threads.
XORWOW_SPACING, MRG_SPACING = 2**67, 2**76
#: An argument that is an empty structure, or that the kernel does not read.
UNUSED = 0
#: Room for either library's state of one thread, in words.
STATE_WORDS = 12
CURAND_PHILOX_WORDS = 16
NORMAL_TOLERANCE = 1e-4

#: Eight threads share the words of a Mersenne Twister: seven each of every run, and the rest singly.
TWISTER_WORDS, TWISTER_THREADS, TWISTER_SHARE = 624, 8, 7
TWISTER_RUNS = 1, 57, 114, 171, 227, 284, 341, 398, 454, 511, 568
#: Each single word, with its row and its thread in the state.
TWISTER_SINGLES = {
    0: (0, 0), 113: (0, 1), 170: (0, 2), 283: (0, 3), 340: (1, 1), 397: (1, 2), 510: (1, 3), 567: (2, 1)
}  # fmt: skip
TWISTERS, TWISTS = 64, 3


class Scrambling(NamedTuple):
    """How a library turns each half of a seed into a word for XORWOW: an exclusive or, then a product."""

    masks: tuple[int, int]
    factors: tuple[int, int]


CURAND_SCRAMBLING = Scrambling((0xAAD26B49, 0xF7DCEFDD), (1099087573, 2591861531))
ROCRAND_SCRAMBLING = Scrambling((0x2C7F967F, 0xA03697CB), (1228688033, 2073658381))


def xorwow_state(scrambling: Scrambling, sequence: int, steps: int) -> list[int]:
    """The counter, and then the five words."""
    low = (SEED % WORD ^ scrambling.masks[0]) * scrambling.factors[0]
    high = (SEED // WORD ^ scrambling.masks[1]) * scrambling.factors[1]
    a, b, c, d, e = sequences.XORWOW_START
    words = [word % WORD for word in (a + low, b ^ low, c + high, d ^ high, e + low)]
    counter = sequences.XORWOW_COUNTER_START + low + high + steps * sequences.XORWOW_COUNTER_STEP
    return [counter % WORD, *sequences.xorshift_ahead(words, sequence * XORWOW_SPACING + steps)]


def mrg_state(factor: int, sequence: int, steps: int) -> list[int]:
    low = (SEED % WORD ^ 0x55555555) * factor
    high = (SEED // WORD ^ 0xAAAAAAAA) * factor
    first = [word % sequences.MRG_MODULI[0] for word in (low, high, low)]
    second = [word % sequences.MRG_MODULI[1] for word in (high, low, high)]
    return sequences.mrg_ahead(first + second, sequence * MRG_SPACING + steps)


# cuRAND.


def turns(thread: int, draws: int) -> int:
    """How many of the first draws are this thread's, when all take turns."""
    return len(range(thread, draws, THREADS))


def curand_states(kernel: Kernel, device: Device) -> Array:
    states = np.zeros((THREADS, STATE_WORDS), np.uint32)
    first_sequence = 0
    device.launch(kernel, GRID, BLOCK, [SEED, first_sequence, OFFSET, UNUSED, states, UNUSED])
    return states[:, :6]


def curand_seeds_xorwow(kernel: Kernel, device: Device) -> bool:
    places = [divmod(OFFSET + thread, THREADS) for thread in range(THREADS)]
    expected = [xorwow_state(CURAND_SCRAMBLING, sequence, steps) for steps, sequence in places]
    return np.array_equal(curand_states(kernel, device), expected)


def curand_seeds_mrg(kernel: Kernel, device: Device) -> bool:
    expected = [mrg_state(sequences.MRG_START, thread, turns(thread, OFFSET)) for thread in range(THREADS)]
    return np.array_equal(curand_states(kernel, device), expected)


def curand_seeds_philox(kernel: Kernel, device: Device) -> bool:
    """A state has the counter, and then the first four numbers."""
    states = np.zeros((THREADS, CURAND_PHILOX_WORDS), np.uint32)
    device.launch(kernel, GRID, BLOCK, [SEED, OFFSET, states])
    expected = []
    for thread in range(THREADS):
        counter = thread * WORD**2 + turns(thread, OFFSET // 4)
        expected.append(sequences.philox(counter, SEED))
    return np.array_equal(states[:, 4:8], expected)


def twisted(key: Array) -> Array:
    """A row of NumPy's numbers for each twist of a state."""
    twister = np.random.MT19937()
    twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": TWISTER_WORDS}}
    return twister.random_raw((TWISTS, TWISTER_WORDS))


def curand_twists(kernel: Kernel, device: Device) -> bool:
    """The last twist goes to a buffer of its own."""
    keys = np.random.default_rng(9).integers(0, WORD, (TWISTERS, TWISTER_WORDS), np.uint32)
    shares = TWISTER_SHARE * np.arange(TWISTER_THREADS)
    in_runs = np.array([start + step + shares for start in TWISTER_RUNS for step in range(TWISTER_SHARE)])
    in_singles = np.zeros((3, TWISTER_THREADS), int)
    for word, place in TWISTER_SINGLES.items():
        in_singles[place] = word
    state = keys[:, np.vstack([in_singles, in_runs])].transpose(1, 0, 2).copy()
    order = np.vstack([list(TWISTER_SINGLES), in_runs])
    out = np.zeros((TWISTS, len(order), TWISTERS, TWISTER_THREADS), np.uint32)
    args = [(state,), out[:-1], TWISTS * TWISTER_WORDS, out[-1], TWISTERS]
    device.launch(kernel, along_x(1), along_x(TWISTERS * TWISTER_THREADS), args)
    expected = [twisted(key)[:, order] for key in keys]
    return np.array_equal(out, np.stack(expected, axis=2))


# rocRAND.


def rocrand_draws(seeder: Kernel, generator: Kernel, device: Device) -> Array:
    """A row for each thread."""
    states = np.zeros((THREADS, STATE_WORDS), np.uint32)
    out = np.zeros((DRAWS, THREADS), np.uint32)
    first_thread = 0
    device.launch(seeder, GRID, BLOCK, [states, first_thread, SEED, OFFSET])
    device.launch(generator, GRID, BLOCK, [states, first_thread, out, out.size, UNUSED])
    return out.T


def xorwow_draws(state: Sequence[int]) -> list[int]:
    counter, *words = state
    draws = []
    for _ in range(DRAWS):
        words = sequences.xorshift(words)
        counter += sequences.XORWOW_COUNTER_STEP
        draws.append((words[-1] + counter) % WORD)
    return draws


def rocrand_draws_xorwow(seeder: Kernel, generator: Kernel, device: Device) -> bool:
    expected = [xorwow_draws(xorwow_state(ROCRAND_SCRAMBLING, thread, OFFSET)) for thread in range(THREADS)]
    return np.array_equal(rocrand_draws(seeder, generator, device), expected)


def mrg_draws(state: Sequence[int]) -> list[int]:
    """Stretched to the range of a word."""
    scale = (WORD - 1) / (sequences.MRG_MODULI[0] - 1)
    draws = []
    for _ in range(DRAWS):
        state = sequences.mrg_ahead(state, 1)
        draws.append(int((sequences.mrg_output(state) - 1) * scale))
    return draws


def rocrand_draws_mrg(seeder: Kernel, generator: Kernel, device: Device) -> bool:
    expected = [mrg_draws(mrg_state(SEED, thread, OFFSET)) for thread in range(THREADS)]
    return np.array_equal(rocrand_draws(seeder, generator, device), expected)


def rocrand_philox(kernel: Kernel, device: Device, out: Array, distribution: object) -> Array:
    """Fills `out`, and gives the words that it should come from."""
    counter = np.array([OFFSET, 0, 0, 0], np.uint32)
    first_words = np.array(sequences.philox(OFFSET, SEED), np.uint32)
    engine = counter.tobytes(), first_words.tobytes(), np.uint64(SEED)
    device.launch(kernel, GRID, BLOCK, [engine, out, out.size, distribution])
    return np.ravel([sequences.philox(OFFSET + step, SEED) for step in range(out.size // 4)])


def rocrand_draws_philox(kernel: Kernel, device: Device) -> bool:
    out = np.zeros(DRAWS * THREADS, np.uint32)
    words = rocrand_philox(kernel, device, out, UNUSED)
    return np.array_equal(out, words)


def rocrand_draws_normals(kernel: Kernel, device: Device) -> bool:
    out = np.zeros(DRAWS * THREADS, np.float32)
    mean, deviation = np.float32(1), np.float32(2)
    words = rocrand_philox(kernel, device, out, (mean, deviation))
    return np.allclose(out, mean + deviation * sequences.box_muller(words), rtol=0, atol=NORMAL_TOLERANCE)


def rocrand_draws_sobol(kernel: Kernel, device: Device) -> bool:
    dimensions, points = 3, DRAWS * THREADS
    directions = np.random.default_rng(7).integers(0, WORD, (dimensions, 32), np.uint32)
    out = np.zeros((dimensions, points), np.uint32)
    device.launch(kernel, (BLOCKS, dimensions, 1), BLOCK, [out, points, directions, OFFSET, UNUSED])
    indices = OFFSET + np.arange(points)
    return np.array_equal(out, [sequences.sobol(row, indices) for row in directions])


RECIPES = [
    Recipe("cuRAND XORWOW seeding", ["generate_seed_pseudoyyy.*XORWOW"], curand_seeds_xorwow),
    Recipe("cuRAND MRG32k3a seeding", ["generate_seed_pseudoILi256E.*MRG32k3a"], curand_seeds_mrg),
    Recipe("cuRAND Philox seeding", ["generate_seed_pseudoyy.*Philox"], curand_seeds_philox),
    Recipe("cuRAND MT19937", ["MT19937_kernelILi512ELb1Ej"], curand_twists),
    Recipe(
        "rocRAND XORWOW",
        ["init_engines_kernel.*xorwow", "generate_kernelIj20uniform.*xorwow"],
        rocrand_draws_xorwow,
    ),
    Recipe(
        "rocRAND MRG32k3a",
        ["init_engines_kernel.*mrg32k3a", "generate_kernelIj24mrg_uniform.*mrg32k3a"],
        rocrand_draws_mrg,
    ),
    Recipe("rocRAND Philox", ["generate_kernelIj20uniform.*philox"], rocrand_draws_philox),
    Recipe("rocRAND Philox, normal", ["generate_kernelIf19normal.*philox"], rocrand_draws_normals),
    Recipe("rocRAND Sobol", ["generate_kernelILj1Ej26sobol_uniform"], rocrand_draws_sobol),
]
