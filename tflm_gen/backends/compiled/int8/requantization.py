"""The constants with which tg_requantize.h turns sums into int8."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tflm_gen.backends.compiled.int8.arithmetic import Factor, factor_of, nearest, scale
from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.program import Argument, Fields, Place, table
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.errors import FULL_INT8
from tflm_gen.ir.definition import ACTIVATION_RANGES
from tflm_gen.ir.graph import Array, Operator, Quantization, Tensor
from tflm_gen.ir.window import Window

_QUICK_SUM = 2**29
_QUICK_SHIFTS = range(2, 23)
_TAME_STEP = 2**21
"""The largest ratio of the output's scale to the accumulator's that quick requantization allows."""


def quantization(tensor: Tensor) -> Quantization:
    if tensor.quantization is None or tensor.dtype not in ("int8", "uint8"):
        raise Unsupported(f"{tensor.name!r} is not quantized to 8 bits", FULL_INT8)
    return tensor.quantization


def limits(tensor: Tensor, low: float, high: float) -> tuple[int, int]:
    """Quantizes a real lower and upper limit."""
    found = quantization(tensor)
    steps = nearest(np.array([low, high], np.float32) / np.float32(found.scale))
    minimum, maximum = np.clip(steps + found.zero_point, -128, 127).tolist()
    return minimum, maximum


def activation_limits(op: Operator) -> tuple[int, int]:
    if op.activation not in ACTIVATION_RANGES:
        raise Unsupported(f"its fused activation is {op.activation}", "make it a layer of its own")
    return limits(op.output, *ACTIVATION_RANGES[op.activation])


def factor_words(factor: Factor, zero_point: int) -> Array:
    """The fields of a tg_factor_t, a row for each factor: multiplier, rounding and shift."""
    shift = 1 - factor.exponent
    is_quick = np.isin(shift, _QUICK_SHIFTS)
    rounding = is_quick * (1 + ((2 * zero_point + 1) << np.clip(shift - 1, 0, 30)))
    return np.stack([factor.multiplier, rounding, shift], axis=-1).astype(np.int32)


def factor_fields(factor: Factor, zero_point: int = 0) -> Fields:
    words = factor_words(factor, zero_point).tolist()
    return Fields(dict(zip(("multiplier", "rounding", "shift"), words, strict=True)))


def range_fields(op: Operator, largest_sum: ArrayLike = 0, *factors: Factor) -> Fields:
    """A tg_range_t."""
    minimum, maximum = activation_limits(op)
    shifts_fit = all(np.isin(1 - factor.exponent, _QUICK_SHIFTS).all() for factor in factors)
    return Fields(
        {
            "zero_point": quantization(op.output).zero_point,
            "minimum": minimum,
            "maximum": maximum,
            "is_quick": bool(shifts_fit and np.max(largest_sum) < _QUICK_SUM),
            "is_rectified": minimum == quantization(op.output).zero_point,
        }
    )


def output_fields(op: Operator, factor: Factor, largest_sum: int) -> dict[str, Argument]:
    """The `factor` and `range` of a layer with one factor."""
    return {
        "factor": factor_fields(factor, quantization(op.output).zero_point),
        "range": range_fields(op, largest_sum, factor),
    }


def elementwise_factor(op: Operator) -> Factor:
    """The rescaling factor of a product of two inputs, element by element."""
    a, b, output = (quantization(x).scale for x in (op.input(0), op.input(1), op.output))
    return factor_of(a * b / output)


def product_factor(a: Tensor, b: Tensor, output: Tensor) -> Factor:
    """The rescaling factor of a dense layer with one scale or a matrix product, in float32."""
    product = np.float32(quantization(a).scale) * np.float32(quantization(b).scale)
    return factor_of(float(product) / quantization(output).scale)


@dataclass(frozen=True)
class Filters:
    """A layer's weights, with the output channel first, and what turns their sums into int8."""

    op: Operator
    weights: Array
    biases: Array
    factor: Factor
    largest_sums: Array

    @property
    def input_zero_point(self) -> int:
        return quantization(self.op.input()).zero_point

    def split(self, first: int) -> list["Filters"]:
        """The output channels before `first`, and the others."""
        is_per_channel = len(self.factor.multiplier) > 1
        return [
            Filters(
                self.op,
                self.weights[part],
                self.biases[part],
                Factor(*(half[part] for half in self.factor)) if is_per_channel else self.factor,
                self.largest_sums[part],
            )
            for part in (slice(first), slice(first, None))
        ]

    def table(self, builder: ProgramBuilder, laid_out: Array, about: str) -> Place:
        """The weights as a kernel reads them. Layers that share weights share the table."""
        return builder.shared(self.op.weights, table("weights", laid_out, about))

    def padding(self, window: Window) -> Place | None:
        """A pixel of zero points, if the window reaches outside the input."""
        pixel = np.full(self.weights.shape[-1], self.input_zero_point, np.int8)
        return table("padding", pixel) if window.is_padded else None

    def channels(self, input_offset: int = 0, sum_offset: int = 0) -> Fields:
        """A tg_channels_t, with biases that cancel the offsets which the kernel adds.

        The kernel adds `input_offset` to each stored input, and `sum_offset` to each accumulator.
        """
        totals = self.weights.reshape(len(self.weights), -1).sum(axis=1, dtype=np.int64)
        biases = self.biases - (self.input_zero_point + input_offset) * totals - sum_offset
        words = factor_words(self.factor, quantization(self.op.output).zero_point)
        about = "Multiplier, rounding and shift."
        return Fields(
            {
                "biases": table("biases", biases.astype(np.int32), "In steps of the sum."),
                "factors": table("factors", words, about),
                "is_per_channel": len(words) > 1,
                "range": range_fields(self.op, self.largest_sums, self.factor),
            }
        )


