"""Puts into words where two versions of a function part."""

from collections import Counter
from operator import eq

from gpuasm.program.comparison.behaviour import MEMORY, MODE, ORDER
from gpuasm.program.comparison.proof import Handover, Overtaking, Parting, Sharing, Unmatched
from gpuasm.program.comparison.steps import ACTIVE, Version, Vocabulary
from gpuasm.program.comparison.values import Done

_HIDDEN = (*MEMORY, MODE, ORDER)


def of_parting(parting: Parting, old: Version, new: Version, vocabulary: Vocabulary) -> str:
    names = list(vocabulary.slots)
    if isinstance(parting, Overtaking):
        return f"{_name(new, parting.new)} no longer waits for an earlier access to memory, which may matter"
    if isinstance(parting, Handover):
        last = _name(new, new.instructions(parting.block)[-1])
        return f"{names[parting.slot]} may hold another value when other code takes over, after {last}"
    if isinstance(parting, Sharing):
        return f"{names[parting.slot]} is shared by threads on different paths, and is renamed only in part"
    return _of_unmatched(parting, old, new, vocabulary)


def of_graphs(old: Version, new: Version) -> str | None:
    """None if both have the same blocks, joined alike."""
    before, after = old.graph.blocks, new.graph.blocks
    if len(before) != len(after):
        return f"the control flow has changed: it has {len(after)} basic blocks, and had {len(before)}"
    for number, (first, second) in enumerate(zip(before, after, strict=True)):
        if (first.successors, first.escapes) != (second.successors, second.escapes):
            return f"the control flow has changed after {_name(new, new.instructions(number)[-1])}"
    if old.blocks_at(old.behaviour.tables) != new.blocks_at(new.behaviour.tables):
        return "a table of addresses leads elsewhere"
    if old.blocks_at(old.behaviour.entries) != new.blocks_at(new.behaviour.entries):
        return "a wave with preloaded arguments starts elsewhere"
    return None


def _of_unmatched(unmatched: Unmatched, old: Version, new: Version, vocabulary: Vocabulary) -> str:
    """An instruction that only one version has may be the cause of all the rest."""
    before = Counter(old.steps[each.instruction].operation for each in unmatched.old)
    after = Counter(new.steps[each.instruction].operation for each in unmatched.new)
    lost = before - after
    gone = [each for each in unmatched.old if old.steps[each.instruction].operation in lost]
    first = unmatched.new[0] if unmatched.new else None
    if first and new.steps[first.instruction].operation in after - before:
        what = f"was {_quoted(old, gone[0].instruction)}" if gone else "is new"
        return f"{_quoted(new, first.instruction)} {what}"
    if not first or (gone and gone[0] is unmatched.old[0]):
        return f"{_quoted(old, gone[0].instruction)} is gone"
    operation = new.steps[first.instruction].operation
    alike = [each for each in unmatched.old if old.steps[each.instruction].operation == operation]
    nearest = max(alike, key=lambda each: sum(map(eq, each.inputs, first.inputs)))
    return _of_inputs(nearest, first, old, new, vocabulary)


def _of_inputs(before: Done, after: Done, old: Version, new: Version, vocabulary: Vocabulary) -> str:
    subject = _name(new, after.instruction)
    differing = [at for at, (a, b) in enumerate(zip(before.inputs, after.inputs, strict=True)) if a != b]
    if not differing:
        if old.places(before.instruction) != new.places(after.instruction):
            return f"{subject} now names another address"
        return f"{subject} now signals otherwise when it has finished"
    old_slot = old.steps[before.instruction].reads[differing[0]]
    new_slot = new.steps[after.instruction].reads[differing[0]]
    what = list(vocabulary.slots)[new_slot].removesuffix(ACTIVE)
    was = _source(old, before.instruction, old_slot, vocabulary)
    now = _source(new, after.instruction, new_slot, vocabulary)
    if what in _HIDDEN:
        return f"{subject} now follows {now} in what it sees of {what}; it followed {was}"
    if was == now and old_slot == new_slot:
        return f"{subject} may now read another value in {what}, on some path or in some lanes"
    return f"{subject} now reads {what} from {now}; it was {was}"


def _source(version: Version, index: int, slot: int, vocabulary: Vocabulary) -> str:
    """Names the nearest earlier instruction that writes a slot."""
    whole = next((each for each, active in vocabulary.active.items() if active == slot), slot)
    for position in version.graph.before(version.kept.index(index)):
        step = version.steps[version.kept[position]]
        if whole in step.writes or whole in step.merges:
            return _name(version, version.kept[position])
    return "the function's start"


def _name(version: Version, index: int) -> str:
    return f"the `{version.routine.mnemonic(index)}` at {version.routine.address_of(index):#x}"


def _quoted(version: Version, index: int) -> str:
    return f"`{version.routine.text(index)}` at {version.routine.address_of(index):#x}"
