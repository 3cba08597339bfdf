"""Operators that combine the values along some axes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tflm_gen.ir.definition import Definition, Trait, require
from tflm_gen.ir.graph import Array, Operator, Shape
from tflm_gen.ir.operators.elementwise import same_shape

LEAST_NORM = 1e-6


def reduced_axes(op: Operator) -> tuple[int, ...]:
    """The axes that it reduces, sorted and not negative."""
    rank = len(op.input().shape)
    axes = op.constant("axes").ravel().tolist()
    return tuple(sorted({normalize_axis_index(axis, rank) for axis in axes}))


def reduces_channels(op: Operator) -> bool:
    return len(op.source.shape) - 1 in reduced_axes(op)


def _reduced_shape(op: Operator) -> list[Shape]:
    axes, extents = reduced_axes(op), enumerate(op.input().shape)
    if op.options.get("keep_dims"):
        return [tuple(1 if axis in axes else extent for axis, extent in extents)]
    return [tuple(extent for axis, extent in extents if axis not in axes)]


def _reduction(
    function: Callable[..., Any], traits: Trait = Trait.NONE, dtype: str = "T"
) -> Definition:
    def compute(op: Operator, x: Array, _: Array) -> Any:
        return function(x, reduced_axes(op), keepdims=bool(op.options.get("keep_dims")))

    signature = f"input:{dtype} axes:const -> {dtype}"
    return Definition(signature, _reduced_shape, compute, Trait.REDUCTION | traits)


def _along_one_axis(shapes: Callable[[Operator], list[Shape]]) -> Callable[[Operator], list[Shape]]:
    def checked(op: Operator) -> list[Shape]:
        require(op.input("axes").size == len(reduced_axes(op)) == 1, "there must be one axis")
        return shapes(op)

    return checked


def _position(function: Callable[..., Any]) -> Definition:
    shapes = _along_one_axis(_reduced_shape)
    return Definition(
        "input axes:const -> index", shapes, lambda _, x, axis: function(x, axis.item())
    )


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
    return x / np.maximum(np.sqrt(np.square(x).sum(-1, keepdims=True)), LEAST_NORM)


def _standardize(op: Operator, x: Array, _: Array) -> Any:
    centred = x - x.mean(reduced_axes(op), keepdims=True)
    variance = np.square(centred).mean(reduced_axes(op), keepdims=True)
    return centred / np.sqrt(variance + op.options["epsilon"])


STANDARDIZE = "STANDARDIZE"
"""Not a TFLite builtin: the compiled engine's layer norm without its scale and shift."""
_SOFTMAX = Trait.TRANSCENDENTAL | Trait.ANY_SCALE

OPERATORS = {
    "MEAN": _reduction(np.mean, Trait.HOMOGENEOUS | Trait.AVERAGES),
    "SUM": _reduction(np.sum, Trait.HOMOGENEOUS),
    "REDUCE_MAX": _reduction(np.max, Trait.HOMOGENEOUS | Trait.SELECTS_MAX),
    "REDUCE_MIN": _reduction(np.min, Trait.HOMOGENEOUS),
    "REDUCE_PROD": _reduction(np.prod),
    "REDUCE_ALL": _reduction(np.all, dtype="bool"),
    "REDUCE_ANY": _reduction(np.any, dtype="bool"),
    "ARG_MAX": _position(np.argmax),
    "ARG_MIN": _position(np.argmin),
    "CUMSUM": Definition("input axes:const -> T", _along_one_axis(same_shape), _cumulative_sum),
    "SOFTMAX": Definition("input -> U", _rows, lambda op, x: np.exp(_log_softmax(op, x)), _SOFTMAX),
    "LOG_SOFTMAX": Definition("input -> T", _rows, _log_softmax, _SOFTMAX),
    "L2_NORMALIZATION": Definition("input -> T", _rows, _normalize),
    STANDARDIZE: Definition("input axes:const -> T", same_shape, _standardize),
}
