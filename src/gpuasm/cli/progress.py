"""A progress bar on standard error, where that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

Show = Callable[[str, int, int], None]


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
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=escape(stage), completed=done, total=total
        )
