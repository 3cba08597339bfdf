"""Operators that work on each value by itself, with broadcasting."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tflm_gen.ir.definition import Definition, Trait, require
from tflm_gen.ir.graph import Array, Operator, Shape


def logistic(x: Array) -> Any:
    return np.exp(-np.logaddexp(0, -x))


def _gelu(op: Operator, x: Array) -> Any:
    if op.options.get("approximate"):
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2))


def _divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else np.trunc(a / b).astype(a.dtype)


def _dequantize(op: Operator, x: Array) -> Any:
    scale, zero_point = op.input().affine()
    return (x.astype(np.float64) - zero_point) * scale


def _broadcast(op: Operator) -> list[Shape]:
    return [np.broadcast_shapes(*(tensor.shape for tensor in op.inputs if tensor))]


def _equal_shapes(op: Operator) -> list[Shape]:
    require(len({tensor.shape for tensor in op.inputs if tensor}) == 1, "the shapes differ")
    return same_shape(op)


def _select_shape(op: Operator) -> list[Shape]:
    condition, chosen, other = (op.input(index).shape for index in range(3))
    require(chosen == other and condition in (chosen, chosen[:1], ()), "the shapes differ")
    return [chosen]


def same_shape(op: Operator) -> list[Shape]:
    return [op.input().shape]


def _unary(
    compute: Callable[..., Any], traits: Trait = Trait.NONE, output: str = "T"
) -> Definition:
    """Defines a unary operator whose `compute` takes the operator too."""
    return Definition(f"input -> {output}", same_shape, compute, Trait.ELEMENTWISE | traits)


def _plain(
    function: Callable[..., Any], traits: Trait = Trait.NONE, signature: str = "input -> T"
) -> Definition:
    traits |= Trait.ELEMENTWISE
    return Definition(signature, _broadcast, lambda _, *values: function(*values), traits)


def _binary(function: Callable[..., Any], traits: Trait = Trait.NONE) -> Definition:
    return _plain(function, traits, "input other -> T")


def _comparison(function: Callable[..., Any]) -> Definition:
    return _plain(function, Trait.COMPARISON, "input other -> bool")


_SIGMOIDAL = Trait.MONOTONIC | Trait.TRANSCENDENTAL | Trait.ANY_SCALE


OPERATORS = {
    "ABS": _plain(np.abs, Trait.HOMOGENEOUS),
    "CEIL": _plain(np.ceil),
    "COS": _plain(np.cos, Trait.TRANSCENDENTAL),
    "ELU": _plain(
        lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
        Trait.MONOTONIC | Trait.TRANSCENDENTAL,
    ),
    "EXP": _plain(np.exp, Trait.TRANSCENDENTAL),
    "FLOOR": _plain(np.floor),
    "GELU": _unary(_gelu, Trait.TRANSCENDENTAL),
    "HARD_SWISH": _plain(lambda x: x * np.clip(x + 3, 0, 6) / 6),
    "LEAKY_RELU": _unary(
        lambda op, x: np.where(x > 0, x, x * op.options["alpha"]),
        Trait.HOMOGENEOUS | Trait.MONOTONIC,
    ),
    "LOG": _plain(np.log, Trait.TRANSCENDENTAL),
    "LOGICAL_NOT": _plain(np.logical_not, signature="input:bool -> bool"),
    "LOGISTIC": _plain(logistic, _SIGMOIDAL),
    "NEG": _plain(np.negative, Trait.HOMOGENEOUS),
    "RELU": _plain(lambda x: np.maximum(x, 0), Trait.HOMOGENEOUS | Trait.MONOTONIC),
    "RELU6": _plain(lambda x: np.clip(x, 0, 6), Trait.MONOTONIC),
    "RELU_0_TO_1": _plain(lambda x: np.clip(x, 0, 1), Trait.MONOTONIC),
    "RELU_N1_TO_1": _plain(lambda x: np.clip(x, -1, 1), Trait.MONOTONIC),
    "ROUND": _plain(np.rint),
    "RSQRT": _plain(lambda x: 1 / np.sqrt(x), Trait.TRANSCENDENTAL),
    "SIGN": _plain(np.sign),
    "SIN": _plain(np.sin, Trait.TRANSCENDENTAL),
    "SQRT": _plain(np.sqrt, Trait.TRANSCENDENTAL),
    "SQUARE": _plain(np.square),
    "TANH": _plain(np.tanh, _SIGMOIDAL),
    "ZEROS_LIKE": _plain(np.zeros_like, Trait.READS_ONLY_SHAPE),
    "CAST": _unary(lambda op, x: x.astype(op.output.dtype), Trait.KEEPS_ORDER, "U"),
    "DEQUANTIZE": _unary(_dequantize, Trait.ANY_SCALE, "U"),
    "QUANTIZE": Definition("input -> U", same_shape, None, Trait.ELEMENTWISE | Trait.ANY_SCALE),
    "ADD": _binary(np.add, Trait.HOMOGENEOUS | Trait.ANY_SCALE),
    "ADD_N": Definition(
        "input other more* -> T", _equal_shapes, lambda _, *x: sum(x), Trait.ELEMENTWISE
    ),
    "DIV": _binary(_divide, Trait.TRANSCENDENTAL),
    "FLOOR_DIV": _binary(np.floor_divide),
    "FLOOR_MOD": _binary(np.mod),
    "MAXIMUM": _binary(np.maximum, Trait.HOMOGENEOUS | Trait.SELECTS_MAX | Trait.ANY_SCALE),
    "MINIMUM": _binary(np.minimum, Trait.HOMOGENEOUS | Trait.ANY_SCALE),
    "MUL": _binary(np.multiply, Trait.ANY_SCALE),
    "POW": _binary(np.power, Trait.TRANSCENDENTAL),
    "PRELU": _binary(lambda x, alpha: np.where(x > 0, x, x * alpha), Trait.HOMOGENEOUS),
    "SQUARED_DIFFERENCE": _binary(lambda a, b: np.square(a - b)),
    "SUB": _binary(np.subtract, Trait.HOMOGENEOUS),
    "EQUAL": _comparison(np.equal),
    "GREATER": _comparison(np.greater),
    "GREATER_EQUAL": _comparison(np.greater_equal),
    "LESS": _comparison(np.less),
    "LESS_EQUAL": _comparison(np.less_equal),
    "NOT_EQUAL": _comparison(np.not_equal),
    "LOGICAL_AND": _plain(np.logical_and, signature="input:bool other:bool -> bool"),
    "LOGICAL_OR": _plain(np.logical_or, signature="input:bool other:bool -> bool"),
    # Its condition may be for the first axis alone, so it does not broadcast as the others do.
    "SELECT": Definition(
        "condition:bool input other -> T",
        _select_shape,
        lambda _, c, a, b: np.where(c.T, a.T, b.T).T,
        Trait.ANY_SCALE,
    ),
    "SELECT_V2": _plain(np.where, Trait.ANY_SCALE, "condition:bool input other -> T"),
    # Not a TFLite builtin: the compiled engine clips a fused LSTM's cell with it.
    "CLAMP": _unary(lambda op, x: np.clip(x, op.options["low"], op.options["high"])),
}
