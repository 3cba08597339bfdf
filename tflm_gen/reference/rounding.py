"""Presents to LiteRT, in another form, the operators that it rounds unlike the chip.

Mostly the chip works out a factor in float32 where LiteRT takes float64, which moves about one
result in a million by one step. That is enough to fail a golden test on the chip.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tflm_gen.ir.builder import Builder
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor, constant, integers
from tflm_gen.ir.operators.matrices import LSTM
from tflm_gen.ir.rewriter import Replacement, Rewriter, rewrite, rule
from tflm_gen.reference import fixed_point
from tflm_gen.reference.fixed_point import scaled, shifted
from tflm_gen.reference.integer_forms import (
    looked_up,
    requantized,
    rescaled,
    scale_of,
    shape_of,
    with_scale,
)
from tflm_gen.reference.lstm import float_lstm, int8_lstm


def with_chip_rounding(graph: Graph, in_order: bool) -> Graph:
    """A copy of a graph, repaired or not, on which LiteRT rounds as the chip does. `in_order` says
    whether the order of float sums matters."""
    graph = graph.copy()
    rewrite(graph, [_present, *[_order_lstm] * in_order], is_verified=False, once=True)
    return graph


@rule(LSTM)
def _order_lstm(b: Rewriter, op: Operator) -> Replacement:
    return float_lstm(b, op) if op.output.dtype == "float32" else None


@rule()
def _present(b: Rewriter, op: Operator) -> Replacement:
    present = _PRESENTATIONS.get((op.kind, op.output.dtype)) if op.outputs else None
    return present(b, op) if present else None


def _finished(b: Builder, op: Operator, value: Tensor) -> Tensor:
    """Relabels a value with the scale of the operator's output, and applies its activation."""
    return b.activate(op.activation, rescaled(b, value, scale_of(op.output)))


def _steps(tensor: Tensor) -> Array:
    """Every value of the tensor's type, less its zero point."""
    limits = np.iinfo(tensor.dtype)
    return np.arange(limits.min, limits.max + 1) - int(tensor.affine()[1])


def _bias(op: Operator) -> Tensor:
    dtype = {"int8": "int32", "int16": "int64"}.get(op.output.dtype, op.output.dtype)
    return op.bias or constant("bias", np.zeros(op.weights.shape[0], dtype))


def _convolve(b: Builder, op: Operator) -> Replacement:
    """Gives a convolution the bias that LiteRT requires."""
    return None if op.bias else b.clone(op, bias=_bias(op))


def _dense(b: Builder, op: Operator) -> Replacement:
    """Restates a dense layer as a 1 x 1 convolution, which rounds twice as the chip does."""
    source, weights = op.source, op.weights
    units, depth = weights.shape
    if weights.affine()[0].size == 1:
        weights = with_scale(weights, scale_of(source) * scale_of(weights))
        source = with_scale(source, 1)
    rows = b.add("RESHAPE", op.source, (-1, 1, 1, depth), like=source)
    kernel = b.add("RESHAPE", op.weights, (units, 1, 1, depth), like=weights)
    given = {"stride_w": 1, "stride_h": 1, "fused_activation_function": op.activation}
    product = b.add("CONV_2D", rows, kernel, _bias(op), like=op.output, **given)
    shape: Any = (-1, units)
    if op.options.get("keep_num_dims"):
        outer = b.add("SLICE", shape_of(b, op.input()), [0], [len(source.shape) - 1])
        shape = b.add("CONCATENATION", outer, [units])
    return b.add("RESHAPE", product, shape)


def _subtract(b: Builder, op: Operator) -> Replacement:
    pair, headroom = (op.input(0), op.input(1)), 20 if op.output.dtype == "int8" else 15
    common = 2 * max(map(scale_of, pair))
    terms = [
        looked_up(b, t, integers("table", scaled(_steps(t) << headroom, scale_of(t) / common)))
        for t in pair
    ]
    factor = common / (2**headroom * scale_of(op.output))
    return _finished(b, op, requantized(b, b.add("SUB", *terms), factor, with_scale(op.output, 1)))


def _divide(b: Builder, op: Operator) -> Replacement:
    factor = scale_of(op.input(0)) / (scale_of(op.input(1)) * scale_of(op.output))
    pair = rescaled(b, op.input(0), factor), rescaled(b, op.input(1), 1)
    return _finished(b, op, b.add("DIV", *pair, like=with_scale(op.output, 1)))


def _inverse_root(b: Builder, op: Operator) -> Replacement:
    result = with_scale(op.output, np.sqrt(scale_of(op.input())) * scale_of(op.output))
    return _finished(b, op, b.add("RSQRT", rescaled(b, op.input(), 1), like=result))


