"""Little-endian ELF64 files: records, a lazy reader and a writer, for either vendor and for host files."""
