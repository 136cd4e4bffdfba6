"""Small formats for bits, numbers, values and lists."""

from collections.abc import Sequence

from gpuasm.isa.fields import Slices, Value

NOTHING = "(none)"


def bit_ranges(slices: Slices) -> str:
    """Most significant first: `91, 11:0`."""
    return ", ".join(f"{at + width - 1}:{at}" if width > 1 else str(at) for at, width in reversed(slices))


def number(raw: int) -> str:
    return str(raw) if raw < 10 else f"{raw:#x}"


def raw_range(value: Value) -> str:
    if value.last == value.raw:
        return str(value.raw)
    return f"{value.raw}-{value.last}" + (f" by {value.step}" if value.step > 1 else "")


def spelling(value: Value) -> str:
    return f"{value.text} \u2026 {value.last_text}" if value.last != value.raw else value.text or NOTHING


def remark(value: Value) -> str:
    """What a value changes elsewhere, and what it needs."""
    needs = in_a_row([f"{name}={raw}" for name, raw in value.needs])
    return "; ".join(filter(None, [value.note, needs and f"e.g. with {needs}"]))


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def with_note(text: str, note: str, gap: str = " ") -> str:
    return f"{text}{gap}({note})" if note else text


def in_a_row(items: Sequence[str]) -> str:
    """`a, b and c`."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)
