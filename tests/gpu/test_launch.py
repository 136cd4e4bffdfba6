"""Runs the example kernels, edited and not, on the emulator and on any NVIDIA GPU."""

import re
import struct
import subprocess
import sys
from array import array
from pathlib import Path

import pytest

import gpuasm

EXAMPLES = Path(__file__).parents[2] / "examples" / "cuda"
NOP = "    [B------:R-:W-:-:S01] NOP ;\n"
THREADS = 32


def with_no_ops(source):
    """A no-op after every instruction. It would come between a `.reuse` and its user, so those go."""
    return re.sub(r"(?m)^\s*\[B.*\n", lambda line: line[0].replace(".reuse", "") + NOP, source)


def subtracting(source):
    """saxpy as `y = a * x - y`."""
    edited, count = re.subn(r"(FFMA .*, )(R\d+) ;", r"\1-\2 ;", source)
    assert count == 1
    return edited


def as_fatbin(cubin, arch):
    """Byte for byte what `fatbinary --64 --compress=false` makes of one cubin."""
    cubin += bytes(-len(cubin) % 8)
    entry = struct.pack("<HHIQ8xHHI8xQ16x", 2, 0x101, 64, len(cubin), 8, 1, int(arch[3:]), 0x11) + cubin
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry


def replaced_in_fatbin(source, folder):
    original, edited = gpuasm.build(source), gpuasm.build(subtracting(source), warn=lambda _: None)
    fatbin, patched = folder / "kernels.fatbin", folder / "patched.fatbin"
    fatbin.write_bytes(as_fatbin(original.data, original.arch))
    module = folder / next(iter(gpuasm.load(fatbin))).name
    module.write_bytes(edited.data)
    subprocess.run([sys.executable, "-m", "gpuasm", "replace", fatbin, module, "-o", patched], check=True)
    return patched.read_bytes()


def saxpy(chip, image):
    x, y = array("f", range(THREADS)), array("f", [10] * THREADS)
    return chip.launch(image, "saxpy", THREADS - 1, 3.0, x, y)


def step(v):
    return 3 * v + 1 if v & 1 else v // 2


@pytest.mark.filterwarnings("ignore::gpuasm.AsmWarning")
@pytest.mark.parametrize("edit", [str, with_no_ops], ids=["unchanged", "no-ops"])
def test_the_kernels_compute_what_they_did(chip, source, edit):
    image, values = gpuasm.build(edit(source)).data, range(THREADS)
    assert saxpy(chip, image) == [3 * x + 10 for x in values[:-1]] + [10]
    assert chip.launch(image, "collatz", array("i", values)) == [step(step(v)) for v in values]
    results = chip.launch(image, "dispatch", array("i", [v % 3 for v in values]), array("i", values))
    assert results == [(v + 1, v * v, v.bit_count())[v % 3] for v in values]


@pytest.mark.filterwarnings("ignore::gpuasm.AsmWarning")
def test_an_edit_changes_the_result_as_predicted(chip, source):
    assert saxpy(chip, gpuasm.build(subtracting(source)).data)[:-1] == [
        3 * x - 10 for x in range(THREADS - 1)
    ]


def test_a_module_replaced_in_a_fatbin_runs(chip, source, tmp_path):
    assert saxpy(chip, replaced_in_fatbin(source, tmp_path))[:-1] == [3 * x - 10 for x in range(THREADS - 1)]


@pytest.mark.filterwarnings("ignore::gpuasm.AsmWarning")
@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.s")), ids=lambda path: path.stem)
def test_what_would_be_launched_builds_without_a_gpu(path, tmp_path):
    source = path.read_text()
    sizes = [sum(k.code_size for k in gpuasm.build(text).kernels) for text in (source, with_no_ops(source))]
    assert sizes[0] < sizes[1]
    (module,) = gpuasm.load(replaced_in_fatbin(source, tmp_path))
    assert re.search(r"FFMA .*, -R\d+ ;", module.disasm())
