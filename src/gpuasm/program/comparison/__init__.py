"""Compares two versions of a function: proves that they compute the same, or shows where they part."""
