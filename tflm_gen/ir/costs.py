"""How much arithmetic an operator does."""

import math

from tflm_gen.ir.graph import Graph, Operator
from tflm_gen.ir.operators.control import trip_count
from tflm_gen.ir.operators.matrices import LSTM_INPUT_WEIGHTS, LSTM_RECURRENT_WEIGHTS, product_depth

_OVERHEAD = 200
_COPIED_AT_ONCE = 16


def macs(op: Operator) -> int:
    """Multiply-accumulates in one run: of all a loop's steps, or of the larger branch."""
    match op.kind:
        case "CONV_2D" | "FULLY_CONNECTED":
            return op.output.size * math.prod(op.weights.shape[1:])
        case "DEPTHWISE_CONV_2D":
            return op.output.size * math.prod(op.weights.shape[1:3])
        case "TRANSPOSE_CONV":
            return op.source.size * math.prod(op.weights.shape[:3])
        case "BATCH_MATMUL":
            return op.output.size * product_depth(op)
        case "UNIDIRECTIONAL_SEQUENCE_LSTM":
            weights = (*LSTM_INPUT_WEIGHTS, *LSTM_RECURRENT_WEIGHTS)
            return math.prod(op.output.shape[:2]) * sum(op.input(index).size for index in weights)
        case "WHILE" | "IF":
            return trip_count(op) * max(map(total_macs, op.subgraphs.values()))
    return 0


def work(op: Operator) -> int:
    """A bound on the time that an operator takes on a desktop, in multiply-accumulates."""
    if op.subgraphs:
        inner = (each for graph in op.subgraphs.values() for each in graph.operators)
        carried = sum(tensor.size for tensor in op.outputs) // _COPIED_AT_ONCE
        return trip_count(op) * (carried + sum(map(work, inner)))
    taps = op.options.get("filter_height", 1) * op.options.get("filter_width", 1)
    values = max((t.size for t in (*op.inputs[:1], *op.outputs) if t), default=0)
    is_copy = op.kind in ("GATHER", "SLICE", "CONCATENATION", "DYNAMIC_UPDATE_SLICE")
    return _OVERHEAD + macs(op) + (values // _COPIED_AT_ONCE if is_copy else values * taps)


def total_macs(graph: Graph) -> int:
    return sum(map(macs, graph.operators))
