"""Debug information follows moved code, as LLVM's own reader of DWARF sees it."""

import re
import shutil
import subprocess

import pytest

from gpuasm.errors import AsmError

PROGRAM = """
static inline int mix(int a, int b) { int t = a * b; if (t > 9) t ^= a; return t + b; }
__attribute__((noinline)) int helper(int* p, int n) {
  volatile int sum = 0;
  for (int i = 0; i < n; i++) { int v = mix(p[i], i); sum += v; if (v & 1) p[i] = mix(v, n); }
  return sum;
}
int outer(int* p) { int a = helper(p, p[0]); return mix(a, helper(p, a)); }
"""
needs_llvm = pytest.mark.skipif(
    not (shutil.which("clang-22") and shutil.which("llvm-dwarfdump-22")), reason="needs clang-22 and llvm-22"
)


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def addresses(path):
    """The code addresses in entries, lists, line tables and frames, in order."""
    dump = run("llvm-dwarfdump-22", "--debug-info", "--debug-line", "--debug-aranges", path)
    pattern = r"_pc\s+\(0x(\w+)\)|\[0x(\w+), +0x(\w+)\)|^0x(\w{16}) +\d"
    found = [each for groups in re.findall(pattern, dump, re.M) for each in groups if each]
    frames = run("llvm-dwarfdump-22", "--debug-frame", "--eh-frame", path)
    found += [each for pair in re.findall(r"pc=(\w+)\.\.\.(\w+)", frames) for each in pair]
    return [int(each, 16) for each in found + re.findall(r"^  0x(\w+): CFA", frames, re.M)]


@needs_llvm
@pytest.mark.parametrize("step", [4, 1028])
@pytest.mark.parametrize(
    "flags", ["-gdwarf-2", "-gdwarf-4 -gdwarf-aranges", "-gdwarf-5", "-gdwarf-5 -gdwarf64"]
)
def test_every_address_follows(neutral, tmp_path, flags, step):
    before, after = tmp_path / "before.o", tmp_path / "after.o"
    (tmp_path / "a.c").write_text(PROGRAM)
    target = "--target=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-nogpulib"
    run("clang-22", *target, "-O2", "-c", *flags.split(), tmp_path / "a.c", "-o", before)
    text = neutral.print(before.read_bytes())
    assert neutral.build(text) == before.read_bytes()

    anchors = [int(each, 16) for each in re.findall(r"\.debug_anchor (\w+)", text)]
    moved = {0: 0} | {address: address + step * count for count, address in enumerate(anchors, 1)}
    after.write_bytes(
        neutral.build(text.replace("    .debug_anchor", f"    .zero {step}\n    .debug_anchor"))
    )
    assert len(anchors) > 20
    assert addresses(after) == [moved[address] for address in addresses(before)]


FRAMES = """\
.elf type=shared, names=.names
.section .text, flags=alloc|exec, address=0x1000
    .zero 8
    {first}
    .debug_anchor 0x1008
    .zero 8
    .debug_anchor 0x1010
.section {name}
    .long 12, -1
    .byte 1, 0, 4, 0x7c, 0, 0, 0, 0
    .long 22, 0
    .quad 0x1000, 16
    .byte 0x0a, 0x42
    .long 0
.section .names, type=strtab
"""


def test_a_frame_grows_when_an_advance_no_longer_fits(neutral):
    data = neutral.build(FRAMES.format(first=".zero 0x400", name=".debug_frame"))
    frame = bytes.fromhex(
        "1e000000 00000000 0010000000000000 1004000000000000 0a 030201 000000000000 00000000"
    )
    assert frame in data


def test_deleting_an_anchor_moves_its_address_to_the_next(neutral):
    source = FRAMES.format(first=".zero 4", name=".debug_frame").replace(".debug_anchor 0x1008", "")
    assert bytes.fromhex("1400000000000000 0a 45") in neutral.build(source)


def test_compressed_debug_information_is_refused_as_such(neutral):
    name = ".debug_frame, flags=0x800"
    text = neutral.print(neutral.build(FRAMES.format(first="", name=name)))
    assert neutral.build(text) == neutral.build(FRAMES.format(first="", name=name))
    with pytest.raises(AsmError, match=r"addresses in \.debug_frame cannot follow: it is compressed"):
        neutral.build(text.replace("    .debug_anchor", "    .zero 4\n    .debug_anchor"))


def test_unknown_debug_information_refuses_only_an_edit_that_moves_code(neutral):
    assert neutral.build(FRAMES.format(first="", name=".debug_future"))
    with pytest.raises(AsmError, match=r"addresses in \.debug_future cannot follow: its format is not known"):
        neutral.build(FRAMES.format(first=".zero 4", name=".debug_future"))
