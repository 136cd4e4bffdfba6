"""Writes the site on all cores. Targets that share a table share their pages, as hard links."""

import os
import shutil
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpuasm.api import backend
from gpuasm.errors import Error
from gpuasm.host import atomic
from gpuasm.host.parallel import core_count
from gpuasm.reference.history import families
from gpuasm.reference.site import indexes, search
from gpuasm.reference.site.pages import Pages
from gpuasm.reference.site.search import Entry
from gpuasm.reference.site.switcher import letter

_STATIC = ("reference.css", "reference.js", "search.js")
#: In the folder of a target, its part of the search index.
_ENTRIES = "index.json"


class Totals(NamedTuple):
    targets: int
    pages: int
    forms: int


class _Job(NamedTuple):
    """One of `parts` shares of the mnemonics of these targets, which have one table."""

    directory: Path
    targets: tuple[str, ...]
    #: All the targets in the site, which pages may link to.
    linked: frozenset[str]
    part: int
    parts: int


def write_site(
    directory: Path, arches: Sequence[str] = (), progress: Callable[[int, int], None] | None = None
) -> Totals:
    """Adds the pages of `arches`, or of every target, to `directory`. Each file is replaced as a whole."""
    every = [*backend.names(is_nvidia=True), *backend.names(is_nvidia=False)]
    chosen = {backend.codec(arch).arch for arch in arches} or set(every)
    kinds = sorted({backend.is_nvidia(name) for name in chosen}, reverse=True)
    groups = [tuple(n for n in family.names if n in chosen) for kind in kinds for family in families(kind)]
    groups = list(filter(None, groups))
    for name in ("values", *chosen):
        (directory / name).mkdir(parents=True, exist_ok=True)
    linked = frozenset(chosen | {name for name in every if (directory / name / "index.html").exists()})
    cores = core_count()
    parts = max(1, min(cores, 4) // len(groups))
    jobs = [_Job(directory, group, linked, part, parts) for group in groups for part in range(parts)]
    listed: dict[tuple[str, ...], list[Entry]] = {group: [] for group in groups}
    for done, (job, found) in enumerate(zip(jobs, _run(jobs, cores), strict=True), 1):
        listed[job.targets] += found
        if progress:
            progress(done, len(jobs))
    for group, found in listed.items():
        found.sort()
        _share([directory / name / _ENTRIES for name in group], search.dumps(found))
        for name in group:
            index = indexes.target_index(name, group, found, linked)
            atomic.write_text(directory / name / "index.html", index)
    _write_root(directory, [name for name in every if name in linked])
    pages = sum(len(group) * len(found) for group, found in listed.items())
    forms = sum(len(group) * len(each.forms) for group, found in listed.items() for each in found)
    return Totals(len(chosen), pages, forms)


def _write_root(directory: Path, targets: list[str]) -> None:
    """The files that all targets have in common, for those of this run and of earlier ones."""
    for name in _STATIC:
        source = Path(__file__).with_name("static") / name
        atomic.write_text(directory / name, source.read_text(encoding="utf-8"))
    entries: dict[str, list[Entry]] = {}
    for name in targets:
        if not entries.get(letter(name)):
            entries[letter(name)] = search.load(directory / name / _ENTRIES)
    atomic.write_text(directory / "index.js", search.script(entries))
    atomic.write_text(directory / "targets.js", indexes.targets_script(targets))
    atomic.write_text(directory / "index.html", indexes.site_index(targets))


def _run(jobs: list[_Job], cores: int) -> Iterator[list[Entry]]:
    if cores == 1 or len(jobs) == 1:
        yield from map(_write_pages, jobs)
        return
    pool = ProcessPoolExecutor(min(cores, len(jobs)), initializer=_leave_interrupts_to_parent)
    try:
        yield from pool.map(_write_pages, jobs)
    except BrokenExecutor:
        raise Error("a worker was killed, perhaps for lack of memory; the site is incomplete") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _leave_interrupts_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # end at once, with no traceback


def _write_pages(job: _Job) -> list[Entry]:
    family = next(
        each for each in families(backend.is_nvidia(job.targets[0])) if job.targets[0] in each.names
    )
    pages, listed = Pages(family.catalog, job.targets, job.linked), []
    folders = [job.directory / name for name in job.targets]
    mnemonics = family.catalog.mnemonics
    share = -(-len(mnemonics) // job.parts)
    for mnemonic in mnemonics[job.part * share :][:share]:
        _share([folder / f"{mnemonic}.html" for folder in folders], pages.page(mnemonic))
        listed.append(search.entry(family.catalog, mnemonic))
    for name, text in pages.value_pages():
        atomic.write_text(job.directory / "values" / name, text)
    return listed


def _share(paths: list[Path], text: str) -> None:
    """One file under several names, or copies where the file system has no hard links."""
    first, *others = paths
    atomic.write_text(first, text)
    for path in others:
        with suppress(FileNotFoundError):
            os.unlink(path)
        try:
            os.link(first, path)
        except OSError:
            shutil.copyfile(first, path)
