"""Assembler, disassembler and instruction reference for NVIDIA and AMD GPU machine code."""
