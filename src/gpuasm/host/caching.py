"""A `cached_property` for objects that several threads work on at once, each on its own.

Before Python 3.12, that of `functools` holds one lock for all instances while it computes any of them.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute = compute

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self._compute.__name__] = self._compute(instance)
            return value
