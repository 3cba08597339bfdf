"""Operators made of matrix products: dense layers, batched products and fused recurrent layers."""

from typing import Any

import numpy as np

from tflm_gen.ir.definition import ACTIVATION_RANGES, Definition, Trait, require
from tflm_gen.ir.graph import Array, Operator, Shape
from tflm_gen.ir.operators.elementwise import logistic
from tflm_gen.ir.operators.sliding import LAYER_SIGNATURE, LAYER_TRAITS, check_bias

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"

# Inputs of the fused LSTM. Each group of four is for the input, forget, cell and output gates.
LSTM_INPUT_WEIGHTS = range(1, 5)
LSTM_RECURRENT_WEIGHTS = range(5, 9)
LSTM_BIASES = range(12, 16)
LSTM_STATES = range(18, 20)
"""The hidden state, then the cell state."""


def _dense_shape(op: Operator) -> list[Shape]:
    source, (units, depth) = op.source, op.weights.shape
    require(op.options.get("weights_format", "DEFAULT") == "DEFAULT", "the weights are shuffled")
    require(source.shape and source.size % depth == 0, "the weights do not fit the input")
    check_bias(op, units)
    if op.options.get("keep_num_dims"):
        require(source.shape[-1] == depth, "the weights do not fit the input")
        return [(*source.shape[:-1], units)]
    return [(source.size // depth, units)]


def _dense(op: Operator, x: Array, weights: Array, bias: Any = 0) -> Any:
    rows = x.reshape(-1, weights.shape[1]) @ weights.T + np.ravel(bias)
    return rows.reshape(*(-1, *op.output.shape[1:])[: len(op.output.shape)])


def product_depth(op: Operator) -> int:
    """How many terms each sum of a BATCH_MATMUL has."""
    return op.source.shape[-2 if op.options.get("adj_x") else -1]


def _product_shape(op: Operator) -> list[Shape]:
    left, right = op.input(0).shape, op.input(1).shape
    rows, depth = left[-2:][:: -1 if op.options.get("adj_x") else 1]
    same_depth, columns = right[-2:][:: -1 if op.options.get("adj_y") else 1]
    require(depth == same_depth, "the matrices do not fit each other")
    return [(*np.broadcast_shapes(left[:-2], right[:-2]), rows, columns)]


def _product(op: Operator, left: Array, right: Array) -> Any:
    left = left.mT if op.options.get("adj_x") else left
    return left @ (right.mT if op.options.get("adj_y") else right)


def _lstm_shape(op: Operator) -> list[Shape]:
    *outer, depth = op.input().shape
    _, batch = outer if op.options.get("time_major") else reversed(outer)
    units = op.input(1).shape[0]
    expected = {
        0: op.input().shape,
        **dict.fromkeys(LSTM_INPUT_WEIGHTS, (units, depth)),
        **dict.fromkeys(LSTM_RECURRENT_WEIGHTS, (units, units)),
        **dict.fromkeys(LSTM_BIASES, (units,)),
        **dict.fromkeys(LSTM_STATES, (batch, units)),
    }
    found = {index: tensor.shape for index, tensor in enumerate(op.inputs) if tensor}
    require(found == expected, "it is not a plain LSTM with four gates and matching shapes")
    for index in found.keys() - {0}:
        tensor, is_state = op.input(index), index in LSTM_STATES
        fits = tensor.is_variable == is_state == (tensor.data is None)
        require(fits, "its weights or its state are amiss")
    return [(*outer, units)]


def _lstm(op: Operator, x: Array, *_: Array) -> Any:
    """A fused LSTM over a sequence, from a zero state."""
    from_input, from_state, bias = (
        np.concatenate([op.constant(index) for index in group], dtype=np.float64)
        for group in (LSTM_INPUT_WEIGHTS, LSTM_RECURRENT_WEIGHTS, LSTM_BIASES)
    )

    def squash(value: Array) -> Any:
        name = op.activation
        return np.tanh(value) if name == "TANH" else np.clip(value, *ACTIVATION_RANGES[name])

    time_axis = 0 if op.options.get("time_major") else 1
    limit = op.options.get("cell_clip") or np.inf
    hidden = cell = np.zeros(op.input(LSTM_STATES[0]).shape)
    steps = []
    for step in np.moveaxis(x, time_axis, 0):
        gates = step @ from_input.T + hidden @ from_state.T + bias
        admit, keep, candidate, emit = np.split(gates, 4, axis=1)
        cell = np.clip(logistic(keep) * cell + logistic(admit) * squash(candidate), -limit, limit)
        hidden = logistic(emit) * squash(cell)
        steps.append(hidden)
    return np.stack(steps, time_axis)


_LSTM_SIGNATURE = f"input {'weights:U ' * 8}{'optional:any? ' * 15}-> T"
_MATMUL = Trait.MATMUL | Trait.HYBRID

OPERATORS = {
    "FULLY_CONNECTED": Definition(LAYER_SIGNATURE, _dense_shape, _dense, LAYER_TRAITS),
    "BATCH_MATMUL": Definition("input other:U -> T", _product_shape, _product, _MATMUL),
    LSTM: Definition(_LSTM_SIGNATURE, _lstm_shape, _lstm, Trait.HYBRID),
}
