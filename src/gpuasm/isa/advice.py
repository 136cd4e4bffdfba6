"""Turns the engine's reason for refusing a line into a message that says what would fit."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher, get_close_matches
from functools import cache
from pathlib import Path
from textwrap import fill

from gpuasm.isa import _engine
from gpuasm.isa.codec import Codec, word_bytes

REUSE_WITH_YIELD = "an instruction cannot both yield and have .reuse"

_SHOWN_WORDS = 12
_SHOWN_FORMS = 12
_LONGEST_WORD, _LONGEST_LINE = 64, 200
_NUMBER = re.compile(r"0x\w+|(?<![.\d])\d+")
#: Classes of operands, nvdisasm's words for values without a name, and AMD's lists of one register.
_UNHELPFUL = re.compile(r"^<|\?\?\?|INVALID|^\[\w.*\]$")
#: Matches nothing, so a line that ends in it fails with all that could stand there.
_NO_TEXT = "#"
_FORM_NAME = re.compile(rb'^\["form","(\w+)"', re.MULTILINE)


def message(codec: Codec, line: str, failure: _engine.Failure) -> str:
    """`failure` is about `line`, one instruction."""
    line = line.encode(errors="replace").decode()  # the engine takes no bytes that are not UTF-8
    others = _takers(codec, line) if failure.kind == "syntax" else []
    if others:
        return (
            f"{_reason(codec, line, failure)}\n  this instruction exists on\n{_indented(', '.join(others))}"
        )
    return _reason(codec, line, failure)


def _takers(codec: Codec, line: str) -> list[str]:
    """The vendor's other targets on which the line is an instruction, under the same modes."""
    mnemonic, siblings = _mnemonic(line).lower(), codec.siblings()
    tables = {path for path in siblings.values() if path != codec.path and mnemonic in _mnemonics_in(path)}
    takers = {path for path in tables if Codec("", path, codec.modes).engine.try_each([line])[0]}
    return [name for name, path in siblings.items() if path in takers]


def _reason(codec: Codec, line: str, failure: _engine.Failure) -> str:
    text = line.encode(errors="replace")
    word = text[failure.start : failure.end].decode(errors="replace")
    if failure.kind == "mnemonic":
        return unknown_mnemonic(codec, word)
    if failure.kind != "syntax":
        return failure.message
    before, after = (part.decode(errors="replace") for part in (text[: failure.start], text[failure.end :]))
    if word.startswith(".") and not _operands_began(before):
        return _unknown_modifier(codec, before, word, after, named(failure.expected))
    # A name that begins like a known one fails in its middle: look at the whole of it.
    begun = re.split(r"[^\w.]", before)[-1] if re.match(r"[\w.]", word) else ""
    names = expected_after(codec, before.removesuffix(begun)) if begun else named(failure.expected)
    longer = (name for name in named(failure.expected) if not _is_unfinished(word, name))
    near = nearest(begun + word, names) or nearest(word, longer)
    if near and len(begun + word) > 1:
        return f"unexpected '{begun + word}'; did you mean {alternatives(near)}?"
    classes = [part for part in failure.expected if part.startswith("<")]
    expected = classes + named(failure.expected)
    hint = f"; expected {alternatives(expected)}" if expected else ""
    return f"{failure.message}{hint}{forms(codec, line)}"


def expected_after(codec: Codec, start: str) -> list[str]:
    """The fixed texts that may follow the start of a line."""
    (failure,) = codec.engine.encode_each([start + _NO_TEXT])
    return named(failure.expected) if isinstance(failure, _engine.Failure) else []


def _is_unfinished(word: str, expected: str) -> bool:
    """`.64` is spelt rightly even where only `.64+` fits."""
    return expected == word + "+"


def named(expected: Iterable[str]) -> list[str]:
    """The fixed texts that are worth suggesting."""
    return [part for part in expected if not _UNHELPFUL.search(part)]


