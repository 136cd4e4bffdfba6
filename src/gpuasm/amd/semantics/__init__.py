"""What AMD instructions compute, in the language of `gpuasm.emulator`, and how a kernel is launched."""
