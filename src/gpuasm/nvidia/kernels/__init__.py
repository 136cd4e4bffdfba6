"""Builds a cubin from `.kernel` blocks."""
