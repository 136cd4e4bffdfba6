"""What llvm-mc asks of the keys of `.amdgpu_metadata` that it knows. It passes any other key on."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from gpuasm.errors import printable


class _List(NamedTuple):
    item: "_Shape"
    length: int | None = None


class _Record(NamedTuple):
    required: "Mapping[str, _Shape]"
    optional: "Mapping[str, _Shape]" = MappingProxyType({})


#: A set holds the strings that are allowed.
_Shape = type | frozenset[str] | _List | _Record


def _each(keys: str, shape: _Shape) -> dict[str, _Shape]:
    return {f".{key}": shape for key in keys.split()}


_PER_AXIS = "block_count group_size remainder global_offset"
_HIDDEN = """none grid_dims printf_buffer hostcall_buffer heap_v1 default_queue completion_action
    multigrid_sync_arg dynamic_lds_size private_base shared_base queue_ptr"""
_VALUE_KINDS = frozenset(
    {"by_value", "global_buffer", "dynamic_shared_pointer", "sampler", "image", "pipe", "queue"}
    | {f"hidden_{name}_{axis}" for name in _PER_AXIS.split() for axis in "xyz"}
    | {f"hidden_{name}" for name in _HIDDEN.split()}
)
_ARGUMENT = _Record(
    _each("size offset", int) | {".value_kind": _VALUE_KINDS},
    _each("name type_name", str)
    | _each("pointee_align", int)
    | _each("address_space", frozenset({"private", "global", "constant", "local", "generic", "region"}))
    | _each("access actual_access", frozenset({"read_only", "write_only", "read_write"}))
    | _each("is_const is_restrict is_volatile is_pipe", bool),
)
_KERNEL = _Record(
    _each("name symbol", str)
    | _each("kernarg_segment_size group_segment_fixed_size private_segment_fixed_size", int)
    | _each("kernarg_segment_align wavefront_size sgpr_count vgpr_count max_flat_workgroup_size", int),
    _each("args", _List(_ARGUMENT))
    | _each("language", frozenset({"OpenCL C", "OpenCL C++", "HCC", "HIP", "OpenMP", "Assembler"}))
    | _each("language_version", _List(int, 2))
    | _each("reqd_workgroup_size workgroup_size_hint", _List(int, 3))
    | _each("vec_type_hint device_enqueue_symbol", str)
    | _each("uses_dynamic_stack", bool)
    | _each("workgroup_processor_mode sgpr_spill_count vgpr_spill_count uniform_work_group_size", int),
)
_DOCUMENT = _Record(
    {"amdhsa.version": _List(int, 2), "amdhsa.kernels": _List(_KERNEL)}, {"amdhsa.printf": _List(str)}
)
_TYPE_NAMES = {int: "an integer", str: "a string", bool: "true or false"}


def first_fault(document: Any) -> str | None:
    return next(_faults(document, _DOCUMENT, "the metadata"), None)


def faults(document: Any) -> Iterator[tuple[Any, str]]:
    """The first fault of each kernel, with its entry; and the first of the rest, with None."""
    kernels = document.get("amdhsa.kernels") if isinstance(document, dict) else None
    if isinstance(kernels, list):
        for number, kernel in enumerate(kernels, 1):
            if fault := next(_faults(kernel, _KERNEL, _item_name(kernel, _KERNEL, number, "")), None):
                yield kernel, fault
        document = {**document, "amdhsa.kernels": []}
    if fault := first_fault(document):
        yield None, fault


def _faults(node: Any, shape: _Shape, what: str) -> Iterator[str]:
    if isinstance(shape, _Record):
        fields = node if isinstance(node, dict) else {}
        yield from (f"{what} has no {key}" for key in shape.required if key not in fields)
        for key, value in fields.items():
            part = shape.required.get(key) or shape.optional.get(key)
            if part and type(value) is not part:
                yield from _faults(value, part, f"{key} of {what}")
    elif isinstance(shape, _List):
        if not isinstance(node, list) or shape.length not in (None, len(node)):
            yield f"{what} must be a list" + (f" of {shape.length}" if shape.length else "")
            return
        for number, item in enumerate(node, 1):
            yield from _faults(item, shape.item, _item_name(item, shape.item, number, what))
    elif isinstance(shape, frozenset):
        if not (isinstance(node, str) and node in shape):
            from gpuasm.source.diagnostics import nearest

            yield f"{what} cannot be {printable(str(node))}{nearest(str(node), sorted(shape))}"
    elif type(node) is not shape:
        yield f"{what} must be {_TYPE_NAMES[shape]}"


def _item_name(item: Any, shape: _Shape, number: int, within: str) -> str:
    if shape is _KERNEL:
        name = item.get(".name") if isinstance(item, dict) else None
        return f"kernel {printable(name) if isinstance(name, str) else number}"
    return f"argument {number} {within.removeprefix('.args ')}" if shape is _ARGUMENT else f"each of {within}"
