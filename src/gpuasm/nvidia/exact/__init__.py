"""A cubin as exact source: `printer` writes it and `builder` reads it back."""
