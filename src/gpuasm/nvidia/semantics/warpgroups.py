"""What four warps do together: multiplies from shared memory, and handing registers over.

Each warp computes its 16 rows by itself. That their registers are not used too early is the checker's rule.
"""

from gpuasm.emulator import asynchronous, effects, lanes, matrices
from gpuasm.emulator.effects import Space, Unsupported
from gpuasm.emulator.matrices import U1, Matrix, Sum
from gpuasm.emulator.values import BOOL, F16, I32, TF32, Type, join, like, select
from gpuasm.nvidia.semantics import descriptors, fragments
from gpuasm.nvidia.semantics.descriptors import Packing
from gpuasm.nvidia.semantics.fragments import HALVES, INTEGERS, SMALL_FLOATS
from gpuasm.nvidia.semantics.machine import REGISTER_COUNT, SPARE_REGISTERS
from gpuasm.nvidia.semantics.operands import Operation, meaning
from gpuasm.nvidia.semantics.products import RESULTS
from gpuasm.nvidia.semantics.waits import MULTIPLY_GROUPS, Queue, in_one_lane

_WARPS, _ROWS = 4, 16
#: `BAR` has the barriers below.
_FIRST_BARRIER = 16
_SHAPES = {
    f"64x{columns}x{1 << power}": (columns, 1 << power)
    for columns in range(8, 257, 8)
    for power in range(3, 9)
}
#: What a row of A takes.
_ROW_BITS = 256


@meaning("HGMMA QGMMA IGMMA BGMMA")
def multiply(op: Operation) -> None:
    """With a false predicate source, nothing is added. `gsb0` ends a group, and with `RZ` does only that."""
    how = None
    match op.mnemonic:
        case "HGMMA":
            left = right = op.choice(HALVES, F16)
        case "QGMMA":
            left, right = op.choice(SMALL_FLOATS), op.choice(SMALL_FLOATS)
        case "IGMMA":
            left, right, how = op.choice(INTEGERS), op.choice(INTEGERS), Sum(saturates=op.has("SAT"))
        case _:
            op.allow({"AND", "POPC"})
            left, right, how = U1, U1, Sum()
    result = I32 if how else op.choice(RESULTS)
    columns, depth = op.choice(_SHAPES)
    if op.wants("dst"):
        _multiply(op, left, right, result, columns, depth, how)
    else:
        op.ignore(*op.slots)
    if "keyword" in op.slots:
        op.ignore("keyword")
        asynchronous.commit(Queue.MULTIPLIES, MULTIPLY_GROUPS)


def _multiply(
    op: Operation, left: Type, right: Type, result: Type, columns: int, depth: int, how: Sum | None
) -> None:
    """The descriptors of A and of B fill four registers."""
    bits, is_sparse = 32 if left is TF32 else left.bits, op.has("SP")
    kept = depth // 2 if is_sparse else depth
    if kept * bits != _ROW_BITS:
        raise Unsupported(f"this shape of {op.mnemonic} has no semantics")
    words = op.bracketed("src1", 4)

    def load(index: int, type: Type, shape: tuple[int, int], transposes: str) -> Matrix:
        packing = Packing(matrices.element(type), bits, 128 // bits)
        first_row = 0 if index else lanes.warp_id() % _WARPS * _ROWS
        descriptor, is_transposed = join(*words[index : index + 2]), like(op.marked("src1", transposes), BOOL)
        return descriptors.factor(
            descriptor, lanes.block_rank(), shape, packing, is_transposed, first_row
        ).load()

    with asynchronous.work(Queue.MULTIPLIES):
        if "src0" in op.slots:
            a = matrices.gather(op.words("src0", 4), fragments.factor(_ROWS, kept, bits), left)
        else:
            a = load(0, left, (_ROWS, kept), "tnspA")
        b = load(2, right, (columns, depth), "tnspB")
    if is_sparse:
        a = fragments.expanded(a, op.read("src3"), op.number("src4"), depth, bits)
    else:
        op.ignore("src4")
    layout = fragments.accumulator(_ROWS, columns, result.bits)
    sums = fragments.addend(op, fragments.words_of(layout))
    negates_a = op.marked("src0", "neg") if "src0" in op.slots else op.marked("src1", "negA")
    negated = like(negates_a != op.marked("src1", "negB"), BOOL)
    if not how:
        effects.approximate()
        how = fragments.summation(op.generation, bits, result, is_sparse)
    product = matrices.product(a, b, matrices.gather(sums, layout, result), result, how, negated=negated)
    op.write_words(fragments.spread(product, layout, result))


@meaning("WARPGROUP")
def wait_for_multiplies(op: Operation) -> None:
    """A multiply is complete for all four warps at once, and one thread may tell others so."""
    if op.word("ARRIVE DEPBAR") == "DEPBAR":
        op.word("LE")
        op.ignore("keyword")
        asynchronous.wait(MULTIPLY_GROUPS, op.read("src0"))
        barrier = _FIRST_BARRIER + (lanes.warp_id() >> 2)
        effects.arrive(barrier, _WARPS)
        effects.wait(barrier)


@meaning("USETMAXREG")
def set_register_count(op: Operation) -> None:
    """A warp can take only the registers that others of its block have given up."""
    op.word("CTAPOOL")
    count, takes = op.read("src0"), op.word("DEALLOC TRY_ALLOC") == "TRY_ALLOC"
    change = (count - REGISTER_COUNT[0]).signed
    with effects.when(in_one_lane()):
        spare = effects.atomic(
            Space.BLOCK,
            join(SPARE_REGISTERS, lanes.block_rank()),
            I32,
            lambda old: select(old >= change, old - change, old),
        )
        is_done = lanes.first(spare) >= change
    REGISTER_COUNT[0] = select(is_done, count, REGISTER_COUNT[0])
    if takes:
        op.write(is_done, "pdst0")
        with effects.when(~is_done):
            asynchronous.poll_again()
