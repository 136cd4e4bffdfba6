"""Blocks and edges from transfers, and data flow over them. Instruction i is at address 4 * i."""

from operator import or_

from gpuasm.program import dataflow, graph
from gpuasm.program.graph import Transfer

END, RETURN = Transfer("end"), Transfer("return")


def build(count, transfers, **options):
    return graph.build(range(0, 4 * count + 1, 4), 0, transfers, **options)


def edges(built):
    """By each block's first instruction."""
    return {b.first: sorted(built.blocks[s].first for s in b.successors) for b in built.blocks}


def escaping(built):
    return [block.first for block in built.blocks if block.escapes]


def test_loop():
    built = build(5, {3: Transfer("jump", (4,), conditional=True), 4: END})
    assert edges(built) == {0: [1], 1: [1, 4], 4: []}
    assert (built.order, built.roots, escaping(built)) == ([0, 1, 2], [0], [])
    assert built.blocks[1].predecessors == [0, 1]


def test_predicated_end_goes_on():
    assert edges(build(2, {0: END._replace(conditional=True), 1: END})) == {0: [1], 1: []}


def test_jump_table():
    built = build(4, {0: Transfer("jump", (4, 12, 4)), 1: END, 2: END, 3: END})
    assert edges(built)[0] == [1, 3]
    assert [built.blocks[root].first for root in built.roots] == [0, 2]


def test_unknown_and_misplaced_targets_escape():
    for targets in [(), (400,), (-4,), (6,)]:
        built = build(2, {0: Transfer("jump", targets), 1: END})
        assert (edges(built)[0], escaping(built)) == ([], [0])


def test_running_off_the_end_escapes():
    assert escaping(build(2, {})) == [0]
    assert build(0, {}).blocks == []


NESTED = {0: Transfer("call", (12,)), 1: Transfer("call", (12,)), 2: END}
NESTED |= {3: Transfer("call", (20,)), 4: RETURN, 5: RETURN}


def test_returns_lead_to_their_own_callers():
    built = build(6, NESTED)
    assert edges(built) == {0: [3], 1: [3], 2: [], 3: [5], 4: [1, 2], 5: [4]}
    assert escaping(built) == []


def test_calls_not_followed():
    built = build(6, NESTED, follow_calls=False)
    assert edges(built) == {0: [1], 1: [2], 2: [], 3: [4], 4: [], 5: []}
    assert escaping(built) == [0, 1, 3, 4, 5]


def test_recursive_function_also_returns_to_its_caller():
    built = build(2, {0: Transfer("call", (0,), conditional=True), 1: RETURN})
    assert (edges(built), escaping(built)) == ({0: [0, 1], 1: [1]}, [1])


def test_flow_matches_reachability(fuzz):
    for rng in fuzz(200):
        count = rng.randrange(1, 30)
        jumps = rng.sample(range(count), count // 2)
        built = build(
            count, {i: Transfer("jump", (4 * rng.randrange(count),), rng.random() < 0.7) for i in jumps}
        )
        after = [set(block.successors) for block in built.blocks]
        for _ in after:
            after = [known.union(*(after[other] for other in known)) for known in after]
        numbers = range(len(after))

        def step(block, state):
            return state | 1 << block

        assert dataflow.backward(built, 0, step, or_) == [sum(1 << n for n in known) for known in after]
        assert dataflow.forward(built, 0, step, or_) == [
            sum(1 << m for m in numbers if n in after[m]) for n in numbers
        ]


def test_work_is_linear_in_a_row_of_loops():
    count, steps = 3000, []
    built = build(count, {i: Transfer("jump", (4 * i - 4,), conditional=True) for i in range(1, count, 2)})
    dataflow.forward(built, 0, lambda block, state: steps.append(block) or state | 1 << block, or_)
    assert len(steps) <= 2 * len(built.blocks)
