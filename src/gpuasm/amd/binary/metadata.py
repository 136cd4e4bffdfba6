"""The metadata note of a code object: MessagePack to and from YAML.

There are two readings of the YAML. Exact source keeps the order of keys and lets quotes make a string, so
that any document comes back as it was. llvm-mc sorts keys, and guesses each type from the text alone.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from gpuasm.elf.records import Note
from gpuasm.elf.writer import pack_note
from gpuasm.errors import Error, FormatError, printable

OWNER, NOTE_TYPE = "AMDGPU", 32
MAX_DEPTH = 32

_LEAST_SINGLE, _GREATEST_SINGLE = 2.0**-126, (2 - 2.0**-23) * 2.0**127
_INTEGERS = range(-(1 << 63), 1 << 64)
_INTEGER = r"-?(?:0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,80}|0o?[0-7]{1,40}|0|[1-9][0-9]{0,39})"
_PLAIN = r"(?a)[A-Za-z_.$][\w.$@*-]*(?: [\w.$@*-]+)*"
_FLOAT = r"(?ai)\s*[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity|nan)"
_WORDS = {"true": True, "false": False, "null": None}

#: Gives a scalar its value from its text, its tag and whether it is in quotes. Raises ValueError.
_Resolver = Callable[[str, str | None, bool], Any]


class MetadataError(Error):
    """YAML that is no metadata. The line and the column count from 0, within the YAML."""

    def __init__(self, message: str, line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.line, self.column = line, column


def is_metadata(note: Note) -> bool:
    return (note.owner, note.type) == (OWNER, NOTE_TYPE)


def note(packed: bytes) -> bytes:
    """A whole note around MessagePack."""
    return pack_note(Note(OWNER, NOTE_TYPE, packed))


def decode(packed: bytes) -> Any:
    import msgpack  # msgspec would take longer to import than a small module takes to build

    try:
        return msgpack.unpackb(packed, strict_map_key=False)
    except (ValueError, TypeError, OverflowError) as error:
        problem = str(error) or "it is no MessagePack, or nests too deep"
        raise FormatError(f"the metadata that starts here is damaged: {problem}") from None


@lru_cache(maxsize=1)
def shared(packed: bytes) -> Any:
    """As `decode`, for a reader that changes nothing. An edited module mostly has its original's metadata."""
    return decode(packed)


def encode(document: Any) -> bytes:
    import msgpack

    return msgpack.Packer().pack(document)


def kernels(documents: Iterable[Any]) -> dict[str, dict[Any, Any]]:
    """Each kernel's entry, by the name of its descriptor."""
    lists = (document.get("amdhsa.kernels") for document in documents if isinstance(document, dict))
    entries = (entry for each in lists if isinstance(each, list) for entry in each if isinstance(entry, dict))
    return {entry[".symbol"]: entry for entry in entries if isinstance(entry.get(".symbol"), str)}


def arguments(kernel: Mapping[Any, Any]) -> list[tuple[str, int, int]]:
    """The kind, offset and size of each argument in a kernel's entry."""
    entries = kernel.get(".args")
    found = []
    if not isinstance(entries, list):
        return []
    for each in entries:
        if isinstance(each, dict):
            offset, size = number(each, ".offset"), number(each, ".size")
            if offset is not None and size is not None:
                found.append((str(each.get(".value_kind")), offset, size))
    return found


def parameters(kernel: Mapping[Any, Any]) -> list[tuple[int, int]]:
    """The offset and size of each argument that a launch passes, from a kernel's entry."""
    return [(offset, size) for kind, offset, size in arguments(kernel) if not kind.startswith("hidden_")]


def number(entry: Mapping[Any, Any], key: str) -> int | None:
    """None if the key is missing, or holds something else."""
    value = entry.get(key)
    return value if type(value) is int else None


def to_yaml(packed: bytes, *, llvm: bool = False) -> str | None:
    """YAML that `from_yaml` and `encode` turn into the same bytes, or None if there is none.

    With `llvm`, strings that llvm-mc would take for something else are tagged.
    """
    from gpuasm.amd.binary import _yaml

    try:
        return _yaml.write(packed, _llvm_text if llvm else _text, MAX_DEPTH - 1)
    except ValueError:
        return None


def _text(value: str | None) -> str:
    if value is None:
        return "null"
    if re.fullmatch(_PLAIN, value) and value not in _WORDS:
        return value
    import json

    # JSON writes a character outside the basic plane as two halves, which YAML refuses.
    return re.sub(r"[^ -~]", lambda c: f"\\U{ord(c[0]):08x}", json.dumps(value, ensure_ascii=False))


def _llvm_text(value: str | None) -> str:
    if value is None:
        return "!nil ''"
    is_string = isinstance(_llvm_scalar(value, None, False), str)
    return _text(value) if is_string else f"!str {_text(value)}"


def from_yaml(text: str) -> Any:
    """The document that the YAML of exact source stands for."""
    return _load(text, _scalar)