def filters_of(op: Operator, weights: Array) -> Filters:
    """The operator's `Filters`. `weights` have the output channel first."""
    source, found = quantization(op.input()), quantization(op.weights)
    if any(found.zero_points):
        raise Unsupported("its weights have a zero point", FULL_INT8)
    if len(found.scales) == 1 and op.kind == "FULLY_CONNECTED":
        factor = Factor(*map(np.atleast_1d, product_factor(op.input(), op.weights, op.output)))
    else:
        factor = factor_of(source.scale * np.array(found.scales) / quantization(op.output).scale)
    biases = constant(op, "bias").ravel() if op.bias else np.zeros(len(weights))
    filters = Filters(op, weights, biases.astype(np.int64), factor, np.zeros(0))
    return _with_dead_channels_tamed(filters)


def constant(op: Operator, operand: str) -> Array:
    if (data := op.input(operand).data) is None:
        raise Unsupported("its weights are computed at run time")
    return data


def _with_dead_channels_tamed(filters: Filters) -> Filters:
    """Gives each channel whose output is constant an ordinary factor and bias.

    Its own are extreme, and would force the whole layer into slow requantization.
    """
    op, weights, biases, factor = filters.op, filters.weights, filters.biases, filters.factor
    magnitudes = np.abs(weights.reshape(len(weights), -1), dtype=np.int16).sum(1, dtype=np.int64)
    reach = (128 + abs(filters.input_zero_point)) * magnitudes
    if len(factor.multiplier) > 1:
        bounds = np.array(activation_limits(op)) - quantization(op.output).zero_point
        lowest, highest = (np.clip(scale(biases + r, factor), *bounds) for r in (-reach, reach))
        is_dead = (lowest == highest) & (reach < _TAME_STEP // 2 - 1)
        biases = np.where(is_dead, _TAME_STEP * lowest, biases)
        factor = Factor(*np.where(is_dead, np.array(factor_of([1 / _TAME_STEP])), np.array(factor)))
    return Filters(op, weights, biases, factor, np.abs(biases) + reach)
