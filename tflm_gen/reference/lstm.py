"""The chip's fused LSTM, as a loop.

LiteRT's own drifts from it: in int8 it has another sigmoid, and in float another order of sums.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tflm_gen.ir.builder import Builder
from tflm_gen.ir.graph import Operator, Quantization, Tensor, constant
from tflm_gen.ir.operators import matrices
from tflm_gen.reference.integer_forms import requantized, scale_of, shape_of, with_scale

_GATE = Tensor("gate", "int16", (), Quantization((2**-12,), (0,)))
_SQUASHED = with_scale(_GATE, 2**-15)
_OPERANDS = matrices.LSTM_INPUT_WEIGHTS, matrices.LSTM_RECURRENT_WEIGHTS, matrices.LSTM_BIASES
_Cell = Callable[[Operator, Builder, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""From one step's input, hidden state and cell state to the next two states."""


def int8_lstm(b: Builder, op: Operator) -> Tensor:
    kept = _looped(b, op, _steps(b, op.source), _int8_cell)
    return b.cast(b.add("ADD", kept, op.input(matrices.LSTM_STATES[0]).affine()[1]), "int8")


def float_lstm(b: Builder, op: Operator) -> Tensor | None:
    """None if its weights are quantized, as the chip has no such kernel."""
    return None if op.input(1).quantization else _looped(b, op, op.source, _float_cell)


def _looped(b: Builder, op: Operator, source: Tensor, advance: _Cell) -> Tensor:
    """The hidden state after each step."""

    def body(b: Builder, step: Tensor, sequence: Tensor, kept: Tensor, *states: Tensor) -> Any:
        hidden, cell = advance(op, b, b.add("GATHER", sequence, step), *states)
        row, start = b.add("EXPAND_DIMS", hidden, 0), b.add("PACK", step, 0, 0, values_count=3)
        return [sequence, b.add("DYNAMIC_UPDATE_SLICE", kept, row, start), hidden, cell]

    order = (0, 1, 2) if op.options["time_major"] else (1, 0, 2)
    sequence, shape = b.add("TRANSPOSE", source, order), op.input(matrices.LSTM_STATES[0]).shape
    length = b.add("SLICE", shape_of(b, sequence), [0], [1])
    zero, zeros = (constant("state", np.zeros(each, source.dtype)) for each in ((), shape))
    kept = b.add("FILL", b.add("CONCATENATION", length, shape), zero)
    _, kept, *_ = b.loop(b.reshape(length, ()), [sequence, kept, zeros, zeros], body)
    return b.add("TRANSPOSE", kept, order)


def _float_cell(
    op: Operator, b: Builder, x: Tensor, hidden: Tensor, cell: Tensor
) -> tuple[Tensor, Tensor]:
    def gate(direct: int, recurrent: int, bias: int) -> Tensor:
        new = b.add("FULLY_CONNECTED", x, op.input(direct), op.input(bias))
        return b.add("ADD", new, b.add("FULLY_CONNECTED", hidden, op.input(recurrent)))

    admit, keep, candidate, emit = map(gate, *_OPERANDS)
    fresh = b.add("MUL", b.add("LOGISTIC", admit), b.activate(op.activation, candidate))
    cell = b.add("ADD", b.add("MUL", b.add("LOGISTIC", keep), cell), fresh)
    if (limit := op.options["cell_clip"]) > 0:
        cell = b.add("MINIMUM", b.add("MAXIMUM", cell, -limit), limit)
    return b.add("MUL", b.add("LOGISTIC", emit), b.activate(op.activation, cell)), cell


def _steps(b: Builder, tensor: Tensor) -> Tensor:
    """The stored values less their zero point, in int32."""
    return b.add("SUB", b.cast(tensor, "int32"), tensor.affine()[1])


def _int8_cell(
    op: Operator, b: Builder, x: Tensor, hidden: Tensor, cell: Tensor
) -> tuple[Tensor, Tensor]:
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
        new = dense(x, op.input(), op.input(direct), op.input(bias))
        old = dense(hidden, hidden_state, op.input(recurrent), 0)
        return squashed(kind, clipped(add("ADD", new, old)), _GATE)

    def gated(share: Tensor, value: Tensor, scale: float, like: Tensor) -> Tensor:
        return _steps(b, requantized(b, add("MUL", share, value), scale, like))

    kinds = ("LOGISTIC", "LOGISTIC", "TANH", "LOGISTIC")
    admit, keep, candidate, emit = map(gate, kinds, *_OPERANDS)
    fresh = gated(admit, candidate, 2**-30, cell_state)
    cell = clipped(add("ADD", gated(keep, cell, 2**-15 * scale_of(cell_state), cell_state), fresh))
    if op.options["cell_clip"] > 0:
        limit = int(min(op.options["cell_clip"] / float(scale_of(cell_state)), 2**15 - 1))
        cell = clipped(cell, -limit, limit)
    return gated(emit, squashed("TANH", cell, cell_state), 2**-30, hidden_state), cell
