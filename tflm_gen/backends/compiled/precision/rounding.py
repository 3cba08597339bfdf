"""How each operator rounds, in its form and in float32. It mirrors the kernels' exponents."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from tflm_gen.backends.compiled.precision.equalization import equalized_constant
from tflm_gen.backends.compiled.precision.formats import is_plain_pool, keeps_exponent
from tflm_gen.backends.compiled.precision.precision import OUTPUT, Form, Precision
from tflm_gen.backends.compiled.real.curves import CURVE_ERROR, curve_for
from tflm_gen.backends.compiled.real.functions import (
    constant_bound,
    fixed_function,
    is_elementwise,
    is_gate,
)
from tflm_gen.backends.compiled.real.scaling import (
    constant_exponent,
    fitting_exponent,
    standardized_exponent,
)
from tflm_gen.backends.compiled.real.weights import grouped_weights, patch_gains, patch_headroom
from tflm_gen.ir.batching import compute_batch, with_rank
from tflm_gen.ir.costs import macs
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.operators.reductions import STANDARDIZE, reduced_axes

FLOAT_UNIT = 2.0**-24
"""The most that one float32 operation is off, relative to its result."""
_FLOAT_DEVIATION = 0.42 * FLOAT_UNIT
_DEVIATION = 12**-0.5
"""Of rounding to whole units."""
_BIAS_ERROR = 0.5
"""In units. A layer's bias is rounded, and makes up for its products' rounding in whole units."""
_SATURATED_EXPONENT = -25  # as in tg_fixed_from_float_saturated


@dataclass(frozen=True)
class Held:
    """A batch of one tensor's real values, or a constant."""

    values: Array
    exponents: Array | None = None
    """One for each in the batch, if it is in fixed point."""


@dataclass(frozen=True)
class Rounding:
    """What one operator adds to the error of its result."""

    unit: Array
    """It broadcasts against a batch of results."""
    deviation: float
    """In units, like the next two: of an error that differs from element to element."""
    worst: float
    shared: float = 0
    """The deviation of an error that is the same throughout a channel. Equal inputs, such as a
    ReLU's zeros, round alike."""
    exponents: Array | None = None


def rounds(precision: Precision, op: Operator) -> bool:
    """Whether its form can be less accurate than float32."""
    is_patchwise = op.has(Trait.LINEAR) and precision.forms.get(op) is Form.PATCHWISE
    return is_patchwise or (precision.is_fixed(op) and op.kind != "SOFTMAX")


def integer_rounding(precision: Precision, op: Operator, inputs: list[Held]) -> Rounding | None:
    if not rounds(precision, op):
        return None
    if precision.is_soft(op):
        return _patchwise(op, inputs[0].values)
    if op.kind == "BATCH_MATMUL":
        return _matrix_product(op, *(each.values for each in inputs))
    if op.has(Trait.LINEAR):
        return _layer(precision, op, inputs[0])
    exponents = _operand_exponents(precision, op, 0, inputs[0])
    if op.kind == STANDARDIZE:
        return _standardized(op, inputs[0].values, exponents)
    if is_elementwise(op):
        return _elementwise(precision, op, inputs)
    if op.kind == "CONCATENATION":
        each = (_operand_exponents(precision, op, n, held) for n, held in enumerate(inputs))
        return _whole_units(precision, op, reduce(np.maximum, each), _DEVIATION, 2, 0.5)
    if op.kind == "SUM":
        extents = (op.source.shape[axis] for axis in reduced_axes(op))
        exponents = exponents + sum((extent - 1).bit_length() for extent in extents)
    if is_exact_in_float(op):
        return _selection(precision, op, exponents)
    return _whole_units(precision, op, exponents, _DEVIATION, 1 + len(op.source.shape), 0.3)


def moved_exponents(precision: Precision, op: Operator, inputs: list[Held]) -> Array | None:
    """The exponents of the results of an operator that only moves mantissas."""
    if not (keeps_exponent(op) and op.source in precision.slacks):
        return None
    index = op.definition.positions["input"]
    return _operand_exponents(precision, op, index, inputs[index])


