"""Source in the manner of llvm-mc: its directives, and the objects and listings that it makes."""
