"""An ELF file as exact source, for either vendor: `printer` writes it and `builder` reads it back."""
