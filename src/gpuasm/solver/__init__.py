"""Regenerates the tables by probing the vendors' tools from outside."""
