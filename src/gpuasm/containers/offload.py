"""LLVM's offload binary: the header that clang puts before a module for OpenMP offloading."""

from struct import Struct

#: The magic and version 1, which has one image.
_SIGNATURE = b"\x10\xff\x10\xad\x01\0\0\0"
#: The whole size, and the offset of the entry. All offsets count from the signature.
_HEADER = Struct("<8xQQ8x")
#: The offset and the size of the image.
_ENTRY = Struct("<24xQQ")
#: Only the entry and a few strings, such as the target, lie between the header and the image.
_MAX_IMAGE_OFFSET = 4096


def image_end(file: memoryview, start: int, at: int, end: int) -> int | None:
    """Where the image at `at` ends, if an offload binary between `start` and `end` has one there.

    The host's `__tgt_device_image` holds the same end as an address. So the size must stay as it is.
    """
    before = bytes(file[max(start, at - _MAX_IMAGE_OFFSET) : at])
    _, signature, rest = before.rpartition(_SIGNATURE)
    head = signature + rest
    if not signature or len(head) < _HEADER.size:
        return None
    total, entry = _HEADER.unpack_from(head)
    if entry + _ENTRY.size > len(head):
        return None
    offset, size = _ENTRY.unpack_from(head, entry)
    return at + size if offset == len(head) and offset + size <= total <= offset + end - at else None
