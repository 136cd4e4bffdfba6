"""`gpuasm.build`: from source to a module that has been checked."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType

from gpuasm.api.module import Module, built_module
from gpuasm.api.review import checked_build
from gpuasm.api.sources import UNNAMED, Source
from gpuasm.errors import Diagnostic
from gpuasm.host import whole


def build(
    source: str | bytes | os.PathLike[str],
    *,
    arch: str | None = None,
    name: str = UNNAMED,
    include_dirs: str | Sequence[str] = (),
    constants: Mapping[str, int] = MappingProxyType({}),
    warn: Callable[[Diagnostic], None] | None = None,
    schedule: bool = False,
    check: bool = True,
    allow: str | Collection[str] = (),
) -> Module:
    """The cubin or code object of a source, as `gpuasm asm` builds it. Raises `AsmError`.

    `source` is the text, or a path object. `arch` is needed only where the source names no target, and
    `constants` are defined before it is read. SASS lines with no prefix are scheduled; `schedule` does that
    for all of them, and inserts the waits that AMD code lacks. An error that the check finds fails the build,
    unless its rule is in `allow`. `warn` gets each warning and note; without it, warnings are `AsmWarning`s.
    """
    if isinstance(source, os.PathLike):
        name, source = os.fspath(source), whole.read_file(source)
    text = source.encode(errors="surrogateescape") if isinstance(source, str) else source
    folders = [include_dirs] if isinstance(include_dirs, str) else include_dirs
    given = Source(text, name, arch, folders, constants=constants)
    assembly = checked_build(given, schedule=schedule, check=check, allow=allow, warn=warn)
    return built_module(assembly, "" if name == UNNAMED else name)
