"""Picks the vendor for the name of a target."""

from gpuasm.api import backend

codec, is_nvidia = backend.codec, backend.is_nvidia


def names(nvidia: bool) -> list[str]:
    """The targets of one vendor, oldest first."""
    return (backend.nvidia() if nvidia else backend.amd()).names()
