"""Runs a few instructions in one wave, with no module around them; and compiles HIP where clang is."""

import shutil
import subprocess
from functools import cache

import numpy as np
import pytest

import gpuasm
from gpuasm.amd.semantics import machine
from gpuasm.amd.semantics.machine import EXEC, FILES, M0, SCC, VCC
from gpuasm.api import backend
from gpuasm.emulator import effects, lanes, running
from gpuasm.emulator.effects import Space
from gpuasm.emulator.launch import Launch, Placed, Region, Request, Semantics
from gpuasm.emulator.values import U32, U64, constant

#: Denormals are kept, NaNs clamp to 0, and IEEE mode is on, as compilers ask.
USUAL_MODE = 0x3F0
STATE, MEMORY, CODE = 1 << 32, 2 << 32, 3 << 32
REGISTERS = [(FILES[file], n) for file, count in (("v", 64), ("s", 16)) for n in range(count)]
REGISTERS += [(VCC, 0), (VCC, 1), (EXEC, 0), (EXEC, 1), (M0, 0)]
ROWS = {file.name(n): row for row, (file, n) in enumerate([*REGISTERS, (SCC, 0)])}


def _address(row):
    return constant(STATE + row * 256, U64) + (lanes.lane_id() * 4).to(U64)


@cache
def _prologue():
    with effects.describing() as body:
        for row, (file, n) in enumerate(REGISTERS):
            file[n] = effects.load(Space.GLOBAL, _address(row), 4)[0]
        SCC[0] = effects.load(Space.GLOBAL, _address(ROWS["scc"]), 4)[0] != 0
    return body


@cache
def _saving_at_the_end(codec):
    real = backend.amd().semantics(codec)

    def describe(instruction, mode):
        if instruction.mnemonic != "s_endpgm":
            return real.describe(instruction, mode)
        with effects.describing() as body:
            for row, value in enumerate([*(file[n] for file, n in REGISTERS), SCC[0].to(U32)]):
                effects.store(Space.GLOBAL, _address(row), [value], 4)
            effects.end()
        return body

    return Semantics(real.architecture, describe)


class Wave:
    """The registers. A value of 64 bits takes a register and the next, and one with rows several."""

    def __init__(self, width):
        self.width = width
        self.words = np.zeros((len(ROWS), 64), np.uint32)
        self["exec_lo"] = np.uint64(2**width - 1)

    def __setitem__(self, name, value):
        value = np.asarray(value, {int: np.int64, float: np.float32}.get(type(value)))
        if value.dtype == np.int64:
            value = value.astype(np.uint32)
        rows = np.broadcast_to(value, (len(value) if value.ndim == 2 else 1, self.width))
        bits = np.ascontiguousarray(rows).view(f"u{value.itemsize}").astype(np.uint64)
        if value.itemsize == 8:
            bits = np.stack([bits, bits >> np.uint64(32)], 1).reshape(-1, self.width)
        self.rows(name, len(bits))[:] = bits.astype(np.uint32)

    def rows(self, name, count):
        return self.words[ROWS[name] : ROWS[name] + count, : self.width]

    def __call__(self, name, type=np.uint32):
        """A vector register as an array, or a scalar one as a number."""
        size = np.dtype(type).itemsize
        low, high = self.words[ROWS[name] : ROWS[name] + 2, : self.width].astype(np.uint64)[[0, -1]]
        value = (low | high << np.uint64(32)).astype(f"u{size}").view(type)
        return value if name[1].isdigit() and name[0] == "v" else value[0].item()


@pytest.fixture(scope="session")
def wave():
    """`wave(arch, "line | line", v0=..., s1=...)` gives the `Wave` after it. `s14` points to `memory`."""

    def run(arch, code, *, width=None, mode=USUAL_MODE, memory=None, shared=0, **registers):
        width = width or (32 if arch.startswith("gfx1") else 64)
        features = f"+wavefrontsize{width}" + (",+real-true16" if arch.startswith(("gfx11", "gfx12")) else "")
        data = gpuasm.ISA(arch, features=features).asm(code.replace(" | ", "\n") + "\ns_endpgm")
        codec, state = backend.codec(arch, features), Wave(width)
        for name, value in {"s14": np.uint64(MEMORY), **registers}.items():
            state[name] = value
        regions = [Region("the registers", STATE, memoryview(state.words).cast("B"), True)]
        if memory is not None:
            regions.append(Region("the memory", MEMORY, memoryview(memory).cast("B"), True))
        launch = Launch(
            _saving_at_the_end(codec),
            [Placed(backend.amd().lift_code(codec, data, 0), CODE, data)],
            CODE,
            _prologue(),
            regions,
            shared=range(shared),
            local_size=64,
            shared_window=machine.SHARED_WINDOW,
            local_window=machine.LOCAL_WINDOW,
            mode=mode,
        )
        # These lines have no waits for their registers, so only memory is watched for hazards.
        options = running.Options(limit=10_000, checker=lambda routine, path: [])
        running.run(launch, Request((1, 1, 1), (width, 1, 1), 0, b""), [], options)
        return state

    return run


@pytest.fixture(scope="session")
def clang(tmp_path_factory):
    """`clang(source, arch, *flags)` is the module that HIP compiles to, without ROCm."""
    compiler = shutil.which("clang-22")
    if not compiler:
        pytest.skip("needs clang-22")

    def compiled(source, arch, *flags):
        folder = tmp_path_factory.mktemp("clang")
        (folder / "kernels.hip").write_text(source)
        command = [compiler, f"--offload-arch={arch}", "--cuda-device-only", "--no-gpu-bundle-output", "-O2"]
        command += ["-nogpuinc", "-nogpulib", *flags, "kernels.hip", "-o", "kernels.co"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return gpuasm.load(folder / "kernels.co")[0]

    return compiled
