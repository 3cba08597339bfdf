"""Gives a graph for one input a larger batch, so that LiteRT runs many inputs in one call."""

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator, integers
from tflm_gen.ir.operators.reductions import reduced_axes

_MOST_INPUTS = 32
_MOST_ELEMENTS = 1 << 17
"""Of a tensor. Beyond that a batch leaves the cache, and is no faster."""


def batch_size(graph: Graph) -> int:
    """How many inputs to run at once: 1 unless every operator keeps them apart."""
    computed = [tensor for tensor in graph.tensors() if tensor.data is None]
    if not all(tensor.shape[:1] == (1,) and len(tensor.shape) > 1 for tensor in computed):
        return 1
    if not all(map(_keeps_inputs_apart, graph.operators)):
        return 1
    return int(np.clip(_MOST_ELEMENTS // max(x.size for x in computed), 1, _MOST_INPUTS))


def with_batch_size(graph: Graph, size: int) -> Graph:
    """A copy, for the size that `batch_size` gives."""
    if size == 1:
        return graph
    graph = graph.copy()
    for tensor in graph.tensors():
        if tensor.data is None:
            tensor.shape = (size, *tensor.shape[1:])
    for op in graph.operators:
        if op.kind == "RESHAPE":
            op.inputs = [op.source, integers("shape", op.output.shape)]
            op.options["new_shape"] = None
    return graph


def _keeps_inputs_apart(op: Operator) -> bool:
    if op.has(Trait.ELEMENTWISE) or op.kind == "SOFTMAX":
        ranks = {len(tensor.shape) for tensor in op.computed_inputs}
        return ranks == {len(op.output.shape)}
    if not op.matches(Trait.LINEAR | Trait.POOL | Trait.REDUCTION, "RESHAPE"):
        return False
    is_across = op.has(Trait.REDUCTION) and 0 in reduced_axes(op)
    return [*op.computed_inputs] == [op.source] and not is_across
