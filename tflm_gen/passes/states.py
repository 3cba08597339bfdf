"""Gives a fused LSTM a state of its own where the file fills it with zeros at run time.

Converters do that with DEQUANTIZE in a float16 model, and with FILL when the batch is open.
Both engines clear the state at each invoke anyway.
"""

from dataclasses import replace

import numpy as np

from tflm_gen.ir.graph import Graph, Operator, Tensor
from tflm_gen.ir.operators.matrices import LSTM, LSTM_STATES
from tflm_gen.ir.rewriter import drop_unused

_VALUE_INPUTS = {"DEQUANTIZE": 0, "QUANTIZE": 0, "FILL": 1}


def detach_states(graph: Graph) -> list[str]:
    changed = False
    for part in graph.graphs():
        zeros: set[Tensor] = set()
        for op in part.operators:
            if _gives_zeros(op, zeros):
                zeros.update(op.outputs)
            for index in LSTM_STATES if op.kind == LSTM else ():
                state, weights = op.optional_input(index), op.optional_input(1)
                if state and weights and state in zeros:
                    shape = (*state.shape[:1], *weights.shape[:1])
                    op.inputs[index] = replace(state, shape=shape, is_variable=True, open_axes=())
                    changed = True
        drop_unused(part)
    return ["Dropped the operators that clear the state of a fused LSTM."] * changed


def _gives_zeros(op: Operator, zeros: set[Tensor]) -> bool:
    if op.kind not in _VALUE_INPUTS:
        return op.kind == "ZEROS_LIKE"
    value = op.optional_input(_VALUE_INPUTS[op.kind])
    if value is None or value.data is None:
        return value in zeros
    return bool(np.all(value.data == (value.quantization.zero_point if value.quantization else 0)))
