"""Reads the words of a command line with argparse, which starts several times as fast as its rivals."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NoReturn

from gpuasm.errors import Error

_WIDEST_HELP = 100
_OPTION_COLUMNS = 32
#: A word that starts so is a negative number, and no option.
_NEGATIVE = ("-.", "-inf", "-nan", *(f"-{digit}" for digit in range(10)))


class UsageError(Error):
    """A command line that is wrong, whatever its files hold."""


class Parser(argparse.ArgumentParser):
    """Options and operands may come in any order, and an option's value may start with a dash."""

    def __init__(self, prog: str = "gpuasm", manual: str | None = None, **settings: Any) -> None:
        #: The options that take a value.
        self._valued: set[str] = set()
        self._manual = manual or ""
        #: LLVM's tools take each option with one dash or two.
        self.takes_any_dashes = False
        # Without a width, argparse would import much to measure the terminal, although no help is shown.
        formatter = partial(argparse.HelpFormatter, width=_WIDEST_HELP)
        super().__init__(prog, formatter_class=formatter, allow_abbrev=False, **settings)

    def flag(self, *names: str, **settings: Any) -> None:
        self.add_argument(*names, action="store_true", **settings)

    def option(
        self, *names: str, metavar: str, choose: Callable[[], list[str]] | None = None, **settings: Any
    ) -> None:
        """An option with a value. `choose` gives what a shell offers for it, in place of file names."""
        action = self.add_argument(*names, metavar=metavar, **settings)
        self._valued.update(names)
        if choose:
            vars(action)["completer"] = lambda **_: choose()

    def repeated(self, *names: str, metavar: str, **settings: Any) -> None:
        self.option(*names, metavar=metavar, action="append", default=[], **settings)

    def read(self, words: Sequence[str]) -> dict[str, Any]:
        options: list[str] = []
        operands: list[str] = []
        rest = iter(words)
        for word in rest:
            if word == "--":
                operands += rest
            elif word == "-" or not word.startswith("-") or word.lower().startswith(_NEGATIVE):
                operands.append(word)
            else:
                options += self._with_value(_two_dashes(word) if self.takes_any_dashes else word, rest)
        return vars(self.parse_args([*options, "--", *operands] if operands else options))

    def _with_value(self, option: str, rest: Iterator[str]) -> list[str]:
        """Joins an option to the next word, if that is its value. In `-fo FILE`, the last letter takes it."""
        if option in self._valued:
            return ["=".join([option, *islice(rest, 1)])]
        *flags, last = [f"-{letter}" for letter in option[1:]]
        if last in self._valued and "--" not in flags and self._valued.isdisjoint(flags):
            return [*flags, *self._with_value(last, rest)]
        return [option]

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)

    def format_help(self) -> str:
        """The manual's paragraphs are filled, but for its lists. Its examples go last."""
        import inspect
        import shutil
        import textwrap

        width = min(shutil.get_terminal_size().columns - 2, _WIDEST_HELP)
        paragraphs = inspect.cleandoc(self._manual).split("\n\n")
        paragraphs = [text if "\n  " in text else textwrap.fill(text, width) for text in paragraphs]
        self.description = "\n\n".join(text for text in paragraphs if not text.startswith("Example"))
        self.epilog = "\n\n".join(text for text in paragraphs if text.startswith("Example"))
        self.formatter_class = partial(
            argparse.RawDescriptionHelpFormatter, width=width, max_help_position=_OPTION_COLUMNS
        )
        return super().format_help()


def _two_dashes(word: str) -> str:
    """`-mcpu=gfx942` as `--mcpu=gfx942`. An option of one letter gets one dash."""
    bare = word.removeprefix("-").removeprefix("-")
    is_letter = len(bare.partition("=")[0]) == 1 or bare.startswith("I")
    return f"-{bare}" if is_letter else f"--{bare}"
