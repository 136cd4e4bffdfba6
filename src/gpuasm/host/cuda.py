"""Launches a kernel on the first NVIDIA GPU, through `cuda-bindings`."""

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from gpuasm.errors import Error, LaunchError

_TENSOR_MAP_BYTES = 128


class Gpu(ExitStack):
    """A context that frees what was put on the GPU. Raises `LaunchError` if there is none."""

    def __init__(self) -> None:
        super().__init__()
        self._buffers: list[tuple[Any, memoryview]] = []
        try:
            self._driver = import_module("cuda.bindings.driver")
            self._call("cuInit", 0)
        except ImportError:
            raise LaunchError("running on a GPU needs `pip install cuda-bindings`") from None
        except (RuntimeError, OSError, LaunchError) as error:
            raise LaunchError(f"there is no NVIDIA GPU to run on: {error}") from None
        self._device = self._call("cuDeviceGet", 0)
        # The context is kept, because making one takes far longer than most kernels.
        self._call("cuCtxSetCurrent", self._call("cuDevicePrimaryCtxRetain", self._device))

    @property
    def processor(self) -> str:
        """Such as `sm_86`."""
        names = self._driver.CUdevice_attribute
        parts = (
            names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
        major, minor = (self._call("cuDeviceGetAttribute", part, self._device) for part in parts)
        return f"sm_{major}{minor}"

    def place(self, name: str, data: memoryview) -> int:
        """Copies a buffer to the GPU, and gives its address there."""
        address = self._call("cuMemAlloc", max(len(data), 1))
        self.callback(self._driver.cuMemFree, address)
        if data:
            self._call("cuMemcpyHtoD", address, data, len(data))
        self._buffers.append((address, data))
        return int(address)

    def tensor_map(
        self, data_type: int, address: int, shape: Sequence[Sequence[int]], choices: Sequence[int]
    ) -> bytes:
        """Calls `cuTensorMapEncodeTiled`. `shape` has its four arrays, and `choices` what follows them."""
        driver = self._driver
        widths = driver.cuuint64_t, driver.cuuint64_t, driver.cuuint32_t, driver.cuuint32_t
        arrays = [list(map(width, numbers)) for width, numbers in zip(widths, shape, strict=True)]
        kinds = "Interleave", "Swizzle", "L2promotion", "FloatOOBfill"
        chosen = [getattr(driver, f"CUtensorMap{kind}")(n) for kind, n in zip(kinds, choices, strict=True)]
        type = driver.CUtensorMapDataType(data_type)
        made = self._call("cuTensorMapEncodeTiled", type, len(shape[0]), address, *arrays, *chosen)
        return ctypes.string_at(made.getPtr(), _TENSOR_MAP_BYTES)

    def launch(
        self,
        image: bytes,
        kernel: str,
        grid: Sequence[int],
        block: Sequence[int],
        shared: int,
        values: Sequence[bytes],
    ) -> None:
        """Runs a kernel of a cubin or a fatbin to its end, and copies the writable buffers back."""
        module = self._call("cuModuleLoadData", image)
        self.callback(self._driver.cuModuleUnload, module)
        function = self._call("cuModuleGetFunction", module, kernel.encode(errors="surrogateescape"))
        if shared:
            most = self._driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._call("cuFuncSetAttribute", function, most, shared)
        kept = [ctypes.create_string_buffer(value) for value in values]
        pointers = (ctypes.c_void_p * len(kept))(*map(ctypes.addressof, kept))
        self._call("cuLaunchKernel", function, *grid, *block, shared, 0, ctypes.addressof(pointers), 0)
        (status,) = self._driver.cuCtxSynchronize()
        if status:
            raise Error(f"the GPU stopped with {status.name}; a run on the emulator may tell where")
        for address, data in self._buffers:
            if data and not data.readonly:
                self._call("cuMemcpyDtoH", data, address, len(data))

    def _call(self, name: str, *arguments: object) -> Any:
        status, *results = getattr(self._driver, name)(*arguments)
        if status:
            raise LaunchError(f"{name} failed with {status.name}")
        return results[0] if results else None
