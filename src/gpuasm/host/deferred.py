"""Imports a module only once it is used. A command's start is most of its time on a small file."""

from importlib import import_module
from typing import Any


class Deferred:
    """Stands for the module with this name. Import the real one under `TYPE_CHECKING`."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        value = vars(self)[attribute] = getattr(import_module(self.__name), attribute)
        return value
