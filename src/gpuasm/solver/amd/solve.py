"""Solves a processor's table, checks it against LLVM on fresh words, and writes it."""

import gc
import time
from collections.abc import Sequence
from pathlib import Path

from gpuasm.amd.isa import processors, targets
from gpuasm.errors import TargetError, printable
from gpuasm.host import atomic
from gpuasm.isa import _engine, tablefile
from gpuasm.isa.grammar import Syntax, Table
from gpuasm.solver.amd import aliases, checks, examples, llvm, opcodes, probing
from gpuasm.solver.amd.forms import Solved
from gpuasm.solver.amd.layout import holding
from gpuasm.solver.report import Coverage, Progress, quiet

_PAIRS = ("vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma", "src_flat_scratch_base")
_SOURCES = ("scc", "vccz", "execz", "lds_direct", "pops_exiting_wave_id")
_APERTURES = ("shared_base", "shared_limit", "private_base", "private_limit")
# A register that a processor lacks is no symbol there either.
_RESERVED = (
    *("v#", "s#", "a#", "acc#", "ttmp#", "m0", "null", "off"),
    *(name + half for name in _PAIRS for half in ("", "_lo", "_hi")),
    *(prefix + name for name in _SOURCES + _APERTURES for prefix in ("", "src_")),
)
_SYNTAX = Syntax(unit=4, loose_commas=True, reserved=_RESERVED, rules="amd")


def solve(
    arch: str,
    *,
    output: Path | None = None,
    corpus: Path | None = None,
    only: Sequence[str] = (),
    progress: Progress = quiet,
) -> Coverage:
    """Solves the table that `arch` uses, and checks it against `arch` itself.

    `only` names mnemonics, without their suffixes. `corpus` is not needed: the assembler tells every bit.
    """
    started = time.monotonic()
    asked = processors.target(arch).processor
    chip = processors.processor(asked.table)
    modes = opcodes.Modes.of(chip)
    found = _probe(modes, {aliases.stem(name.lower()) for name in only}, progress)
    stems = {aliases.stem(each.form.name) for group in found for each in group}
    if missing := [name for name in only if aliases.stem(name.lower()) not in stems]:
        raise TargetError(f"{chip.name} has no instruction '{printable(min(missing))}'")

    progress("finding aliases", 0, 1)
    forms = examples.add(modes, aliases.add(modes, [each for group in found for each in group]))
    text = tablefile.dumps(Table(llvm.version(), _SYNTAX, tuple(forms)))

    progress("checking fresh words", 0, 1)
    feature_sets = [oracle.tools.features for oracle in modes.oracles.values()]
    # A partial table cannot know the other instructions that a changed word may become.
    results = () if only else checks.compare(_engine.Table(text.encode()), forms, asked.name, feature_sets)

    path = output or Path(targets.table_path(chip))
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic.write_text(path, text)
    sharing = [name for name, each in processors.PROCESSORS.items() if each.table == chip.name]
    return Coverage(
        asked.name,
        llvm.version(),
        opcodes=sum(map(bool, found)),
        forms=len(forms),
        probes=sum(oracle.tools.probes for oracle in modes.oracles.values()),
        seconds=time.monotonic() - started,
        checks=results,
        notes=(f"the table serves {', '.join(sharing)}",),
        path=path,
    )


def _probe(modes: opcodes.Modes, only: set[str], progress: Progress) -> list[list[Solved]]:
    """The forms of each opcode of each format."""

    def wanted(name: str) -> bool:
        return not only or aliases.stem(name) in only

    jobs = [
        opcodes.solve(modes, layout, layout.pattern | holding(layout.opcode, opcode), wanted)
        for layout in opcodes.formats(modes.chip)
        for opcode in layout.opcodes
    ]
    gc.disable()  # millions of answers stay alive, and none is part of a cycle
    try:
        return probing.run(jobs, lambda done: progress("probing opcodes", done, len(jobs)))
    finally:
        gc.enable()
