"""Finds, unpacks and replaces the modules in fatbins, offload bundles and the files that hold them."""
