"""Compares the AMD checker with what llc-22 inserts into random short sequences of instructions.

    python benchmarks/llvm_hazards.py [--functions N] [--seed N] [--show N] [TARGET...]

Each inserted instruction is taken out in turn, or shortened by one if it is an `s_nop`, and that must give a
finding. Two equal waits in a row count as one. A *kind* is an inserted mnemonic with the class of the
instruction after it. LLVM also inserts some that another of its insertions has made needless, so a kind
counts as found if any of its cases is. LLVM's own code must have no error, and the bare sequence none once
gpuasm has scheduled it. Prints Markdown, and exits 1 on a miss.
"""

import argparse
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gpuasm.amd import backend
from gpuasm.amd.hazards import check, schedule
from gpuasm.amd.isa import targets
from gpuasm.isa.codec import Codec
from gpuasm.program.findings import Finding

#: With the version by which the rows of llvm_hazards.txt know each. Versions are compared as text.
TARGETS = {
    "gfx803": "8", "gfx900": "9", "gfx906": "9.06", "gfx908": "9.08", "gfx90a": "9.0a", "gfx942": "9.4",
    "gfx950": "9.5", "gfx1010": "10.1", "gfx1030": "10.3", "gfx1100": "11", "gfx1100/64": "11",
    "gfx1150": "11.5", "gfx1200": "12", "gfx1200/64": "12", "gfx1250": "12.5",
}  # fmt: skip
#: Sequences draw their registers from the first few of each file, so that they often meet.
POOL = {"v": 6, "a": 8, "s": 6}
FILES = {"v": "vgpr", "a": "agpr", "s": "sgpr"}
#: What LLVM inserts, and no row has. Hints for speed are left in place.
INSERTED = re.compile(
    r"s_nop|v_nop|s_wait|s_dcache_wb|s_mov_b32 null|s_mov_b(32|64) (vcc\w*), \2$|v_mov_b32_e32 (v\d+), \3$"
)
HINTS = re.compile(r"s_delay_alu|s_clause|s_setreg_imm32|s_sendmsg sendmsg\(MSG_DEALLOC")


