"""Kernels of our own in which ptxas has nothing to do but wait for one matrix multiply.

Libraries hide such a wait behind other work, so their code seldom shows how long it is.
"""

import subprocess
import tempfile
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from gpuasm.nvidia.binary.lift import Cubin
from gpuasm.nvidia.isa import targets
from gpuasm.program.routine import Routine
from gpuasm.solver.cache import OracleError

#: A warp holds this many bits of a matrix in each register.
_WARP_BITS = 32 * 32
_COLUMNS = 8
_TYPE_BITS = {"f64": 64, "f32": 32, "s32": 32, "tf32": 32, "f16": 16, "bf16": 16, "s8": 8, "e4m3": 8, "s4": 4}
#: The SM numbers on which a multiply is one instruction. On others ptxas refuses it, or emulates it.
_FROM_TURING, _FROM_AMPERE = range(75, 1000), range(80, 1000)
_BEFORE_HOPPER, _AMPERE_AND_ADA = range(75, 90), range(80, 90)
_WITH_FP8 = (89, 120, 121)


class Multiply(NamedTuple):
    """PTX's `mma` of a `rows` by `depth` matrix of `source` elements."""

    processors: Container[int]
    rows: int
    depth: int
    source: str
    result: str
    sparse: bool = False

    @property
    def result_registers(self) -> int:
        return _registers(self.rows * _COLUMNS, self.result)

    def line(self, result: str, left: str, right: str, addend: str) -> str:
        """Each argument names an array of registers."""
        counts = (
            self.result_registers,
            _registers(self.rows * self.depth // (2 if self.sparse else 1), self.source),
            _registers(self.depth * _COLUMNS, self.source),
            self.result_registers,
        )
        operands, joins, splits = list[str](), list[str](), list[str]()
        for array, count in zip((result, left, right, addend), counts, strict=True):
            registers = [f"{array}{number}" for number in range(count)]
            if self.source == "f64":  # each is a pair of registers
                pairs = {
                    f"{array}w{at // 2}": f"{{{array}{at}, {array}{at + 1}}}" for at in range(0, count, 2)
                }
                registers = list(pairs)
                joins += [f"mov.b64 {whole}, {halves};" for whole, halves in pairs.items() if operands]
                splits += [f"mov.b64 {halves}, {whole};" for whole, halves in pairs.items() if not operands]
            operands.append("{" + ", ".join(registers) + "}")
        name = "mma.sp::ordered_metadata" if self.sparse else "mma"
        shape = f"m{self.rows}n{_COLUMNS}k{self.depth}"
        types = f"{self.result}.{self.source}.{self.source}.{self.result}"
        metadata = ["x", "0"] if self.sparse else []
        multiply = f"{name}.sync.aligned.{shape}.row.col.{types} {', '.join(operands + metadata)};"
        return "\n".join([*joins, multiply, *splits])


#: Each of these also has a sparse form, and one of twice the depth.
_SPARSE_TOO = (
    Multiply(_FROM_AMPERE, 16, 16, "f16", "f16"),
    Multiply(_FROM_AMPERE, 16, 16, "f16", "f32"),
    Multiply(_FROM_AMPERE, 16, 16, "bf16", "f32"),
    Multiply(_FROM_AMPERE, 16, 8, "tf32", "f32"),
    Multiply(_FROM_AMPERE, 16, 32, "s8", "s32"),
    Multiply(_AMPERE_AND_ADA, 16, 64, "s4", "s32"),
)
MULTIPLIES = (
    Multiply(_FROM_TURING, 16, 8, "f16", "f16"),
    Multiply(_FROM_TURING, 16, 8, "f16", "f32"),
    Multiply(_BEFORE_HOPPER, 8, 16, "s8", "s32"),
    Multiply(_BEFORE_HOPPER, 8, 32, "s4", "s32"),
    Multiply(_FROM_AMPERE, 16, 8, "bf16", "f32"),
    Multiply(_FROM_AMPERE, 16, 4, "tf32", "f32"),
    Multiply(_FROM_AMPERE, 16, 16, "s8", "s32"),
    Multiply(_AMPERE_AND_ADA, 16, 32, "s4", "s32"),
    Multiply(_FROM_AMPERE, 8, 4, "f64", "f64"),
    *_SPARSE_TOO,
    *(each._replace(depth=each.depth * times, sparse=True) for each in _SPARSE_TOO for times in (1, 2)),
    *(Multiply(_WITH_FP8, 16, depth, "e4m3", result) for depth in (16, 32) for result in ("f16", "f32")),
    Multiply(_WITH_FP8, 16, 64, "e4m3", "f32", sparse=True),
)
#: Readers of one register of the result, `{0}`: one for each pipeline. Each leaves its own result in `x`.
_READERS = (
    "add.f32 x, {0}, x;",
    "fma.rn.f32 x, {0}, x, x;",
    "mul.lo.s32 x, {0}, x;",
    "xor.b32 x, {0}, x;",
    "add.f16x2 x, {0}, x;",
    "mov.b32 x, {0};",
)


def compiled(ptxas: Path, processor: str) -> list[Routine]:
    """The probes for a processor; none if this ptxas does not know it."""
    if f"'{processor}'" not in _run(ptxas, "--help"):
        return []
    with tempfile.TemporaryDirectory() as folder:
        text, module = Path(folder, "probes.ptx"), Path(folder, "probes.cubin")
        text.write_text(source(processor), encoding="utf-8")
        _run(ptxas, f"-arch={processor}", str(text), "-o", str(module))
        return list(Cubin(module.read_bytes()).routines)


def source(processor: str) -> str:
    """A PTX module with a kernel for each multiply that the processor has and each use of its result."""
    number = int(targets.canonical(processor).removeprefix("sm_"))
    bodies = [body for each in MULTIPLIES if number in each.processors for body in _bodies(each)]
    kernels = [_kernel(f"probe{at}", body) for at, body in enumerate(bodies)]
    return "\n".join([".version 9.0", f".target {processor}", ".address_size 64", *kernels])


def _bodies(multiply: Multiply) -> Iterator[list[str]]:
    first = multiply.line("d", "a", "b", "c")
    for register in ("d0", f"d{multiply.result_registers - 1}"):
        yield from ([first, reader.format(register)] for reader in _READERS)
    # Two that do not depend on each other show the shortest stall.
    yield [first, multiply.line("c", "b", "a", "c"), "xor.b32 x, c0, d0;"]
    yield [first, multiply.line("c", "a", "b", "d"), "mov.b32 x, c0;"]
    copies = [f"mov.b32 a{number}, d{number};" for number in range(multiply.result_registers)]
    yield [first, *copies, multiply.line("c", "a", "b", "c"), "mov.b32 x, c0;"]


def _kernel(name: str, body: list[str]) -> str:
    """All operands are loaded, so that the compiler can fold nothing."""
    loads = [
        f"ld.global.v4.b32 {{{array}0, {array}1, {array}2, {array}3}}, [p+{16 * at}];"
        for at, array in enumerate("abc")
    ]
    lines = [
        ".reg .b32 a<4>, b<4>, c<4>, d<4>, x;",
        ".reg .b64 p, aw<2>, bw<2>, cw<2>, dw<2>;",
        "ld.param.b64 p, [data];",
        "ld.global.b32 x, [p+48];",
        *loads,
        *body,
        "st.global.b32 [p], x;",
        "ret;",
    ]
    return "\n".join([f".visible .entry {name}(.param .b64 data) {{", *lines, "}"])


def _registers(elements: int, element_type: str) -> int:
    return elements * _TYPE_BITS[element_type] // _WARP_BITS


def _run(ptxas: Path, *arguments: str) -> str:
    result = subprocess.run([ptxas.absolute(), *arguments], capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise OracleError(f"{ptxas} failed; it must be from CUDA 13 or later:\n{result.stderr.strip()}")
    return result.stdout
