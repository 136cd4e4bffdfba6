"""Mines SASS latencies from compiler output."""
