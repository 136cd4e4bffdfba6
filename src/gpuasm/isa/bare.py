"""Bare code as source, with labels for the branch targets inside it."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Literal

from gpuasm.isa import errata
from gpuasm.isa.codec import Codec


def listing(
    codec: Codec,
    code: bytes,
    address: int,
    style: Literal["exact", "plain", "commented", "dump"],
    after: Mapping[int, str] | None = None,
) -> bytes:
    """`after` ends the lines at its addresses."""
    offsets, _, branches = codec.scan(code, address)

    def starts_item(target: int) -> bool:
        index = bisect_left(offsets, target - address)
        return index < len(offsets) and offsets[index] == target - address

    targets = sorted(filter(starts_item, {target for _, target in branches}))
    labels = {target: f".L{number}" for number, target in enumerate(targets)}
    definitions = {at: f"{name}:" for at, name in labels.items()}
    faulty_distance = errata.faulty_distance(codec.arch)
    if faulty_distance and style == "exact":
        for at, target in branches:
            if target - at == faulty_distance and target in labels:
                label = f"{definitions[at]}\n" if at in definitions else ""
                definitions[at] = f"{label}    {errata.UNPADDED}"
    return codec.engine.render(code, address, style, labels, definitions, after=after or {})
