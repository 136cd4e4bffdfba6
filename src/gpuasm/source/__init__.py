"""The assembler language of both vendors: statements, expressions, macros, labels and diagnostics."""
