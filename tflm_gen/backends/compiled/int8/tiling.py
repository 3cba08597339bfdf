"""The cost model of tg_convolution.h: its tiles and im2col patches, and the cost of each."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tflm_gen.backends.compiled.int8.lanes import LANES, SAFE_TERMS
from tflm_gen.backends.compiled.program import in_place_lead
from tflm_gen.backends.compiled.tiling import cheapest, tile_count
from tflm_gen.ir.graph import Array
from tflm_gen.ir.window import Window

_MOST_PIXELS = 3
_LONGEST_RUN = 32
_LONGEST_TURN = 16
"""The most taps that one turn of the inner loop unrolls."""


@dataclass(frozen=True)
class Tiling:
    """The fields of tg_convolution_shape_t, and what follows from them."""

    window: Window
    channels: int
    filters: int
    pool: int
    run: int
    tile_pixels: int
    tile_filters: int
    lines_a_turn: int
    taps_a_turn: int
    channels_a_turn: int

    @property
    def layout(self) -> tuple[str, int, bool]:
        """A key that is equal for tilings which store their weights in the same order."""
        return "lanes", self.tile_filters, self.window.is_swapped

    @property
    def group(self) -> int:
        return math.lcm(self.pool, self.tile_pixels)

    @property
    def patches(self) -> int:
        rows, columns = self.window
        return tile_count(LANES, rows.positions * tile_count(self.run, columns.positions))

    @property
    def last_run(self) -> int:
        """The run length in the last patch, which is shorter if only the end of a row is left."""
        rows, columns = self.window
        row_runs = tile_count(self.run, columns.positions)
        done = LANES * (self.patches - 1) - (rows.positions - 1) * row_runs
        left = columns.positions - done * self.run
        return self.run if done < 0 else self.group * tile_count(LANES * self.group, left)

    @property
    def spacing(self) -> int:
        axis = self.window.columns
        return axis.stride if axis.taps == 1 else math.gcd(axis.stride, axis.dilation)

    @property
    def lines(self) -> int:
        return self.window.rows.taps * self.channels

    @property
    def patch_columns(self) -> int:
        return (self.window.columns.span(self.run) - 1) // self.spacing + 1

    @property
    def patch_words(self) -> int:
        return 2 * self.lines * self.patch_columns

    @property
    def scratch_bytes(self) -> int:
        return 4 * (self.patch_words + self.sum_count)

    @property
    def sum_count(self) -> int:
        return self.group * self.tile_filters * LANES

    def instructions(self) -> float:
        """The estimated instructions on RV32, good enough to rank tilings."""
        rows, columns = self.window
        pixels, filters = self.tile_pixels, self.tile_filters
        loads = min(pixels * columns.taps, (columns.span(pixels) - 1) // self.spacing + 1)
        line = columns.taps * filters * (1 + 4 * pixels) + 2 * loads + 3 / self.lines_a_turn
        line += 10 * (tile_count(self.taps_a_turn, columns.taps) - 1)
        tile = self.lines * line + pixels * filters * (20 + 30 / self.pool) + 50
        tiles = tile_count(filters, self.filters) * self.run / pixels
        packing = (
            self.patch_columns * (self.lines * (9 + 7 / self.channels_a_turn) + 15 * rows.taps) + 60
        )
        return self.patches * packing + (self.patches - 1 + self.last_run / self.run) * tiles * tile

    def code_bytes(self) -> int:
        """The estimated size of its code on RV32."""
        taps = self.taps_a_turn + self.window.columns.taps % self.taps_a_turn
        channels = self.channels_a_turn + self.channels % self.channels_a_turn
        tile = self.tile_pixels * self.tile_filters
        products = self.lines_a_turn * taps * (14 * tile + 4 * self.tile_filters + 6)
        return 600 + products + 34 * channels + 42 * tile + self.group * (24 + 90 // self.pool)

    def lead(self) -> int:
        """How far before the input the output must start. A patch is read before it is written."""
        rows, columns = self.window
        y, x, lengths = self._runs()
        first_read = rows.first_read(y) + columns.first_read(x)
        last_pixel = (x + lengths) // self.pool - 1
        end_written = y * rows.output_pitch + last_pixel * columns.output_pitch + self.filters
        return in_place_lead(first_read.min(axis=1)[1:], end_written.max(axis=1)[:-1])

    def _runs(self) -> tuple[Array, Array, Array]:
        """The row, first column and length of each run of output pixels, as [patch, lane]."""
        rows, columns = self.window
        row_runs = tile_count(self.run, columns.positions)
        numbers = np.arange(LANES * self.patches).reshape(-1, LANES)
        lengths = np.where(numbers // LANES + 1 < self.patches, self.run, self.last_run)
        y = np.minimum(numbers // row_runs, rows.positions - 1)
        x = (numbers - y * row_runs) * self.run - numbers % LANES * (self.run - lengths)
        return y, np.minimum(x, columns.positions - lengths), lengths


def tilings(
    window: Window, channels: int, filters: int, pool: int, size: int, layout: object
) -> Iterator[Tiling]:
    """Every tiling with up to `size` pixels times filters in a tile, along the window's columns.

    Given a layout, only those that have it.
    """
    taps = window.columns.taps
    if taps > SAFE_TERMS:
        return
    tiles = product(range(1, _MOST_PIXELS + 1), range(min(2, filters), min(size, filters) + 1))
    for tile in (tile for tile in tiles if math.prod(tile) <= size):
        group = math.lcm(pool, tile[0])
        for run in range(group, min(window.columns.positions, _LONGEST_RUN) + 1, group):
            tiling = Tiling(window, channels, filters, pool, run, *tile, 1, min(taps, 8), 1)
            if layout not in (None, tiling.layout):
                break
            yield tiling


def best_tiling(choices: list[Tiling], scratch_bytes: int, byte_price: float) -> Tiling:
    """The cheapest tiling within the scratch budget, with its unroll factors chosen too."""

    def best_of(candidates: Iterable[Tiling]) -> Tiling:
        return cheapest(candidates, lambda t: (t.instructions(), t.code_bytes()), byte_price)

    best = best_of(t for t in choices if t.run == t.group or t.scratch_bytes <= scratch_bytes)
    taps = best.window.columns.taps
    turns = [(n, taps) for n in (1, 2, 3, 4) if best.lines % n == 0 and n * taps <= _LONGEST_TURN]
    turns += [(1, n) for n in (1, 4, 8) if n < taps]
    best = best_of(replace(best, lines_a_turn=lines, taps_a_turn=n) for lines, n in turns)
    return best_of(replace(best, channels_a_turn=min(best.channels, n)) for n in (1, 4, 8, 16))
