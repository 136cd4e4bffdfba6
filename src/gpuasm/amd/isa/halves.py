"""Tells whether code needs the spelling with halves, as in `v0.h`, which reads all that the older does."""

from functools import cache

from gpuasm.amd.isa import undecoded
from gpuasm.amd.isa.lengths import WORD
from gpuasm.isa import _scans
from gpuasm.isa.code import mark_forms
from gpuasm.isa.codec import Codec

#: In the second byte of a VOP3 word, the bits that pick upper halves.
_PICKS_HALVES = 0x78


def are_needed(older: Codec, newer: Codec, code: undecoded.Code) -> bool:
    """Whether some word has a text that gives it back in the newer spelling alone."""
    offsets, forms, _ = older.scan(code)
    if undecoded.has_data(forms) and any(newer.engine.decode_each(undecoded.words(older, code))):
        return True
    candidates = set()
    for index in _scans.find(forms, forms.itemsize, _narrow_forms(older)):
        start, end = offsets[index], offsets[index + 1]
        if end - start > WORD and code[start + 1] & _PICKS_HALVES:
            candidates.add(bytes(code[start:end]))
    lossy = _lossy(older, list(candidates))
    return len(_lossy(newer, lossy)) < len(lossy)


@cache
def _narrow_forms(codec: Codec) -> bytes:
    names = enumerate(codec.mnemonics)
    return mark_forms(codec, (form for form, name in names if name.startswith("v_") and "16" in name))


def _lossy(codec: Codec, words: list[bytes]) -> list[bytes]:
    """Those that their text does not give back."""
    texts = [decoded[1] if decoded else "" for decoded in codec.engine.decode_each(words)]
    return [word for word, again in zip(words, codec.engine.try_each(texts), strict=True) if again != word]
