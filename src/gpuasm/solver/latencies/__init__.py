"""Mines SASS latencies from compiler output, into `nvidia/hazards/latencies/`.

A file there says which operations have a variable latency, each one's shortest stall, and the least distance
that ptxas was seen to leave between two *ports*. A port is an operation with one use of a register: `FFMA:wR`
writes a general register, `BRA:rP@` reads a guard, and `IMAD.WIDE:rR64+` reads the upper half of the source
whose field starts at bit 64.

A distance is *firm* if it is the least in 12 functions of 3 modules, and recurs for another reader and
another writer. `nvidia/hazards/timing.py` turns the distances into the limits of errors and warnings.

Libraries fill the time after a matrix multiply with other work, so they do not show its latency. With
`--ptxas`, kernels of one multiply and one reader are compiled, and their distances are taken as firm. They
cover dense and sparse `HMMA`, `IMMA` and `QMMA`, and the smallest `DMMA`, but not sm_107, or block-scaled,
one-bit or warpgroup multiplies.

One cubin in five is left out for testing. The committed files come from cuBLAS 13.11, cuRAND 10.4, nvJPEG
13.3, NPP 13.2, cuSPARSE 12.9.8 and cuSOLVER 12.4.2, and from ptxas 13.0.
"""
