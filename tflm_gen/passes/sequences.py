"""Gives a fixed shape to the way in which a recurrent layer stores each step's output.

The converter writes step `t` as CONCATENATION(sequence[:t], row, sequence[t + 1:]). Both slices
change their size from step to step, but TFLite Micro never resizes a tensor: it keeps the
placeholder shapes of the file, so it writes past them and builds a wrong sequence, in silence.
"""

from tflm_gen.ir.graph import Graph, Operator, Tensor, integers
from tflm_gen.ir.operators.definition import activation
from tflm_gen.ir.rewriter import Replacement, Rewriter, make, rewrite, rule


def fix_sequence_writes(graph: Graph) -> list[str]:
    return rewrite(graph, _update_in_place)


@rule(
    "Gave fixed shapes to the sequence outputs of recurrent layers, which TFLite Micro would "
    "compute wrongly.",
    "CONCATENATION",
)
def _update_in_place(sweep: Rewriter, op: Operator) -> Replacement:
    if len(op.inputs) != 3 or op.options["axis"] != 0:
        return None
    before, after = (sweep.writer(op.input(index), "SLICE") for index in (0, 2))
    if not before or not after or before.input() is not after.input():
        return None
    sequence = before.input()
    rank = len(sequence.shape)
    step = _leading_entry(sweep, before.input(2), [-1] * (rank - 1))
    later = _leading_entry(sweep, after.input(1), [0] * (rank - 1))
    if not (step and later and incremented(sweep.writer(later, "ADD")) is step):
        return None
    if _values(before.input(1)) != [0] * rank or _values(after.input(2)) != [-1] * rank:
        return None
    start, zero = Tensor("start", "int32", (rank,)), integers("zero", 0)
    return [
        make("PACK", [step, *[zero] * (rank - 1)], start, values_count=rank),
        make("DYNAMIC_UPDATE_SLICE", [sequence, op.input(1), start], op.output),
    ]


def incremented(op: Operator | None) -> Tensor | None:
    """The int32 scalar to which an operator adds 1."""
    is_plain_sum = op and op.kind == "ADD" and activation(op) == "NONE"
    if op and is_plain_sum and (op.output.dtype, op.output.shape) == ("int32", ()):
        for index in (0, 1):
            if _values(op.input(index)) == [1]:
                return op.input(1 - index)
    return None


def _values(tensor: Tensor | None) -> list[int] | None:
    return None if tensor is None or tensor.data is None else list(tensor.data.ravel().tolist())


def _leading_entry(sweep: Rewriter, vector: Tensor, rest: list[int]) -> Tensor | None:
    """The scalar `t`, if the vector is [t, *rest]."""
    joined = sweep.writer(vector, "CONCATENATION")
    if not joined or [_values(part) for part in joined.inputs[1:]] != [rest]:
        return None
    first = sweep.writer(joined.input(), "RESHAPE", "EXPAND_DIMS")
    return first.input() if first else None
