"""The grammar, its table files, decoded instructions and the native engine. Knows no vendor."""
