"""Table files: a grammar as JSON, one record a line, in the order below.

    ["gpuasm-table", VERSION, oracle]
    ["syntax", unit, terminator, label open, label close, fold case, loose commas, reserved, rules]
    ["node", number, node]      a subtree with several uses, before the first of them
    ["prefix", node]
    ["form", ...]               the fields of `grammar.Form`, in order
    ["end"]

A node is a string (fixed text), the number of a shared node, or its class in lower case followed by its
fields. A shared node's number is a hash of its contents, so a change to one form leaves the other lines
alone. A word is hex digits with an optional left shift (`7@110`). A field is `s` if signed, its slices, its
scale and its bias (`s16:8,34:48*4+16`). An arm leaves out trailing fields that have their default.
"""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, get_args

from gpuasm.errors import FormatError
from gpuasm.isa import _engine
from gpuasm.isa import grammar as g

VERSION = 1
_NUMBERS = 10**7
_CLASSES = {cls.__name__.lower(): cls for cls in get_args(g.Node) if cls is not str}
_WORDS = {"mask", "value", "default", "examples"}
_NODES = {"node", "children", "root", "effects"}
_FLAGS = {"absolute", "ranged"}
_FIELD = re.compile(r"(s?)([\d:,]*)(?:\*(-?\d+))?(?:\+(-?\d+))?")


def dumps(table: g.Table) -> str:
    """The same table always gives the same text."""
    pool, syntax = _Pool(), table.syntax
    records = [["prefix", pool.add(syntax.prefix)]] if syntax.prefix else []
    records += [["form", *pool.fields(form)] for form in table.forms]
    pool.count_uses(records)
    lines = [
        ["gpuasm-table", VERSION, table.oracle],
        ["syntax", syntax.unit, syntax.terminator, *syntax.label_marks, int(syntax.fold_case),
         int(syntax.loose_commas), syntax.reserved, syntax.rules],
    ]  # fmt: skip
    for record in records:
        written = pool.write(record, lines)
        lines.append(written)
    return "".join(_json(line) + "\n" for line in [*lines, ["end"]])


def loads(text: str) -> g.Table:
    try:
        _engine.Table(text.encode())  # checks every record, so that the code below can trust them
        header, settings, *records = map(json.loads, text.splitlines())
        _, unit, terminator, label_open, label_close, fold_case, loose_commas, reserved, rules = settings
    except ValueError as error:
        raise FormatError(f"damaged table: {error}") from None
    reader = _Reader()
    forms = []
    prefix: g.Node = ""
    for tag, *rest in records:
        if tag == "node":
            reader.shared[rest[0]] = reader.node(rest[1])
        elif tag == "prefix":
            prefix = reader.node(rest[0])
        elif tag == "form":
            forms.append(reader.record(g.Form, rest))
    marks = label_open, label_close
    syntax = g.Syntax(
        unit, prefix, terminator, marks, bool(fold_case), bool(loose_commas), tuple(reserved), rules
    )
    return g.Table(header[2], syntax, tuple(forms))


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _word(word: int) -> str:
    shift = (word & -word).bit_length() - 1
    return f"{word >> shift:x}@{shift}" if shift >= 16 else f"{word:x}"


def _field(field: g.Field) -> str:
    slices = ",".join(f"{start}:{width}" if width != 1 else str(start) for start, width in field.slices)
    scale = f"*{field.scale}" if field.scale != 1 else ""
    sign = "s" if field.signed else ""
    bias = f"+{field.bias}" if field.bias else ""
    return sign + slices + scale + bias


