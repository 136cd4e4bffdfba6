"""Solves which registers each SASS form reads and writes, from the life ranges of `nvdisasm -plr`.

Each probe names a different register in every field. `learner` finds the bits that change a field's width or
access, and the answer is a decision tree over those. gpuasm departs from nvdisasm's marks in these cases:

- `P2R` and `R2P` also use the predicates that their mask picks, or all seven if it is no immediate.
- `UR0` to `UR3` are listed, although nvdisasm never marks them.
- A `CALL` uses only its operands, and not what the callee may change.
- nvdisasm gives no life ranges for `JMP`, so each register that it prints is read.
- The condition of `LDG` and `LDGSTS` is only read. nvdisasm marks it as written too, but it can be negated,
  and ptxas uses its value afterwards.
"""
