"""The words that compilers and linkers put between functions."""

from gpuasm.amd.isa.lengths import WORD

S_NOP = (0xBF800000).to_bytes(WORD, "little")
S_CODE_END = (0xBF9F0000).to_bytes(WORD, "little")
_WORDS = frozenset((S_NOP, S_CODE_END, bytes(WORD)))
_STRIDE = 64
#: The padding between two functions is at most this long, and mostly one word over and over.
_SHORT = 256


def is_padding(word: bytes | memoryview) -> bool:
    return bytes(word) in _WORDS


def unpadded_size(code: bytes | memoryview) -> int:
    """The size of `code` without the padding at its end."""
    end = len(code)
    last = bytes(code[-WORD:])
    if last in _WORDS and end <= _SHORT and bytes(code) == last * (end // WORD):
        return 0
    while end >= WORD:
        word = bytes(code[end - WORD : end])
        if word not in _WORDS:
            break
        is_long_run = end >= _STRIDE and code[end - _STRIDE : end] == word * (_STRIDE // WORD)
        end -= _STRIDE if is_long_run else WORD
    return end
