"""What a model's first layers show of its input's layout."""

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.evaluate import compute
from tflm_gen.ir.graph import Array, Graph, Operator
from tflm_gen.ir.operators.matrices import LSTM

_OVER_TIME = (Trait.CONVOLUTION, Trait.POOL, Trait.PADS, LSTM, "WHILE")


def channels_of(graph: Graph) -> tuple[int, bool] | None:
    """How many channels the first operator along time takes, and whether the input holds them
    first, each as one run. None if no such operator takes the input as a table."""
    places = {graph.input: np.arange(graph.input.size).reshape(graph.input.shape)}
    for op in graph.operators:
        known = [places[tensor] for tensor in op.inputs if tensor in places]
        if known and (op.matches(*_OVER_TIME) or (op.kind == "CONCATENATION" and graph.has_state)):
            return _channels_in(op, known[0])
        if known and op.kind in ("RESHAPE", "TRANSPOSE"):
            places[op.output] = compute(op, [known[0], op.constant(1)])[0]
        elif known and op.has(Trait.ELEMENTWISE) and op.output.shape == known[0].shape:
            places[op.output] = known[0]
    return None


def _channels_in(op: Operator, places: Array) -> tuple[int, bool] | None:
    """`places` is the operand, with each value's index in the input. Its last axis is the
    channels, unless the operator lengthens that axis. An image of one colour is a table whose
    shorter side is the channels."""
    table = places.squeeze()
    if table.ndim == 1 and places.shape[-1] == 1:
        return 1, False
    if table.ndim != 2:
        return None
    if places.shape[-1] == 1:
        table = table.T if table.shape[0] < table.shape[1] else table
    elif op.matches(Trait.PADS, "CONCATENATION") and op.output.shape[-1] > table.shape[1]:
        table = table.T
    return table.shape[1], bool(table[0, 1] - table[0, 0] != 1)
