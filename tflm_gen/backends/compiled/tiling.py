"""The search that picks a kernel's register tiles. Each kernel brings its own cost model."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from tflm_gen.ir.graph import Array

_Tile = TypeVar("_Tile")


def cheapest(
    tiles: Iterable[_Tile], cost: Callable[[_Tile], tuple[float, float]], byte_price: float
) -> _Tile:
    """The cheapest candidate. `cost` gives instructions and code bytes, at `byte_price` each.

    Costs depend on shapes alone, so that retraining never changes the choice.
    """

    def total(tile: _Tile) -> float:
        instructions, code_bytes = cost(tile)
        return instructions + byte_price * code_bytes

    return min(tiles, key=total)


def tile_count(size: int, total: int) -> int:
    """How many tiles of `size` cover `total`."""
    return -(-total // size)


def even_tile_size(most: int, total: int) -> int:
    """The smallest size that needs no more tiles than size `most` does."""
    return tile_count(tile_count(most, total), total)


def tile_starts(size: int, total: int) -> Array:
    """Where each tile starts. The last is moved back to stay whole, as in tg_tile_first."""
    return np.arange(0, total, size).clip(max=total - size)
