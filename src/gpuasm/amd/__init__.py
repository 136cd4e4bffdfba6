"""AMD: targets, tables, code objects, offload bundles and hazards."""
