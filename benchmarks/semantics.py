"""Counts how much of the code in some libraries has semantics, for each target of either vendor.

    python benchmarks/semantics.py FILE... [--arch GLOB] [--show 10]

Instructions that differ only in register numbers, constants and scheduling are described once. Prints
Markdown, and exits 1 if under 99.9% of the instructions in scope have semantics.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from fnmatch import fnmatchcase

import numpy as np

import gpuasm
from gpuasm.api import backend
from gpuasm.emulator.code import translate
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction
from gpuasm.program.routine import Routine

GOAL = 0.999
#: Textures, ray tracing and graphics.
OUT_OF_SCOPE = re.compile(
    r"TEX|TLD.*|TX[DQ]|TMML|SU[A-Z]+"
    r"|image_.*|exp|export|v_interp.*"
)
KEY_BYTES = 16


class Tally:
    """Of one target."""

    def __init__(self) -> None:
        self.counts: Counter[object] = Counter()
        self.samples: dict[object, tuple[Codec, Instruction]] = {}
        self._masks: dict[tuple[object, int], np.ndarray] = {}

    def add(self, routine: Routine) -> None:
        offsets, forms = np.asarray(routine.scan.offsets[:-1]), np.asarray(routine.scan.forms)
        padded = np.frombuffer(routine.data + bytes(KEY_BYTES), np.uint8)
        words = np.lib.stride_tricks.sliding_window_view(padded, KEY_BYTES)[offsets].view(np.uint64)
        distinct, firsts, which = np.unique(forms, return_index=True, return_inverse=True)
        masks = np.array(
            [self._mask(routine, *each) for each in zip(distinct.tolist(), firsts.tolist(), strict=True)]
        )
        kept = words & masks[which]
        keys = (
            kept[:, 0] * np.uint64(0x9E3779B97F4A7C15)
            + kept[:, 1] * np.uint64(0xC2B2AE3D27D4EB4F)
            + forms.astype(np.uint64)
        )
        for key, first, count in zip(
            *(each.tolist() for each in np.unique(keys, return_index=True, return_counts=True)), strict=True
        ):
            self.counts[routine.codec, key] += count
            if (routine.codec, key) not in self.samples:
                self.samples[routine.codec, key] = routine.codec, routine.instruction(first)

    def _mask(self, routine: Routine, form: int, index: int) -> np.ndarray:
        """The bits that can decide whether an instruction of a form has semantics."""
        if (routine.codec, form) not in self._masks:
            mask = 0
            for field in routine.instruction(index).form.fields if form >= 0 else ():
                is_number = field.kind == "operand" and field.width > 3 and field.type != "SR"
                if not is_number and field.kind not in ("scheduling", "guard"):
                    mask |= field.mask
            self._masks[routine.codec, form] = np.array([mask % 2**64, (mask >> 64) % 2**64], np.uint64)
        return self._masks[routine.codec, form]


def report(arch: str, tally: Tally, show: int) -> bool:
    vendor = backend.for_target(arch)
    known = in_scope = 0
    forms: dict[str, bool] = {}
    missing: Counter[str] = Counter()
    for key, count in tally.counts.items():
        codec, instruction = tally.samples[key]
        if not instruction.valid:
            continue
        lowered = translate(vendor.semantics(codec), instruction, 0, 0)
        reason = lowered.faults[0][1] if lowered.is_unsupported else ""
        if reason and OUT_OF_SCOPE.fullmatch(instruction.mnemonic):
            continue
        in_scope += count
        known += 0 if reason else count
        forms[instruction.form.key] = forms.get(instruction.form.key, True) and not reason
        if reason:
            missing[reason] += count
    total = sum(count for key, count in tally.counts.items() if tally.samples[key][1].valid)
    shares = f"{known / total:.3%} | {known / in_scope:.3%} | {sum(forms.values())} of {len(forms)}"
    print(f"| {arch} | {total:,} | {shares} |", flush=True)
    for reason, count in missing.most_common(show):
        print(f"{count:>12,} {reason}", file=sys.stderr)
    return known >= GOAL * in_scope


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--arch", default="*", help="a glob of targets")
    parser.add_argument("--show", type=int, default=0, help="list this many reasons for each target")
    options = parser.parse_args()
    tallies = defaultdict[str, Tally](Tally)
    for module in (module for file in options.files for module in gpuasm.load(file)):
        vendor = backend.for_kind(module.kind)
        if vendor and fnmatchcase(module.arch, options.arch) and module.arch in vendor.names():
            routines = vendor.lift(module.data).routines
            for codec in dict.fromkeys(routine.codec for routine in routines):
                code = b"".join(routine.data for routine in routines if routine.codec is codec)
                tallies[module.arch].add(vendor.lift_code(codec, code, 0))
    print("| Target | Instructions | With semantics | Of those in scope | Forms in scope |")
    print("|---|--:|--:|--:|--:|")
    holds = [
        report(arch, tallies[arch], options.show)
        for arch in sorted(tallies, key=lambda arch: (len(arch), arch))
    ]
    sys.exit(not all(holds))


if __name__ == "__main__":
    main()
