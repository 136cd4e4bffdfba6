"""Instructions that are compiled together do what they do one by one."""

from contextlib import nullcontext

import numpy as np
import pytest

from gpuasm.emulator import effects, floats, lanes
from gpuasm.emulator.effects import Space, when
from gpuasm.emulator.values import F32, I64, TRUE, U32, U64, constant, join, select
from gpuasm.errors import RunError

#: As `warm_up`. The first warp fetches the instructions, so that the second can compile them.
AT_ONCE, NEVER = 2, 2**32 - 1
REGISTERS, BLOCKS, WARPS = 5, 5, 3
DATA_WORDS = 1024
EDGES = [0, 0, 1, 2, 4, 8, 31, 32, 33, 2**31, 2**32 - 1, 2**32 - 16]


class RandomProgram:
    """Steps that use a few registers, in the patterns that the compiler has rules for and in others.

    `S[6]` and `S[7]` are a mask, as AMD's EXEC is. `R[15]` counts the turns of a loop.
    """

    def __init__(self, toy, rng):
        self.toy, self.rng = toy, rng
        self.data = np.frombuffer(rng.randbytes(4 * DATA_WORDS), np.uint32).copy()
        self.saved = np.zeros((BLOCKS * WARPS * toy.width, 3 * REGISTERS), np.uint32)
        self.data_at, self.saved_at = toy.pointer(self.data), toy.pointer(self.saved)
        self.table_at = toy.pointer(np.frombuffer(rng.randbytes(64), np.uint32))
        self.mask = join(toy.S[6], toy.S[7] if toy.width == 64 else 0)
        self.index = lanes.block_id(0) * (WARPS * toy.width) + toy.thread()

        self.steps = []
        length = rng.choice([4, 12, 30, 90])
        kinds = [self.compute] * 8 + [self.add_with_carry, self.load, self.store, self.set_mask] * 2
        kinds += [self.compare, self.compare, self.leave, self.loop, self.synchronise]
        kinds = rng.sample(kinds, rng.randint(3, len(kinds)))
        with effects.describing():  # some values ask which lanes are on
            while len(self.steps) < length:
                rng.choice(kinds)()
        self.steps += [lambda: None] * 4 + [lambda: self.save()]

    def prologue(self):
        R, S = self.toy.R, self.toy.S
        R[0], R[1], R[15], S[0] = self.index, self.toy.thread(), 0, lanes.block_id(0)
        S[6] = S[7] = constant(-1)

    def save(self):
        R, S, P = self.toy.R, self.toy.S, self.toy.P
        for n in range(REGISTERS):
            row = self.saved_at + (self.index * REGISTERS + n).to(U64) * 12
            effects.store(Space.GLOBAL, row, [R[n], S[n], P[n % 2].to(U32)], 12)

    # Values.

    def word(self):
        rng, toy = self.rng, self.toy
        number = rng.randrange(REGISTERS)
        return rng.choice([toy.R[number], toy.R[number], toy.S[number], constant(rng.choice(EDGES))])

    def condition(self):
        rng, a, b = self.rng, self.word(), self.word()
        predicate = self.toy.P[rng.randrange(2)]
        mask = join(self.toy.S[3], self.toy.S[rng.choice([2, 4])])
        return rng.choice([a < b, a != b, predicate, ~predicate, self.index < 300, lanes.lanes_of(mask)])

    def ballot(self, condition):
        with effects.describing(self.rng.choice([TRUE, lanes.lanes_of(self.mask)])):
            return lanes.ballot(condition)

    def words(self):
        rng, a, b, c = self.rng, self.word(), self.word(), self.word()
        wide = rng.choice(
            [
                a.to(U64) * b.to(U64) + join(c, a),
                a.signed.to(I64).bits * b.to(U64) + join(c, a),
                (join(a, b) << c) + join(b, c),
                join(a, b) - join(c, a),
                self.ballot(self.condition()),
            ]
        )
        rounding = rng.choice([floats.Rounding.NEAREST, floats.Rounding.UP])
        return rng.choice(
            [
                [a, b],
                [a + b] * 2,
                [a & b, a | c],
                [a ^ b, (a << b) + c],
                [a * b + c, select(self.condition(), c, a + b)],
                [wide.low, wide.high],
                [wide.low],
                [lanes.shuffle(a, b), lanes.first(c)],
                [floats.add(self.toy.R[0].view(F32), b.view(F32), rounding).bits],
            ]
        )

    def address(self, size):
        """Mostly that of a row of elements. A few are outside."""
        rng = self.rng
        index = rng.choice([self.toy.thread(), self.word() & 127, self.toy.thread() + (self.word() & 3)])
        if rng.random() < 0.03:
            index = self.index * 2
        base = self.data_at + rng.choice([0, 0, 16])
        stride = rng.choice([size, size, 16])
        return base + rng.choice([index.to(U64), index.signed.to(I64).bits]) * stride

    # Steps.

    def add(self, action):
        """Adds a step that acts in all lanes or in some."""
        rng, condition = self.rng, self.condition()
        scopes = [nullcontext] * 4 + [effects.unguarded, effects.every_lane, lambda: when(condition)]
        scope = rng.choice(scopes)

        def step():
            with scope():
                action()

        if rng.random() < 0.6:
            step.guard = rng.choice([lanes.lanes_of(self.mask)] * 3 + [self.condition()])
        self.steps.append(step)

    def setting(self, values):
        """An action that puts what `values` gives into some registers."""
        files = [self.toy.R, self.toy.R, self.toy.S]
        targets = [(self.rng.choice(files), self.rng.randrange(REGISTERS)) for _ in range(4)]

        def action():
            for (file, number), value in zip(targets, values(), strict=False):
                file[number] = value

        return action

    def compute(self):
        words = self.words()
        self.add(self.setting(lambda: words))

    def compare(self):
        number, condition = self.rng.randrange(2), self.condition()
        self.add(lambda: self.toy.P.__setitem__(number, condition))

    def add_with_carry(self):
        R, S = self.toy.R, self.toy.S
        a, b, c, d = (self.word() for _ in range(4))
        low, high, carry = (
            self.rng.randrange(REGISTERS),
            self.rng.randrange(REGISTERS),
            self.ballot(a + b < a),
        )

        def add_low_words():
            R[low], S[3], S[4] = a + b, carry.low, carry.high

        def add_high_words():
            R[high] = c + d + lanes.lanes_of(join(S[3], S[4])).to(U32)

        self.steps += add_low_words, add_high_words

    def set_mask(self):
        S = self.toy.S
        mask = self.rng.choice([constant(-1, U64), self.ballot(self.condition()), join(S[1], S[2])])

        def step():
            S[6], S[7] = mask.low, mask.high

        self.steps.append(step)

    def load(self):
        size = self.rng.choice([2, 4, 4, 4, 8, 16])
        table = self.table_at + self.rng.choice([constant(16), self.word() & 48]).to(U64)
        space, address = self.rng.choice([(Space.GLOBAL, self.address(size))] * 2 + [(Space.CONSTANT, table)])
        self.add(self.setting(lambda: effects.load(space, address, size)))

    def store(self):
        size = self.rng.choice([2, 4, 4, 4, 8])
        address, words = self.address(size), [self.word() for _ in range(-(-size // 4))]
        self.add(lambda: effects.store(Space.GLOBAL, address, words, size))

    def synchronise(self):
        self.steps.append(self.rng.choice([effects.fence, effects.give_way]))

    def leave(self):
        """Skips some steps or ends, and sets a register as it does."""
        rng, words = self.rng, self.words()
        condition = self.condition() if self.toy.architecture.diverges else self.toy.S[1] < self.toy.S[2]
        target = self.toy.label(len(self.steps) + rng.randint(1, 4))
        move = rng.choice([lambda: effects.jump(target)] * 3 + [effects.end])
        write = self.setting(lambda: words)

        def step():
            write()
            with when(condition):
                move()

        self.steps.append(step)

    def loop(self):
        R, target = self.toy.R, self.toy.label(self.rng.randint(0, len(self.steps)))
        turns = self.rng.choice([3, 200])

        def step():
            R[15] += 1
            with when(R[15] < turns):
                effects.jump(target)

        self.steps.append(step)

    def outcome(self, **options):
        data, self.saved[:] = self.data.copy(), 0
        try:
            report = self.toy.run(*self.steps, blocks=BLOCKS, prologue=self.prologue, **options)
            end = [(count.instruction.address, count[3:]) for count in report.counts]
        except RunError as error:
            end = str(error)
        memory = self.data.tobytes(), self.saved.tobytes()
        self.data[:] = data
        return end, memory


def test_random_programs(either_toy, fuzz):
    for rng in fuzz(60):
        toy = type(either_toy)(either_toy.width)
        program = RandomProgram(toy, rng)
        options = {
            "threads": WARPS * toy.width - rng.choice([0, 0, 5]),
            "limit": rng.choice([200_000] * 5 + [rng.randrange(2000)]),
            "profiles": rng.random() < 0.1,
        }
        one_by_one = program.outcome(warm_up=NEVER, workers=1, **options)
        options |= {"workers": rng.choice([1, 3]), "vectors": rng.randrange(3)}
        assert program.outcome(warm_up=AT_ONCE, **options) == one_by_one


@pytest.mark.parametrize("warm_up", [AT_ONCE, NEVER])
def test_a_fault_is_at_its_own_instruction_and_thread(either_toy, warm_up):
    toy, R, out = either_toy, either_toy.R, np.zeros(1000, np.uint32)
    at = toy.pointer(out)

    def index():
        R[0] = lanes.block_id(0) * 64 + toy.thread()

    def store():
        effects.store(Space.GLOBAL, at + R[0].to(U64) * 4, [R[0]], 4)

    with pytest.raises(RunError) as caught:
        toy.run(index, store, index, blocks=20, threads=64, warm_up=warm_up)
    assert (caught.value.address, caught.value.block, caught.value.thread) == (16, (15, 0, 0), (40, 0, 0))
    assert out.tolist() == list(range(1000))


def test_a_read_only_view_of_an_output_is_no_constant(toy):
    counter = np.zeros(1, np.uint32)
    view = counter.view()
    view.flags.writeable = False
    source, target = toy.pointer(view), toy.pointer(counter)

    def count():
        effects.store(Space.GLOBAL, target, [effects.load(Space.GLOBAL, source, 4)[0] + 1], 4)

    toy.run(count, blocks=50, workers=1, warm_up=AT_ONCE)
    assert counter.tolist() == [50]


def test_a_jump_reads_the_register_that_it_overwrites(either_toy):
    toy, S, out = either_toy, either_toy.S, np.zeros(10, np.uint32)
    at = toy.pointer(out)

    def aim():
        S[0] = toy.label(4)

    def call():
        effects.jump(join(S[0] | S[1], 0))
        S[0] = toy.label(3)

    def clear():
        S[1] = 0

    def save():
        effects.store(Space.GLOBAL, at + lanes.block_id(0).to(U64) * 4, [S[0]], 4)

    def pause():
        aim()
        effects.fence()

    toy.run(pause, clear, call, effects.end, save, blocks=10, warm_up=AT_ONCE)
    assert out.tolist() == [toy.label(3)] * 10


@pytest.mark.parametrize("workers", [1, 4])
def test_the_limit_is_exact_after_an_atomic(toy, workers):
    """An atomic makes a worker wait for its turn, after which it knows how much of the limit is left."""
    at = toy.pointer(np.zeros(1, np.uint32))

    def start():
        toy.R[0] = 0

    def spin():
        toy.R[0] += 1
        with when(toy.R[0] < 1000):
            effects.jump(toy.label(2))

    def count():
        effects.atomic(Space.GLOBAL, at, U32, lambda old: old + 1)

    each = toy.run(start, count, spin).instructions
    for blocks in range(5, 12):
        with pytest.raises(RunError) as caught:
            toy.run(start, count, spin, blocks=12, limit=blocks * each + 500, workers=workers)
        assert (caught.value.kind, caught.value.block) == ("limit", (blocks, 0, 0))
