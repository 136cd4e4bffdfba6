"""Integer arithmetic in each lane. With `clamp`, a result saturates instead of wrapping."""

from collections.abc import Callable

from gpuasm.amd.semantics.formats import B32, FORMATS
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator.values import FALSE, I64, U32, U64, Value, idiom, maximum, minimum, pack, select

_INTEGERS = "u16 i16 u32 i32"
_BYTE = FORMATS["u8"]


def add_with_carry(a: Value, b: Value, carry: Value) -> tuple[Value, Value]:
    """The sum, and whether it has a carry."""
    total = a + b + carry.to(U32)
    return total, select(carry, total <= a, total < a)


def subtract_with_borrow(a: Value, b: Value, borrow: Value) -> tuple[Value, Value]:
    return a - b - borrow.to(U32), select(borrow, a <= b, a < b)


@idiom
def wide_product(a: Value, b: Value) -> Value:
    type = I64 if a.type.kind == "signed" else U64
    return a.to(type) * b.to(type)


@idiom
def median(a: Value, b: Value, c: Value) -> Value:
    return maximum(minimum(a, b), minimum(maximum(a, b), c))


@meaning("v_add v_add_nc v_pk_add", _INTEGERS)
def add(op: Operation) -> None:
    if "sdst" in op.slots:  # on gfx8 this is the name of `v_add_co`
        add_carrying(op)
        return
    a, b = op.terms()
    op.write_exact(a + b)


@meanings({"v_sub v_sub_nc v_pk_sub": False, "v_subrev v_subrev_nc": True}, _INTEGERS)
def subtract(op: Operation, is_reversed: bool) -> None:
    if "sdst" in op.slots:
        subtract_borrowing(op, is_reversed)
        return
    a, b = op.terms()
    op.write_exact(b - a if is_reversed else a - b)


@meaning("v_add_co v_addc v_addc_co v_add_co_ci", "u32")
def add_carrying(op: Operation) -> None:
    total, carry = add_with_carry(op.source(0), op.source(1), _carry_in(op))
    op.write(select(carry, -1, total) if op.setting("clamp") else total)
    op.write_truth("sdst", carry)


@meanings(
    {
        "v_sub_co v_subb v_subb_co v_sub_co_ci": False,
        "v_subrev_co v_subbrev v_subbrev_co v_subrev_co_ci": True,
    },
    "u32",
)
def subtract_borrowing(op: Operation, is_reversed: bool) -> None:
    a, b = (op.source(1), op.source(0)) if is_reversed else (op.source(0), op.source(1))
    difference, borrow = subtract_with_borrow(a, b, _carry_in(op))
    op.write(select(borrow, 0, difference) if op.setting("clamp") else difference)
    op.write_truth("sdst", borrow)


def _carry_in(op: Operation) -> Value:
    return op.truth("src2") if "src2" in op.slots else FALSE


@meaning("v_mul_lo v_pk_mul_lo", _INTEGERS)
@meaning("s_mul", "i32 u64")
def multiply(op: Operation) -> None:
    a, b = op.sources()
    op.write(a * b)


@meaning("v_mul", "u32_u24 i32_i24")
def multiply_short(op: Operation) -> None:
    a, b = op.terms()
    op.write_exact(a * b)


@meaning("v_mul_hi s_mul_hi", "u32 i32 u32_u24 i32_i24")
def multiply_high(op: Operation) -> None:
    op.write(wide_product(*op.sources()).high)


@meaning("v_mad v_mad_legacy v_pk_mad", "u16 i16 u32_u16 i32_i16 u32_u24 i32_i24")
def multiply_add(op: Operation) -> None:
    a, b, c = map(op.exact, (op.source(0), op.source(1), op.source(2, op.result)))
    op.write_exact(a * b + c)


@meaning("v_mad v_mad_co", "u64_u32 i64_i32")
def multiply_add_wide(op: Operation) -> None:
    """The carry is the bit above the 64 of the sum."""
    product, addend = wide_product(op.source(0), op.source(1)), op.source(2, op.result)
    total = product + addend
    op.write(total)
    if op.has("sdst"):
        carry = total.bits < product.bits
        op.write_truth("sdst", carry ^ (product ^ addend < 0) if op.result.is_signed else carry)


_COMBINATIONS: dict[str, Callable[..., Value]] = {
    "v_min v_pk_min": minimum,
    "v_max v_pk_max": maximum,
    "v_min3": lambda a, b, c: minimum(minimum(a, b), c),
    "v_max3": lambda a, b, c: maximum(maximum(a, b), c),
    "v_minmax": lambda a, b, c: maximum(minimum(a, b), c),
    "v_maxmin": lambda a, b, c: minimum(maximum(a, b), c),
    "v_med3": median,
    "v_add3": lambda a, b, c: a + b + c,
    "v_xad": lambda a, b, c: (a ^ b) + c,
    "v_add_lshl": lambda a, b, count: a + b << (count & 31),
}


@meanings(_COMBINATIONS, _INTEGERS)
def combine(op: Operation, function: Callable[..., Value]) -> None:
    op.write(function(*op.sources()))


@meaning("v_lshl_add", "u32 u64")
def shift_and_add(op: Operation) -> None:
    count = op.source(1, B32) & (7 if op.format.bits == 64 else 31)
    op.write((op.source(0) << count) + op.source(2))


@meanings({"v_sad_u8": "u8", "v_sad_hi_u8": "u8", "v_msad_u8": "u8", "v_sad_u16": "u16", "v_sad_u32": "u32"})
def sum_of_differences(op: Operation, name: str) -> None:
    """`v_msad` leaves out the bytes whose reference, the second source, is 0."""
    format = FORMATS[name]
    first, second, total = op.sources()
    total = op.exact(total)
    for n in range(32 // format.bits):
        a, b = format.part(first, n), format.part(second, n)
        distance = maximum(a, b) - minimum(a, b)
        if op.name == "v_msad_u8":
            distance = select(b == 0, 0, distance)
        total += op.exact(distance << 16 if op.name == "v_sad_hi_u8" else distance)
    op.write_exact(total)


@meaning("v_lerp_u8")
def average_bytes(op: Operation) -> None:
    """The lowest bit of each byte of the third source says whether to round up."""
    a, b, c = op.sources()
    sums = [_BYTE.part(a, n) + _BYTE.part(b, n) + c.field(8 * n, 1) for n in range(4)]
    op.write(pack([total >> 1 for total in sums], 8))
