"""Picks the forms that a word on the command line asks for: a mnemonic, a key, a PTX name or a glob."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from gpuasm.api import backend
from gpuasm.errors import Error, TargetError
from gpuasm.isa.forms import Catalog, Form, catalog_of
from gpuasm.reference.history import Difference, differences
from gpuasm.reference.summaries import from_ptx

_LONGEST_WORD = 200


class Selection(NamedTuple):
    catalog: Catalog
    forms: list[Form]
    #: Whether the word was a glob, or absent.
    is_list: bool


def select(arch: str, features: str, word: str | None) -> Selection:
    """Raises `Error`, with the nearest mnemonics, if nothing fits."""
    catalog = catalog_of(backend.codec(arch, features))
    form = _by_key(catalog, word or "")
    if form:
        return Selection(catalog, [form], is_list=False)
    forms = [form for name in _mnemonics(catalog, word) for form in catalog.forms(name)]
    return Selection(catalog, forms, _is_glob(word))


def since(arch: str, features: str, older: str, word: str | None) -> Iterator[Difference]:
    """The word may name a mnemonic of either target."""
    new, old = (catalog_of(codec) for codec in (backend.codec(arch, features), backend.codec(older)))
    if backend.is_nvidia(arch) != backend.is_nvidia(older):
        raise TargetError(
            f"{new.codec.arch} and {old.codec.arch} are of different vendors, and share no form"
        )
    form = _by_key(new, word or "") or _by_key(old, word or "")
    if form:
        return (each for each in differences(new, old, [form.mnemonic]) if each.form.key == form.key)
    names: set[str] = set()
    errors = []
    for catalog in (new, old):
        try:
            names.update(_mnemonics(catalog, word))
        except Error as error:
            errors.append(error)
    if not names:
        raise errors[0]
    return differences(new, old, sorted(names))


def _is_glob(word: str | None) -> bool:
    return word is None or "*" in word or "?" in word


def _mnemonics(catalog: Catalog, word: str | None) -> list[str]:
    if word and len(word) > _LONGEST_WORD:
        raise Error(f"no mnemonic or key has more than {_LONGEST_WORD} characters")
    if word is not None and not _is_glob(word):
        return _resolved(catalog, word)
    names = [name for name in catalog.mnemonics if fnmatchcase(name.lower(), (word or "*").lower())]
    if names:
        return names
    raise Error(f"no mnemonic of {catalog.codec.arch} matches '{word}'")


def _resolved(catalog: Catalog, word: str) -> list[str]:
    """A word that is no mnemonic may be the name of a PTX instruction."""
    try:
        return catalog.resolve(word)
    except Error:
        names = from_ptx(word, catalog.mnemonics) if backend.is_nvidia(catalog.codec.arch) else []
        if not names:
            raise
        return names


def _by_key(catalog: Catalog, word: str) -> Form | None:
    """A key starts with its mnemonic. One without operands is left to be read as that mnemonic."""
    stems = (word[:end] for end, letter in enumerate(word[:_LONGEST_WORD]) if letter in "_.")
    return next(filter(None, (catalog.find(stem, word) for stem in stems)), None)
