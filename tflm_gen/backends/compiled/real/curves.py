"""Tables of polynomial segments for the fixed-point activations."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from tflm_gen.backends.compiled.program import Argument, ShapeStruct, table
from tflm_gen.ir.graph import Operator

CURVE_ERROR = 5e-8
"""The most that a curve is off."""

_NODES = (0, 0.25, 0.75, 1)
"""Chebyshev's, with both ends, so that neighbouring segments meet."""
_INTERPOLATION = np.array([[-16, 32, -32, 16], [32, -56, 40, -16], [-19, 24, -8, 3], [3, 0, 0, 0]])
"""Three times the matrix that turns values at the nodes into coefficients, highest power first."""
_LIMITS = {-1: "-INT32_MAX", 0: "0", 1: "INT32_MAX"}


class Curve(NamedTuple):
    function: Callable[[float], float]
    start: float
    end: float
    """Outside these it is within 2e-8 of a whole number, or is not used."""
    density: int
    """log2 of the segments in a unit."""


def _sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x))


CURVES = {
    "sigmoid": Curve(_sigmoid, -18, 18, 3),
    "elu": Curve(math.expm1, -18, 0, 4),
    "gelu": Curve(lambda x: math.erfc(-x / math.sqrt(2)) / 2, -5.5, 5.5, 4),
    "approximate_gelu": Curve(
        lambda x: _sigmoid(1.5957691216057308 * (x + 0.044715 * x**3)), -5.125, 5.125, 4
    ),
}


def curve_for(op: Operator) -> ShapeStruct | None:
    name = {"LOGISTIC": "sigmoid", "TANH": "sigmoid", "ELU": "elu", "GELU": "gelu"}.get(op.kind)
    return _curve("approximate_" * bool(op.options.get("approximate")) + name) if name else None


@cache
def _curve(name: str) -> ShapeStruct:
    function, start, end, density = CURVES[name]
    segments = range(int(start * 2**density), int(end * 2**density))
    # Rounding the values first makes all that follows exact, and so the same on every machine.
    values = [[round(function((n + at) / 2**density) * 2**31) for at in _NODES] for n in segments]
    coefficients = ((values @ _INTERPOLATION.T + 1) // 3).astype(np.int32)
    about = f"The {name.replace('_', ' ')} curve: by segment and power, in units of 2^-31."
    below, above = (_LIMITS[round(function(x))] for x in (start, end))
    fields: dict[str, Argument] = {
        "coefficients": table(f"{name}_segments", coefficients, about),
        "segments": len(segments),
        "negative_segments": -segments.start,
        "density": density,
        "below": below,
        "above": above,
    }
    return ShapeStruct("tg_curve_t", fields, f"{name}_curve")
