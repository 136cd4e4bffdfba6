"""Source lines are read as the vendors' tools read them, and stay with their instructions through edits."""

import json
import random
import shutil
import subprocess

import pytest

import gpuasm
from gpuasm import Location
from gpuasm.elf.reader import Elf
from tests import commands

PROGRAM = """\
#define INLINE __attribute__((device, always_inline)) static inline
INLINE float inner(float a, float b) {
  return a * b + 3;
}
INLINE float outer(float* p) {
  float t = inner(p[0], p[9]);
  return t / inner(t, p[7]);
}
extern "C" __attribute__((global)) void first(float* p, int n) {
  for (int k = 0; k < n; k++)
    p[k * 64] = outer(p + k);
}
extern "C" __attribute__((global)) void second(float* p) {
  p[1] = outer(p);
}
"""
HIP = (
    "clang-22 -x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -O2 --offload-arch=gfx942"
)
COMMANDS = {
    "dwarf 5": f"{HIP} -g",
    "dwarf 4": f"{HIP} -gdwarf-4",
    "ptxas": "nvcc -cubin -arch=sm_86 -lineinfo",
}

ASSEMBLY = """\
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
.file 1 "/src" "a.c"
.type f, @function
f:
.loc 1 10 4
    s_mov_b32 s0, 1
    s_mov_b32 s1, 2
.loc 1 0
    s_mov_b32 s2, 3
.loc 1 30
    s_mov_b32 s3, 4
    s_endpgm
.size f, . - f
"""


@pytest.fixture(scope="module", params=COMMANDS)
def compiled(request, tmp_path_factory):
    command = COMMANDS[request.param].split()
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    folder = tmp_path_factory.mktemp("lines")
    (folder / "k.cu").write_text(PROGRAM)
    subprocess.run([*command, "k.cu", "-o", "k.bin"], cwd=folder, check=True, capture_output=True)
    return folder / "k.bin"


def numbers(location):
    return (location.line, *numbers(location.inlined_at)) if location else ()


def is_branch(line):
    return any(isinstance(operand, gpuasm.BranchTarget) for operand in line.instruction.operands)


def described(function, depth=None):
    """Each line's text and source lines. A branch's distance may change."""
    return [
        (
            line.instruction.mnemonic if is_branch(line) else line.instruction.text,
            numbers(line.location)[:depth],
        )
        for line in function.lines
    ]


def test_inlined_code_has_the_lines_of_its_calls(compiled):
    program = gpuasm.load(compiled)[0].program()
    assert {(3, 6, 11), (3, 7, 11), (11,)} <= {numbers(line.location) for line in program["first"].lines}
    assert {(3, 6, 14), (7, 14)} <= {numbers(line.location) for line in program["second"].lines}
    assert program["first"].lines[0].location.file == str(compiled.with_name("k.cu"))


@pytest.mark.parametrize("seed", range(3))
def test_moved_lines_keep_their_source_lines(compiled, seed):
    rng, module = random.Random(seed), gpuasm.load(compiled)[0]
    program = module.program()
    kernel = program["first"]
    for _ in range(6):
        lines = rng.choice([block.lines[:-1] for block in kernel.blocks if len(block.lines) > 5])
        line, other = rng.sample(
            [each for each in lines if not each.instruction.mnemonic.startswith("MOV")], 2
        )
        kernel.move(line, before=other)
    depth = None if module.kind == "cubin" else 1  # the ranges of inlined calls stay where they were
    built = program.build(check=False).program()
    for function in program:
        expected = described(function, depth)
        assert described(built[function.name], depth)[: len(expected)] == expected


def moved(text, line, before):
    line, before = f"    s_mov_b32 {line}\n", f"    s_mov_b32 {before}\n"
    return text.replace(line, "").replace(before, line + before)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: moved(text, "s3, 4", before="s0, 1"),
        lambda text: moved(text, "s0, 1", before="s3, 4"),
        lambda text: moved(moved(text, "s2, 3", before="s1, 2"), "s3, 4", before="s1, 2"),
    ],
)
def test_lines_that_are_reordered_in_source_keep_their_source_lines(edit):
    module = gpuasm.build(ASSEMBLY)
    before = described(module.program()["f"])
    after = described(gpuasm.build(edit(module.disasm())).program()["f"])
    assert after != before
    assert sorted(after) == sorted(before)


def test_a_line_that_moves_with_its_anchor_may_change_too():
    module = gpuasm.build(ASSEMBLY)
    lines = module.disasm().splitlines(keepends=True)
    at = lines.index("    s_mov_b32 s3, 4\n")
    anchor = lines.pop(at - 1)
    lines.remove("    s_mov_b32 s3, 4\n")
    lines.insert(lines.index("    s_mov_b32 s1, 2\n"), f"{anchor}s_mov_b32 s3, 5\n")
    found = dict(described(gpuasm.build("".join(lines)).program()["f"]))
    assert (found["s_mov_b32 s3, 5"], found["s_mov_b32 s1, 2"], found["s_endpgm"]) == ((30,), (10,), (30,))


def test_line_0_is_no_location():
    locations = [line.location for line in gpuasm.build(ASSEMBLY).program()["f"].lines]
    assert locations[1:4] == [Location("/src/a.c", 10, 4), None, Location("/src/a.c", 30)]


def dis(*flags):
    return commands.invoke(["dis", "-", *flags], input=gpuasm.build(ASSEMBLY).data).stdout


@pytest.mark.parametrize("style", ["exact", "vendor", "llvm"])
def test_dis_shows_each_change_of_line(style):
    lines = [line for line in dis("--lines", "--style", style).splitlines() if "s_mov_b32" in line]
    assert [line.rpartition("  // ")[2] for line in lines[2:]] == ["no source line", "/src/a.c:30"]
    assert ["a.c:10" in line for line in lines[:2]] == [True, False]


def test_json_has_locations():
    first, _, third, *_ = json.loads(dis("--json"))
    assert first["location"] == {"file": "/src/a.c", "line": 10, "column": 4, "inlined_at": None}
    assert third["location"] is None


def test_damaged_debug_information_is_a_format_error(compiled):
    rng, data = random.Random(0), compiled.read_bytes()
    sections = [each for each in Elf(data).sections if each.name.startswith(".debug_") and each.size]
    refused = 0
    for _ in range(100):
        damaged, section = bytearray(data), rng.choice(sections)
        damaged[section.offset + rng.randrange(min(section.size, 80))] = rng.randrange(256)
        try:
            gpuasm.load(damaged)[0].program()["first"].lines[3].location  # noqa: B018
        except gpuasm.FormatError:
            refused += 1
    assert refused
