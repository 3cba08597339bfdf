"""Depthwise convolutions, sixteen channels at a time in the lanes of QACC."""

import numpy as np

from tflm_gen.backends.compiled.int8.requantization import Filters
from tflm_gen.backends.compiled.program import (
    InPlace,
    Kernel,
    ParameterStruct,
    Routine,
    ShapeStruct,
    table,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.vector.convolution import COPY
from tflm_gen.backends.compiled.vector.layout import (
    LOOK_AHEAD,
    SUMS_BYTES,
    VECTOR,
    can_load,
    is_rectified,
    tile_shape,
    tiled_lead,
)
from tflm_gen.backends.compiled.windows import window_struct
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.window import Window

_MOST_TAPS = 31
"""The most products of two bytes that are sure to fit in a lane's 20 bits."""
_FEWEST_CHANNELS = 4
_LEAST_SCRATCH = 1024


def convolve_depthwise(builder: ProgramBuilder, op: Operator, filters: Filters) -> bool:
    """Lowers a depthwise convolution. False if the vector kernel does not suit it."""
    window = Window.of(op)
    window = window.swapped() if window.columns.positions == 1 else window
    suits = window.filters == window.channels >= _FEWEST_CHANNELS and window.taps <= _MOST_TAPS
    if not (suits and can_load(builder, op.source)):
        return False
    budget = max(builder.scratch_bytes, _LEAST_SCRATCH)
    tiles = (tile_shape(window, most) for most in range(budget // SUMS_BYTES, 0, -1))
    if not (tile := next((x for x in tiles if sum(_scratch(window, x)) <= budget), None)):
        return False
    rows, columns = window
    taps = Routine(
        "taps",
        f"_{rows.taps}x{columns.taps}",
        {"rows": rows.taps, "columns": columns.taps},
        50 + 7 * window.taps,
    )
    lanes = Routine("lanes", "_relu" * is_rectified(op), {"is_rectified": is_rectified(op)}, 150)
    sizes = {"channels": window.channels, "tile_rows": tile[0], "tile_columns": tile[1]}
    shape = ShapeStruct(
        "tg_vector_depthwise_shape_t", {**sizes, "multiply": taps.name, "requantize": lanes.name}
    )
    kernel = Kernel("tg_vector_depthwise", 500, routines=(COPY, taps, lanes))
    plane, sums = _scratch(window, tile)
    scratch = (
        builder.allocate("int8", plane, "plane"),
        builder.allocate("uint32", sums // 4, "sums"),
    )
    with builder.each_image(window.images, op.source, op.output) as (source, target):
        arguments = window_struct(window), shape, _parameters(builder, filters, window)
        builder.step(
            "depthwise",
            [op],
            kernel(*arguments, source, target, *scratch),
            overlaps=[InPlace(target, source, tiled_lead(window, tile, is_copied=False))],
        )
    return True


def _scratch(window: Window, tile: tuple[int, int]) -> tuple[int, int]:
    """The bytes of a tile's padded input, and of its sums."""
    plane = VECTOR * window.rows.span(tile[0]) * window.columns.span(tile[1])
    return plane, SUMS_BYTES * tile[0] * tile[1]


def _parameters(builder: ProgramBuilder, filters: Filters, window: Window) -> ParameterStruct:
    weights = filters.weights.swapaxes(1, 2) if window.is_swapped else filters.weights
    whole = np.pad(weights.reshape(len(weights), -1), ((0, -len(weights) % VECTOR), (0, 0)))
    laid_out = whole.reshape(-1, VECTOR, window.taps).swapaxes(1, 2).ravel()
    fields = {"weights": filters.table(builder, laid_out, "[16 channels][row][column][channel]")}
    if window.is_padded:
        fields["padding"] = table("padding", np.full(LOOK_AHEAD, filters.input_zero_point, np.int8))
    return ParameterStruct("tg_vector_layer_t", {**fields, "channels": filters.channels()})
