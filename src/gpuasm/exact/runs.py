"""Joins the pieces of a source. The other cores print its code, while this one drafts what follows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from gpuasm.host.parallel import in_order
from gpuasm.isa.codec import Codec

#: A batch ends once it has this many bytes of text and code.
_BATCH_SIZE = 256 << 10


class Run(NamedTuple):
    """Code that is yet to be printed. The engine's `render` describes the fields."""

    code: memoryview
    address: int
    labels: Mapping[int, str]
    before: Mapping[int, str]
    operands: Mapping[int, str]
    after: Mapping[int, str]
    trailers: Mapping[int, str]
    numbered: Sequence[int]
    prefix: str


Piece = bytes | Run


def chunks(pieces: Iterable[Piece], codec: Codec | None) -> Iterator[bytes]:
    """The text in long chunks. Without a `codec`, no piece may be a run."""
    join = partial(_joined, codec)
    batches = _batches(pieces)
    return in_order(join, batches, lambda _: _BATCH_SIZE) if codec else map(join, batches)


def _joined(codec: Codec | None, batch: list[Piece]) -> bytes:
    texts = [piece for piece in batch if isinstance(piece, bytes)]
    if len(texts) == len(batch):
        return b"".join(texts)
    assert codec
    return codec.engine.render_all(batch, "exact")


def _batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """A long piece is a batch by itself, so that joining does not copy it."""
    batch: list[Piece] = []
    total = 0
    for piece in pieces:
        size = len(piece) if isinstance(piece, bytes) else len(piece.code)
        if batch and total + size > _BATCH_SIZE:
            yield batch
            batch = []
            total = 0
        batch.append(piece)
        total += size
    yield batch
