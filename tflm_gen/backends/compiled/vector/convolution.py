"""Convolutions and dense layers as dot products of vectors, after an im2col of each tile."""

import math
from dataclasses import dataclass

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
from tflm_gen.backends.compiled.tiling import tile_count
from tflm_gen.backends.compiled.vector.layout import (
    LOOK_AHEAD,
    VECTOR,
    alignment,
    can_load,
    is_rectified,
    tile_shape,
    tiled_lead,
    vectors_in,
    with_look_ahead,
)
from tflm_gen.backends.compiled.windows import window_struct
from tflm_gen.ir.graph import Array, Operator
from tflm_gen.ir.window import Window

COPY = Routine("copy_runs")
_ALL_HELD = 6
"""An operand of up to this many vectors stays in registers. Of a longer one, four vectors do."""
_LONGEST_UNROLLED = 20
_LEAST_DIRECT_TILE = 36
_CALL = 40
"""The overhead of calling a routine, in instructions."""


def dot_routine(kind: str, size: int, op: Operator, pool: int = 1) -> Routine:
    """The routine for dot products of `size` bytes. A loop takes its vectors in pairs."""
    vectors = vectors_in(size)
    is_looped = vectors > (_LONGEST_UNROLLED if pool == 1 else _ALL_HELD)
    vectors += vectors % 2 * is_looped
    held = vectors if vectors <= _ALL_HELD else 4
    suffix = f"_{vectors}" + f"_pool_{pool}" * (pool > 1) + "_relu" * is_rectified(op)
    options = {"vectors": vectors, "held": held, "is_looped": is_looped, "pool": pool}
    unrolled = 12 if is_looped else 2 * vectors - held
    code_bytes = 130 + 4 * pool * (unrolled + 3)
    return Routine(kind, suffix, options | {"is_rectified": is_rectified(op)}, code_bytes)


def _dot_instructions(vectors: int) -> int:
    return vectors if vectors <= _ALL_HELD else 2 * vectors - 4


def _padded(weights: Array, size: int) -> Array:
    """Appends zeros to the last axis, up to `size`."""
    return np.pad(weights, [(0, 0)] * (weights.ndim - 1) + [(0, size - weights.shape[-1])])


@dataclass(frozen=True)
class _Patch:
    """How a window's pixels lie in its patch: in runs of neighbouring taps."""

    window: Window
    run: int
    run_pitch: int
    """Bytes from one run to the next. Whole vectors are copied as such, and others by `unit`."""
    unit: int

    @property
    def layout(self) -> tuple[str, int, int, bool]:
        """A key that is equal for patches which store their weights in the same order."""
        return "vectors", self.run, self.run_pitch, self.window.is_swapped

    @property
    def runs(self) -> int:
        return self.window.taps // self.run

    @property
    def size(self) -> int:
        return self.runs * self.run_pitch

    def copying(self) -> float:
        """The estimated instructions to fill one patch."""
        by_unit = 2 * self.size / self.unit + 3 * self.runs
        return by_unit if self.run_pitch % VECTOR else 4 * vectors_in(self.size)

    def instructions(self) -> float:
        """The estimated instructions for one window, by which layouts are ranked."""
        calls = _CALL * self.runs / self.window.columns.positions
        dot = _dot_instructions(vectors_in(self.size))
        # The factor 1.2 penalizes layouts whose padded weights take more flash.
        return self.copying() + calls + self.window.filters * 1.2 * dot


def _patches(window: Window, unit: int) -> list[_Patch]:
    columns, channels = window.columns, window.channels
    run = columns.taps if columns.dilation == 1 and columns.input_pitch == channels else 1
    pitches = (VECTOR * vectors_in(run * channels), run * channels)
    return [_Patch(window, run, pitch, unit) for pitch in pitches]


