"""The AMD checker against LLVM's code for random kernels: no error in it, and one once a no-op is shortened.

Shipped libraries hold next to no matrix instructions, so this is what tests their rules.
"""

import shutil
import subprocess

import pytest

import gpuasm
from gpuasm.amd import backend
from gpuasm.amd.hazards import check

LLC = shutil.which("llc-22")
pytestmark = pytest.mark.skipif(not LLC, reason="needs llc-22")

BITS = {"half": 16, "i16": 16, "float": 32, "i32": 32, "double": 64, "i64": 64}
#: Intrinsics, with the types of their result and arguments. `4xhalf` is a vector; the rest is literal text.
PLAIN = [
    "update.dpp.i32 i32 i32 i32 i32:273 i32:15 i32:15 i1:false",
    "readlane.i32 i32 i32 i32",
    "sin.f32 float float",
    "raw.buffer.load.i32 i32 4xi32:%buffer i32 i32 i32:0",
]
DOT = ["udot4 i32 i32 i32 i32 i1:false"]
SAMPLE = ["image.sample.1d.v4f32.f32 4xfloat i32:15 float 8xi32:%image 4xi32:%buffer i1:0 i32:0 i32:0"]


def mfma(*shapes):
    rows = (shape.split() for shape in shapes)
    return [
        f"mfma.{name} {total} {factor} {factor} {total} i32:0 i32:0 i32:0" for name, total, factor in rows
    ]


CDNA1 = DOT + mfma(
    *("f32.32x32x2f32 16xfloat float", "f32.16x16x4f32 4xfloat float", "f32.4x4x1f32 4xfloat float"),
    *("f32.32x32x4f16 32xfloat 4xhalf", "f32.32x32x8f16 16xfloat 4xhalf", "f32.16x16x16f16 4xfloat 4xhalf"),
    *("i32.16x16x4i8 16xi32 i32", "i32.4x4x4i8 4xi32 i32"),
)
CDNA2 = CDNA1 + mfma("f64.16x16x4f64 4xdouble double", "f64.4x4x4f64 double double")
CDNA3 = [*CDNA2, "smfmac.f32.16x16x32.f16 4xfloat 4xhalf 8xhalf 4xfloat i32 i32:0 i32:0"]
CDNA3 += mfma("f32.32x32x16.fp8.fp8 16xfloat i64")
CDNA4 = CDNA3 + mfma("f32.16x16x32.f16 4xfloat 8xhalf", "f32.32x32x16.f16 16xfloat 8xhalf")
CDNA4 += [
    f"mfma.scale.f32.{shape}.f8f6f4.v{size}i32.v4i32 {total} {size}xi32 4xi32 {total} "
    f"i32:{kind} i32:4 i32:0 i32 i32:0 i32:0"
    for shape, total in [("16x16x128", "4xfloat"), ("32x32x64", "16xfloat")]
    for size, kind in [(8, 0), (4, 4)]
]
TARGETS = {
    "gfx803": SAMPLE,
    "gfx900": SAMPLE,
    "gfx908": CDNA1,
    "gfx90a": CDNA2,
    "gfx942": CDNA3,
    "gfx950": CDNA4,
    "gfx1010": SAMPLE,
    "gfx1030": SAMPLE + DOT,
    "gfx1100": [*SAMPLE, "wmma.f32.16x16x16.f16 8xfloat 16xhalf 16xhalf 8xfloat"],
    "gfx1200": [*SAMPLE, "wmma.f32.16x16x16.f16 8xfloat 8xhalf 8xhalf 8xfloat"],
    "gfx1250": DOT,
}


def spelled(kind):
    count, _, element = kind.rpartition("x")
    return f"<{count} x {element}>" if count else element


def registers(kind):
    count, _, element = kind.rpartition("x")
    return int(count or 1) * BITS[element] // 32


