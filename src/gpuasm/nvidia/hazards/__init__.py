"""The rules of SASS scheduling: checking code against them, and scheduling it.

Beside the latencies and the queues of `isa/facts.py`, both rely on what ptxas's output shows:

- A wait for an instruction's result also frees its sources. For memory instructions, so does a `BAR.SYNC`
  without `.DEFER_BLOCKING`.
- Uniform registers are read at issue, except by the uniform datapath's own instructions and by `SYNCS.EXCH`.
- The predicate of a generic `ATOM` is ready with its read barrier.
- `DEPBAR.LE SB2, 0x3, {4,1}` waits for all but the last three counts on scoreboard 2, and drains 4 and 1. The
  scheduler leaves a scoreboard that is counted so to `LDGDEPBAR` and `UTMACMDFLUSH`.
- A warpgroup multiply may add to the result of the one before without a wait.
"""
