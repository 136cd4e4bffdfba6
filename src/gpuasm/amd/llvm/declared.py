"""Reads a source for the target and the wave size that it declares itself, and for its spelling of halves.

All must be known before the first line is encoded. So they are guessed from the text, where comments,
conditionals and included files may mislead, and the source is read again if what it assembled disagrees.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from gpuasm.amd.isa.targets import TRUE16_FEATURE
from gpuasm.amd.llvm.program import Extension, Options, Program
from gpuasm.errors import AsmError, TargetError, printable
from gpuasm.source.assembler import Assembler
from gpuasm.source.target import Declared, declared_target, find_directives

_WAVE_SIZE = re.compile(rb"\.amdhsa_wavefront_size32[ \t]+([01])\b")
_HALF = re.compile(rb"\.[lh]\b(?<=[\d\]]..)")


def read_as_declared(
    source: bytes,
    name: str,
    arch: str | None,
    include_dirs: Sequence[str],
    watch: Callable[[Assembler], None] | None,
    extend: Extension | None = None,
) -> Program:
    spelling = [TRUE16_FEATURE] if _HALF.search(source) else []

    def options(declared: Declared | None, sizes: Iterable[int]) -> Options:
        # Conditionals may choose between several directives, so the first yields to another processor.
        target = declared.name if declared and arch in (None, declared.name.partition(":")[0]) else arch
        if not target:
            raise TargetError(f"{printable(name)} has no .amdgcn_target; give the target with --arch")
        features = [
            *(f"+wavefrontsize{size}" for size in sorted(sizes)),
            *spelling,
            declared.features if declared else "",
        ]
        return Options(target, ",".join(features), include_dirs=include_dirs, is_linked=True)

    declared = declared_target(source)
    used = options(
        declared, {32 if found[1] == b"1" else 64 for found in find_directives(_WAVE_SIZE, source)}
    )
    try:
        program = Program(source, name, used, watch, extend=extend)
    except AsmError as error:
        # The wrong size can cause so many errors that the reading stops before any descriptor.
        try:
            used = options(declared, (32, 64))
            program = Program(source, name, used, watch, quiet=True, extend=extend)
        except (AsmError, TargetError):
            raise error from None
    meant = options(program.hsa.declared, program.hsa.wave_sizes)
    return program if meant == used else Program(source, name, meant, watch, quiet=True, extend=extend)