class Kernel:
    """LLVM IR in which most operations use the results just before them."""

    def __init__(self, rng, intrinsics):
        self.rng, self.intrinsics, self.lines = rng, intrinsics, []
        #: The values so far, as vectors of i32, by their length.
        self.values = {1: [self.emit("bitcast i32 %lane to <1 x i32>")]}

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def operand(self, kind):
        kind, _, literal = kind.partition(":")
        if literal:
            return f"{spelled(kind)} {literal}"
        size = registers(kind)
        if size in self.values and (size == 1 or self.rng.random() < 0.7):
            value = self.rng.choice(self.values[size][-3:])
        else:
            value = "poison"
            for index in range(size):
                value = self.emit(f"insertelement <{size} x i32> {value}, {self.operand('i32')}, i32 {index}")
        return f"{spelled(kind)} " + self.emit(f"bitcast <{size} x i32> {value} to {spelled(kind)}")

    def keep(self, kind, text):
        size = registers(kind)
        value = self.emit(f"bitcast {spelled(kind)} {self.emit(text)} to <{size} x i32>")
        self.values.setdefault(size, []).append(value)
        if size > 1:
            element = self.emit(f"extractelement <{size} x i32> {value}, i32 {self.rng.randrange(size)}")
            self.keep("i32", f"bitcast i32 {element} to i32")

    def pointer(self, *spaces):
        space = self.rng.choice(spaces)
        kind = f"ptr addrspace({space})"
        return f"{kind} " + self.emit(f"getelementptr i32, {kind} %p{space}, {self.operand('i32')}")

    def operation(self):
        choice, kind = self.rng.randrange(8), self.rng.choice(["i32", "2xi32", "4xi32"])
        if choice == 0:
            self.keep(kind, f"load {spelled(kind)}, {self.pointer(0, 1, 3, 4)}, align 16")
        elif choice == 1:
            self.lines.append(f"store {self.operand(kind)}, {self.pointer(0, 1, 3)}, align 16")
        elif choice == 2:
            self.keep("float", f"fdiv {self.operand('float')}, {self.operand('float').split()[-1]}")
        elif choice == 3:
            half = self.emit(f"load i16, {self.pointer(1, 3)}")
            self.keep(
                "2xi16", f"insertelement {self.operand('2xi16')}, i16 {half}, i32 {self.rng.randrange(2)}"
            )
        else:
            name, result, *arguments = self.rng.choice(PLAIN if choice == 4 else self.intrinsics).split()
            listed = ", ".join(map(self.operand, arguments))
            self.keep(result, f"call {spelled(result)} @llvm.amdgcn.{name}({listed})")

    def text(self, name):
        """Loops whose lanes leave at different times, with straight code between."""
        for loop in range(3):
            for label in ("", f"br label %top{loop}\ntop{loop}:"):
                self.lines.append(label)
                for _ in range(self.rng.randrange(2, 7)):
                    self.operation()
            self.keep("i32", f"atomicrmw add {self.pointer(1, 3)}, {self.operand('i32')} monotonic")
            again = self.emit(f"icmp ult {self.operand('i32')}, 9")
            self.lines.append(f"br i1 {again}, label %top{loop}, label %end{loop}\nend{loop}:")
        for size, values in self.values.items():
            self.lines.append(f"store <{size} x i32> {values[-1]}, {self.pointer(1)}")
        pointers = ", ".join(f"ptr addrspace({space}) %p{space}" for space in (0, 1, 3, 4))
        head = f"define amdgpu_kernel void @{name}({pointers}, <4 x i32> %buffer, <8 x i32> %image) #0 {{"
        return "\n".join(
            [head, "%lane = call i32 @llvm.amdgcn.workitem.id.x()", *self.lines, "ret void\n}\n"]
        )


def compiled(arch, rng):
    source = "".join(Kernel(rng, TARGETS[arch]).text(f"k{number}") for number in range(12))
    source += 'attributes #0 = {"amdgpu-flat-work-group-size"="1,256"}'
    command = [LLC, "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-filetype=obj"]
    return subprocess.run(command, input=source.encode(), stdout=subprocess.PIPE, check=True).stdout


def is_missed_by_llvm(finding, graph):
    """Around an MFMA, LLVM 22 may leave less than the manuals ask, or miss the shortest of several paths."""
    if finding.kind != "wait-states" or "mfma" not in finding.producer + finding.consumer:
        return False
    joins = [graph.address_of(block.first) for block in graph.blocks if len(block.predecessors) > 1]
    first, last = finding.producer_address, finding.address
    return finding.severity == "warning" or first >= last or any(first < join <= last for join in joins)


@pytest.mark.parametrize("arch", TARGETS)
def test_compiler_output(arch, fuzz):
    noticed = []
    for rng in fuzz(1):
        for routine in backend.lift(compiled(arch, rng)).routines:
            findings = [each for each in check.findings([routine])[0] if not each.if_new]
            if findings:
                assert [f.message for f in findings if not is_missed_by_llvm(f, routine.graph)] == []
                continue
            for nop in gpuasm.ISA(arch).decode(routine.data):
                if nop.mnemonic == "s_nop" and nop.bytes[0]:
                    shorter = bytearray(routine.data)
                    shorter[nop.address] -= 1
                    (found,) = check.findings([routine.with_data(bytes(shorter))])
                    noticed.append(any(not each.if_new for each in found))
    assert noticed or arch.startswith("gfx1")
    # LLVM is sometimes more careful than the manuals, so not every no-op is needed.
    assert sum(noticed) >= 0.9 * len(noticed)