@dataclass
class Result:
    #: By kind.
    inserted: Counter[tuple[str, str]] = field(default_factory=Counter)
    found: Counter[tuple[str, str]] = field(default_factory=Counter)
    #: Listings, with the line that matters marked.
    missed: list[tuple[tuple[str, str], str]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unmended: list[str] = field(default_factory=list)

    @property
    def missed_kinds(self) -> set[tuple[str, str]]:
        return set(self.inserted) - set(self.found)


def _order(version: str) -> tuple[int, str]:
    major, _, rest = version.partition(".")
    return int(major), rest


class Sequences:
    """Random functions in machine IR for one target."""

    def __init__(self, target: str, rng: random.Random) -> None:
        self._rng, version = rng, TARGETS[target]
        self._wave = 64 if target.endswith("/64") or _order(version) < (10, "") else 32
        #: There LLVM waits after a write of a mask, even if nothing reads it.
        self._reads_at_end = target == "gfx1100/64"
        self.rows: dict[str, list[str]] = {}
        for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
            if not line or line.startswith("#"):
                continue
            row, _, exceptions = line.partition(" | ")
            first, last, kind, text = row.split(maxsplit=3)
            is_excepted = version in exceptions.split() or (exceptions == "wave32" and self._wave == 64)
            if _order(first) <= _order(version) <= _order(last) and not is_excepted:
                self.rows.setdefault(kind, []).append(text)

    def function(self, name: str) -> tuple[str, list[str]]:
        """Its text, and the class of each instruction. It draws on a few classes, and may have one branch."""
        rng = self._rng
        chosen = [*rng.sample(sorted(self.rows), 3), "valu"]
        kinds = rng.choices(chosen, k=rng.randint(2, 7))
        lines = [self.instruction(rng.choice(self.rows[kind])) for kind in kinds]
        if rng.random() < 0.3:
            start, end = sorted(rng.choices(range(1, len(lines) + 1), k=2))
            # LLVM does not trust the vccz that a block starts with.
            sets_vcc = any(re.search(r"^\$vcc\w* =|def \$vcc", line) for line in lines[:start])
            flag = "VCCNZ %bb.2, implicit $vcc" if sets_vcc else "SCC0 %bb.2, implicit $scc"
            lines.insert(end, "bb.2:")
            lines[start:start] = [self.instruction(f"S_CBRANCH_{flag}"), "bb.1:"]
            kinds.insert(start, "branch")
        if self._reads_at_end:
            masks = ["$vcc", *(f"$sgpr{first}_sgpr{first + 1}" for first in range(0, POOL["s"], 2))]
            lines += [f"$sgpr20_sgpr21 = S_MOV_B64 {mask}" for mask in masks]
            kinds += ["salu"] * len(masks)
        body = "".join(f"    {line}\n" for line in ["bb.0:", *lines, "S_ENDPGM 0"]).replace("  bb.", "bb.")
        header = f"---\nname: {name}\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n"
        return f"{header}{body}...\n", [*kinds, "end"]

    def instruction(self, row: str) -> str:
        while True:
            chosen: list[str] = []
            text = re.sub(r"<([^>]+)>", lambda found, chosen=chosen: self._operand(found[1], chosen), row)
            if not re.match(r"(\S+) = V_MOV_B32_e32 \1$", text):
                break
        text, colons, memory = text.partition(" :: ")
        if not re.match(r"(.* = )?S_", text):
            text += f"{',' if ' ' in text else ''} implicit $mode, implicit $exec"
        return text + colons + memory

    def _operand(self, code: str, chosen: list[str]) -> str:
        half = "" if self._wave == 64 else "_lo"
        fixed = {"vcc": f"$vcc{half}", "exec": f"$exec{half}", "wave": str(self._wave)}
        if code in fixed or code == "=":
            return fixed.get(code) or chosen[0]
        file, count = ("s", self._wave // 32) if code == "m" else (code[0], int(code[1:] or 1))
        step = min(count, 4) if file == "s" else min(count, 2)
        first = self._rng.randrange(0, POOL[file] if count < 8 else 3 * count, step if count < 8 else count)
        chosen.append("$" + "_".join(f"{FILES[file]}{first + offset}" for offset in range(count)))
        return chosen[-1]


def compile_functions(target: str, functions: list[str]) -> list[list[str]]:
    """The lines of each, after LLVM's passes that insert waits and no-ops."""
    command = ["llc-22", "-mtriple=amdgcn", f"-mcpu={target.partition('/')[0]}", "-x", "mir", "-O1"]
    command += ["-start-before=si-insert-waitcnts", "-asm-verbose=0", *_features(target, "-mattr=")]
    kernels = [
        f"  define amdgpu_kernel void @f{number}() {{ ret void }}\n" for number in range(len(functions))
    ]
    done = subprocess.run(
        command, input="".join(["--- |\n", *kernels, "...\n", *functions]), capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    bodies = re.findall(r"^f\d+:\n(.*?)^\.Lfunc_end", done.stdout, re.M | re.S)
    return [
        [line.strip() for line in body.splitlines() if not re.match(r"\s+\.|\s*$", line)] for body in bodies
    ]


def _features(target: str, prefix: str = "") -> list[str]:
    return [f"{prefix}+wavefrontsize64"] if target.endswith("/64") else []


def _routine(codec: Codec, lines: list[str]):
    """The one label of a sequence lies ahead of its branch."""
    label = next((number for number, line in enumerate(lines) if line.endswith(":")), len(lines))
    plain = [re.sub(r"\.LBB\w+$", "0", line) for line in lines if not line.endswith(":")]
    words = codec.engine.try_each(plain)
    if None in words:
        raise RuntimeError(f"cannot assemble {plain[words.index(None)]}")
    for number, line in enumerate(plain):
        if line.startswith("s_cbranch") and label < len(lines):
            distance = sum(map(len, words[number + 1 : label])) // 4
            words[number] = distance.to_bytes(2, "little") + words[number][2:]
    return backend.lift_code(codec, b"".join(words), 0)


def _findings(codec: Codec, lines: list[str]) -> list[Finding]:
    return check.findings([_routine(codec, lines)])[0]


def _scheduled(codec: Codec, lines: list[str]) -> list[str]:
    routine = _routine(codec, lines)
    fixes = {routine.index_of(edit.address): edit.data for edit in schedule.edits([routine])[0]}
    result, index = [], 0
    for line in lines:
        if not line.endswith(":"):
            fix = backend.lift_code(codec, fixes.get(index, b""), 0)
            result += map(fix.text, range(fix.count))
            index += 1
        result.append(line)
    return result


def _weakened(lines: list[str], kinds: list[str]) -> Iterator[tuple[tuple[str, str], int, list[str]]]:
    """Each inserted line's kind and position, and the lines without it."""
    remaining = iter(kinds)
    pending: list[int] = []
    for number, line in enumerate(lines):
        if INSERTED.match(line):
            pending.append(number)
        elif not line.endswith(":") and not HINTS.match(line):
            following = next(remaining)
            for at in pending:
                mnemonic, _, operand = lines[at].partition(" ")
                shorter = [f"s_nop {int(operand) - 1}"] if mnemonic == "s_nop" and int(operand) else []
                has_twin = mnemonic.startswith("s_wait") and lines[at + 1] == lines[at]
                is_twin = mnemonic.startswith("s_wait") and at - 1 in pending and lines[at - 1] == lines[at]
                if not is_twin:
                    end = at + 2 if has_twin else at + 1
                    yield (mnemonic, following), at, [*lines[:at], *shorter, *lines[end:]]
            pending = []


def compare(target: str, count: int, seed: int) -> Result:
    codec = targets.codec(target.partition("/")[0], "".join(_features(target)))
    sequences, result = Sequences(target, random.Random(seed)), Result()
    made = [sequences.function(f"f{number}") for number in range(count)]
    compiled = compile_functions(target, [text for text, _ in made])
    for lines, (_, kinds) in zip(compiled, made, strict=True):
        lines = [line for line in lines if not line.startswith("s_clause")]
        own = _findings(codec, lines)
        for finding in own:
            listed = result.errors if finding.severity == "error" else result.warnings
            listed.append("\n".join([str(finding), *lines]))
        mended = _scheduled(codec, [line for line in lines if not INSERTED.match(line)])
        if left := _findings(codec, mended):
            result.unmended.append("\n".join([str(left[0]), *mended]))
        for kind, at, weakened in _weakened(lines, kinds) if not own else ():
            result.inserted[kind] += 1
            if _findings(codec, weakened):
                result.found[kind] += 1
            else:
                result.missed.append((kind, "\n".join([*lines[:at], f"{lines[at]} <--", *lines[at + 1 :]])))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)}")
    parser.add_argument("--functions", type=int, default=3000, help="for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=0, help="print so many listings of each sort of miss")
    options = parser.parse_args()
    print("| Target | Kinds | Found | Insertions | Found | Errors in LLVM's code | Warnings | Unmended |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    holds = True
    for target in options.targets or TARGETS:
        result = compare(target, options.functions, options.seed)
        kinds, total = len(result.inserted), result.inserted.total()
        shares = f"{kinds} | {len(result.found) / kinds:.1%} | {total:,} | {result.found.total() / total:.1%}"
        faults = " | ".join(str(len(each)) for each in (result.errors, result.warnings, result.unmended))
        print(f"| {target} | {shares} | {faults} |")
        missed = sorted(result.missed, key=lambda each: (each[0] not in result.missed_kinds, len(each[1])))
        shortest = dict(reversed(missed))
        for listings in (
            [shortest[kind] for kind in dict(missed)],
            result.errors,
            result.warnings,
            result.unmended,
        ):
            for text in listings[: options.show]:
                print("   ", text.replace("\n", " | "), flush=True)
        holds &= not (result.missed_kinds or result.errors or result.unmended)
    sys.exit(not holds)


if __name__ == "__main__":
    main()
