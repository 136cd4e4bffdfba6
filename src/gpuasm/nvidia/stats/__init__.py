"""What SASS code takes of an SM, for `gpuasm stats`."""
