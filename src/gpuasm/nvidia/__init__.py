"""NVIDIA's SASS and cubins."""
