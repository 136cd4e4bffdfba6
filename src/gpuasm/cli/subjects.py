"""The input of `check` and `cfg`: their shared options, and the code that those pick."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser, UsageError
from gpuasm.cli.progress import progress_bar

if TYPE_CHECKING:
    from gpuasm.api.checking import Subject
    from gpuasm.api.module import Module
    from gpuasm.api.sources import Source


def declare(parser: Parser) -> None:
    """FILE, and the options that pick code from it."""
    parser.add_argument("file", metavar="FILE")
    options.several_targets(
        parser, "Only modules for this target or glob; or the target of a source or of bare code."
    )
    options.kernels(parser)
    options.sources(parser)
    options.bare_code(parser, "FILE is bare code, as `asm --raw` writes it.")


def picked(
    file: str,
    arches: Sequence[str],
    kernels: Sequence[str],
    include_dirs: Sequence[str],
    constants: dict[str, int],
    raw: bool,
    features: str,
    address: int,
) -> Iterable["Subject"]:
    from gpuasm.api import checking
    from gpuasm.cli import filters

    options.check_bare_code(raw, features, address)
    if raw and len(arches) != 1:
        raise UsageError("--raw needs one --arch")
    subjects: Iterable[Subject]
    if raw:
        subjects = [checking.of_bare_code(streams.read_bare_code(file), arches[0], features, address)]
    else:
        subjects = _open(file, arches, include_dirs, constants)
    return filters.reporting(checking.with_kernels(subjects, kernels), kernels)


def read_input(
    file: str, arches: Sequence[str], include_dirs: Sequence[str], constants: dict[str, int]
) -> "list[Module] | Source":
    """The modules of a binary file, or else the source that it holds."""
    found = streams.read_modules_or_text(file)
    if isinstance(found, list):
        return found
    if len(arches) > 1:
        raise UsageError("a source has one target; give --arch at most once")
    from gpuasm.api.sources import Source

    arch = arches[0] if arches else None
    return Source(found, streams.shown_name(file), arch, include_dirs, constants=constants)


def _open(
    file: str, arches: Sequence[str], include_dirs: Sequence[str], constants: dict[str, int]
) -> Iterable["Subject"]:
    from gpuasm.api import checking
    from gpuasm.cli import filters

    name, found = streams.shown_name(file), read_input(file, arches, include_dirs, constants)
    if isinstance(found, list):
        with progress_bar(len(found) > 1) as show:
            yield from checking.of_modules(found, name, arches, lambda done, total: show(name, done, total))
        filters.report_code(found, arches)
    else:
        yield checking.of_source(found)
