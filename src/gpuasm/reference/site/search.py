"""The data that the site's search runs on. `static/search.js` reads it.

Each target's folder keeps its own entries, so that a later run can merge them with those of new targets.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from gpuasm.isa import grammar, tablefile
from gpuasm.isa.fields import Field
from gpuasm.isa.forms import Catalog, Form
from gpuasm.reference.summaries import category, ptx_names, summary

_WORD = re.compile(r"\.(\w+)|\b([A-Za-z]\w*)")
#: The values of a field with such registers are too common to search for.
_AMD_REGISTER = re.compile(r"[-|]*[vsa]\[?\d")


class Findable(NamedTuple):
    """A form. All words are in lower case."""

    key: str
    opcode: int | None
    #: The classes of its operands, as in its key.
    classes: list[str]
    #: The modifiers that it always has.
    constant: list[str]
    #: Those and all others, and the names that its operands can have.
    words: list[str]


class Entry(NamedTuple):
    mnemonic: str
    category: str
    forms: list[Findable]


def entry(catalog: Catalog, mnemonic: str) -> Entry:
    forms = catalog.forms(mnemonic)
    words = [_own_words(catalog, form) for form in forms]
    listed = set[str]().union(*words)
    found = []
    for form, own in zip(forms, words, strict=True):
        classes = list(map(catalog.notation.operand_class, form.operands))
        constant = []
        if catalog.notation.DOTTED:
            constant = form.signature.split()[0].lower().split(".")[1:]
            # Some modifiers, such as the `.MOV` of `IMAD`, follow from the operands and are in no field.
            own |= _modifiers_in(_trees(catalog)[catalog.number(form)]) - listed
        found.append(Findable(form.key, catalog.opcode(form), classes, constant, sorted(own)))
    return Entry(mnemonic, category(mnemonic, forms[0].encoding), found)


def _own_words(catalog: Catalog, form: Form) -> set[str]:
    second = catalog.codec.reader.second_mnemonic(form.bytes, 0)
    modifiers = [piece.text for piece in catalog.line(form).modifiers]
    words = _words([*modifiers, form.encoding, second])
    for field in form.fields:
        words |= _field_words(field, catalog.notation.DOTTED)
    return words


@lru_cache(maxsize=1 << 12)
def _field_words(field: Field, is_sass: bool) -> frozenset[str]:
    texts = [value.text for value in field.values]
    if field.kind == "modifier":
        members = [text for value in field.values for _, text in value.members()]
        return frozenset(_words(members if is_sass else texts or [field.name]))
    if field.name.endswith(".suffix") and is_sass:
        return frozenset(_words("." + text.partition(".")[2] for text in texts))
    if field.kind != "operand" or any(map(_AMD_REGISTER.match, texts)):
        return frozenset()
    if is_sass:  # such as `SR_TID.X` and `2D`
        return frozenset(text.lower() for text in texts if re.fullmatch(r"(?!U?[RP][\dZT]|0x)[\w.]+", text))
    return frozenset(_words([*texts, field.name.partition(".")[2]]) - {"part"})


def _words(spellings: Iterable[str]) -> set[str]:
    """`.E.64` gives `e` and `64`; `row_shl:1` gives `row_shl`."""
    return {dotted or plain for dotted, plain in _WORD.findall(" ".join(spellings).lower())}


@cache
def _trees(catalog: Catalog) -> list[grammar.Node]:
    table = tablefile.loads(Path(catalog.codec.path).read_text(encoding="utf-8"))
    return [form.root for form in table.forms]


def _modifiers_in(root: grammar.Node) -> set[str]:
    texts = (text for text in _texts(root, is_modifier=False) if "???" not in text and "INVALID" not in text)
    return _words(texts)


def _texts(node: grammar.Node, *, is_modifier: bool) -> Iterator[str]:
    match node:
        case str() if is_modifier:
            yield node
        case grammar.Names() if is_modifier:
            yield from (text for _, text in node.entries)
        case grammar.Operand(role="modifier"):
            yield from _texts(node.node, is_modifier=True)
        case grammar.Seq() | grammar.Set():
            for child in node.children:
                yield from _texts(child, is_modifier=is_modifier)
        case grammar.Choice():
            for arm in node.arms:
                yield from _texts(arm.node, is_modifier=is_modifier)


def dumps(entries: Sequence[Entry]) -> str:
    return msgspec.json.encode(entries).decode()


def load(path: Path) -> list[Entry]:
    """Nothing if the folder was not written by this version."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Entry])
    except (FileNotFoundError, msgspec.DecodeError):
        return []


def script(families: Mapping[str, Sequence[Entry]]) -> str:
    """The entries of each family of targets, by its letter, as one script.

    It is no JSON, because a page that is opened from disk may not fetch a file. A list of words is stored
    once, and forms refer to it by its position.
    """
    letters: dict[str, dict[tuple[object, ...], str]] = {}
    lists: dict[str, int] = {}

    def shared(words: list[str]) -> int:
        return lists.setdefault(" ".join(words), len(lists))

    for letter, entries in families.items():
        for mnemonic, _, forms in entries:
            own = letters.setdefault(mnemonic, {})
            for key, opcode, *words in forms:
                row = key.removeprefix(mnemonic), opcode, *map(shared, words)
                own[row] = own.get(row, "") + letter
    rows = [
        [mnemonic, summary(mnemonic) or "", ptx_names(mnemonic), [[on, *row] for row, on in own.items()]]
        for mnemonic, own in sorted(letters.items())
    ]
    return f"window.INDEX = {msgspec.json.encode({'lists': list(lists), 'rows': rows}).decode()};\n"
