"""Checks that code stays within what its module declares, and that the declarations agree."""
