"""An NVIDIA GPU to launch on, through `cuda-bindings`, and the example source for it."""

import ctypes
from array import array
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "cuda"
#: A cubin runs on the later chips of its own major version.
SOURCES = {7: "sm_75", 8: "sm_80", 9: "sm_90", 10: "sm_100", 12: "sm_120"}


class Gpu:
    def __init__(self, driver):
        self.driver = driver
        device = self.call("cuDeviceGet", 0)
        self.call("cuCtxSetCurrent", self.call("cuDevicePrimaryCtxRetain", device))
        attribute = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
        self.major = self.call("cuDeviceGetAttribute", attribute, device)

    def call(self, name, *arguments):
        status, *results = getattr(self.driver, name)(*arguments)
        assert status == self.driver.CUresult.CUDA_SUCCESS, f"{name}: {status}"
        return results[0] if results else None

    def launch(self, image, kernel, *arguments):
        """Arguments are ctypes numbers and arrays. Each item of the last gets a thread; it is returned."""
        threads = len(arguments[-1])
        module = self.call("cuModuleLoadData", image)
        function = self.call("cuModuleGetFunction", module, kernel.encode())
        values, buffers = [], []
        for argument in arguments:
            if isinstance(argument, array):
                size = len(argument) * argument.itemsize
                buffers.append(self.call("cuMemAlloc", size))
                self.call("cuMemcpyHtoD", buffers[-1], argument, size)
            values.append(ctypes.c_uint64(int(buffers[-1])) if isinstance(argument, array) else argument)
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        self.call("cuLaunchKernel", function, 1, 1, 1, threads, 1, 1, 0, 0, ctypes.addressof(pointers), 0)
        self.call("cuCtxSynchronize")
        self.call("cuMemcpyDtoH", arguments[-1], buffers[-1], size)
        for buffer in buffers:
            self.call("cuMemFree", buffer)
        self.call("cuModuleUnload", module)
        return list(arguments[-1])


@pytest.fixture(scope="module")
def gpu():
    driver = pytest.importorskip("cuda.bindings.driver")
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError as error:
        pytest.skip(f"no NVIDIA driver: {error}")
    if status != driver.CUresult.CUDA_SUCCESS:
        pytest.skip(f"no NVIDIA GPU: {status}")
    return Gpu(driver)


@pytest.fixture(scope="module")
def source(gpu):
    if gpu.major not in SOURCES:
        pytest.skip(f"there is no example for compute capability {gpu.major}")
    return (EXAMPLES / f"kernels.{SOURCES[gpu.major]}.s").read_text()
