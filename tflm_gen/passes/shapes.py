"""Recomputes every shape from the input's, and works out all that does not depend on its values."""

from collections import Counter

import numpy as np

from tflm_gen.errors import InputError, Problem
from tflm_gen.ir import limits
from tflm_gen.ir.costs import work
from tflm_gen.ir.evaluate import DEFINITIONS, compute, output_shapes, widened
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.operators.definition import require
from tflm_gen.ir.rewriter import Replacement, Rewriter, Rule, rewrite, rule
from tflm_gen.ir.verifier import blaming
from tflm_gen.passes.loops import count_steps, trim_loop
from tflm_gen.passes.numbers import check_numbers
from tflm_gen.passes.refusals import layer

_READS_ONLY_SHAPE = ("SHAPE", "RANK", "ZEROS_LIKE")
_SMALLER = "no ESP32 can run it, so use a smaller input or smaller layers"


def settle_shapes(graph: Graph) -> list[str]:
    """One sweep, since shapes come from constants and constants come from shapes."""
    is_open = bool(graph.input.open_axes)
    _check_size("the input", graph.input)
    sentences = rewrite(graph, _infer, count_steps, _limit_totals(), _fold_constants, trim_loop)
    for part in graph.graphs():
        for tensor in part.tensors():
            tensor.open_axes = ()
    return ["Fixed the open batch size at 1 and recomputed every shape."] * is_open + sentences


@rule("", *DEFINITIONS)
def _infer(_: Rewriter, op: Operator) -> Replacement:
    with blaming(op):
        shapes = output_shapes(op)
        require(len(shapes) == len(op.outputs), "it has the wrong count of outputs")
        for tensor, shape in zip(op.outputs, shapes, strict=True):
            require(min(shape, default=0) >= 0, "its window is larger than its input")
            require(len(shape) <= limits.RANK, "its output has too many axes")
            tensor.shape = shape
            _check_size(f"the output of {layer(op)}", tensor)
        check_numbers(op)
    return None


def _check_size(what: str, tensor: Tensor) -> None:
    if (
        tensor.nbytes > limits.ACTIVATION_BYTES
        or max(tensor.shape, default=0) > limits.TENSOR_VALUES
    ):
        raise InputError(Problem(f"{what} has the shape {list(tensor.shape)}", _SMALLER))


def _limit_totals() -> Rule:
    """Counts what the file would have LiteRT do, before any of it is folded or dropped."""
    seen: set[Tensor] = set()
    totals: Counter[str] = Counter()

    @rule("", *DEFINITIONS)
    def count(_: Rewriter, op: Operator) -> Replacement:
        if fresh := set(op.outputs) - seen:
            seen.update(fresh)
            inner = sum(work(each) for graph in op.subgraphs.values() for each in graph.operators)
            totals["operations"] += work(op) - inner
            totals["bytes"] += sum(tensor.nbytes for tensor in fresh)
        for what, most in (("operations", limits.WORK), ("bytes", limits.TOTAL_BYTES)):
            if totals[what] > most:
                cause = f"up to {layer(op)}, one run takes more than {most:,} {what}"
                raise InputError(Problem(cause, _SMALLER))
        return None

    return count


@rule("Folded shape arithmetic and constants.", *DEFINITIONS)
def _fold_constants(_: Rewriter, op: Operator) -> Replacement:
    definition, inputs = DEFINITIONS[op.kind], list(filter(None, op.inputs))
    is_quantized = any(tensor.quantization for tensor in op.outputs)
    if definition.compute is None or (is_quantized and not definition.moves_data):
        return None
    if op.kind in _READS_ONLY_SHAPE:
        values = [np.broadcast_to(0, op.input().shape)]
    elif all(tensor.data is not None for tensor in inputs):
        values = [widened(np.asarray(tensor.data)) for tensor in inputs]
    else:
        return None
    with blaming(op), np.errstate(all="ignore"):
        for tensor, result in zip(op.outputs, compute(op, values), strict=True):
            tensor.data = np.array(result, tensor.dtype).reshape(tensor.shape)
    return []
