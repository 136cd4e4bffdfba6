"""Solves which registers each SASS form reads and writes, from nvdisasm's life ranges."""
