"""Shape inference and constant folding."""

from collections import Counter

import numpy as np

from tflm_gen.errors import InputError, Problem
from tflm_gen.ir import limits
from tflm_gen.ir.costs import work
from tflm_gen.ir.definition import Trait, require
from tflm_gen.ir.evaluate import compute, output_shapes, widened
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.rewriter import Replacement, Rewriter, Rule, rewrite, rule
from tflm_gen.ir.verifier import blaming
from tflm_gen.passes.loops import count_steps, trim_loop
from tflm_gen.passes.numbers import check_numbers

_SMALLER = "no ESP32 can run it, so use a smaller input or smaller layers"


def settle_shapes(graph: Graph) -> list[str]:
    """Infers shapes and folds constants in one sweep, since each depends on the other."""
    is_open = bool(graph.input.open_axes)
    _check_size("the input", graph.input)
    rules = (_infer, count_steps, _limit_totals(), _fold_constants, trim_loop)
    sentences = rewrite(graph, rules, is_verified=False)
    for part in graph.graphs():
        for tensor in part.tensors():
            tensor.open_axes = ()
    return ["Fixed the open batch size at 1 and recomputed every shape."] * is_open + sentences


@rule()
def _infer(_: Rewriter, op: Operator) -> Replacement:
    with blaming(op):
        shapes = output_shapes(op)
        require(len(shapes) == len(op.outputs), "it has the wrong count of outputs")
        for tensor, shape in zip(op.outputs, shapes, strict=True):
            require(min(shape, default=0) >= 0, "its window is larger than its input")
            require(len(shape) <= limits.RANK, "its output has too many axes")
            tensor.shape = shape
            _check_size(f"the output of {op}", tensor)
        check_numbers(op)
    return None


def _check_size(what: str, tensor: Tensor) -> None:
    if (
        tensor.nbytes > limits.ACTIVATION_BYTES
        or max(tensor.shape, default=0) > limits.TENSOR_VALUES
    ):
        raise InputError(Problem(f"{what} has the shape {list(tensor.shape)}", _SMALLER))


def _limit_totals() -> Rule:
    """A rule that refuses too large a model. It counts operators before they are folded, since
    LiteRT runs them all."""
    seen: set[Tensor] = set()
    totals: Counter[str] = Counter()

    @rule()
    def count(_: Rewriter, op: Operator) -> Replacement:
        if fresh := set(op.outputs) - seen:
            seen.update(fresh)
            inner = sum(work(each) for graph in op.subgraphs.values() for each in graph.operators)
            totals["operations"] += work(op) - inner
            totals["bytes"] += sum(tensor.nbytes for tensor in fresh)
        for what, most in (("operations", limits.WORK), ("bytes", limits.TOTAL_BYTES)):
            if totals[what] > most:
                cause = f"up to {op}, one run takes more than {most:,} {what}"
                raise InputError(Problem(cause, _SMALLER))
        return None

    return count


@rule(note="Folded shape arithmetic and constants.")
def _fold_constants(_: Rewriter, op: Operator) -> Replacement:
    definition, inputs = op.definition, list(filter(None, op.inputs))
    is_quantized = any(tensor.quantization for tensor in op.outputs)
    if definition.compute is None or (is_quantized and not op.has(Trait.MOVES_DATA)):
        return None
    if op.has(Trait.READS_ONLY_SHAPE):
        values = [np.broadcast_to(0, op.input().shape)]
    elif all(tensor.data is not None for tensor in inputs):
        values = [widened(np.asarray(tensor.data)) for tensor in inputs]
    else:
        return None
    with blaming(op), np.errstate(all="ignore"):
        for tensor, result in zip(op.outputs, compute(op, values), strict=True):
            tensor.data = np.array(result, tensor.dtype).reshape(tensor.shape)
    return op.outputs
