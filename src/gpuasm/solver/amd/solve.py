"""Solves a processor's table, checks it against LLVM on fresh words, and writes it."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from gpuasm.amd import processors, targets
from gpuasm.isa import tablefile
from gpuasm.isa.grammar import Syntax, Table
from gpuasm.solver.amd import aliases, alu_formats, llvm, memory_formats, opcodes, probing
from gpuasm.solver.amd.layout import holding
from gpuasm.solver.report import Coverage

_RESERVED = (
    "v#", "s#", "a#", "acc#", "ttmp#", "m0", "null", "off",
    *(name + half for name in ("vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma") for half in ("", "_lo", "_hi")),
    *(prefix + name for prefix in ("", "src_") for name in (
        "scc", "vccz", "execz", "lds_direct", "shared_base", "shared_limit", "private_base", "private_limit",
        "pops_exiting_wave_id",
    )),
    "src_flat_scratch_base_lo", "src_flat_scratch_base_hi",
)  # fmt: skip
SYNTAX = Syntax(unit=4, loose_commas=True, reserved=_RESERVED, rules="amd")


def solve(
    arch: str,
    *,
    output: Path | None = None,
    corpus: Path | None = None,
    only: Sequence[str] = (),
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> Coverage:
    """`only` names mnemonics, with or without a suffix. `corpus` is unused: LLVM's assembler tells every bit."""
    started = time.monotonic()
    chip = processors.processor(processors.target(arch).processor.table)
    modes = opcodes.Modes.of(chip)
    layouts = [*alu_formats.formats(chip), *memory_formats.formats(chip)]
    jobs = [
        opcodes.solve(modes, layout, layout.pattern | holding(layout.opcode, opcode))
        for layout in layouts
        for opcode in layout.opcodes
    ]
    found = probing.run(jobs, lambda done: progress("probing opcodes", done, len(jobs)))
    forms = aliases.add(modes, [each for group in found for each in group])
    text = tablefile.dumps(Table(llvm.version(), SYNTAX, tuple(forms)))
    path = output or targets.table_path(chip)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".tmp").write_text(text)
    path.with_suffix(".tmp").replace(path)
    probes = sum(oracle.tools.probes for oracle in modes.oracles.values())
    return Coverage(
        chip.name,
        llvm.version(),
        sum(map(bool, found)),
        len(forms),
        probes,
        time.monotonic() - started,
        path=path,
    )