def convolve(
    builder: ProgramBuilder,
    operators: list[Operator],
    filters: Filters,
    windows: list[Window],
    batches: int,
    pool: int,
) -> bool:
    """Lowers a convolution on the cheapest of these windows. False if vectors cannot be used."""
    if not can_load(builder, operators[0].source):
        return False
    count, *_, channels = filters.weights.shape
    with builder.each_image(batches, operators[0].source, operators[-1].output) as (source, target):
        aligned = alignment(source, channels)
        patch = _best_patch(builder, filters.op, windows, aligned)
        builder.weight_layouts[filters.op] = patch.layout
        window, routine = patch.window, dot_routine("filter", patch.size, filters.op, pool)
        size = VECTOR * routine.options["vectors"]
        is_direct = _is_own_patch(window, size) and aligned == VECTOR
        tile = _tile(builder, window, size, is_direct, pool)
        sizes = {"channels": channels, "filters": count, "pool": pool, "vectors": size // VECTOR}
        sizes |= {"tile_rows": tile[0], "tile_columns": tile[1]}
        if not is_direct:
            sizes |= {"run": patch.run, "run_pitch": patch.run_pitch, "unit": patch.unit}
        shape = ShapeStruct("tg_vector_convolution_shape_t", {**sizes, "routine": routine.name})
        patches = (
            None if is_direct else builder.allocate("int8", tile[0] * tile[1] * size, "patches")
        )
        kernel = Kernel(
            "tg_vector_convolution", 120 if is_direct else 550, routines=(routine, COPY)
        )
        parameters = _parameters(builder, filters, patch, size)
        builder.step(
            "convolution" if filters.op.kind == "CONV_2D" else "dense",
            operators,
            kernel(window_struct(window), shape, parameters, source, target, patches),
            overlaps=[InPlace(target, source, tiled_lead(window, tile, not is_direct, pool))],
        )
    return True


def instructions(builder: ProgramBuilder, op: Operator, windows: list[Window], pool: int) -> float:
    """The estimated instructions of `convolve`, ignoring padding."""
    aligned = math.gcd(VECTOR, windows[0].channels)
    patch = _best_patch(builder, op, windows, aligned)
    window, vectors = patch.window, dot_routine("filter", patch.size, op, pool).options["vectors"]
    is_direct = _is_own_patch(window, VECTOR * vectors) and aligned == VECTOR
    height, width = _tile(builder, window, VECTOR * vectors, is_direct, pool)
    rows, columns = (axis.positions for axis in window)
    stretches = tile_count(width, columns)
    copying = rows * (columns * patch.copying() + stretches * _CALL * patch.runs)
    each = _dot_instructions(vectors) + 3 + (7 if is_rectified(op) else 9) / pool
    tiles = stretches * tile_count(height, rows)
    filtering = rows * columns * each + tiles * (22 + min(vectors, _ALL_HELD))
    return copying * (not is_direct) + window.filters * filtering + _CALL * tiles


def _best_patch(
    builder: ProgramBuilder, op: Operator, windows: list[Window], aligned: int
) -> _Patch:
    """The cheapest patch, preferring the weight layout that `op` already has, if any."""
    choices = (patch for window in windows for patch in _patches(window, min(aligned, 4)))
    layout = builder.weight_layouts.get(op)
    return min(choices, key=lambda patch: (patch.layout != layout, patch.instructions()))


def _tile(
    builder: ProgramBuilder, window: Window, size: int, is_direct: bool, pool: int
) -> tuple[int, int]:
    """The rows and columns of a tile of output pixels, for patches of `size` bytes."""
    room = builder.scratch_bytes
    most = max(room // window.filters, _LEAST_DIRECT_TILE) if is_direct else room // size
    return tile_shape(window, most, pool)


def _is_own_patch(window: Window, size: int) -> bool:
    """Whether im2col can be skipped: the input is one row, and each pixel is a whole patch."""
    rows, columns = window
    is_one_row = rows.extent == rows.positions == 1 and not window.is_padded
    return is_one_row and window.taps == 1 and columns.stride * columns.input_pitch == size


def _parameters(
    builder: ProgramBuilder, filters: Filters, patch: _Patch, size: int
) -> ParameterStruct:
    weights = filters.weights.swapaxes(1, 2) if patch.window.is_swapped else filters.weights
    runs = _padded(weights.reshape(len(weights), patch.runs, -1), patch.run_pitch)
    laid_out = with_look_ahead(_padded(runs.reshape(len(weights), -1), size))
    padding_bytes = VECTOR * vectors_in(patch.run_pitch) + LOOK_AHEAD
    padding = table("padding", np.full(padding_bytes, filters.input_zero_point, np.int8))
    about = "[filter][row][column][channel], with zeros up to whole vectors."
    fields = {"weights": filters.table(builder, laid_out, about)}
    fields |= {"padding": padding} if patch.window.is_padded else {}
    return ParameterStruct("tg_vector_layer_t", {**fields, "channels": filters.channels()})


def multiply_rows(builder: ProgramBuilder, op: Operator, filters: Filters, rows: int) -> bool:
    """Lowers a dense layer, one row at a time. False if vectors cannot be used.

    The input stays in registers while the weights stream past.
    """
    if not can_load(builder, op.source):
        return False
    outputs, inputs = filters.weights.shape
    routine = dot_routine("row", inputs, op)
    size = VECTOR * routine.options["vectors"]
    laid_out = with_look_ahead(_padded(filters.weights, size))
    weights = filters.table(builder, laid_out, "[output][input], with zeros up to whole vectors.")
    parameters = ParameterStruct(
        "tg_vector_layer_t", {"weights": weights, "channels": filters.channels()}
    )
    sizes = {"inputs": inputs, "outputs": outputs, "vectors": size // VECTOR}
    shape = ShapeStruct("tg_vector_dense_shape_t", {**sizes, "routine": routine.name})
    with builder.each_image(rows, op.source, op.output) as (source, target):
        # A vector of padding may not be loaded from beyond the input: the arena could end there.
        is_direct = alignment(source) == VECTOR and size < inputs + VECTOR
        copy = None if is_direct else builder.allocate("int8", size, "aligned")
        kernel = Kernel("tg_vector_dense", 60, routines=(routine, COPY))
        builder.step("dense", [op], kernel(shape, parameters, source, target, copy))
    return True
