"""The two hash tables through which a loader finds dynamic symbols, as ld.lld lays them out."""

import struct
from collections.abc import Sequence

from gpuasm.elf import _tables
from gpuasm.elf.records import encode_name

_BLOOM_BITS = 64


def gnu_hash(name: str) -> int:
    return _tables.gnu_hash(encode_name(name))


def sysv_hash(name: str) -> int:
    return _tables.sysv_hash(encode_name(name))


def sysv_table(names: Sequence[str], bucket_count: int) -> bytes:
    """`.hash` for a symbol table with these names, the null symbol's included."""
    buckets, chains = [0] * bucket_count, [0] * len(names)
    for index, name in enumerate(names[1:], 1):
        bucket = sysv_hash(name) % bucket_count
        chains[index], buckets[bucket] = buckets[bucket], index
    return struct.pack(f"<{2 + bucket_count + len(names)}I", bucket_count, len(names), *buckets, *chains)


def gnu_table(names: Sequence[str], first: int, bucket_count: int, bloom_words: int, shift: int) -> bytes:
    """`.gnu.hash`. The names from index `first` must be in the order of `gnu_hash(name) % bucket_count`."""
    hashes = [gnu_hash(name) for name in names[first:]]
    bloom = [0] * bloom_words
    buckets = [0] * bucket_count
    chains = []
    for index, value in enumerate(hashes):
        bits = 1 << value % _BLOOM_BITS | 1 << (value >> shift) % _BLOOM_BITS
        bloom[value // _BLOOM_BITS % bloom_words] |= bits
        bucket = value % bucket_count
        buckets[bucket] = buckets[bucket] or first + index
        is_last = index + 1 == len(hashes) or hashes[index + 1] % bucket_count != bucket
        chains.append(value & ~1 | is_last)
    layout = f"<4I{bloom_words}Q{bucket_count + len(chains)}I"
    return struct.pack(layout, bucket_count, first, bloom_words, shift, *bloom, *buckets, *chains)
