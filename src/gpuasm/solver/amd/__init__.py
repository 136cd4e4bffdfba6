"""Solves the AMD instruction sets: declared encoding formats, filled in by probing LLVM."""
