"""SWAR: three int8 products in two multiplications. The build-time side of tg_lanes.h."""

import numpy as np

from tflm_gen.backends.compiled.tiling import tile_starts
from tflm_gen.ir.graph import Array

LANES = 3
LANE_START = 1 << 20
LARGEST_WEIGHT_SUM = LANE_START // 128 - 1
"""The most that the weights' magnitudes may add up to before a lane is emptied."""
SAFE_TERMS = LARGEST_WEIGHT_SUM // 128
"""The number of products that fit a lane whatever the weights are."""


def pack_lanes(values: Array) -> Array:
    """Packs each three values on the last axis into the two words of the SWAR form."""
    a, b, c = np.moveaxis(values.astype(np.int64), -1, 0)
    return np.stack([a + (c << 10), b + (c << 21)], axis=-1).astype(np.uint32)


def in_tiles(weights: Array, size: int) -> Array:
    """Reorders [channel, ...] to [tile, ..., channel in tile]. The last tile may overlap."""
    starts = tile_starts(size, len(weights))
    return np.moveaxis(weights[starts[:, None] + np.arange(size)], 1, -1)
