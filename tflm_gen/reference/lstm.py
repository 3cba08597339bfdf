"""The chip's fused int8 LSTM, as a loop. LiteRT's own has another sigmoid, and drifts from it."""

from functools import partial
from typing import Any

import numpy as np

from tflm_gen.ir.builder import Builder
from tflm_gen.ir.graph import Operator, Quantization, Tensor, constant, integers
from tflm_gen.ir.operators import matrices
from tflm_gen.reference.integer_forms import requantized, scale_of, shape_of, with_scale

_GATE = Tensor("gate", "int16", (), Quantization((2**-12,), (0,)))
_SQUASHED = with_scale(_GATE, 2**-15)


def int8_lstm(b: Builder, op: Operator) -> Tensor:
    order = (0, 1, 2) if op.options["time_major"] else (1, 0, 2)
    sequence = b.add("TRANSPOSE", _steps(b, op.source), order)
    hidden = op.input(matrices.LSTM_STATES[0])
    length = b.add("SLICE", shape_of(b, sequence), [0], [1])
    kept = b.add("FILL", b.add("CONCATENATION", length, hidden.shape), 0)
    zeros = integers("state", np.zeros(hidden.shape))
    _, kept, *_ = b.loop(b.reshape(length, ()), [sequence, kept, zeros, zeros], partial(_step, op))
    return b.cast(b.add("ADD", b.add("TRANSPOSE", kept, order), hidden.affine()[1]), "int8")


def _steps(b: Builder, tensor: Tensor) -> Tensor:
    """The stored values less their zero point, in int32."""
    return b.add("SUB", b.cast(tensor, "int32"), tensor.affine()[1])


def _step(op: Operator, b: Builder, step: Tensor, *values: Tensor) -> list[Tensor]:
    sequence, kept, hidden, cell = values
    hidden_state, cell_state = (op.input(index) for index in matrices.LSTM_STATES)
    add = b.add

    def clipped(value: Tensor, low: int = -(2**15), high: int = 2**15 - 1) -> Tensor:
        return add("MINIMUM", add("MAXIMUM", value, low), high)

    def dense(value: Tensor, source: Tensor, weights: Tensor, bias: Any) -> Tensor:
        rows = add("RESHAPE", value, (-1, 1, weights.shape[1]))
        products = add("MUL", rows, constant("weights", np.asarray(weights.data, np.int32)))
        sums = add("ADD", add("SUM", products, 2), bias)
        return _steps(b, requantized(b, sums, scale_of(source) * scale_of(weights), _GATE))

    def squashed(kind: str, value: Tensor, like: Tensor) -> Tensor:
        return b.cast(add(kind, add("CAST", value, like=like), like=_SQUASHED), "int32")

    def gate(kind: str, direct: int, recurrent: int, bias: int) -> Tensor:
        new = dense(add("GATHER", sequence, step), op.input(), op.input(direct), op.input(bias))
        old = dense(hidden, hidden_state, op.input(recurrent), 0)
        return squashed(kind, clipped(add("ADD", new, old)), _GATE)

    def gated(share: Tensor, value: Tensor, scale: float, like: Tensor) -> Tensor:
        return _steps(b, requantized(b, add("MUL", share, value), scale, like))

    kinds = ("LOGISTIC", "LOGISTIC", "TANH", "LOGISTIC")
    operands = (matrices.LSTM_INPUT_WEIGHTS, matrices.LSTM_RECURRENT_WEIGHTS, matrices.LSTM_BIASES)
    admit, keep, candidate, emit = map(gate, kinds, *operands)
    fresh = gated(admit, candidate, 2**-30, cell_state)
    cell = clipped(add("ADD", gated(keep, cell, 2**-15 * scale_of(cell_state), cell_state), fresh))
    if op.options["cell_clip"] > 0:
        limit = int(min(op.options["cell_clip"] / float(scale_of(cell_state)), 2**15 - 1))
        cell = clipped(cell, -limit, limit)
    hidden = gated(emit, squashed("TANH", cell, cell_state), 2**-30, hidden_state)
    row, start = add("EXPAND_DIMS", hidden, 0), add("PACK", step, 0, 0, values_count=3)
    return [sequence, add("DYNAMIC_UPDATE_SLICE", kept, row, start), hidden, cell]
