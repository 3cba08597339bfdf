"""The chip's fused int8 LSTM, as a loop. LiteRT's own has another sigmoid, and drifts from it."""

from typing import Any

import numpy as np

from tflm_gen.ir.graph import Graph, Operator, Quantization, Tensor, constant, integers
from tflm_gen.ir.operators import matrices
from tflm_gen.reference.form import Form, scale_of, with_scale

_GATE = Tensor("gate", "int16", (), Quantization((2**-12,), (0,)))
_SQUASHED = with_scale(_GATE, 2**-15)


def int8_lstm(form: Form, op: Operator) -> None:
    order = (0, 1, 2) if op.options["time_major"] else (1, 0, 2)
    sequence = form.add("TRANSPOSE", _steps(form, op.input()), order)
    state = op.input(matrices.LSTM_STATES[0]).shape
    length = form.add("SLICE", form.shape(sequence), [0], [1])
    kept = form.add("FILL", form.add("CONCATENATION", length, state), 0)
    zeros = integers("state", np.zeros(state))
    starts = [integers("step", [0]), length, sequence, kept, zeros, zeros]
    results = _values(len(starts))
    graphs = {"cond": _condition(_values(len(starts))), "body": _body(op, _values(len(starts)))}
    form.operators.append(Operator("WHILE", [*starts], results, {}, graphs))
    steps = form.add("TRANSPOSE", results[3], order)
    form.add("CAST", form.add("ADD", steps, op.input(matrices.LSTM_STATES[0]).affine()[1]))


def _values(count: int) -> list[Tensor]:
    return [Tensor("value", "int32", ()) for _ in range(count)]


def _steps(form: Form, tensor: Tensor) -> Tensor:
    """The stored values less their zero point, in int32."""
    return form.add("SUB", form.add("CAST", tensor), tensor.affine()[1])


def _condition(values: list[Tensor]) -> Graph:
    form = Form()
    going = form.add("LESS", *values[:2], like=Tensor("going", "bool", ()))
    return Graph(values, [going], form.operators)


def _body(op: Operator, values: list[Tensor]) -> Graph:
    step, length, sequence, kept, hidden, cell = values
    hidden_state, cell_state = (op.input(index) for index in matrices.LSTM_STATES)
    form = Form()
    add = form.add

    def clipped(value: Tensor, low: int = -(2**15), high: int = 2**15 - 1) -> Tensor:
        return add("MINIMUM", add("MAXIMUM", value, low), high)

    def dense(value: Tensor, source: Tensor, weights: Tensor, bias: Any) -> Tensor:
        rows = add("RESHAPE", value, (-1, 1, weights.shape[1]))
        products = add("MUL", rows, constant("weights", np.asarray(weights.data, np.int32)))
        sums = add("ADD", add("SUM", products, 2), bias)
        return _steps(form, form.requantized(sums, scale_of(source) * scale_of(weights), _GATE))

    def squashed(kind: str, value: Tensor, like: Tensor) -> Tensor:
        return add("CAST", add(kind, add("CAST", value, like=like), like=_SQUASHED))

    def gate(kind: str, direct: int, recurrent: int, bias: int) -> Tensor:
        new = dense(add("GATHER", sequence, step), op.input(), op.input(direct), op.input(bias))
        old = dense(hidden, hidden_state, op.input(recurrent), 0)
        return squashed(kind, clipped(add("ADD", new, old)), _GATE)

    def gated(share: Tensor, value: Tensor, scale: float, like: Tensor) -> Tensor:
        return _steps(form, form.requantized(add("MUL", share, value), scale, like))

    kinds = ("LOGISTIC", "LOGISTIC", "TANH", "LOGISTIC")
    operands = (matrices.LSTM_INPUT_WEIGHTS, matrices.LSTM_RECURRENT_WEIGHTS, matrices.LSTM_BIASES)
    admit, keep, candidate, emit = map(gate, kinds, *operands)
    fresh = gated(admit, candidate, 2**-30, cell_state)
    cell = clipped(add("ADD", gated(keep, cell, 2**-15 * scale_of(cell_state), cell_state), fresh))
    if op.options["cell_clip"] > 0:
        limit = int(min(op.options["cell_clip"] / float(scale_of(cell_state)), 2**15 - 1))
        cell = clipped(cell, -limit, limit)
    hidden = gated(emit, squashed("TANH", cell, cell_state), 2**-30, hidden_state)
    row, start = add("EXPAND_DIMS", hidden, 0), add("CONCATENATION", step, [0, 0])
    kept = add("DYNAMIC_UPDATE_SLICE", kept, row, start)
    later = add("ADD", step, 1)
    return Graph(values, [later, length, sequence, kept, hidden, cell], form.operators)
