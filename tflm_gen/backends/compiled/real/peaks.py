"""Finds where a model can discard its largest values and keep small ones.

With one exponent for a tensor, every element's error follows the largest. That is harmless while
the largest also sets the size of the output, as it does through wide ReLU layers. A tanh, a minimum
or a layer norm removes it and leaves its errors behind. Only the architecture is looked at.
"""

import numpy as np

from tflm_gen.backends.compiled.program_builder import RESHAPES
from tflm_gen.backends.compiled.real.functions import constant_factor, is_gate
from tflm_gen.backends.compiled.real.weights import LINEAR, under_windows, windows
from tflm_gen.backends.compiled.real.wiring import Wiring, computed_floats
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.operators.definition import activation
from tflm_gen.ir.operators.reductions import reduced_axes

_SURE_SPREAD = 8
"""Among this many channels, a peak is all but sure to be positive in one."""
_KEEP_POSITIVE = ("RELU", "ELU", "GELU", "HARD_SWISH", "MAXIMUM", "MAX_POOL_2D", "REDUCE_MAX")
_KEEP_SMALL = ("MINIMUM", "REDUCE_MIN")


def exposed_operators(graph: Graph, floating: set[Operator]) -> set[Operator]:
    """Those that can discard a peak of the input, and those that carry it there.

    `floating` are the operators with no fixed-point form, of which any may.
    """
    wiring, spreads = Wiring(graph), _spreads(graph)
    reached = [op for op in graph.operators if any(tensor in spreads for tensor in op.inputs)]
    exposed = {op for op in reached if _discards(graph, wiring, op, spreads, op in floating)}
    if any(map(_bounds, exposed)):
        # A sample that a window skips is otherwise cleared, but here a gate may still need it.
        exposed |= set(filter(_skips_elements, reached))
    for op in reversed(reached):
        if any(exposed.intersection(wiring.readers[t]) for t in op.outputs if t in spreads):
            exposed.add(op)
    return exposed


def is_gating(wiring: Wiring, op: Operator) -> bool:
    """Whether it multiplies two computed tensors, other than as x * sigmoid(x)."""
    is_product = op.kind == "MUL" and len(computed_floats(op.inputs)) == 2
    return is_product and not _is_swish(wiring, op)


def _spreads(graph: Graph) -> dict[Tensor, int]:
    """For each tensor that grows with the input, how many elements one peak is sure to reach."""
    spreads = dict.fromkeys(computed_floats(graph.inputs), 1)
    for op in graph.operators:
        reached = [spreads[tensor] for tensor in op.inputs if tensor and tensor in spreads]
        if reached and not _bounds(op):
            for tensor in computed_floats(op.outputs):
                spreads[tensor] = min(_spread_after(op, max(reached)), tensor.size)
    return spreads


def _spread_after(op: Operator, spread: int) -> int:
    channels = (1, *op.input().shape)[-1]
    if op.kind == "FULLY_CONNECTED":
        return op.input(1).shape[0]
    if op.kind in LINEAR:
        groups = channels // op.input(1).shape[3] if op.kind == "CONV_2D" else channels
        return op.output.shape[3] // groups * -(-min(spread, channels) * groups // channels)
    if op.kind in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"):
        return 1 if len(op.input().shape) - 1 in reduced_axes(op) else spread
    return spread


def _bounds(op: Operator) -> bool:
    return op.kind in ("SOFTMAX", "WHILE") or is_gate(op)


def _discards(
    graph: Graph, wiring: Wiring, op: Operator, spreads: dict[Tensor, int], is_floating: bool
) -> bool:
    if op.kind == "LOGISTIC" and _feeds_swish_alone(wiring, op):
        return False
    if op.kind in _KEEP_SMALL or (is_gating(wiring, op) and not is_floating):
        return True
    reached = {tensor: spreads[tensor] for tensor in op.inputs if tensor and tensor in spreads}
    is_partial = any(spread < tensor.size for tensor, spread in reached.items())
    if _bounds(op):
        return is_partial or not _gives_the_scores(graph, wiring, op)
    if is_floating or op.kind == "BATCH_MATMUL":
        return is_partial
    if _rectifies(op):
        return spreads[op.output] < min(_SURE_SPREAD, op.output.size)
    keeps_positive = op.kind in _KEEP_POSITIVE or _is_swish(wiring, op)
    return keeps_positive and (min(reached.values()) < _SURE_SPREAD or _may_be_negated(wiring, op))


def _may_be_negated(wiring: Wiring, reader: Operator) -> bool:
    """Whether a peak that was positive in every channel may be negative in all when it is read.

    A batch norm between a ReLU and a max pool does not count: some of its factors are positive.
    """
    is_pool = reader.kind in ("MAX_POOL_2D", "REDUCE_MAX")
    op, negates = reader, False
    while op.kind not in LINEAR and len(inputs := computed_floats(op.inputs)) == 1:
        if inputs[0] not in wiring.producers:
            break
        op = wiring.producers[inputs[0]]
        factor = constant_factor(op)
        is_batch_norm = "limits" in op.options or bool(factor and factor[1].size > 1)
        if is_batch_norm:
            negates |= not is_pool
        else:
            negates |= bool(factor) or op.kind in ("NEG", "SUB")
        if negates and (op.kind in (*_KEEP_POSITIVE, "ABS") or _rectifies(op)):
            return True
    return False


def _rectifies(layer: Operator) -> bool:
    return layer.kind in LINEAR and (activation(layer) == "RELU" or "limits" in layer.options)


def _skips_elements(op: Operator) -> bool:
    if op.kind not in (*LINEAR, "MAX_POOL_2D", "AVERAGE_POOL_2D"):
        return op.kind in ("SLICE", "STRIDED_SLICE")
    return not all(under_windows(np.ones(s.positions, bool), s, 0).all() for s in windows(op)[1:])


def _gives_the_scores(graph: Graph, wiring: Wiring, op: Operator) -> bool:
    """After a peak, a classifier's scores are 0 or 1, whatever the errors of its logits."""
    last = [wiring.origin(tensor, lambda op: op.kind in RESHAPES) for tensor in graph.outputs]
    return op.kind in ("SOFTMAX", "LOGISTIC") and op in last


def _is_swish(wiring: Wiring, op: Operator) -> bool:
    origins = [wiring.producers.get(tensor) for tensor in computed_floats(op.inputs)]
    return op.kind == "MUL" and any(
        origin and origin.kind == "LOGISTIC" and origin.input() in op.inputs for origin in origins
    )


def _feeds_swish_alone(wiring: Wiring, op: Operator) -> bool:
    readers = wiring.readers[op.output]
    return len(readers) == 1 and op.input() in readers[0].inputs and _is_swish(wiring, readers[0])