def _integer(text: str) -> int | None:
    if not re.fullmatch(_INTEGER, text):
        return None
    digits = text.lstrip("-")
    return int(text, 8 if digits.isdigit() and digits[0] == "0" else 0)


@lru_cache(maxsize=4096)
def _scalar(text: str, tag: str | None, quoted: bool) -> Any:
    if quoted or tag in ("!str", "tag:yaml.org,2002:str"):
        return text
    value = _integer(text)
    if value is None:
        return _WORDS.get(text, text)
    if value not in _INTEGERS:
        raise ValueError(f"{text} does not fit 64 bits")
    return value


@lru_cache(maxsize=4096)
def _llvm_scalar(text: str, tag: str | None, _quoted: bool) -> Any:
    guess = tag in (None, "tag:yaml.org,2002:str")
    value = _integer(text)
    if (guess or tag == "!int") and value is not None and value in _INTEGERS:
        return value
    if (guess or tag == "!bool") and text in ("true", "false"):
        return text == "true"
    if (guess or tag == "!float") and (not text or re.fullmatch(_FLOAT, text)):
        return float(text or 0)
    if tag in ("!int", "!bool", "!float"):
        raise ValueError(f"'{printable(text)}' is no {tag[1:]}")
    return None if tag == "!nil" else text


def _load(text: str, resolve: _Resolver) -> Any:
    """Builds the first document from the parser's events: several times as fast as PyYAML's own loaders."""
    import yaml

    open_nodes: list[list[Any]] = []
    items: list[Any] = []
    event: Any = None
    try:
        parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text.encode("utf-8", "surrogateescape"))
        for event in iter(parser.get_event, None):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                items.append(resolve(event.value, event.tag, bool(event.style)))
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                open_nodes.append(items)
                items = []
                if len(open_nodes) > MAX_DEPTH:
                    raise ValueError(f"metadata may nest at most {MAX_DEPTH} deep")
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                node = items if kind is yaml.SequenceEndEvent else _mapping(items)
                items = open_nodes.pop()
                items.append(node)
            elif kind is yaml.AliasEvent:
                raise ValueError("metadata cannot use YAML aliases")
            elif kind is yaml.DocumentEndEvent:
                break
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = (mark.line, mark.column) if mark else ()
        is_at_tab = mark and "\t" in text[mark.index - mark.column : mark.index + 1]
        problem = "it must be indented with spaces, and not with tabs" if is_at_tab else error.problem
        raise MetadataError(f"bad YAML: {problem}", *place) from None
    except yaml.YAMLError:
        raise MetadataError("bad YAML: it holds a control character, or is not UTF-8") from None
    except ValueError as error:
        raise MetadataError(str(error), event.start_mark.line, event.start_mark.column) from None
    if not items or not isinstance(items[0], dict):
        raise MetadataError("metadata must be a YAML mapping")
    return items[0]


def _mapping(items: list[Any]) -> dict[Any, Any]:
    keys = items[::2]
    try:
        mapping = dict(zip(keys, items[1::2], strict=True))
    except TypeError:
        raise ValueError("a key of the mapping that ends here is no scalar") from None
    if len(mapping) < len(keys):
        repeated = next(key for key, first in zip(keys, [*mapping, object()], strict=False) if key != first)
        raise ValueError(f"the mapping that ends here has the key {printable(str(repeated))} twice")
    return mapping


def from_llvm_yaml(text: str) -> bytes:
    """The MessagePack that llvm-mc makes of the body of `.amdgpu_metadata`."""
    # LLVM's parser takes a tab for indentation, and reads a key without a value as an empty list.
    text = re.sub(r"(?m)^[ \t]*\t", lambda blanks: " " * len(blanks[0]), text)
    document = _load(
        text, lambda value, tag, quoted: _llvm_scalar(value, tag, quoted) if value or quoted else []
    )
    from gpuasm.amd.binary.metadata_schema import first_fault

    if fault := first_fault(document):
        raise MetadataError(fault)
    return encode_as_llvm(document)


def encode_as_llvm(document: Any) -> bytes:
    """With keys sorted by type and then value, and floats in single precision where their range allows."""
    import msgpack

    usual, single = msgpack.Packer(), msgpack.Packer(use_single_float=True)
    pieces: list[bytes] = []

    def add(node: Any) -> None:
        if isinstance(node, dict):
            pieces.append(usual.pack_map_header(len(node)))
            for key in sorted(node, key=_key_order):
                pieces.append(usual.pack(key))
                add(node[key])
        elif isinstance(node, list):
            pieces.append(usual.pack_array_header(len(node)))
            for item in node:
                add(item)
        elif isinstance(node, float) and _LEAST_SINGLE <= abs(node) <= _GREATEST_SINGLE:
            pieces.append(single.pack(node))
        else:
            pieces.append(usual.pack(node))

    add(document)
    return b"".join(pieces)


def _key_order(key: Any) -> tuple[int, Any]:
    return (int, type(None), bool, float, str).index(type(key)), key or type(key)()
