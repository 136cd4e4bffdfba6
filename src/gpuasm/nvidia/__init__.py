"""NVIDIA: targets, tables, cubins, fatbins and hazards."""
