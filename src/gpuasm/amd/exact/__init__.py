"""A code object as exact source: `printer` writes it and `builder` reads it back."""
