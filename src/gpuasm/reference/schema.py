"""Forms and their differences as JSON. docs/reference.md describes every key."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from gpuasm.isa.fields import Field, Value
from gpuasm.isa.forms import Catalog, Form
from gpuasm.isa.operands import Operand
from gpuasm.reference.changes import Change, sentences
from gpuasm.reference.history import Difference, History, Support
from gpuasm.reference.meaning import of_form
from gpuasm.reference.stream import array
from gpuasm.reference.summaries import ptx_names, summary
from gpuasm.reference.usage import Use, usage

Record = dict[str, Any]

_FIXED = ("opcode", "fixed")


def forms(catalog: Catalog, chosen: Iterable[Form]) -> Iterator[bytes]:
    history = History(catalog)
    return array(msgspec.json.encode(_form(catalog, history, form)) for form in chosen)


def differences(found: Iterable[Difference]) -> Iterator[bytes]:
    records = (
        {
            "key": form.key,
            "mnemonic": form.mnemonic,
            "example": form.example,
            "change": change,
            "fields": _changed_fields(changes),
            "notes": sentences(changes),
        }
        for change, form, changes in found
    )
    return array(map(msgspec.json.encode, records))


def _form(catalog: Catalog, history: History, form: Form) -> Record:
    code, fields, operands = form.bytes, form.fields, form.operands
    mask = sum(field.mask for field in fields if field.kind in _FIXED)
    used = usage(catalog, form, operands)
    meaning = of_form(catalog.codec, form)
    return {
        "key": form.key,
        "mnemonic": form.mnemonic,
        "signature": form.signature,
        "summary": summary(form.mnemonic),
        "encoding": form.encoding,
        "inferred_from": form.inferred_from,
        "example": form.example,
        "bytes": code.hex(),
        "size": len(code),
        "mask": hex(mask),
        "value": hex(int.from_bytes(code, "little") & mask),
        "operands": list(map(_operand, operands)),
        "reads": list(map(_use, used.reads)),
        "writes": list(map(_use, used.writes)),
        "unknown_access": [use.role for use in used.unknown],
        "pseudocode": meaning.pseudocode,
        "pseudocode_of": meaning.text,
        "operand_names": meaning.roles,
        "latency": meaning.latency or None,
        "ptx": ptx_names(form.mnemonic),
        "rules": form.rules,
        "fields": [_field(field, code) for field in fields],
        "targets": list(map(_support, history.support(form))),
    }


def _support(support: Support) -> Record:
    changes = {"changes": _changed_fields(support.changes), "notes": sentences(support.changes)}
    return {"targets": support.targets, **changes, "opcode": support.opcode}


def _changed_fields(changes: tuple[Change, ...]) -> list[str]:
    return list(dict.fromkeys(change.field for change in changes))


def _field(field: Field, code: bytes) -> Record:
    record = field._asdict()
    record["values"], record["raw"] = _values(field.values), hex(field.read(code))
    return record


@lru_cache(maxsize=1 << 12)
def _values(values: tuple[Value, ...]) -> msgspec.Raw:
    records = []
    for value in values:
        record: Record = {"raw": value.raw, "text": value.text}
        if value.last != value.raw:
            record |= {"last": value.last, "last_text": value.last_text, "step": value.step}
        if value.note:
            record["note"] = value.note
        if value.needs:
            record["needs"] = dict(value.needs)
        records.append(record)
    return msgspec.Raw(msgspec.json.encode(records))


def _use(use: Use) -> Record:
    return {"role": use.role or None, "file": use.file, "count": use.width}


def _operand(operand: Operand) -> Record:
    record: Record = {"kind": operand.kind}
    for name in operand.__dataclass_fields__:
        value = getattr(operand, name)
        if isinstance(value, Operand):
            value = _operand(value)
        elif name == "registers":
            value = list(map(_operand, value))
        record[name] = value
    return record
