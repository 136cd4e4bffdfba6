"""The cases of `real_kernels.py`."""
