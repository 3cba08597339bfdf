"""Finds where a model may discard its largest values, which a shared exponent would favour.

With one exponent for a tensor, every element's error follows the largest. That is harmless while
the largest also sets the size of the output, as it does through wide ReLU layers. A tanh, a minimum
or a layer norm removes it and leaves its errors behind. Only the architecture is looked at.
"""

import numpy as np

from tflm_gen.backends.compiled.precision.precision import computed_floats
from tflm_gen.backends.compiled.real.functions import constant_factor, is_gate
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.operators.reductions import reduces_channels
from tflm_gen.ir.usedef import UseDef
from tflm_gen.ir.window import Window

_SURE_SPREAD = 8
"""Among this many channels, a peak is all but sure to be positive in one."""
_DROPS_NEGATIVES = Trait.RECTIFIES | Trait.SELECTS_MAX


def exposed_operators(graph: Graph, floating: set[Operator]) -> set[Operator]:
    """The operators that can discard a peak of the input, and those that carry it there.

    `floating` are the operators with no fixed-point form, of which any may.
    """
    uses, spreads = UseDef(graph), _spreads(graph)
    reached = [op for op in graph.operators if any(tensor in spreads for tensor in op.inputs)]
    exposed = {op for op in reached if _discards(graph, uses, op, spreads, op in floating)}
    if any(map(_bounds, exposed)):
        # A sample that a window skips is otherwise cleared, but here a gate may still need it.
        exposed |= set(filter(_skips_elements, reached))
    for op in reversed(reached):
        if any(exposed.intersection(uses.consumers(t)) for t in op.outputs if t in spreads):
            exposed.add(op)
    return exposed


def is_gating(uses: UseDef, op: Operator) -> bool:
    """Whether it multiplies two computed tensors, other than as x * sigmoid(x)."""
    is_product = op.kind == "MUL" and len(computed_floats(op.inputs)) == 2
    return is_product and not _is_swish(uses, op)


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
        return op.weights.shape[0]
    if op.has(Trait.LINEAR):
        groups = channels // op.weights.shape[3] if op.kind == "CONV_2D" else channels
        return op.output.shape[3] // groups * -(-min(spread, channels) * groups // channels)
    if op.has(Trait.REDUCTION):
        return 1 if reduces_channels(op) else spread
    return spread


def _bounds(op: Operator) -> bool:
    return op.kind in ("SOFTMAX", "WHILE") or is_gate(op)


def _discards(
    graph: Graph, uses: UseDef, op: Operator, spreads: dict[Tensor, int], is_floating: bool
) -> bool:
    if op.kind == "LOGISTIC" and _feeds_swish_alone(uses, op):
        return False
    if op.has(Trait.SELECTS_MIN) or (is_gating(uses, op) and not is_floating):
        return True
    reached = {tensor: spreads[tensor] for tensor in op.inputs if tensor and tensor in spreads}
    is_partial = any(spread < tensor.size for tensor, spread in reached.items())
    if _bounds(op):
        return is_partial or not _gives_the_scores(graph, uses, op)
    if is_floating or op.kind == "BATCH_MATMUL":
        return is_partial
    if _rectifies(op):
        return spreads[op.output] < min(_SURE_SPREAD, op.output.size)
    if op.has(_DROPS_NEGATIVES) or _is_swish(uses, op):
        return min(reached.values()) < _SURE_SPREAD or _may_be_negated(uses, op)
    return not op.has(Trait.KEEPS_PEAKS)


def _may_be_negated(uses: UseDef, reader: Operator) -> bool:
    """Whether a peak that was positive in every channel may be negative in all when it is read.

    A batch norm between a ReLU and a max pool does not count: some of its factors are positive.
    """
    is_pool = reader.has(Trait.SELECTS_MAX) and not reader.has(Trait.ELEMENTWISE)
    op, negates = reader, False
    while not op.has(Trait.LINEAR) and len(inputs := computed_floats(op.inputs)) == 1:
        if not (earlier := uses.producer(inputs[0])):
            break
        op = earlier
        factor = constant_factor(op)
        is_batch_norm = op.clamp is not None or bool(factor and factor[1].size > 1)
        if is_batch_norm:
            negates |= not is_pool
        else:
            negates |= bool(factor) or op.kind in ("NEG", "SUB")
        if negates and (op.matches(_DROPS_NEGATIVES, "ABS") or _rectifies(op)):
            return True
    return False


def _rectifies(layer: Operator) -> bool:
    return layer.has(Trait.LINEAR) and (layer.activation == "RELU" or layer.clamp is not None)


def _skips_elements(op: Operator) -> bool:
    if not op.has(Trait.LINEAR | Trait.POOL):
        return op.has(Trait.SLICES)
    return not all(axis.covered(np.ones(axis.positions, bool)).all() for axis in Window.of(op))


def _gives_the_scores(graph: Graph, uses: UseDef, op: Operator) -> bool:
    """Whether it is the final activation, which a peak drives to 0 or 1 whatever the errors."""
    last = [uses.origin(tensor, lambda op: op.has(Trait.RESHAPE)) for tensor in graph.outputs]
    return op.kind in ("SOFTMAX", "LOGISTIC") and op in last


def _is_swish(uses: UseDef, op: Operator) -> bool:
    origins = [uses.producer(tensor) for tensor in computed_floats(op.inputs)]
    return op.kind == "MUL" and any(
        origin and origin.kind == "LOGISTIC" and origin.input() in op.inputs for origin in origins
    )


def _feeds_swish_alone(uses: UseDef, op: Operator) -> bool:
    readers = uses.consumers(op.output)
    return len(readers) == 1 and op.input() in readers[0].inputs and _is_swish(uses, readers[0])
