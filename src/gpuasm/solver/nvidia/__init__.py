"""Solves NVIDIA instruction sets by observing nvdisasm."""