def _merged(ranges: Iterable[tuple[int, int]]) -> list[list[int]]:
    merged: list[list[int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    return merged


class _Number(int):
    """Stands for a node of the pool."""


class _Pool:
    """Numbers the distinct subtrees of a table."""

    def __init__(self) -> None:
        self.by_identity: dict[int, _Number] = {}
        self.by_text: dict[str, _Number] = {}
        self.bodies: dict[_Number, list[Any]] = {}
        self.uses: Counter[_Number] = Counter()
        self.defined: set[_Number] = set()

    def add(self, node: g.Node) -> str | _Number:
        if isinstance(node, str):
            return node
        if id(node) not in self.by_identity:
            body = [type(node).__name__.lower(), *self.fields(node)]
            text = _json(body)
            if text not in self.by_text:
                number = _Number(zlib.crc32(text.encode()) % _NUMBERS)
                while number in self.bodies:
                    number = _Number(number + 1)
                self.by_text[text], self.bodies[number] = number, body
            self.by_identity[id(node)] = self.by_text[text]
        return self.by_identity[id(node)]

    def fields(self, record: Any) -> list[Any]:
        return [self.value(name, getattr(record, name)) for name in record.__slots__]

    def value(self, name: str, value: Any) -> Any:
        if name == "field":
            return _field(value)
        if name == "ranges":
            return _merged(value)
        if name == "arms":
            return list(map(self.arm, value))
        if name in _WORDS or name in _NODES:
            convert: Any = _word if name in _WORDS else self.add
            return list(map(convert, value)) if isinstance(value, tuple | list) else convert(value)
        if name in _FLAGS:
            return int(value)
        return () if value is None else value

    def arm(self, arm: g.Arm) -> list[Any]:
        """Without the fields at its end that have their default."""
        node, mask, value, size, use = self.fields(arm)
        if arm.size or arm.use != "both":
            return [node, mask, value, size, use]
        return [node, mask, value] if arm.mask else [node]

    def count_uses(self, value: Any) -> None:
        if isinstance(value, list):
            for item in value:
                self.count_uses(item)
        elif isinstance(value, _Number):
            self.uses[value] += 1
            if self.uses[value] == 1:
                self.count_uses(self.bodies[value])

    def write(self, value: Any, lines: list[Any]) -> Any:
        """`value` with the nodes of one use in place. Adds to `lines` the shared ones that it needs."""
        if isinstance(value, list):
            return [self.write(item, lines) for item in value]
        if isinstance(value, _Number) and value not in self.defined:
            body = self.write(self.bodies[value], lines)
            if self.uses[value] == 1:
                return body
            self.defined.add(value)
            lines.append(["node", value, body])
        return value


class _Reader:
    def __init__(self) -> None:
        self.shared: dict[int, g.Node] = {}

    def node(self, value: Any) -> Any:
        if isinstance(value, list):
            return self.record(_CLASSES[value[0]], value[1:])
        return value if isinstance(value, str) else self.shared[value]

    def record(self, cls: Any, values: list[Any]) -> Any:
        return cls(
            *(self.value(field.name, value) for field, value in zip(fields(cls), values, strict=False))
        )

    def value(self, name: str, value: Any) -> Any:
        if name == "field":
            return _read_field(value)
        if name == "arms":
            return tuple(self.record(g.Arm, arm) for arm in value)
        if name == "children":
            return tuple(map(self.node, value))
        if name in _NODES:
            return self.node(value)
        if name in _WORDS:
            return tuple(map(_read_word, value)) if isinstance(value, list) else _read_word(value)
        if name == "accept":
            return tuple(value) or None
        if isinstance(value, list):
            return tuple(tuple(item) if isinstance(item, list) else item for item in value)
        return bool(value) if name in _FLAGS else value


def _read_word(text: str) -> int:
    digits, _, shift = text.partition("@")
    return int(digits or "0", 16) << int(shift or 0)


def _read_field(text: str) -> g.Field:
    found = _FIELD.fullmatch(text)
    if not found:
        raise FormatError(f"damaged table: bad field {text!r}")
    signed, slices, scale, bias = found.groups()
    parts = (part.partition(":") for part in slices.split(",") if part)
    return g.Field(
        tuple((int(a), int(b or 1)) for a, _, b in parts), bool(signed), int(scale or 1), int(bias or 0)
    )
