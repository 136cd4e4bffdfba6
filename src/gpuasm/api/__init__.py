"""The public functions and classes, and the choice of a vendor for a target or a file."""