def float_deviation(op: Operator, inputs: list[Array], result: Array) -> Array | float:
    """About how far float32 is off in a result, before any activation. It errs low."""
    if op.has(Trait.MATMUL):
        # Each addition rounds a partial sum, but half of the terms may be zeros.
        (squares,) = compute_batch(op, [x * x for x in inputs[:2]] + [0 * x for x in inputs[2:]])
        return np.asarray(_FLOAT_DEVIATION * np.sqrt(sum_terms(op) / 4 * squares + result**2))
    if is_exact_in_float(op):
        return 0
    return _FLOAT_DEVIATION * math.sqrt(max(sum_terms(op) / 4, 1)) * np.abs(result)


def is_exact_in_float(op: Operator) -> bool:
    """Whether it gives one of its inputs, or a constant, perhaps with another sign."""
    if is_elementwise(op):
        function = fixed_function(op)
        is_selection = function.fixed == "exact" and not curve_for(op)
        return is_selection or function.name in ("clamp", "select") or op.output.dtype == "bool"
    return op.matches(Trait.MOVES_DATA, Trait.SELECTS_MAX, "REDUCE_MIN")


def sum_terms(op: Operator) -> int:
    """How many terms go into each of its results."""
    if op.has(Trait.POOL):
        return int(op.options["filter_height"] * op.options["filter_width"])
    return max((op.source.size if is_plain_pool(op) else macs(op)) // op.output.size, 1)


def _fitted(tensor: Tensor, values: Array, gains: Array) -> Array:
    """The exponents that fit each of a batch."""
    scales = np.tile(np.ldexp(1.0, gains), tensor.size // len(gains))
    sizes = np.abs(values.reshape(-1, tensor.size), dtype=np.float64)
    sizes *= scales
    return fitting_exponent(sizes.max(axis=1))


def _operand_exponents(precision: Precision, op: Operator, index: int, held: Held) -> Array:
    tensor = op.input(index)
    if tensor.data is not None:
        return np.array([constant_exponent(equalized_constant(precision, op, index))])
    if tensor not in precision.slacks and is_gate(op):
        return np.array([_SATURATED_EXPONENT])
    if held.exponents is None or tensor in precision.states or (op, index) in precision.refitted:
        return _fitted(tensor, held.values, precision.gains(op, index))
    return held.exponents


def _whole_units(
    precision: Precision,
    op: Operator,
    exponents: Array,
    deviation: float,
    worst: float,
    shared: float,
    more: Array | int = 0,
) -> Rounding:
    """For a result in fixed point, whose channels have their gains and perhaps `more`."""
    gains = precision.gains(op, OUTPUT)
    gains = (np.resize(gains, op.output.shape[-1]) if len(gains) > 1 else gains[0]) + more
    unit = np.ldexp(1.0, with_rank(exponents, 1 + len(op.output.shape)) - gains)
    return Rounding(unit, deviation, worst, shared, exponents)


def _selection(precision: Precision, op: Operator, exponents: Array) -> Rounding:
    """It picks mantissas, so only a conversion from floats rounds."""
    is_converted = op.source not in precision.slacks
    return _whole_units(precision, op, exponents, _DEVIATION * is_converted, 1, 0.5 * is_converted)


def _layer(precision: Precision, op: Operator, source: Held) -> Rounding:
    scaled = precision.layers[op]
    fitted = source.exponents
    if fitted is None or op.source in precision.states or not precision.is_fitted(op):
        fitted = _fitted(op.source, source.values, precision.gains(op, 0))
    exponents = np.maximum(fitted, scaled.lowest_input_exponent) + scaled.rise
    parts, gains = scaled.parts, scaled.logit_gains
    deviation = _DEVIATION * math.sqrt(scaled.variance)
    worst = parts.terms / 2**parts.shift + 5
    shared = scaled.offset + (deviation if op.output.size > op.output.shape[-1] else _BIAS_ERROR)
    more = 0 if gains is None else gains
    rounding = _whole_units(precision, op, exponents, deviation, worst, shared, more)
    if not parts.is_exact:
        return rounding
    variance = _operand_variance(precision, op, source.values, exponents - scaled.rise)
    return replace(rounding, unit=rounding.unit * np.sqrt(1 + variance / scaled.variance))


def _operand_variance(precision: Precision, op: Operator, x: Array, exponents: Array) -> Array:
    """What exact sums are still off by, in roundings: each weight is rounded, and each input has
    its lowest bit set."""
    gains = np.resize(precision.gains(op, 0), op.source.shape)
    shares = np.ldexp(x.astype(np.float64), gains - 32 - with_rank(exponents, x.ndim))
    totals = precision.layers[op].mantissas.sum(axis=(2, 3, 4), dtype=np.int64).ravel() / 2**32
    return np.asarray(_patch_sums(op, shares**2) + (totals / _DEVIATION) ** 2)


def _patch_sums(op: Operator, x: Array) -> Array:
    """For each result of a linear layer, the sum of the inputs that go into it."""
    return compute_batch(replace(op, inputs=op.inputs[:2]), [x, np.ones(op.weights.shape)])[0]


def _elementwise(precision: Precision, op: Operator, inputs: list[Held]) -> Rounding:
    function = fixed_function(op)
    operands = [_operand_exponents(precision, op, n, held) for n, held in enumerate(inputs)]
    if constant_bound(op):
        index = int(op.input().data is None)
        if (op.constant(index).item() > 0) != (op.kind == "MAXIMUM"):
            del operands[index]  # A limit on the far side of zero makes nothing larger.
    if extras := function.extras(op):
        operands.append(np.array([constant_exponent(*extras)]))
    if len(inputs) == 1 and is_exact_in_float(op) and not is_gate(op):
        return _selection(precision, op, *operands)
    rounding = _whole_units(precision, op, function.exponent(*operands), 0.4, 4, 0.3)
    if curve_for(op) or is_gate(op) or op.kind == "HARD_SWISH":
        sizes = 1 if is_gate(op) else np.abs(inputs[0].values).clip(1, 6)
        return replace(rounding, unit=np.maximum(rounding.unit, CURVE_ERROR / 2 * sizes))
    return rounding


def _batch_axes(op: Operator) -> tuple[int, ...]:
    return tuple(axis - len(op.source.shape) for axis in reduced_axes(op))


def _gain(op: Operator, x: Array) -> Array:
    """What a standardization multiplies each row of a batch by."""
    variance = x.var(_batch_axes(op), keepdims=True)
    return np.asarray(1 / np.sqrt(variance + op.options["epsilon"]))


def _standardized(op: Operator, x: Array, exponents: Array) -> Rounding:
    count = math.prod(op.source.shape[axis] for axis in reduced_axes(op))
    own = np.array([standardized_exponent(count)])
    unit = np.ldexp(1.0, own) + np.ldexp(_gain(op, x), with_rank(exponents, x.ndim))
    return Rounding(unit, 1, math.inf, 1, own)


def _patchwise(op: Operator, x: Array) -> Rounding:
    """Both factors of a product keep about 30 bits of the largest in their patch or filter."""
    weights = np.nan_to_num(grouped_weights(op)).astype(np.float64)
    gains, terms = patch_gains(op), sum_terms(op)
    norms = np.sqrt(np.square(np.ldexp(weights, -gains)).sum(axis=(2, 3, 4))).ravel()
    scaled = np.ldexp(x.reshape(len(x), -1, gains.size), gains.ravel()).reshape(x.shape)
    squares = _patch_sums(op, scaled**2)
    return Rounding(np.sqrt(squares) * norms * 2.0 ** (patch_headroom(op) - 30), 0.6, 2 * terms)


def _matrix_product(op: Operator, *factors: Array) -> Rounding:
    """Each factor is in fixed point, and the products are exact."""
    variance = np.zeros(())
    for index, tensor in enumerate((op.input(0), op.input(1))):
        units = np.ldexp(1.0, _fitted(tensor, factors[index], np.zeros(1, int)))
        squares = [x * x for x in factors]
        squares[index] = np.ones(tensor.shape)
        (sums,) = compute_batch(op, squares)
        variance = variance + sums * with_rank(units**2, 1 + len(op.output.shape))
    return Rounding(np.sqrt(variance), 0.6, math.inf)
