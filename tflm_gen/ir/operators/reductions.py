"""Operators that combine the values along some axes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tflm_gen.ir.graph import Array, Operator, Shape
from tflm_gen.ir.operators.definition import Definition, require, same_shape

_LEAST_NORM = 1e-6


def reduced_axes(op: Operator) -> tuple[int, ...]:
    """In order, and none negative."""
    rank = len(op.input().shape)
    axes = np.unique(op.constant(1)).tolist()
    return tuple(sorted({normalize_axis_index(axis, rank) for axis in axes}))


def _reduced_shape(op: Operator) -> list[Shape]:
    axes, extents = reduced_axes(op), enumerate(op.input().shape)
    if op.options.get("keep_dims"):
        return [tuple(1 if axis in axes else extent for axis, extent in extents)]
    return [tuple(extent for axis, extent in extents if axis not in axes)]


def _reduction(operands: str, function: Callable[..., Any]) -> Definition:
    def compute(op: Operator, x: Array, _: Array) -> Any:
        return function(x, reduced_axes(op), keepdims=bool(op.options.get("keep_dims")))

    return Definition(operands, _reduced_shape, compute)


def _along_one_axis(shapes: Callable[[Operator], list[Shape]]) -> Callable[[Operator], list[Shape]]:
    def checked(op: Operator) -> list[Shape]:
        require(op.input(1).size == len(reduced_axes(op)) == 1, "there must be one axis")
        return shapes(op)

    return checked


def _position(function: Callable[..., Any]) -> Definition:
    shapes = _along_one_axis(_reduced_shape)
    return Definition("xc>i", shapes, lambda _, x, axis: function(x, axis.item()))


def _cumulative_sum(op: Operator, x: Array, axis: Array) -> Any:
    flipped = axis.item() if op.options.get("reverse") else ()
    sums = np.flip(np.cumsum(np.flip(x, flipped), axis.item()), flipped)
    return sums - x if op.options.get("exclusive") else sums


def _rows(op: Operator) -> list[Shape]:
    require(op.input().shape, "the input has no axis")
    types = op.input().dtype, op.output.dtype
    require(types[0] == types[1] or types == ("int8", "int16"), "its output has the wrong type")
    return same_shape(op)


def _log_softmax(op: Operator, x: Array) -> Any:
    shifted = (x - x.max(-1, keepdims=True)) * op.options.get("beta", 1.0)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _normalize(_: Operator, x: Array) -> Any:
    return x / np.maximum(np.sqrt(np.square(x).sum(-1, keepdims=True)), _LEAST_NORM)


DEFINITIONS = {
    "MEAN": _reduction("xc>x", np.mean),
    "SUM": _reduction("xc>x", np.sum),
    "REDUCE_MAX": _reduction("xc>x", np.max),
    "REDUCE_MIN": _reduction("xc>x", np.min),
    "REDUCE_PROD": _reduction("xc>x", np.prod),
    "REDUCE_ALL": _reduction("bc>b", np.all),
    "REDUCE_ANY": _reduction("bc>b", np.any),
    "ARG_MAX": _position(np.argmax),
    "ARG_MIN": _position(np.argmin),
    "CUMSUM": Definition("xc>x", _along_one_axis(same_shape), _cumulative_sum),
    "SOFTMAX": Definition("x>y", _rows, lambda op, x: np.exp(_log_softmax(op, x))),
    "LOG_SOFTMAX": Definition("x>x", _rows, _log_softmax),
    "L2_NORMALIZATION": Definition("x>x", _rows, _normalize),
}
