"""Rewrites the code addresses in DWARF 2 to 5, and leaves the rest of its bytes as they are."""
