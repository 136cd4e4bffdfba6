"""Reads of what nothing wrote. A line is what it writes, what it reads, and any transfer."""

from gpuasm.program import graph
from gpuasm.program.graph import Transfer
from gpuasm.program.unwritten import unwritten_reads

A, B = 1, 2
END, RETURN = (0, 0, Transfer("end")), (0, 0, Transfer("return"))


def branch(target):
    return 0, 0, Transfer("jump", (target,), conditional=True)


def call(*targets):
    return 0, 0, Transfer("call", targets)


def reads(*lines, **options):
    transfers = {index: line[2] for index, line in enumerate(lines) if len(line) > 2}
    built = graph.build(range(len(lines) + 1), 0, transfers)
    return unwritten_reads(built, [line[1] for line in lines], [line[0] for line in lines], **options)


def test_only_the_first_read_is_reported():
    assert reads((A, 0), (0, A | B), (0, B), END) == [(1, B, True)]
    assert reads((0, A | B), END, given=A | B) == []
    assert reads() == []


def test_a_write_that_a_branch_may_skip_leaves_doubt():
    assert reads(branch(2), (A, 0), (0, A), END) == [(2, A, False)]


def test_a_sum_that_is_never_started_is_certain():
    assert reads((A, A), branch(0), END) == [(0, A, True)]


def test_a_loop_may_guard_the_read_of_its_first_round():
    assert reads((0, A), (A, 0), branch(0), END, guarded={0}) == [(0, A, False)]
    assert reads(branch(2), (0, A), (A, 0), branch(0), END) == [(1, A, False)]


def test_guarded_writes():
    assert reads((A, 0), (0, A), END, guarded={0}) == [(1, A, False)]
    assert reads((A, 0), (0, A), END, guarded={0, 1}) == []
    assert reads((A, 0), (A, 0), (0, A), END, guarded={0, 1}) == []
    assert reads((0, A), END, guarded={0}) == [(0, A, True)]


def test_unknown_code_may_write_anything():
    assert reads(call(), (0, A), END) == []
    assert reads(END, (0, A), END) == []


def test_one_call_of_a_subroutine_says_nothing_of_another():
    assert reads(call(5), (A, 0), call(5), (0, A | B), END, (B, 0), RETURN) == []
    assert reads(call(6), (0, A), (A, 0), call(6), (0, A), END, (B, 0), RETURN) == [(1, A, True)]
    assert reads(call(2), END, (0, B), RETURN) == [(2, B, True)]


def test_padding_that_nothing_reaches_casts_no_doubt():
    assert reads((0, 0, Transfer("jump", (2,))), (0, 0), (0, A), END) == [(2, A, True)]
