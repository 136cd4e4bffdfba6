"""Chooses physical registers for named ones. `allocator.allocate` is the way in."""
