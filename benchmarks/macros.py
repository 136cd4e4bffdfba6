"""Times `gpuasm mc` beside llvm-mc on macro-heavy source, as whole processes.

    python benchmarks/macros.py

The source names its registers through macros and unrolls its loops, as hand-written kernel libraries do.
Prints Markdown, and exits 1 if the objects differ or gpuasm is the slower.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from vendor_tools import measure, median

#: Kernels in the source. One expands to about 5,000 instructions and 30,000 other statements.
SIZES = (5, 50)
SOURCE = r"""
.macro .require condition
  .if !(\condition)
    .error "\condition does not hold"
  .endif
.endm

.macro .take name:req, count=1, align=1
  .set \name, (next_free + \align - 1) / \align * \align
  next_free = \name + \count
  .require next_free <= 256
.endm

.macro index result, row, column
  \result = sums + (\row) * COLUMNS + \column
.endm

.macro multiply_add sum, x, y
  .if HALF
    v_dot2_f32_f16 v[\sum], v[\x], v[\y], v[\sum]
  .else
    v_fma_f32 v[\sum], v[\x], v[\y], v[\sum]
  .endif
.endm

.macro load into, count, flags:vararg
  done = 0
  .rept \count / 4
    buffer_load_dwordx4 v[\into+done:\into+done+3], v[address], s[4:7], 0 offen offset:4*done \flags
    done = done + 4
  .endr
.endm

.altmacro
.macro kernel number
  .globl tile\number
  .p2align 8
  tile\number:
  HALF = number % 2
  ROWS = 8
  COLUMNS = 8 + 4 * (number % 3)
  next_free = 0
  .take address
  .take a, ROWS, 4
  .take b, COLUMNS, 4
  .take sums, ROWS * COLUMNS, 4
  .rept 50
    load a, ROWS
    load b, COLUMNS, nt
    s_waitcnt vmcnt(0)
    i = 0
    .rept ROWS * COLUMNS
      index sum, i / COLUMNS, (i % COLUMNS)
      multiply_add sum, a + i / COLUMNS, (b + i % COLUMNS)
      i = i + 1
    .endr
    s_cbranch_scc0 .Ldone\number
  .endr
  .Ldone\number:
  s_endpgm
.endm

n = 0
.rept KERNELS
  kernel %n
  n = n + 1
.endr
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=3, help="alternating runs, of which the median counts")
    runs, faults = parser.parse_args().runs, []
    print("| Kernels | Object | gpuasm | llvm-mc | Speed |\n|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        source, mine, peers = (Path(folder, name) for name in ("macros.s", "ours.o", "theirs.o"))
        source.write_text(SOURCE)
        for size in SIZES:
            flags = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", f"--defsym=KERNELS={size}", "-filetype=obj"]
            commands = (
                ["gpuasm", "mc", *flags, source, "-o", mine],
                ["llvm-mc-22", *flags, source, "-o", peers],
            )
            pairs = [tuple(map(measure, commands)) for _ in range(runs)]
            ours, theirs = map(median, zip(*pairs, strict=True))
            costs = " | ".join(f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB" for cost in (ours, theirs))
            megabytes, ratio = mine.stat().st_size / 1e6, theirs.seconds / ours.seconds
            print(f"| {size} | {megabytes:.1f} MB | {costs} | {ratio:.1f}x |")
            faults += [f"the objects of {size} kernels differ"] * (mine.read_bytes() != peers.read_bytes())
            faults += [f"slower on {size} kernels"] * (ours.seconds > theirs.seconds)
    sys.exit("; ".join(faults) or 0)


if __name__ == "__main__":
    main()
