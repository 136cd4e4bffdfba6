"""The one fault of a chip that changes how source is printed and read."""

#: Stands before a branch whose offset is faulty in the original, so that the assembler adds no padding.
UNPADDED = ".unpadded"

_MISHANDLE_OFFSET_3F = ("gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx10-1-generic")


def faulty_distance(arch: str) -> int | None:
    """The bytes from the start of a branch to its target that this processor mishandles, if there are any."""
    return 4 + 4 * 0x3F if arch in _MISHANDLE_OFFSET_3F else None
