"""Source in the manner of LLVM: `mc`, the linker, and the `llvm` style."""
