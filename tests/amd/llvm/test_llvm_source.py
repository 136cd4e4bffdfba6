"""The llvm style builds, and each address in it reaches what the original's did."""

import shutil
import subprocess

import pytest

import gpuasm
from gpuasm.amd.binary.lift import LiftedCodeObject
from gpuasm.amd.llvm.object import write
from gpuasm.amd.llvm.program import Options, Program

PROGRAM = """
#define D __attribute__((device))
#define G __attribute__((global))
#define N __attribute__((noinline))
static D const float table[8] = {1, 2, 3, 4, 5, 6, 7, 9};
D const char* names[] = {"alpha", "a longer string"};
D int vcc[2] = {5, 6};
__attribute__((shared)) float lds[64];
extern "C" G void taken(float* p) { p[0] = p[1] + 1; }
extern "C" G void other(float* p) { p[0] = p[1] / p[2]; }
static D N float first(float x, int i) { return x * table[i & 7] + lds[i]; }
template <class T> D N T second(T x, int i) { return x / vcc[i]; }
D void* kernels[] = {(void*)taken};
extern "C" G void chosen(float* p, int i) {
  p[0] = first(p[1], i) + second(p[2], i) + "hello"[i] + *names[i];
}
"""
needs_clang = pytest.mark.skipif(
    not shutil.which("clang-22") or not shutil.which("ld.lld-22"), reason="needs clang"
)


def run(folder, line):
    subprocess.run(line.split(), cwd=folder, check=True, timeout=60)
    return (folder / line.split()[-1]).read_bytes()


def reached(data):
    """The first bytes of the code and constants that `chosen` and the functions compute the address of."""
    module, found = LiftedCodeObject(data), []
    for routine in (each for each in module.routines if not each.is_kernel or each.name == "chosen"):
        for index, offset in map(routine.destination, routine.references):
            found.append(bytes(module.contents(index)[offset : offset + 6]))
    return sorted(found)


@needs_clang
@pytest.mark.parametrize(
    ("arch", "flags"),
    [("gfx803", "-O2"), ("gfx942", "-O2 -ffunction-sections -fdata-sections"), ("gfx1250", "-O0")],
)
def test_clang_builds_one_kernel_of_its_own_output(tmp_path, arch, flags):
    (tmp_path / "a.hip").write_text(PROGRAM)
    device = "--offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -S -Xclang -emit-obj"
    unlinked = run(tmp_path, f"clang-22 --offload-arch={arch} {device} {flags} a.hip -o a.o")
    linked, stripped = (run(tmp_path, f"ld.lld-22 -shared {strip} a.o -o a.co") for strip in ("", "-s"))
    for data in unlinked, linked, stripped:
        (tmp_path / "kernel.s").write_text(text := gpuasm.load(data)[0].disasm("llvm", "chosen"))
        again = run(tmp_path, text.partition("\n")[0].replace("// clang", "clang-22"))
        assert [kernel.name for kernel in gpuasm.load(again)[0].kernels] == ["taken", "chosen"]
        assert reached(again) == reached(linked)


def llvm_style(lines):
    return gpuasm.load(write(Program(lines.encode(), "a.s", Options("gfx900")).object()))[0].disasm("llvm")


@pytest.mark.parametrize(
    "line",
    [
        '.section .rodata.cst4, "aM", @progbits, 4',
        '.section .rodata.str1.1, "aMS", @progbits, 1',
        ".comm x, 8, 4",
        ".amdgpu_lds x, 32, 16",
    ],
)
def test_an_object_keeps_what_it_asks_of_the_linker(line):
    assert line in llvm_style(f"s_mov_b32 s0, x@abs32@lo\n{line}\n.long 1")


def test_an_object_that_needs_another_is_not_linked():
    assert llvm_style("s_mov_b32 s0, x@abs32@lo").partition("\n")[0].endswith(" -c kernel.s -o kernel.o")
