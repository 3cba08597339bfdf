"""Lowers a convolution or dense layer from floats to floats on a chip without an FPU."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.program import (
    Argument,
    InPlace,
    Kernel,
    Place,
    ShapeStruct,
    Switch,
    table,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.real.fixed import WORD_BYTES, note_if_emulated
from tflm_gen.backends.compiled.real.narrow import float_operands, narrow_weights
from tflm_gen.backends.compiled.real.weights import (
    ROLES,
    bias_rows,
    grouped_weights,
    patch_gains,
    patch_headroom,
)
from tflm_gen.backends.compiled.windows import axis_fields, pixelwise_lead
from tflm_gen.ir.graph import Array, Operator
from tflm_gen.ir.window import Window

_KERNEL = Kernel("tg_patchwise", 150)
_PLAIN = Kernel("tg_plain_convolve", 300)
_TILE_FILTERS = 4  # as in the kernel


def lower_patchwise(builder: ProgramBuilder, op: Operator) -> None:
    """Lowers a linear layer to 64-bit integers, with an exponent for each patch."""
    weights, narrow = np.nan_to_num(grouped_weights(op)).astype(np.float64), narrow_weights(op)
    groups, filters, terms = *weights.shape[:2], math.prod(weights.shape[2:])
    headroom, gains = patch_headroom(op), patch_gains(op)
    fields: dict[str, Argument] = {"headroom": headroom, "low_shift": (terms - 1).bit_length()}
    if narrow:
        _, shifts = _scaled(narrow.numbers.reshape(groups, filters, terms), headroom)
        shift = -int(shifts.max())
        fractions, exponents = np.frexp(narrow.steps.ravel())
        mantissas, exponents = narrow.codes, (exponents - shift).astype(np.int16)
        about = "Of each filter's sums, in units of 2^-31."
        scales = table("scales", np.ldexp(fractions, 31).astype(np.int32), about)
        fields |= {**narrow.fields(shift), "scales": scales}
    else:
        rows = np.ldexp(weights, -gains).reshape(groups, filters, terms)
        mantissas, exponents = _scaled(rows, headroom)
    order = "By group, tile, kernel row, column, channel, filter."
    tables = (
        table("gains", gains.astype(np.int8), "Each input channel is taken times 2 to this power."),
        table("weights", _tiled(mantissas.reshape(groups, filters, terms)), order),
        table("exponents", exponents, "Each filter's weights are in units of 2 to this power."),
    )
    kernel = replace(_KERNEL, switches=(Switch.NARROW_WEIGHTS,) * bool(narrow))
    bias = table("bias", bias_rows(op)) if op.bias else None
    _lower(builder, op, kernel, fields, [*(builder.shared(op.weights, x) for x in tables), bias])


def lower_plain(builder: ProgramBuilder, op: Operator) -> None:
    """Lowers a linear layer to software floating point."""
    note_if_emulated(builder, op)
    values, bias, narrow = float_operands(op)
    weights = table("weights", values, "By filter, kernel row, column, channel.")
    tables = [builder.shared(op.weights, weights), table("bias", bias)]
    _lower(builder, op, _PLAIN, narrow.fields(None) if narrow else {}, tables)


def _lower(
    builder: ProgramBuilder,
    op: Operator,
    kernel: Kernel,
    more: dict[str, Argument],
    tables: Sequence[Place | None],
) -> None:
    window, (groups, filters, *_, depth) = Window.of(op), grouped_weights(op).shape
    fields: dict[str, Argument] = {
        "images": window.images,
        "down": axis_fields(window.rows),
        "across": axis_fields(window.columns),
        "groups": groups,
        "channels": depth,
        "filters": filters,
    }
    flags = {"relu": op.activation == "RELU", "clamp": op.clamp is not None}
    shape = ShapeStruct("tg_patchwise_t", fields | more | {x: True for x in flags if flags[x]})
    source, target = builder.read(op.input()), builder.write(op.output)
    patch = builder.allocate("int32", window.taps * depth, "patch")
    overlap = InPlace(target, source, pixelwise_lead(window) * WORD_BYTES)
    call = kernel(shape, *tables, source, patch, target)
    builder.step(ROLES[op.kind], [op], call, overlaps=[overlap])


def _scaled(weights: Array, headroom: int) -> tuple[Array, Array]:
    """Mantissas with which no sum can overflow, and each filter's exponent."""
    sizes = np.abs(weights, dtype=np.float64)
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
