"""The input of `check` and `cfg`: their shared options, and the code that those pick."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from gpuasm.cli import options, streams
from gpuasm.cli.progress import progress_bar

if TYPE_CHECKING:
    from gpuasm.api.checking import Subject
    from gpuasm.api.module import Module
    from gpuasm.api.sources import Source


def takes_subjects(command: Callable[..., None]) -> Callable[..., None]:
    """Adds FILE and the options that pick code from it. `command` first gets its name and that code."""

    @click.argument("file", type=options.FILE)
    @options.several_targets(
        "Only modules for this target or glob; or the target of a source or of bare code."
    )
    @options.kernels
    @options.include_dirs
    @options.constants
    @click.option("--raw", is_flag=True, help="FILE is bare code, as `asm --raw` writes it.")
    @options.bare_code
    @wraps(command)
    def run(
        file: str,
        arches: tuple[str, ...],
        kernels: tuple[str, ...],
        include_dirs: tuple[str, ...],
        constants: dict[str, int],
        raw: bool,
        features: str,
        address: int,
        **others: Any,
    ) -> None:
        from gpuasm.api import checking
        from gpuasm.cli import filters

        options.check_bare_code(raw, features, address)
        if raw and len(arches) != 1:
            raise click.UsageError("--raw needs one --arch")
        if raw:
            subjects: Iterable[Subject] = [
                checking.of_bare_code(streams.read_bytes(file), arches[0], features, address)
            ]
        else:
            subjects = _open(file, arches, include_dirs, constants)
        picked = filters.reporting(checking.with_kernels(subjects, kernels), kernels)
        command(streams.shown_name(file), picked, **others)

    return run


def read_input(
    file: str, arches: tuple[str, ...], include_dirs: tuple[str, ...], constants: dict[str, int]
) -> "list[Module] | Source":
    """The modules of a binary file, or else the source that it holds."""
    found = streams.read_modules_or_text(file)
    if isinstance(found, list):
        return found
    if len(arches) > 1:
        raise click.UsageError("a source has one target; give --arch at most once")
    from gpuasm.api.sources import Source

    arch = arches[0] if arches else None
    return Source(found, streams.shown_name(file), arch, include_dirs, constants=constants)


def _open(
    file: str, arches: tuple[str, ...], include_dirs: tuple[str, ...], constants: dict[str, int]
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
