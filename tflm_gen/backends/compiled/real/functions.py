"""The elementwise float operators, and the C function that computes each in either form."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np

from tflm_gen.ir.graph import Array, Operator


def _highest(*exponents: Array) -> Array:
    return np.asarray(reduce(np.maximum, exponents))


@dataclass(frozen=True)
class Function:
    name: str
    """It is `tg_float_<name>` or `tg_fixed_<name>`, or else the C library's."""
    fixed: Literal["exact", "sum", "product", "gate"] | None = None
    """What its fixed-point form, if it has one, does to the mantissa's spare bits.

    A sum adds one, a product adds up its factors' and one more, and a gate, whose result has a
    known range, starts afresh.
    """
    exponent: Callable[..., Array] = _highest
    """The exponent of its result in fixed point, from those of its arguments, as in the C."""
    slopes: Callable[..., tuple[Array | float, ...]] = lambda *sizes: (1,) * len(sizes)
    """For the bound on errors in fixed point: its steepest slope in each argument, from how large
    the arguments get."""
    from_library: bool = False
    extras: Callable[[Operator], tuple[float, ...]] = lambda op: ()
    """Constant arguments after the operator's inputs."""


def _clamp(limits: Callable[[Operator], tuple[float, float]]) -> Function:
    return Function("clamp", "gate", lambda x, *limit: np.minimum(x, limit[0]), extras=limits)


def _squashing(name: str, slope: float, exponent: int) -> Function:
    return Function(name, "gate", lambda x: np.full_like(x, exponent), lambda x: (slope,))


_ADD = Function("add", "sum", lambda a, b: _highest(a, b) + 1)
_LEAKY_RELU = Function(
    "leaky_relu",
    "sum",
    lambda x, slope: _highest(x, x + slope + 32),
    lambda x, slope: (np.maximum(slope, 1), x),
)

FUNCTIONS = {
    "ADD": _ADD,
    "SUB": replace(_ADD, name="subtract"),
    "MUL": Function("multiply", "product", lambda a, b: a + b + 32, lambda a, b: (b, a)),
    "DIV": Function("divide"),
    "MAXIMUM": Function("maximum", "exact"),
    "MINIMUM": Function("minimum", "exact"),
    "NEG": Function("negate", "exact"),
    "ABS": Function("absolute", "exact"),
    "RELU": Function("relu", "exact"),
    "RELU6": _clamp(lambda op: (0.0, 6.0)),
    "RELU_N1_TO_1": _clamp(lambda op: (-1.0, 1.0)),
    "CLAMP": _clamp(lambda op: (op.options["low"], op.options["high"])),
    "LEAKY_RELU": replace(_LEAKY_RELU, extras=lambda op: (op.options["alpha"],)),
    "PRELU": _LEAKY_RELU,
    "LOGISTIC": _squashing("sigmoid", 0.25, -31),
    "TANH": _squashing("tanh", 1, -30),
    "ELU": Function("elu", "exact", lambda x: np.maximum(x, -31)),
    "GELU": Function("gelu", "sum", lambda x: x + 1, lambda x: (1.13,)),
    "HARD_SWISH": Function("hard_swish", "sum", lambda x: x + 2, lambda x: (1.5,)),
    "SQUARE": Function("square"),
    "SQUARED_DIFFERENCE": Function("squared_difference"),
    "SQRT": Function("sqrtf", from_library=True),
    "RSQRT": Function("inverse_root"),
    "POW": Function("powf", from_library=True),
    "EXP": Function("exp"),
    "LOG": Function("logf", from_library=True),
    "SIN": Function("sinf", from_library=True),
    "COS": Function("cosf", from_library=True),
    "FLOOR": Function("floorf", from_library=True),
    "CEIL": Function("ceilf", from_library=True),
    "ROUND": Function("rintf", from_library=True),
    "SIGN": Function("sign"),
    "FLOOR_DIV": Function("floor_divide"),
    "EQUAL": Function("equal"),
    "NOT_EQUAL": Function("not_equal"),
    "LESS": Function("less"),
    "LESS_EQUAL": Function("less_equal"),
    "GREATER": Function("greater"),
    "GREATER_EQUAL": Function("greater_equal"),
    "LOGICAL_AND": Function("both"),
    "LOGICAL_OR": Function("either"),
    "LOGICAL_NOT": Function("opposite"),
    "SELECT_V2": Function("select"),
}
_BOUNDS = {"MAXIMUM": Function("at_least", "exact"), "MINIMUM": Function("at_most", "exact")}


def is_elementwise(op: Operator) -> bool:
    """Whether it is one of FUNCTIONS, on floats and truth values alone."""
    types = {tensor.dtype for tensor in op.tensors()}
    return op.kind in FUNCTIONS and types <= {"float32", "bool"}


def constant_factor(op: Operator) -> tuple[int, Array] | None:
    """If it multiplies or divides by a constant: which input that is, and the factor."""
    for index in {"MUL": (1, 0), "DIV": (1,)}.get(op.kind, ()):
        if (data := op.input(index).data) is not None and op.input(1 - index).data is None:
            with np.errstate(divide="ignore"):
                return index, 1 / data.astype(np.float64) if op.kind == "DIV" else data
    return None


def constant_bound(op: Operator) -> bool:
    """Whether it limits its input to one constant."""
    constants = [tensor for tensor in op.inputs if tensor and tensor.data is not None]
    return op.kind in _BOUNDS and [tensor.size for tensor in constants] == [1]


def fixed_function(op: Operator) -> Function:
    if constant_bound(op):
        return _BOUNDS[op.kind]
    return FUNCTIONS["MUL" if constant_factor(op) else op.kind]


def is_gate(op: Operator) -> bool:
    """Whether its result has a range that the architecture fixes."""
    return is_elementwise(op) and FUNCTIONS[op.kind].fixed == "gate"
