"""The parts of the AMD hazard checker."""
