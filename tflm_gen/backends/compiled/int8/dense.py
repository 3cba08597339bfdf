"""int8 dense layers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tflm_gen.backends.compiled.int8.convolution import convolve
from tflm_gen.backends.compiled.int8.lanes import LANE_START, LANES, SAFE_TERMS, pack_lanes
from tflm_gen.backends.compiled.int8.requantization import Filters, constant, filters_of
from tflm_gen.backends.compiled.program import Call, Kernel, ParameterStruct, Place, ShapeStruct
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.tiling import cheapest, tile_count
from tflm_gen.backends.compiled.vector.convolution import multiply_rows
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.window import Axis, Window

_DENSE = Kernel("tg_dense")
_SHARED_DENSE = Kernel("tg_shared_dense", 100)
_SMALL_DENSE = Kernel("tg_small_dense")
_NARROW_DENSE = Kernel("tg_narrow_dense")
_MOST_PADDING = 1024
"""The most bytes of zeros that may fill up the last words of a table of weights."""
_LEAN_SAVING, _LEAN_COST = 700, 1.3
"""The bytes that the smallest kernel saves, and the instructions that it adds for each weight."""
_MANY_STEPS = 8
"""This many layers with the same weights are taken for an unrolled recurrent layer."""
_SMALL_WEIGHTS = 384
"""Up to this many weights are stored packed in SWAR lanes, at 8 bytes for 3."""

_Part = Callable[[Place, Place], Call]
"""A kernel with its constants. It still takes its input and its output."""


def covers_its_input(convolution: Operator) -> bool:
    is_padded = Window.of(convolution).is_padded
    return convolution.input(0).shape[1:] == convolution.weights.shape[1:] and not is_padded


def lower_dense(builder: ProgramBuilder, op: Operator) -> None:
    weights = constant(op, "weights")
    filters = filters_of(op, weights.reshape(len(weights), -1))
    outputs, inputs = filters.weights.shape
    rows = op.input().size // inputs
    if rows >= LANES:
        window = Window(Axis(), Axis(rows, positions=rows), inputs, outputs).packed()
        convolve(builder, [op], replace(filters, weights=filters.weights[:, None, None]), [window])
        return
    if multiply_rows(builder, op, filters, rows):
        return
    registers = builder.target.registers
    is_small = inputs <= SAFE_TERMS and filters.weights.size <= _SMALL_WEIGHTS
    is_lean = builder.byte_price * _LEAN_SAVING > _LEAN_COST * rows * filters.weights.size
    if is_lean and len(builder.uses.consumers(op.weights)) >= _MANY_STEPS:
        parts = [(_in_quads(builder, filters, 1, 1, _SHARED_DENSE), 0)]
    elif is_small and outputs <= (6 if is_lean else registers.small_dense_outputs):
        parts = [(_in_lanes(builder, filters, 1 if is_lean else 40), 0)]
    else:
        # Outputs that would leave a large table's last words part empty go on their own.
        left_over = outputs % 4 * (outputs < 4 or -outputs % 4 * inputs > _MOST_PADDING)
        quads, singles = filters.split(outputs - left_over)
        parts = []
        if left_over < outputs:
            most_words = 2 if is_lean else registers.dense_words
            parts.append((_in_quads(builder, quads, most_words, 1 if is_lean else 12), 0))
        if left_over:
            parts.append((_in_bytes(builder, singles), outputs - left_over))
    with builder.each_image(rows, op.source, op.output) as (source, target):
        calls = (part(source, target + first) for part, first in parts)
        builder.step("dense", [op], *calls)


def _batch(inputs: int, most: int) -> int:
    """The unroll factor: the largest divisor of `inputs` that is at most `most`."""
    return max(size for size in range(1, max(most, 1) + 1) if inputs % size == 0)


def _in_quads(
    builder: ProgramBuilder,
    filters: Filters,
    most_words: int,
    unrolled: int,
    kernel: Kernel | None = None,
) -> _Part:
    """The kernel that reads the weights of four outputs from each word."""
    outputs, inputs = filters.weights.shape
    count = tile_count(4, outputs)
    # A tile's loop costs a few instructions an input, and a last, shorter tile its own code.
    words = cheapest(
        range(1, min(most_words, count) + 1),
        lambda size: (tile_count(size, count), (outputs % (4 * size) != 0) * count),
        byte_price=1 / 8,
    )
    offset = np.pad(filters.weights.view(np.uint8) ^ 0x80, ((0, -outputs % 4), (0, 0)))
    quads = np.ascontiguousarray(offset.T).view("<u4")
    tiles = np.concatenate([quads[:, at : at + words].ravel() for at in range(0, count, words)])
    about = "[tile][input][word]. Each byte, from the lowest, is one output's weight plus 128."
    batch = _batch(inputs, unrolled // words)
    sizes = {"inputs": inputs, "outputs": outputs, "words": words, "batch": batch}
    kinds_of_tile = (words * (outputs >= 4 * words), tile_count(4, outputs % (4 * words)))
    code_bytes = 100 + sum(130 + size * (78 + 34 * batch) for size in kinds_of_tile if size)
    parameters = ParameterStruct(
        "tg_dense_t",
        {
            "weights": filters.table(builder, tiles, about),
            "skips_zeros": filters.input_zero_point == -128,
            "channels": filters.channels(input_offset=128),
        },
    )
    kernel = kernel or replace(_DENSE, code_bytes=code_bytes)
    return partial(kernel, ShapeStruct("tg_dense_shape_t", sizes), parameters)


def _in_lanes(builder: ProgramBuilder, filters: Filters, unrolled: int) -> _Part:
    """The kernel for small layers, whose weights are packed in SWAR lanes at build time."""
    outputs, inputs = filters.weights.shape
    words = outputs - outputs // LANES
    lanes = np.pad(filters.weights.T, ((0, 0), (0, -outputs % LANES))).reshape(inputs, -1, LANES)
    pairs = pack_lanes(lanes).reshape(inputs, -1)[:, :words]
    sizes = {"inputs": inputs, "outputs": outputs, "batch": _batch(inputs, unrolled // words)}
    parameters = ParameterStruct(
        "tg_small_dense_t",
        {
            "weights": filters.table(builder, pairs, "[input][word], packed in lanes."),
            "channels": filters.channels(sum_offset=LANE_START),
        },
    )
    kernel = replace(_SMALL_DENSE, code_bytes=80 + 60 * outputs + sizes["batch"] * (6 + 10 * words))
    return partial(kernel, ShapeStruct("tg_small_dense_shape_t", sizes), parameters)


def _in_bytes(builder: ProgramBuilder, filters: Filters) -> _Part:
    """The kernel for up to three outputs, which reads its weights a byte at a time."""
    outputs, inputs = filters.weights.shape
    shape = ShapeStruct("tg_narrow_dense_shape_t", {"inputs": inputs, "outputs": outputs})
    parameters = ParameterStruct(
        "tg_narrow_dense_t",
        {
            "weights": filters.table(builder, filters.weights.T, "[input][output]"),
            "channels": filters.channels(),
        },
    )
    return partial(_NARROW_DENSE, shape, parameters)
