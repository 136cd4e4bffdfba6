from collections.abc import Callable

def write(packed: bytes, spell: Callable[[str | None], str], max_depth: int) -> str:
    """A mapping in MessagePack as YAML. Raises ValueError if no YAML would give the same bytes back.

    `spell` writes null, and each string but a mangled name. Blocks of lines may nest `max_depth` deep.
    """
