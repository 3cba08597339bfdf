"""Tables of polynomial segments for the fixed-point activations."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from tflm_gen.backends.compiled.program import ShapeStruct, table
from tflm_gen.ir.graph import Operator

CURVE_ERROR = 3e-8
"""The most that a curve is off."""

# Three times the matrix that turns values at 0, 1/4, ..., 1 into coefficients, highest power first.
_INTERPOLATION = np.array(
    [
        [32, -128, 192, -128, 32],
        [-80, 288, -384, 224, -48],
        [70, -208, 228, -112, 22],
        [-25, 48, -36, 16, -3],
        [3, 0, 0, 0, 0],
    ]
)

# By name: the function, the x from which it is within 6e-9 of 1, and log2 of the segments a unit.
CURVES: dict[str, tuple[Callable[[float], float], float, int]] = {
    "sigmoid": (lambda x: math.tanh(x / 2), 19.75, 2),
    "elu": (lambda x: -math.expm1(-x), 19, 2),
    "gelu": (lambda x: math.erf(x / math.sqrt(2)), 5.875, 3),
    "approximate_gelu": (lambda x: math.tanh(0.7978845608028654 * (x + 0.044715 * x**3)), 5.375, 3),
}


def curve_for(op: Operator) -> ShapeStruct | None:
    name = {"LOGISTIC": "sigmoid", "TANH": "sigmoid", "ELU": "elu", "GELU": "gelu"}.get(op.kind)
    return _curve("approximate_" * bool(op.options.get("approximate")) + name) if name else None


@cache
def _curve(name: str) -> ShapeStruct:
    function, end, density = CURVES[name]
    segments = int(end * 2**density)
    # Rounding the values first makes all that follows exact, and so the same on every machine.
    values = [round(function(n / 2 ** (density + 2)) * 2**31) for n in range(4 * segments + 1)]
    nodes = np.lib.stride_tricks.sliding_window_view(values, 5)[::4]
    coefficients = ((_INTERPOLATION @ nodes.T + 1) // 3).astype(np.int32)
    about = f"The {name.replace('_', ' ')} curve: by power and segment, in units of 2^-31."
    fields = {"coefficients": table(f"{name}_segments", coefficients, about)}
    return ShapeStruct(
        "tg_curve_t", {**fields, "segments": segments, "density": density}, f"{name}_curve"
    )
