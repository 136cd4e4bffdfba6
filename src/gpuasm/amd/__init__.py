"""AMD's machine code and code objects."""
