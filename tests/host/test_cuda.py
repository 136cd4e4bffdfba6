"""`device="gpu"`, against a driver that only records what it is given."""

import ctypes
import struct
import sys
from array import array
from pathlib import Path
from types import SimpleNamespace

import pytest

import gpuasm

EXAMPLE = Path(__file__).parents[2] / "examples" / "cuda" / "kernels.sm_90.s"


class Driver:
    CUfunction_attribute = SimpleNamespace(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES=8)

    def __init__(self):
        self.memory, self.launches = {}, []

    def __getattr__(self, name):
        if not name.startswith("cu"):
            raise AttributeError(name)
        return lambda *arguments: (0,) if name == "cuCtxSynchronize" else (0, 1)

    def cuMemAlloc(self, size):
        address = 0x1000 * (len(self.memory) + 1)
        self.memory[address] = bytearray(size)
        return 0, address

    def cuMemFree(self, address):
        del self.memory[address]

    def cuMemcpyHtoD(self, address, data, size):
        self.memory[address][:size] = data
        return (0,)

    def cuMemcpyDtoH(self, data, address, size):
        data[:size] = self.memory[address]
        return (0,)

    def cuLaunchKernel(self, function, *rest):
        *shape, _, pointers, _ = rest
        places = (ctypes.c_void_p * 4).from_address(pointers)
        packed = b"".join(map(ctypes.string_at, places, (4, 4, 8, 8)))
        count, factor, x, y = struct.unpack("<ifQQ", packed)
        self.launches.append((shape, count, factor))
        self.memory[y][:] = self.memory[x]
        return (0,)


def test_the_driver_gets_the_same_launch(monkeypatch):
    driver, y = Driver(), array("f", [0, 0])
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", driver)
    gpuasm.build(EXAMPLE).run("saxpy", (2, 3), 32, [-2, 1.5, array("f", [4, 5]), y], 64, device="gpu")
    assert driver.launches == [([2, 3, 1, 32, 1, 1, 64], -2, 1.5)]
    assert (list(y), driver.memory) == ([4, 5], {})


def test_without_the_bindings_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(gpuasm.LaunchError, match="pip install cuda-bindings"):
        gpuasm.build(EXAMPLE).run("saxpy", 1, 1, [0, 0.0, 0, 0], device="gpu")
