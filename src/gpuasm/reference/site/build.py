"""Writes the site on all cores. Targets that share a table share their pages, as hard links.

Most of the time goes to finding the fields of a form, which many forms and targets have in common. So a job
writes mnemonics that are alike, and writes them for every target.
"""

import os
import shutil
import signal
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpuasm.api import backend
from gpuasm.errors import Error
from gpuasm.host import atomic
from gpuasm.host.parallel import core_count
from gpuasm.isa.forms import Catalog
from gpuasm.reference.history import families
from gpuasm.reference.site import indexes, search
from gpuasm.reference.site.pages import Pages
from gpuasm.reference.site.parts import Parts
from gpuasm.reference.site.search import Entry
from gpuasm.reference.site.switcher import letter

_STATIC = ("reference.css", "reference.js", "search.js")
#: In the folder of a target, its part of the search index.
_ENTRIES = "index.json"
#: Enough that no core waits long for the last one.
_JOBS_A_VENDOR = 24


class Totals(NamedTuple):
    targets: int
    pages: int
    forms: int


#: Targets that have one table and the same modes.
_Group = tuple[str, ...]


class _Job(NamedTuple):
    directory: Path
    #: All are of one vendor.
    groups: list[_Group]
    mnemonics: list[str]
    #: All the targets in the site, which pages may link to.
    linked: frozenset[str]


def write_site(
    directory: Path, arches: Sequence[str] = (), progress: Callable[[int, int], None] | None = None
) -> Totals:
    """Adds the pages of `arches`, or of every target, to `directory`. Each file is replaced as a whole."""
    every = [*backend.names(is_nvidia=True), *backend.names(is_nvidia=False)]
    chosen = {backend.codec(arch).arch for arch in arches} or set(every)
    for name in ("values", *chosen):
        (directory / name).mkdir(parents=True, exist_ok=True)
    linked = frozenset(chosen | {name for name in every if (directory / name / "index.html").exists()})
    jobs = []
    for nvidia in sorted({backend.is_nvidia(name) for name in chosen}, reverse=True):
        groups = [tuple(name for name in family.names if name in chosen) for family in families(nvidia)]
        groups = list(filter(None, groups))
        jobs += [_Job(directory, groups, share, linked) for share in _shares(groups)]
    listed: dict[_Group, list[Entry]] = defaultdict(list)
    for done, written in enumerate(_run(jobs, core_count()), 1):
        for group, found in written.items():
            listed[group] += found
        if progress:
            progress(done, len(jobs))
    for group, found in listed.items():
        found.sort()
        _share([directory / name / _ENTRIES for name in group], search.dumps(found))
        for name in group:
            index = indexes.target_index(name, group, found, linked)
            atomic.write_text(directory / name / "index.html", index)
    _parts.cache_clear()
    _write_root(directory, [name for name in every if name in linked])
    pages = sum(len(group) * len(found) for group, found in listed.items())
    forms = sum(len(group) * len(each.forms) for group, found in listed.items() for each in found)
    return Totals(len(chosen), pages, forms)


def _shares(groups: list[_Group]) -> list[list[str]]:
    """The mnemonics of these targets in equal parts, with those that have the same trees side by side."""
    alike: dict[tuple[int, ...], list[str]] = defaultdict(list)
    seen = set[str]()
    for catalog in map(_catalog, groups):
        for mnemonic in catalog.mnemonics:
            if mnemonic not in seen:
                seen.add(mnemonic)
                numbers = map(catalog.number, catalog.forms(mnemonic))
                trees = tuple(map(catalog.codec.table.root, numbers))
                alike[trees].append(mnemonic)
    ordered = [mnemonic for own in alike.values() for mnemonic in own]
    size = -(-len(ordered) // _JOBS_A_VENDOR)
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def _catalog(group: _Group) -> Catalog:
    return next(each.catalog for each in families(backend.is_nvidia(group[0])) if group[0] in each.names)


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


def _run(jobs: list[_Job], cores: int) -> Iterator[dict[_Group, list[Entry]]]:
    if cores == 1:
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


def _write_pages(job: _Job) -> dict[_Group, list[Entry]]:
    catalogs = {group: _catalog(group) for group in job.groups}
    forms = (form for catalog in catalogs.values() for name in job.mnemonics for form in catalog.forms(name))
    for form in forms:
        _ = form.fields  # found first, so that no comparison of targets has to guess at them
    listed: dict[_Group, list[Entry]] = defaultdict(list)
    parts = _parts(job.directory)
    for group, catalog in catalogs.items():
        pages = Pages(catalog, group, job.linked, parts)
        for mnemonic in filter(catalog.forms, job.mnemonics):
            _share([job.directory / name / f"{mnemonic}.html" for name in group], pages.page(mnemonic))
            listed[group].append(search.entry(catalog, mnemonic))
    for name, text in parts.new_value_pages():
        atomic.write_text(job.directory / "values" / name, text)
    return listed


@cache
def _parts(directory: Path) -> Parts:
    """One `Parts` serves all the jobs of a process that write into this directory."""
    return Parts()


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
