"""The emulator and an NVIDIA GPU to launch on. Without a GPU, what needs one is skipped."""

from pathlib import Path
from typing import NamedTuple

import pytest

import gpuasm
from gpuasm.api import backend
from gpuasm.emulator import arguments
from gpuasm.host.cuda import Gpu

EXAMPLES = Path(__file__).parents[2] / "examples" / "cuda"
#: A cubin runs on the later chips of its own major version.
SOURCES = {"7": "sm_75", "8": "sm_80", "9": "sm_90", "10": "sm_100", "12": "sm_120"}


class Chip(NamedTuple):
    device: str
    processor: str

    def launch(self, image, kernel, *given):
        """`image` is a cubin or a fatbin. Each item of the last argument gets a thread; it is returned."""
        (module,), threads = gpuasm.load(image), len(given[-1])
        if self.device == "cpu":
            module.run(kernel, 1, threads, given)
            return list(given[-1])
        # The driver is given the fatbin itself, which `Module.run` would unpack.
        routine = next(each for each in backend.nvidia().lift(module.data).routines if each.name == kernel)
        with Gpu() as gpu:
            packed = arguments.pack(routine, given, gpu.place)
            values = [packed[each.offset : each.offset + each.size] for each in routine.parameters]
            gpu.launch(image, kernel, (1, 1, 1), (threads, 1, 1), 0, values)
        return list(given[-1])


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def chip(request):
    if request.param == "cpu":
        return Chip("cpu", "sm_86")
    try:
        return Chip("gpu", Gpu().processor)
    except gpuasm.LaunchError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def source(chip):
    major = chip.processor.removeprefix("sm_")[:-1]
    if major not in SOURCES:
        pytest.skip(f"there is no example for {chip.processor}")
    return (EXAMPLES / f"kernels.{SOURCES[major]}.s").read_text()
