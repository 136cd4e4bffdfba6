"""A toy machine, whose instructions are Python functions, for testing the emulator without a vendor."""

import numpy as np
import pytest

from gpuasm.api import backend
from gpuasm.emulator import effects, lanes, running
from gpuasm.emulator.arguments import Buffers
from gpuasm.emulator.effects import File, Space
from gpuasm.emulator.frame import Architecture
from gpuasm.emulator.launch import Launch, Placed, Request, Semantics
from gpuasm.emulator.values import BOOL, F32, TRUE, U64, constant, join

#: `MOV R0, 0x0`, which only gives each step a word of its own.
_WORD = 0x000FE20000000F00_0000000000007802


class Toy:
    R, S, P = File("R", 16), File("S", 8, uniform=True), File("P", 2, BOOL)
    START, SIZE = 0x1000, 16

    def __init__(self, width=32):
        self.width = width
        self.architecture = Architecture(
            width, [self.S, self.P, self.R], diverges=width == 32, nans={F32: 0x7FFFFFFF}
        )
        self.buffers = Buffers()

    def pointer(self, array):
        return constant(self.buffers.place("the array", memoryview(array).cast("B")), U64)

    def thread(self):
        return lanes.warp_id() * self.width + lanes.lane_id()

    def label(self, index):
        return self.START + self.SIZE * index

    def run(self, *steps, blocks=1, threads=None, shared=0, local=0, cluster=1, prologue=None, **options):
        """Each step describes one instruction, and may take the mode. The last is followed by an exit.

        A step's attribute `guard`, if it has one, is the condition that lets it run.
        """
        steps = [*steps, effects.end]
        with effects.describing() as first:
            if prologue:
                prologue()

        def describe(instruction, mode):
            step = steps[instruction.address // self.SIZE]
            with effects.describing(getattr(step, "guard", TRUE)) as body:
                step(*[mode][: step.__code__.co_argcount])
            return body

        code = b"".join((_WORD | n << 32).to_bytes(self.SIZE, "little") for n in range(len(steps)))
        routine = backend.nvidia().lift_code(backend.codec("sm_86"), code, 0)
        launch = Launch(
            Semantics(self.architecture, describe),
            [Placed(routine, self.START, code)],
            entry=self.START,
            prologue=first,
            regions=[],
            shared=range(shared),
            local_size=local,
            shared_window=1 << 40,
            local_window=2 << 40,
            cluster=(cluster, 1, 1),
        )
        request = Request((blocks, 1, 1), (threads or self.width, 1, 1), 0, b"")
        return running.run(launch, request, self.buffers.regions, running.Options(**options))

    def compute(self, function, result, *inputs, **options):
        """Applies `function` to the bits of the arrays' elements, which must fill whole warps."""
        out = np.zeros(len(inputs[0]), result)
        *pointers, target = (self.pointer(array) for array in (*inputs, out))

        def step():
            index = (lanes.block_id(0) * self.width + lanes.lane_id()).to(U64)
            loaded = [
                effects.load(Space.GLOBAL, at + index * a.itemsize, a.itemsize)
                for at, a in zip(pointers, inputs, strict=True)
            ]
            value = function(*(join(*words) if len(words) == 2 else words[0] for words in loaded))
            words = [value.low, value.high] if out.itemsize == 8 else [value.bits]
            effects.store(Space.GLOBAL, target + index * out.itemsize, words, out.itemsize)

        self.run(step, blocks=len(out) // self.width, **options)
        return out


@pytest.fixture
def toy():
    return Toy()


@pytest.fixture(params=[32, 64])
def either_toy(request):
    return Toy(request.param)
