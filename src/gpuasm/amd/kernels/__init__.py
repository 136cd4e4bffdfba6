"""Builds a code object from `.kernel` blocks."""
