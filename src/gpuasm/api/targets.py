"""The list of supported targets."""

import json
from typing import NamedTuple

from gpuasm.amd.isa import processors
from gpuasm.amd.isa import targets as amd
from gpuasm.nvidia.isa import targets as nvidia


class Target(NamedTuple):
    name: str
    vendor: str
    #: The tool and version that the table was solved from.
    oracle: str
    aliases: list[str]


def supported() -> list[Target]:
    found = [Target(name, "NVIDIA", _oracle(nvidia.table_path(name)), []) for name in nvidia.names()]
    for name in amd.names():
        aliases = [alias for alias, processor in processors.ALIASES.items() if processor == name]
        found.append(Target(name, "AMD", _oracle(amd.table_path(processors.PROCESSORS[name])), aliases))
    return found


def _oracle(table: str) -> str:
    with open(table, "rb") as file:
        _, _, oracle = json.loads(file.readline())
    return str(oracle)
