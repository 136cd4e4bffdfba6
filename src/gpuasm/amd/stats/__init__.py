"""What AMD code takes of a compute unit, for `gpuasm stats`."""
