"""`gpuasm.diff`: pairs the functions of two files, and judges each pair."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple, TypeVar

from gpuasm.api import backend, checking, measuring
from gpuasm.api.checking import Subject
from gpuasm.api.globs import matches, no_kernel_error
from gpuasm.api.measuring import Setting, Stats
from gpuasm.api.module import File, Module, load
from gpuasm.api.sources import Source
from gpuasm.errors import Error, FormatError, TargetError, printable
from gpuasm.isa.instruction import Instruction
from gpuasm.program.comparison.changes import Changes
from gpuasm.program.comparison.verdict import Comparison, Verdict
from gpuasm.program.routine import Routine

_Item = TypeVar("_Item")


class Difference:
    """The verdict on one function. What has changed in it is worked out when it is first asked for."""

    def __init__(
        self,
        name: str,
        module: str,
        verdict: Verdict,
        reason: str | None = None,
        comparison: Comparison | None = None,
    ) -> None:
        self.name = name
        #: The name of its module, in a library.
        self.module = module or None
        self.verdict = verdict
        #: For `different`: the first place where the two part, or why nothing can be proved.
        self.reason = reason
        self._comparison = comparison

    def __repr__(self) -> str:
        return f"<Difference {printable(self.name)}: {self.verdict}>"

    @property
    def is_same(self) -> bool:
        return self.verdict in ("identical", "equivalent")

    @property
    def hunks(self) -> Sequence[Sequence[tuple[Instruction | None, Instruction | None]]]:
        """Runs of old and new instructions side by side. None stands where only one side has a line."""
        return self._changes.hunks

    @property
    def renamed(self) -> dict[str, str]:
        return dict(self._changes.renamed)

    @property
    def rescheduled(self) -> int:
        """How many lines differ only in their scheduling."""
        return self._changes.rescheduled

    def stats(self, block: int | None = None) -> tuple[Stats, Stats] | None:
        """The old and the new figures, for blocks of so many threads. None unless both were compared."""
        if not self._comparison:
            return None
        old, new = self._comparison.old, self._comparison.new
        return Stats(old, Setting(block)), Stats(new, Setting(block))

    def figures(self, block: int | None = None) -> dict[str, tuple[int, int]]:
        """The old and the new value of its registers, memory, spills, occupancy and instruction mix."""
        sides = self.stats(block)
        if not sides or not all(side.instructions for side in sides):
            return {}
        old, new = map(_figures, sides)
        return {name: (old.get(name, 0), new.get(name, 0)) for name in {**old, **new}}

    @cached_property
    def _changes(self) -> Changes:
        return self._comparison.changes() if self._comparison else Changes()


def _figures(stats: Stats) -> dict[str, int]:
    found = stats.resources
    if stats.occupancy:
        found["occupancy"] = getattr(stats.occupancy, stats.occupancy.measure)
    return found | {
        "peak pressure": stats.pressure.peak,
        "spill stores": stats.spills.stores,
        "spill loads": stats.spills.loads,
        "issue cycles": stats.issue_cycles,
        "instructions": stats.instructions,
        **{f"{unit} instructions": count for unit, count in stats.mix.items()},
    }


class Part(NamedTuple):
    """A module or a source of one side. It is opened only when its turn comes."""

    arch: str
    open: Callable[[], Subject]
    kernels: Callable[[], Sequence[str]] = list
    #: The processor with its features, such as `gfx90a:xnack-`.
    target: str = ""
    #: Its name in a library. A source, or a module that is a file of its own, has none.
    name: str = ""


def parts(found: Sequence[Module] | Source, file: str, arches: Sequence[str]) -> list[Part]:
    """An empty file has none. Git gives one for the other side of a file that is new or gone."""
    if isinstance(found, Source) and not found.text:
        return []
    if isinstance(found, Source):
        subject = checking.of_source(found)
        arch = subject.routines[0].codec.arch if subject.routines else found.codec().arch
        kernels = [each.name for each in subject.routines if each.is_kernel]
        target = load(subject.binary.elf.data)[0].target if subject.binary else arch
        return [Part(arch, lambda: subject, lambda: kernels, target)]
    chosen = checking.with_code(found, file, arches)

    def part(module: Module) -> Part:
        name = module.name if len(found) > 1 else ""
        opened = partial(checking.of_module, module, file, name, is_alone=len(chosen) == 1)
        is_whole_file = module.offset == 0 and not module.compression
        return Part(
            module.arch,
            opened,
            lambda: [kernel.name for kernel in module.kernels],
            module.target,
            "" if is_whole_file else module.name,
        )

    return list(map(part, chosen))


def diff(
    old: Module | File, new: Module | File, *, kernels: str | Iterable[str] = (), arch: str | None = None
) -> list[Difference]:
    """A verdict on each function of two modules, libraries or sources. `kernels` and `arch` are globs."""
    sides = []
    for given in old, new:
        name = os.fspath(given) if isinstance(given, str | os.PathLike) else ""
        found = [given] if isinstance(given, Module) else measuring.read(given, name, arch)
        side = parts(found, name, [arch] if arch else [])
        if isinstance(given, Module):  # it stands on its own, even if it came from a library
            side = [side[0]._replace(name="")]
        sides.append(side)
    return list(differences(sides[0], sides[1], [kernels] if isinstance(kernels, str) else list(kernels)))


def differences(old: Sequence[Part], new: Sequence[Part], globs: Sequence[str]) -> Iterator[Difference]:
    is_any = False
    for before, after in _pair_modules(old, new):
        for difference in _of_modules(before and before.open(), after and after.open(), globs):
            is_any = True
            yield difference
    if globs and not is_any:
        raise no_kernel_error(globs, (name for part in (*new, *old) for name in part.kernels()))


def _pair(
    old: Sequence[_Item], new: Sequence[_Item], key: Callable[[_Item], object]
) -> list[tuple[_Item | None, _Item | None]]:
    """In the order of `new`, and then what is gone. Items with one key pair in their order."""
    waiting = defaultdict(list)
    for item in reversed(old):
        waiting[key(item)].append(item)
    pairs: list[tuple[_Item | None, _Item | None]] = []
    for item in new:
        alike = waiting[key(item)]
        pairs.append((alike.pop() if alike else None, item))
    return pairs + [(item, None) for left in waiting.values() for item in reversed(left)]


def _pair_modules(old: Sequence[Part], new: Sequence[Part]) -> list[tuple[Part | None, Part | None]]:
    """Modules of one target pair if they have the same kernels, and the others in their order."""
    if not old and not new:
        raise FormatError("both files are empty")
    vendors = [{backend.for_target(each.arch).VENDOR for each in side} for side in (old, new)]
    if old and new and vendors[0].isdisjoint(vendors[1]):
        first, second = (" and ".join(sorted(each)) for each in vendors)
        raise TargetError(f"code for {first} cannot be compared with code for {second}")
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    if old and len(new) == 1 and not new[0].name:
        return [(_counterpart(new[0], old), new[0])]
    if new and len(old) == 1 and not old[0].name:
        return [(old[0], _counterpart(old[0], new))]
    pairs = _pair(old, new, lambda each: (each.target, *sorted(each.kernels())))
    gone = [before for before, after in pairs if before and not after]
    come = [after for before, after in pairs if after and not before]
    return [pair for pair in pairs if all(pair)] + _pair(gone, come, lambda each: each.arch)


def _counterpart(lone: Part, library: Sequence[Part]) -> Part:
    """The module of a library that a source, or a module on its own, is a version of."""
    candidates = [each for each in library if each.target == lone.target]
    candidates = candidates or [each for each in library if each.arch == lone.arch]
    if len(candidates) == 1:
        return candidates[0]
    kernels = set(lone.kernels())
    related = [each for each in candidates if kernels.intersection(each.kernels())]
    if not kernels:
        related = [each for each in candidates if not each.kernels()]
    if not related:
        problem = f"no module of the library for {lone.target} has a kernel of the other file"
        raise TargetError(printable(problem))
    unshared = [len(kernels.symmetric_difference(each.kernels())) for each in related]
    nearest = [each for each, count in zip(related, unshared, strict=True) if count == min(unshared)]
    if len(nearest) > 1:
        problem = f"{nearest[0].name} and {nearest[1].name} both fit the other file"
        raise Error(printable(f"{problem}; `gpuasm extract` the one that you mean, and compare with that"))
    return nearest[0]


def _of_modules(old: Subject | None, new: Subject | None, globs: Sequence[str]) -> Iterator[Difference]:
    sides = [each for each in (new, old) if each]
    module = sides[0].name
    files = [each.binary.elf.data for each in sides if each.binary]
    is_same_file = len(files) == 2 and bytes(files[0]) == bytes(files[1])
    refusal = next((each.refusal for each in sides if each.refusal), None)
    if refusal and not globs:
        yield (
            Difference("", module, "identical")
            if is_same_file
            else Difference("", module, "different", refusal)
        )
    if refusal:
        return
    judge = _Judge(
        module, _pair(old.routines if old else (), new.routines if new else (), attrgetter("name"))
    )
    for key in judge.pairs:
        if not globs or matches(key[0], globs):
            yield Difference(key[0], module, "identical") if is_same_file else judge.with_callees(key)


class _Judge:
    """Judges the functions of one module, each once."""

    def __init__(self, module: str, pairs: Sequence[tuple[Routine | None, Routine | None]]) -> None:
        self._module = module
        #: By name, and by number among those of that name.
        self.pairs: dict[tuple[str, int], tuple[Routine | None, Routine | None]] = {}
        self._counts = Counter[str]()
        for old, new in pairs:
            routine = new or old
            assert routine
            self.pairs[routine.name, self._counts[routine.name]] = old, new
            self._counts[routine.name] += 1
        self._own: dict[tuple[str, int], Difference] = {}

    def with_callees(self, key: tuple[str, int]) -> Difference:
        """A function computes the same only if all that it may call does."""
        own = self._by_itself(key)
        pending = [key]
        seen = {key}
        while pending and own.is_same:
            other = self._by_itself(pending.pop())
            if not other.is_same:
                reason = f"it may call {printable(other.name)}, which is {other.verdict}"
                return Difference(own.name, self._module, "different", reason, own._comparison)
            callees = [each for each in self._callees(other) if each not in seen]
            pending += callees
            seen.update(callees)
        return own

    def _callees(self, caller: Difference) -> list[tuple[str, int]]:
        assert caller._comparison
        names = caller._comparison.behaviours[1].callees
        if names is None:
            return [key for key, (old, _) in self.pairs.items() if old and not old.is_kernel]
        return [(name, number) for name in names for number in range(self._counts[name])]

    def _by_itself(self, key: tuple[str, int]) -> Difference:
        if key not in self._own:
            self._own[key] = Difference(key[0], self._module, *_judge(*self.pairs[key]))
        return self._own[key]


def _judge(old: Routine | None, new: Routine | None) -> tuple[Verdict, str | None, Comparison | None]:
    if not old or not new:
        return "added" if new else "removed", None, None
    if old.codec.path != new.codec.path or old.codec.arch.rstrip("af") != new.codec.arch.rstrip("af"):
        return "different", f"it is now for {new.codec.arch}, and was for {old.codec.arch}", None
    vendor = backend.for_target(new.codec.arch)
    comparison = Comparison(old, new, vendor.behaviour, vendor.check)
    if reason := comparison.reason():
        return "different", reason, comparison
    return "identical" if comparison.is_identical else "equivalent", None, comparison
