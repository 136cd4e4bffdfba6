"""Reasons for refusing a SASS line that its grammar cannot give."""

import re
from functools import lru_cache

from gpuasm.isa import _engine, advice
from gpuasm.isa.codec import Codec

#: A line's scheduling prefix, and its mnemonic with the modifiers.
_START = re.compile(r"\s*(?P<prefix>\[[^]]*\])?\s*(?:@[!\s]*\S+\s+)?(?P<head>\w+(?:\.\w+)*)")
_REUSE = re.compile(r"\.reuse\b", re.IGNORECASE)
_MOST_MODIFIERS = 12


def reason(codec: Codec, line: str, failure: _engine.Failure, evaluated: str) -> str:
    """Why `line` fails, or "" to leave that to the grammar. `evaluated` has numbers for its expressions."""
    start = _START.match(evaluated)
    if failure.kind not in ("syntax", "value") or not start or not (line + evaluated).isascii():
        return ""
    return _reuse(codec, evaluated, start) or _missing_modifier(codec, line, failure, start)


def _reuse(codec: Codec, line: str, start: re.Match[str]) -> str:
    """The line is right without its prefix, and also without its `.reuse`."""
    prefix = start["prefix"]
    if not prefix or not _REUSE.search(line):
        return ""
    if not all(codec.engine.try_each([line[start.end("prefix") :], _REUSE.sub("", line)])):
        return ""
    if "Y" in prefix.upper():
        return f"{advice.REUSE_WITH_YIELD}; write - for the Y of the prefix, or remove .reuse"
    return "an instruction with this stall cannot have .reuse; change the stall, or remove .reuse"


def _missing_modifier(codec: Codec, line: str, failure: _engine.Failure, start: re.Match[str]) -> str:
    if failure.kind == "value" and "cannot be combined" not in failure.message:
        return ""
    head, evaluated = start["head"], start.string
    before, after = evaluated[: start.start("head")], evaluated[start.end("head") :]
    trials = _with_one_more(codec, head)
    codes = codec.engine.try_each([before + longer + after for _, longer in trials])
    cures = [trial for trial, code in zip(trials, codes, strict=True) if code]
    if cures:
        names = list(dict.fromkeys(modifier for modifier, _ in cures))
        wanted = "the modifier" if len(names) == 1 else "a modifier:"
        return f"{head} lacks {wanted} {advice.alternatives(names)}, as in {cures[0][1]}"

    # It lacks several, or has another mistake. The grammar still knows that no operand may start yet.
    names = advice.named(failure.expected)
    is_after_head = line[: failure.start].rstrip().endswith(head) and line[failure.start :][:1] != "."
    if is_after_head and names and all(each.startswith(".") for each in failure.expected):
        return f"{head} lacks modifiers; the next is {advice.alternatives(names)}{advice.forms(codec, line)}"
    return ""


@lru_cache(maxsize=1 << 8)
def _with_one_more(codec: Codec, head: str) -> list[tuple[str, str]]:
    """Each modifier that may stand somewhere in a head, and the head with it there."""
    words = head.split(".")[:_MOST_MODIFIERS]
    trials = []
    for count in range(1, len(words) + 1):
        first = ".".join(words[:count])
        for modifier in advice.expected_after(codec, first):
            if modifier.startswith("."):
                trials.append((modifier, first + modifier + head[len(first) :]))
    return trials
