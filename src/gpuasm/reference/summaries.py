"""What a mnemonic means, in one line, where its vendor documents that. The lines are in meanings/."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from gpuasm.amd.isa.facts import stem

_SLOT = re.compile(r"<([a-z]+)(\d?)>")
_OTHER = "Other"
_AMD_CATEGORIES = {
    "Scalar ALU": ("SOP1", "SOP2", "SOPK", "SOPC"),
    "Program control": ("SOPP",),
    "Scalar memory": ("SMEM",),
    "Vector ALU": ("VOP1", "VOP2", "VOP3"),
    "Vector compare": ("VOPC",),
    "Packed and matrix": ("VOP3P", "VOP3PX2"),
    "Dual issue": ("VOPD", "VOPD3"),
    "Interpolation": ("VINTRP", "VINTERP", "LDSDIR"),
    "Data share": ("DS",),
    "Buffer": ("MUBUF", "MTBUF"),
    "Flat, global and scratch": ("FLAT", "GLOBAL", "SCRATCH"),
    "Image and tensor": ("MIMG", "TENSOR"),
    "Export": ("EXP",),
}


def summary(mnemonic: str) -> str | None:
    if mnemonic.islower():
        return _amd(stem(mnemonic))
    return _sass().get(mnemonic, (None, None))[1]


def ptx_names(mnemonic: str) -> list[str]:
    """The PTX instructions that compile to a SASS mnemonic."""
    return str(_read("ptx.toml").get(mnemonic, "")).split()


def from_ptx(word: str, mnemonics: Sequence[str]) -> list[str]:
    """The mnemonics whose PTX names fit a word best. It may have more parts than a name, or fewer."""
    parts = re.split(r"\.|::", word.strip().lower())
    fits: dict[str, int] = {}
    for mnemonic in mnemonics:
        for name in ptx_names(mnemonic):
            own = name.split(".")
            shared = len(set(own) & set(parts))
            if own[0] == parts[0] and shared in (len(own), len(parts)):
                fits[mnemonic] = max(shared, fits.get(mnemonic, 0))
    return [mnemonic for mnemonic, shared in fits.items() if shared == max(fits.values())]


def category(mnemonic: str, encoding: str) -> str:
    """The heading that it stands under in an index."""
    if not encoding:
        return _sass().get(mnemonic, (_OTHER, ""))[0]
    return next((title for title, own in _AMD_CATEGORIES.items() if encoding.split()[0] in own), _OTHER)


def categories() -> list[str]:
    return list(dict.fromkeys([*_AMD_CATEGORIES, *_read("sass.toml"), _OTHER]))


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).with_name("meanings") / name).read_text(encoding="utf-8"))


@cache
def _sass() -> dict[str, tuple[str, str]]:
    """By mnemonic, its category and its line."""
    found: dict[str, tuple[str, str]] = {}
    for title, lines in _read("sass.toml").items():
        for names, line in lines.items():
            found |= dict.fromkeys(names.split(), (title, line))
    return found


@cache
def _amd(name: str) -> str | None:
    if name.startswith("v_dual_"):
        single = _amd(name.replace("_dual", ""))
        return single and f"{single} A second operation issues with it."
    for start, pattern, line in _rules():
        found = name.startswith(start) and _compiled(pattern).fullmatch(name)
        if found:
            return _filled(line, found)
    return None


@cache
def _rules() -> list[tuple[str, str, str]]:
    """Each rule's literal prefix, its pattern and its line. The prefix spares compiling most patterns."""
    rules = _read("amd.toml").items()
    return [(re.split(r"\w[?*]|\W", pattern)[0], pattern, line) for pattern, line in rules]


def _filled(line: str, found: re.Match[str]) -> str:
    words = _read("amd-words.toml")

    def phrase(slot: re.Match[str]) -> str:
        spelling = found[slot[1] + slot[2]]
        return str(words[slot[1]][spelling]) if slot[1] in words else spelling

    text = _SLOT.sub(phrase, line)
    return text[0].upper() + text[1:]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    words = _read("amd-words.toml")

    def alternatives(slot: re.Match[str]) -> str:
        own = "|".join(sorted(words[slot[1]], key=len, reverse=True)) if slot[1] in words else r"[\dx]+?"
        return f"(?P<{slot[1]}{slot[2]}>{own})"

    return re.compile(_SLOT.sub(alternatives, pattern))