def nearest(word: str, candidates: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """The few candidates that look most like `word`, whatever their letter case."""
    word = word[:_LONGEST_WORD].lower()
    spelled = {candidate.lower(): candidate for candidate in candidates}
    return [spelled[found] for found in get_close_matches(word, spelled, n=3, cutoff=cutoff)]


def _mnemonic(line: str) -> str:
    found = re.match(r"\s*(?:\[[^]]*\])?\s*(?:@[!\s]*\S+)?\s*(\w*)", line)
    return found[1] if found else ""


def _operands_began(before: str) -> bool:
    return bool(re.search(r"\s", before.partition(_mnemonic(before) or " ")[2]))


@cache
def unknown_mnemonic(codec: Codec, word: str) -> str:
    stem = word.lower()
    elsewhere = [name for name, path in codec.siblings().items() if stem in _mnemonics_in(path)]
    if elsewhere:
        return f"{codec.arch} has no instruction {word}; it exists on\n{_indented(', '.join(elsewhere))}"
    names = codec.table.names()
    spellings = dict.fromkeys(codec.table.spellings()) | {name.lower(): name for name in names}
    close = (name or key for key, name in spellings.items() if abs(len(key) - len(stem)) <= 3)
    near = nearest(word, close)
    return f"unknown instruction '{word}'" + (f"; did you mean {alternatives(near)}?" if near else "")


@cache
def _mnemonics_in(path: str) -> frozenset[str]:
    """A table's mnemonics, with and without an encoding suffix. Far quicker than loading it."""
    names = {name.decode().lower() for name in _FORM_NAME.findall(Path(path).read_bytes())}
    return frozenset(names | {re.sub(r"_e(32|64)$", "", name) for name in names})


def _unknown_modifier(codec: Codec, before: str, word: str, after: str, expected: Sequence[str]) -> str:
    mnemonic = _mnemonic(before)
    start = f"{mnemonic} takes no modifier {word} here"
    modifiers = [part for part in expected if part.startswith(".")]
    dots = [found.start() for found in re.finditer(r"\.", before)][-_SHOWN_WORDS:]
    moved = [before[:dot] + word + before[dot:] for dot in dots]
    for text, answer in zip(moved, codec.engine.try_each([text + after for text in moved]), strict=True):
        if answer:
            return f"{start}; the order is {text.split()[-1].rpartition(']')[2]}"
    near = [name for name in nearest(word, modifiers) if name.lower() != word.lower()]
    if near:
        return f"{start}; did you mean {alternatives(near)}?"
    return f"{start}; it can take {alternatives(modifiers)}" if modifiers else start


@cache
def _examples(codec: Codec, mnemonic: str) -> list[str]:
    """An example of each form of `mnemonic` under this target's modes."""
    texts: dict[str, None] = {}
    for form in codec.table.forms(mnemonic):
        words = list(map(word_bytes, codec.table.examples(form)))
        texts |= {answer[1]: None for answer in codec.engine.decode_each(words) if answer}
    return sorted(texts, key=len)


def forms(codec: Codec, line: str) -> str:
    """The examples that are most like `line`, whatever their numbers."""
    mnemonic = _mnemonic(line)
    texts = _examples(codec, mnemonic)
    if not texts:
        return ""
    matcher = SequenceMatcher(b=_NUMBER.sub("0", line[line.find(mnemonic) :][:_LONGEST_LINE]), autojunk=False)

    def likeness(text: str) -> float:
        matcher.set_seq1(_NUMBER.sub("0", text))
        return matcher.ratio()

    shown = sorted(texts, key=likeness, reverse=True)[:_SHOWN_FORMS]
    more = f"\n    ... see: gpuasm isa --arch {codec.arch} {mnemonic}" if len(texts) > len(shown) else ""
    return f"\n  {mnemonic} has forms such as:" + "".join(f"\n    {text}" for text in shown) + more


def alternatives(parts: Sequence[str]) -> str:
    shown = [part.strip("<>") if part[0] == "<" else f"'{part}'" for part in parts[:_SHOWN_WORDS]]
    if len(parts) > len(shown):
        shown.append(f"one of {len(parts) - len(shown)} more")
    return " or ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _indented(text: str) -> str:
    return fill(text, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
