"""A progress bar on standard error, where that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from gpuasm.errors import printable

Show = Callable[[str, int, int], None]

_BAR_WIDTH = 20
#: The columns that a stage's name leaves to the bar, the percentage and the time.
_RESERVED = len(" ") + _BAR_WIDTH + len(" 100% 0:00:00")


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[Show]:
    """Yields a function of (stage, done, total). Away from a terminal it does nothing.

    The bar starts at the first call, since importing it takes as long as a short command.
    """
    with ExitStack() as stack:
        started = cache(lambda: stack.enter_context(_bar()))
        is_shown = wanted and sys.stderr.isatty()
        yield lambda stage, done, total: started()(stage, done, total) if is_shown else None


@contextmanager
def _bar() -> Iterator[Show]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}"),
        BarColumn(_BAR_WIDTH),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=escape(_tail(stage, bar.console.width - _RESERVED)), completed=done, total=total
        )


@cache
def _tail(text: str, columns: int) -> str:
    """As much of the end as fits, since that is where a path has the file's name."""
    from rich.cells import cell_len

    text = printable(text)
    if cell_len(text) <= columns:
        return text
    while text and cell_len(text) + len("...") > columns:
        text = text[1:]
    return text and f"...{text}"