def _tabulated(function: Callable[[Operator, Array], Any]) -> Callable[..., Replacement]:
    """Makes a rule that restates an operator as a table of `function`, from steps to steps."""

    def present(b: Builder, op: Operator) -> Replacement:
        limits = np.iinfo(op.output.dtype)
        stored = function(op, _steps(op.input())) + op.output.affine()[1]
        table = np.clip(stored, limits.min, limits.max).astype(op.output.dtype)
        return looked_up(b, op.source, constant("table", table, op.output.quantization))

    return present


def _rescale(op: Operator, steps: Array, slope: float = 1) -> Any:
    return scaled(steps, scale_of(op.input()) * np.float32(slope) / scale_of(op.output))


def _relu6(op: Operator, steps: Array) -> Any:
    return np.clip(
        _rescale(op, steps), 0, min(np.floor(float(6 / scale_of(op.output)) + 0.5), 2**16)
    )


def _leaky_relu(op: Operator, steps: Array) -> Any:
    return np.where(steps >= 0, _rescale(op, steps), _rescale(op, steps, op.options["alpha"]))


def _saturating(op: Operator, steps: Array, function: Callable[[Array], Any], bits: int) -> Any:
    """A sigmoid or tanh in the chip's Q4 arithmetic. LiteRT fills its table from floats."""
    factor = float(scale_of(op.input())) * 2**27
    is_inside = np.abs(steps) < math.floor(15 * 2.0 ** (27 - math.frexp(factor)[1]))
    inside = shifted(function(scaled(steps * is_inside, factor)), bits - 31)
    return np.where(is_inside, inside, np.where(steps > 0, 256, -256))


def _softmax_int16(b: Builder, op: Operator) -> Replacement:
    """Restates an int16 softmax with tables filled in float32, as on the chip."""
    if op.input().dtype != "int16":
        return None
    factor = float(scale_of(op.input())) * op.options["beta"] / (10 / 65535)
    below_peak = np.clip(scaled(-np.arange(2**16), factor) + 2**16 - 1, 0, None)
    exponentials = fixed_point.interpolated(np.exp, 10, 2**15 - 1)[below_peak]
    reciprocals = fixed_point.interpolated(lambda x: 1 / np.float32(1 + x), 1, -(2**15))
    powers = 2 ** (np.frexp(np.arange(2**16))[1].astype(np.int64) + 13)

    add, x = b.add, b.cast(op.source, "int32")
    terms = add("GATHER", exponentials, add("SUB", add("REDUCE_MAX", x, -1, keep_dims=True), x))
    total = add("SUM", terms, -1, keep_dims=True)
    power = add("GATHER", powers, add("FLOOR_DIV", total, 2**14))
    leading = add("FLOOR_DIV", add("MUL", total, add("FLOOR_DIV", 2**30, power)), 2**13)
    fraction = add("SUB", add("FLOOR_DIV", add("ADD", leading, 1), 2), 2**16)
    shares = add("MUL", terms, add("GATHER", reciprocals, add("MINIMUM", fraction, 2**16 - 1)))
    rounded = add("FLOOR_DIV", add("ADD", shares, add("FLOOR_DIV", power, 2)), power)
    return b.cast(add("MINIMUM", rounded, 2**15 - 1), "int16")


_AT_BOTH_WIDTHS = {
    "FULLY_CONNECTED": _dense,
    "SUB": _subtract,
    "ABS": _tabulated(lambda op, steps: _rescale(op, np.abs(steps))),
    "RELU": _tabulated(lambda op, steps: np.maximum(_rescale(op, steps), 0)),
    "RELU6": _tabulated(_relu6),
    "LEAKY_RELU": _tabulated(_leaky_relu),
}
_PRESENTATIONS: dict[tuple[str, str], Callable[..., Replacement]] = {
    **{(kind, dtype): f for kind, f in _AT_BOTH_WIDTHS.items() for dtype in ("int8", "int16")},
    (LSTM, "int8"): int8_lstm,
    **{("CONV_2D", dtype): _convolve for dtype in ("float32", "int8", "int16")},
    ("DIV", "int8"): _divide,
    ("RSQRT", "int8"): _inverse_root,
    ("LOGISTIC", "int8"): _tabulated(lambda op, x: _saturating(op, x, fixed_point.logistic, 8)),
    ("TANH", "int8"): _tabulated(lambda op, x: _saturating(op, x, fixed_point.tanh, 7)),
    ("SOFTMAX", "int16"): _softmax_int16,
}
