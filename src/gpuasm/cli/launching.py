"""What `run` and `stats` share: the options of a launch, the choice of its kernel, and its progress."""

import math
import re
import sys
import time
from argparse import ArgumentTypeError
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from gpuasm.cli import options, streams
from gpuasm.cli.parser import Parser
from gpuasm.cli.progress import progress_bar
from gpuasm.errors import Error, LaunchError, RunError, printable

if TYPE_CHECKING:
    from gpuasm.api.module import Module
    from gpuasm.api.running import RunOptions
    from gpuasm.emulator.running import Report

#: A shorter run shows no progress.
_QUIET_SECONDS = 1.0
#: Names that take more characters than this in all get a line each.
_LONGEST_LIST = 120
_MOST_LISTED = 8

Ignorable = Literal["hazard", "race"]


def declare(parser: Parser) -> None:
    parser.option(
        "--shared", metavar="BYTES", type=options.number(0, 1 << 32), default=0, help="Dynamic shared memory."
    )
    parser.option("--seed", metavar="N", type=options.number(0), default=0, help="Picks the random arrays.")
    parser.option(
        "--limit", metavar="N", type=options.number(0), help="Stop after this many warp instructions."
    )
    parser.repeated(
        "--ignore", metavar="hazard|race", choices=["hazard", "race"], help="Go past these faults."
    )


def shape(parser: Parser, name: str, help: str, **settings: Any) -> None:
    parser.option(name, metavar="X[,Y,Z]", type=_sizes, help=help, **settings)


def _sizes(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,10}(\s*[,x]\s*\d{1,10}){0,2}", text.strip(), re.ASCII):
        raise ArgumentTypeError(f"{text!r} is not X, X,Y or X,Y,Z")
    return [int(size) for size in re.split("[,x]", text)]


class Choice(NamedTuple):
    """A kernel, by its name, and the module that holds it."""

    module: "Module"
    kernel: str


def _most_like(model: Choice, choices: list[Choice]) -> list[Choice]:
    """Narrows them by name, by target and by their modules' other kernels, as far as that leaves any."""

    def neighbours(choice: Choice) -> set[str]:
        return {kernel.name for kernel in choice.module.kernels}

    choices = [each for each in choices if each.kernel == model.kernel] or choices
    choices = [each for each in choices if each.module.target == model.module.target] or choices
    return [each for each in choices if neighbours(each) == neighbours(model)] or choices


def _require_one(file: str, option: str, values: Sequence[str]) -> None:
    distinct = [printable(value) for value in dict.fromkeys(values)]
    if len(distinct) == 1:
        return
    listed = ", ".join(distinct)
    if len(listed) <= _LONGEST_LIST:
        raise Error(f"{file}: pick one of {listed} with {option}")
    lines = distinct[:_MOST_LISTED]
    if len(distinct) > _MOST_LISTED:
        lines.append(f"and {len(distinct) - _MOST_LISTED:,} more")
    raise Error("\n  ".join([f"{file}: pick one of these with {option}:", *lines]))


class Finder(NamedTuple):
    """The options that pick a kernel from a file."""

    glob: str | None
    arch: str | None
    include_dirs: Sequence[str]
    constants: dict[str, int]
    #: Whether a source must pass the check. The emulator finds its faults where they matter.
    is_checked: bool

    def find(self, file: str, like: "Choice | None" = None) -> "Choice":
        """Where the options leave several, the one that is most `like` the other side of a comparison."""
        from gpuasm.api.globs import matches, no_kernel_error

        glob, name = self.glob or "*", printable(streams.shown_name(file))
        every = [Choice(module, kernel.name) for module in self._modules(file) for kernel in module.kernels]
        if not every:
            raise Error(f"{name}: there is no kernel here that can be run")
        exact = [each for each in every if each.kernel == glob]
        found = exact or [each for each in every if matches(each.kernel, [glob])]
        if not found:
            raise Error(f"{name}: {no_kernel_error([glob], (each.kernel for each in every))}")
        if like:
            found = _most_like(like, found)
        _require_one(name, "--kernel", [each.kernel for each in found])
        _require_one(name, "--arch", [each.module.target for each in found])
        if len(found) > 1:
            problem = f"{len(found)} modules have this kernel, and that of {found[0].module.name} runs"
            streams.warn(f"{name}: {problem}; `gpuasm extract` another to run it")
        return found[0]

    def _modules(self, file: str) -> list["Module"]:
        from gpuasm.api.module import for_arches

        arches = (self.arch,) if self.arch else ()
        found = streams.read_modules_or_text(file)
        if isinstance(found, list):
            return [each for each in for_arches(found, arches) if each.kind in ("cubin", "code object")]
        from gpuasm.api.building import build

        module = build(
            found,
            arch=self.arch,
            name=streams.shown_name(file),
            include_dirs=self.include_dirs,
            constants=self.constants,
            warn=lambda message: streams.tell(message) if message.severity == "warning" else None,
            check=self.is_checked,
        )
        return [module]


class Launch(NamedTuple):
    grid: list[int]
    block: list[int]
    shared: int
    limit: int | None
    device: Literal["cpu", "gpu"] = "cpu"

    def run(
        self, name: str, module: "Module", kernel: str, arguments: Sequence[object], extras: "RunOptions"
    ) -> "Report | None":
        """`name` is what to call the file in an error."""
        start = time.monotonic()
        with progress_bar(not ("trace" in extras and sys.stdout.isatty())) as show:

            def progress(blocks: int, instructions: int) -> None:
                if time.monotonic() - start > _QUIET_SECONDS:
                    show(f"{instructions:,} warp instructions", blocks, math.prod(self.grid))

            if self.device == "cpu":
                extras = {**extras, "progress": progress}
            try:
                shape = self.grid, self.block
                return module.run(
                    kernel, *shape, arguments, self.shared, limit=self.limit, device=self.device, **extras
                )
            except (LaunchError, RunError) as error:
                sys.stdout.flush()
                raise Error(f"{name}: {error}") from None
