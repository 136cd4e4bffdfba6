from gpuasm.nvidia.isa import facts, targets


def test_every_named_operation_has_facts():
    mnemonics = {name for target in targets.PROCESSORS for name in targets.codec(target).table.names()}
    unknown = {name for name in mnemonics if facts.of(name) is facts.UNKNOWN}
    assert all(name.startswith("__") for name in unknown), unknown


def test_an_unknown_operation_may_do_anything_but_branch():
    unknown = facts.of("__HIR0X1F0")
    assert unknown.has_effects and unknown.touches_memory and unknown.transfer == "next"


def test_only_lane_wise_arithmetic_is_pure():
    assert all(facts.of(name).is_pure for name in ("FFMA", "MUFU", "UIADD3", "LDC", "NOP"))
    others = "LDG STS SHFL VOTE CS2R BSSY BRA BAR HMMA DEPBAR BPT LEPC"
    assert not any(facts.of(name).is_pure for name in others.split())


def test_modifiers_change_facts():
    assert facts.of("BAR", ["SYNC"]).blocks
    assert facts.of("BAR", ["SYNC", "DEFER_BLOCKING"]).meets
    assert not facts.of("BAR", ["SYNC", "DEFER_BLOCKING"]).blocks
    assert not facts.of("BAR", ["ARV"]).meets


def test_mnemonics_are_picked_by_their_facts():
    assert set(facts.having(lambda each: each.indirect)) == {"BRX", "BRXU", "JMX", "JMXU"}


def test_a_clock_is_not_steady():
    assert facts.is_steady("SR_TID.X") and not facts.is_steady("SR_CLOCKLO")
