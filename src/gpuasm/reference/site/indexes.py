"""The site's front page, each target's index, and the data that its search runs on."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gpuasm.api import backend
from gpuasm.isa.fields import Field
from gpuasm.isa.forms import Catalog
from gpuasm.reference.site.markup import template
from gpuasm.reference.summaries import categories, category, stem, summary

_SASS_OPCODE = 0xFFF


class Listed(NamedTuple):
    """A mnemonic. Its modifiers and opcodes each give the position of the first form that has them."""

    mnemonic: str
    category: str
    keys: list[str]
    modifiers: dict[str, int]
    opcodes: dict[str, int]


def listed(catalog: Catalog, mnemonic: str) -> Listed:
    forms, modifiers, opcodes = catalog.forms(mnemonic), dict[str, int](), dict[str, int]()
    for position, form in enumerate(forms):
        own = catalog.line(form).modifiers
        spellings = [*(piece.text for piece in own), *form.encoding.split()]
        for word in [*_words(tuple(spellings)), *_modifier_words(form.fields)]:
            modifiers.setdefault(word, position)
        opcode = catalog.opcode(form)
        if opcode is not None:
            for number in (opcode, opcode & _SASS_OPCODE) if catalog.notation.DOTTED else (opcode,):
                opcodes.setdefault(f"{number:x}", position)
    return Listed(mnemonic, category(mnemonic, forms[0].encoding), [f.key for f in forms], modifiers, opcodes)


def _modifier_words(fields: Sequence[Field]) -> list[str]:
    words: list[str] = []
    for field in fields:
        if field.kind in ("modifier", "flag"):
            spellings = tuple(value.text for value in field.values) or (field.name.partition(".")[0],)
            words += _words(spellings) if field.kind == "modifier" else _suffixes(spellings)
    return words


@lru_cache(maxsize=1 << 12)
def _words(spellings: tuple[str, ...]) -> tuple[str, ...]:
    """`.E.64` gives `.E` and `.64`; `row_shl:1` gives `row_shl`."""
    return tuple(dict.fromkeys(re.findall(r"\.\w+|\b[A-Za-z]\w*", " ".join(spellings))))


def _suffixes(spellings: tuple[str, ...]) -> list[str]:
    return [word for word in _words(spellings) if word.startswith(".")]


def search_data(found: Sequence[Listed]) -> str:
    """A script, since a page that is opened from disk may not fetch a file."""
    rows = [
        [each.mnemonic, summary(each.mnemonic) or "", each.keys, each.modifiers, each.opcodes]
        for each in found
    ]
    return f"window.MNEMONICS = {json.dumps(rows, separators=(',', ':'))};\n"


def target_index(name: str, family: Sequence[str], found: Sequence[Listed]) -> str:
    sections: dict[str, dict[str, list[Listed]]] = {title: defaultdict(list) for title in categories()}
    homes: dict[str, str] = {}
    for each in sorted(found, key=lambda each: not each.mnemonic.endswith("_e32")):
        sections[homes.setdefault(stem(each.mnemonic), each.category)][stem(each.mnemonic)].append(each)
    return template("target.html").render(
        targets=(name,),
        twins=[each for each in family if each != name],
        sections=[(title, sorted(rows.items())) for title, rows in sections.items() if rows],
        mnemonics=len(found),
        forms=sum(len(each.keys) for each in found),
        summary=summary,
    )


def site_index(targets: Sequence[str]) -> str:
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in targets:
        if backend.is_nvidia(name):
            groups["NVIDIA SASS"][name.rstrip("af")].append(name)
        else:
            groups["AMD GCN, CDNA and RDNA"][re.sub(r"(-.*|..)$", "", name)].append(name)
    return template("site.html").render(groups=groups)
