"""Turns the engine's reason for refusing a line into a message that says what would fit."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from textwrap import fill

from gpuasm.isa import _engine
from gpuasm.isa.codec import Codec

_SHOWN_WORDS = 12
_SHOWN_FORMS = 12
_LONGEST_WORD = 64
#: What nvdisasm prints for a value without a name. It assembles, but is nothing to recommend.
_UNNAMED = re.compile(r"\?\?\?|INVALID")
_FORM_NAME = re.compile(rb'^\["form","(\w+)"', re.MULTILINE)


def message(codec: Codec, line: str, failure: _engine.Failure) -> str:
    """`failure` is about `line`, one instruction."""
    text = line.encode(errors="replace")
    word = text[failure.start : failure.end].decode(errors="replace")
    if failure.kind == "mnemonic":
        return unknown_mnemonic(codec, word)
    if failure.kind != "syntax":
        return failure.message
    before = text[: failure.start].decode(errors="replace")
    expected = [part for part in failure.expected if not _UNNAMED.search(part)]
    modifiers = [part for part in expected if re.match(r"\.\w", part)]
    if word.startswith(".") or before[-1:].isalnum():
        typed = re.search(r"\.?\w*$", before)
        word = word if word.startswith(".") or not typed else typed[0] + word
    if word.startswith(".") and not _operands_began(before):
        return _unknown_modifier(codec, line, word, modifiers)
    near = nearest(word, (part for part in expected if part[0] != "<"))
    hint = f"did you mean {_alternatives(near)}?" if near else f"expected {_alternatives(expected)}"
    return f"{failure.message}{'; ' + hint if expected else ''}{_forms(codec, _mnemonic(line))}"


def nearest(word: str, candidates: Iterable[str]) -> list[str]:
    """The few candidates that look most like `word`, whatever their letter case."""
    word = word[:_LONGEST_WORD].lower()
    spelled = {candidate.lower(): candidate for candidate in candidates}
    return [spelled[found] for found in get_close_matches(word, spelled, n=3, cutoff=0.6)]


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
    return f"unknown instruction '{word}'" + (f"; did you mean {_alternatives(near)}?" if near else "")


@cache
def _mnemonics_in(path: Path) -> frozenset[str]:
    """A table's mnemonics, with and without an encoding suffix. Far quicker than loading it."""
    names = {name.decode().lower() for name in _FORM_NAME.findall(path.read_bytes())}
    return frozenset(names | {re.sub(r"_e(32|64)$", "", name) for name in names})


def _unknown_modifier(codec: Codec, line: str, word: str, modifiers: Sequence[str]) -> str:
    start = f"{_mnemonic(line)} takes no modifier {word} here"
    if near := [name for name in nearest(word, modifiers) if name.lower() != word.lower()]:
        return f"{start}; did you mean {_alternatives(near)}?"
    return f"{start}; it can take {_alternatives(modifiers)}" if modifiers else start


@cache
def _forms(codec: Codec, mnemonic: str) -> str:
    """An example of each form of `mnemonic` under this target's modes."""
    texts: dict[str, None] = {}
    for form in codec.table.forms(mnemonic):
        words = [word.to_bytes(24, "little")[:20] for word in codec.table.examples(form)]
        texts |= {answer[1]: None for answer in codec.engine.decode_each(words) if answer}
    if not texts:
        return ""
    shown = sorted(texts, key=len)[:_SHOWN_FORMS]
    more = f"\n    ... see: gpuasm isa --arch {codec.arch} {mnemonic}" if len(texts) > len(shown) else ""
    return f"\n  {mnemonic} has forms such as:" + "".join(f"\n    {text}" for text in shown) + more


def _alternatives(parts: Sequence[str]) -> str:
    shown = [part.strip("<>") if part[0] == "<" else f"'{part}'" for part in parts[:_SHOWN_WORDS]]
    if len(parts) > len(shown):
        shown.append(f"one of {len(parts) - len(shown)} more")
    return " or ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _indented(text: str) -> str:
    return fill(text, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
