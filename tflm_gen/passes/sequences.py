"""Gives a fixed shape to the way in which a recurrent layer stores each step's output.

The converter writes step `t` as CONCATENATION(sequence[:t], row, sequence[t + 1:]). Both slices
change their size from step to step, but TFLite Micro never resizes a tensor: it keeps the
placeholder shapes of the file, so it writes past them and builds a wrong sequence, in silence.
"""

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator, Tensor, integers
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule


@rule(
    "CONCATENATION",
    note="Gave fixed shapes to the sequence outputs of recurrent layers, which TFLite Micro would "
    "compute wrongly.",
)
def update_in_place(b: Rewriter, op: Operator) -> Replacement:
    if len(op.inputs) != 3 or op.options["axis"] != 0:
        return None
    before, after = (b.uses.producer(op.input(index), "SLICE") for index in (0, 2))
    if not before or not after or before.input() is not after.input():
        return None
    sequence = before.input()
    rank = len(sequence.shape)
    step = _leading_entry(b, before.input("size"), [-1] * (rank - 1))
    later = _leading_entry(b, after.input("begin"), [0] * (rank - 1))
    if not (step and later and incremented(b.uses.producer(later, "ADD")) is step):
        return None
    if _values(before.input("begin")) != [0] * rank or _values(after.input("size")) != [-1] * rank:
        return None
    start = b.add("PACK", step, *[integers("zero", 0)] * (rank - 1), values_count=rank)
    return b.add("DYNAMIC_UPDATE_SLICE", sequence, op.input(1), start)


def incremented(op: Operator | None) -> Tensor | None:
    """The int32 scalar to which an operator adds 1."""
    is_plain_sum = op and op.kind == "ADD" and op.activation == "NONE"
    if op and is_plain_sum and (op.output.dtype, op.output.shape) == ("int32", ()):
        for index in (0, 1):
            if _values(op.input(index)) == [1]:
                return op.input(1 - index)
    return None


def _values(tensor: Tensor | None) -> list[int] | None:
    return None if tensor is None or tensor.data is None else list(tensor.data.ravel().tolist())


def _leading_entry(b: Rewriter, vector: Tensor, rest: list[int]) -> Tensor | None:
    """The scalar `t`, if the vector is [t, *rest]."""
    joined = b.uses.producer(vector, "CONCATENATION")
    if not joined or [_values(part) for part in joined.inputs[1:]] != [rest]:
        return None
    first = b.uses.producer(joined.input(), Trait.RESHAPE)
    return first.input() if first else None
