"""The input of `check` and `cfg`: their shared options, and the code that those pick."""

import os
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
    from gpuasm.api.module import load
    from gpuasm.source.target import SNIFFED_BYTES, is_text

    name, is_mapped = streams.shown_name(file), file != "-" and os.path.isfile(file)
    if is_mapped:
        with open(file, "rb") as opened:
            data = opened.read(SNIFFED_BYTES)
    else:
        data = streams.read_bytes(file)
    if not is_text(data):
        return load(file if is_mapped else data, name=name)
    if len(arches) > 1:
        raise click.UsageError("a source has one target; give --arch at most once")
    from gpuasm.api.sources import Source

    text = streams.read_bytes(file) if is_mapped else data
    return Source(text, name, arches[0] if arches else None, include_dirs, constants=constants)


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
