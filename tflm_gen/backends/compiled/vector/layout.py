"""What vector loads ask of memory, and the tiles in which the kernels go through an image."""

import math

import numpy as np

from tflm_gen.backends.compiled.program import Place, Region, in_place_lead
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.tiling import even_tile_size, tile_count
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.window import Window

VECTOR = 16
"""Bytes in a vector. Its address must be a multiple of this."""
LOOK_AHEAD = 2 * VECTOR
"""How far a routine may load past its last operand. The arena and tables are padded by this."""
SUMS_BYTES = 64
"""The size of the sixteen lanes of the QACC accumulator in memory."""


def vectors_in(size: int) -> int:
    return tile_count(VECTOR, size)


def can_load(builder: ProgramBuilder, *tensors: Tensor) -> bool:
    """Whether the chip has vectors, and these are in the arena, where loads may look ahead."""
    return builder.target.has_vectors and all(
        isinstance(builder.read(tensor).memory, Region) for tensor in tensors
    )


def alignment(place: Place, *steps: int) -> int:
    """The largest power of two, up to a vector, that divides a place's address and these steps."""
    return math.gcd(VECTOR, place.offset, *(stride for _, stride in place.strides), *steps)


def is_rectified(op: Operator) -> bool:
    """Whether every negative sum gives the lowest output, however the layer is trained."""
    return op.activation in ("RELU", "RELU6")


def with_look_ahead(values: Array) -> Array:
    return np.pad(values.ravel(), (0, LOOK_AHEAD))


def tile_shape(window: Window, most: int, pool: int = 1) -> tuple[int, int]:
    """The rows and columns of even tiles of at most so many windows: whole rows, or part of one."""
    rows, columns = window
    pooled = columns.positions // pool
    if most >= columns.positions and rows.output_pitch == pooled * columns.output_pitch:
        return even_tile_size(most // columns.positions, rows.positions), columns.positions
    return 1, pool * even_tile_size(max(most // pool, 1), pooled)


def tiled_lead(window: Window, tile: tuple[int, int], is_copied: bool, pool: int = 1) -> int:
    """The in-place lead. `is_copied` if all of a tile's input is read before its first output."""
    rows, columns = window
    y, x = (np.arange(0, axis.positions, size) for axis, size in zip(window, tile, strict=True))
    first_read = np.add.outer(rows.first_read(y), columns.first_read(x)).ravel()
    last_y = np.minimum(y + tile[0], rows.positions) - 1
    last_x = np.minimum(x + tile[1], columns.positions) // pool - 1
    ends = np.add.outer(last_y * rows.output_pitch, last_x * columns.output_pitch).ravel()
    ends += window.filters
    return in_place_lead(np.append(first_read[1:], ends.max()) if is_copied else first_read, ends)
