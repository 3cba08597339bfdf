"""Lowers a convolution or dense layer from floats to floats, with an exponent for each patch."""

import math

import numpy as np

from tflm_gen.backends.compiled.precision.equalization import LOWEST_GAIN
from tflm_gen.backends.compiled.program import Argument, InPlace, Kernel, ShapeStruct, table
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.real.fixed import WORD_BYTES
from tflm_gen.backends.compiled.real.weights import ROLES, bias_rows, grouped_weights
from tflm_gen.backends.compiled.windows import axis_fields, pixelwise_lead
from tflm_gen.ir.graph import Array, Operator
from tflm_gen.ir.window import Window

_KERNEL = Kernel("tg_patchwise", 150)
_NOTE = (
    "The layers before an operator that can discard large values, such as a tanh or a layer norm, "
    "keep float results for accuracy, and take three to five times as long as they would otherwise."
)
_TILE_FILTERS = 4  # as in the kernel


def lower_patchwise(builder: ProgramBuilder, op: Operator) -> None:
    weights = np.nan_to_num(grouped_weights(op)).astype(np.float64)
    groups, filters, *_, depth = weights.shape
    terms = math.prod(weights.shape[2:])
    # The sums have 61 bits. This shares what they lack evenly between the two factors' errors.
    headroom = terms.bit_length() // 4
    gains = _gains(weights)
    mantissas, exponents = _scaled(np.ldexp(weights, -gains).reshape(groups, filters, -1), headroom)
    window = Window.of(op)
    fields: dict[str, Argument] = {
        "images": window.images,
        "down": axis_fields(window.rows),
        "across": axis_fields(window.columns),
        "groups": groups,
        "channels": depth,
        "filters": filters,
        "headroom": headroom,
        "low_shift": (terms - 1).bit_length(),
    }
    flags = {"relu": op.activation == "RELU", "clamp": op.clamp is not None}
    source, target = builder.read(op.input()), builder.write(op.output)
    tables = (
        table("gains", gains.astype(np.int8), "Each input channel is taken times 2 to this power."),
        table("weights", _tiled(mantissas), "By group, tile, kernel row, column, channel, filter."),
        table("exponents", exponents, "Each filter's weights are in units of 2 to this power."),
    )
    call = _KERNEL(
        ShapeStruct("tg_patchwise_t", fields | {name: True for name in flags if flags[name]}),
        *(builder.shared(op.weights, place) for place in tables),
        table("bias", bias_rows(op)) if op.bias else None,
        *(source, builder.allocate("int32", terms, "patch"), target),
    )
    overlap = InPlace(target, source, pixelwise_lead(window) * WORD_BYTES)
    builder.notes.append(_NOTE)
    builder.step(ROLES[op.kind], [op], call, overlaps=[overlap])


def _gains(weights: Array) -> Array:
    """A power of two for each channel, with which a patch's largest value adds most to a sum."""
    largest = np.abs(weights).max(axis=(1, 2, 3), keepdims=True)
    bits = np.where(largest > 0, np.frexp(largest)[1], -1000)
    return np.asarray(np.maximum(bits - bits.max(axis=4, keepdims=True), LOWEST_GAIN))


def _scaled(weights: Array, headroom: int) -> tuple[Array, Array]:
    """Mantissas with which no sum can overflow, and each filter's exponent."""
    sizes = np.abs(weights)
    reach = np.maximum(sizes.max(axis=2), np.ldexp(sizes.sum(axis=2), -headroom))
    reach *= 1.001  # room for rounding up
    exponents = np.frexp(reach)[1] - 30
    mantissas = np.rint(np.ldexp(weights, -exponents[..., None]))
    return mantissas.astype(np.int32), exponents.astype(np.int16).ravel()


def _tiled(weights: Array) -> Array:
    """Lays weights out with each tile's filters side by side, then those left over one by one."""
    groups, filters, terms = weights.shape
    whole = filters - filters % _TILE_FILTERS
    tiles = weights[:, :whole].reshape(groups, -1, _TILE_FILTERS, terms).swapaxes(2, 3)
    return np.hstack([part.reshape(groups, -1) for part in (tiles, weights[:, whole:])])
