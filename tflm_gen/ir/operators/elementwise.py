"""Operators that work on each value by itself, with broadcasting."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tflm_gen.ir.graph import Array, Operator, Shape
from tflm_gen.ir.operators.definition import Definition, require, same_shape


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


def _plain(operands: str, function: Callable[..., Any]) -> Definition:
    return Definition(operands, _broadcast, lambda _, *values: function(*values))


DEFINITIONS = {
    "ABS": _plain("x>x", np.abs),
    "CEIL": _plain("x>x", np.ceil),
    "COS": _plain("x>x", np.cos),
    "ELU": _plain("x>x", lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0)))),
    "EXP": _plain("x>x", np.exp),
    "FLOOR": _plain("x>x", np.floor),
    "GELU": Definition("x>x", same_shape, _gelu),
    "HARD_SWISH": _plain("x>x", lambda x: x * np.clip(x + 3, 0, 6) / 6),
    "LEAKY_RELU": Definition(
        "x>x", same_shape, lambda op, x: np.where(x > 0, x, x * op.options["alpha"])
    ),
    "LOG": _plain("x>x", np.log),
    "LOGICAL_NOT": _plain("b>b", np.logical_not),
    "LOGISTIC": _plain("x>x", logistic),
    "NEG": _plain("x>x", np.negative),
    "RELU": _plain("x>x", lambda x: np.maximum(x, 0)),
    "RELU6": _plain("x>x", lambda x: np.clip(x, 0, 6)),
    "RELU_0_TO_1": _plain("x>x", lambda x: np.clip(x, 0, 1)),
    "RELU_N1_TO_1": _plain("x>x", lambda x: np.clip(x, -1, 1)),
    "ROUND": _plain("x>x", np.rint),
    "RSQRT": _plain("x>x", lambda x: 1 / np.sqrt(x)),
    "SIGN": _plain("x>x", np.sign),
    "SIN": _plain("x>x", np.sin),
    "SQRT": _plain("x>x", np.sqrt),
    "SQUARE": _plain("x>x", np.square),
    "TANH": _plain("x>x", np.tanh),
    "ZEROS_LIKE": _plain("x>x", np.zeros_like),
    "CAST": Definition("x>y", same_shape, lambda op, x: x.astype(op.output.dtype)),
    "DEQUANTIZE": Definition("x>y", same_shape, _dequantize),
    "QUANTIZE": Definition("x>y", same_shape),
    "ADD": _plain("xx>x", np.add),
    "ADD_N": Definition("xxx*>x", _equal_shapes, lambda _, *values: sum(values)),
    "DIV": _plain("xx>x", _divide),
    "FLOOR_DIV": _plain("xx>x", np.floor_divide),
    "FLOOR_MOD": _plain("xx>x", np.mod),
    "MAXIMUM": _plain("xx>x", np.maximum),
    "MINIMUM": _plain("xx>x", np.minimum),
    "MUL": _plain("xx>x", np.multiply),
    "POW": _plain("xx>x", np.power),
    "PRELU": _plain("xx>x", lambda x, alpha: np.where(x > 0, x, x * alpha)),
    "SQUARED_DIFFERENCE": _plain("xx>x", lambda a, b: np.square(a - b)),
    "SUB": _plain("xx>x", np.subtract),
    "EQUAL": _plain("xx>b", np.equal),
    "GREATER": _plain("xx>b", np.greater),
    "GREATER_EQUAL": _plain("xx>b", np.greater_equal),
    "LESS": _plain("xx>b", np.less),
    "LESS_EQUAL": _plain("xx>b", np.less_equal),
    "NOT_EQUAL": _plain("xx>b", np.not_equal),
    "LOGICAL_AND": _plain("bb>b", np.logical_and),
    "LOGICAL_OR": _plain("bb>b", np.logical_or),
    "SELECT": Definition("bxx>x", _select_shape, lambda _, c, a, b: np.where(c.T, a.T, b.T).T),
    "SELECT_V2": _plain("bxx>x", np.where),
}
