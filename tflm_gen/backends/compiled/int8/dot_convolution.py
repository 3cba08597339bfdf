"""The int8 convolution for cores with a MAC16 unit: the build-time side of tg_dot_convolution.h."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tflm_gen.backends.compiled.int8.depthwise import ON_MAC16
from tflm_gen.backends.compiled.int8.requantization import Filters
from tflm_gen.backends.compiled.program import (
    Call,
    Kernel,
    ParameterStruct,
    Place,
    Program,
    ShapeStruct,
    in_place_lead,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.tiling import even_tile_size, tile_count
from tflm_gen.backends.compiled.windows import window_struct
from tflm_gen.backends.memory import align
from tflm_gen.ir.graph import Array
from tflm_gen.ir.window import Window

_FUNCTION = "tg_dot_convolution"
_QUAD = 4
"""Weights in a word."""
_A_TURN = 8
"""TG_WIDENED_A_TURN."""
_SHAPE_FIELDS = (
    *("channels", "filters", "pool", "run", "patch_rows", "run_values"),
    *("column_taps", "spacing", "column_values", "terms"),
)


@dataclass(frozen=True)
class DotTiling:
    """The fields of tg_dot_convolution_shape_t, and what follows from them."""

    window: Window
    channels: int
    filters: int
    pool: int
    run: int
    column_taps: int
    patch_rows: int = 1

    @property
    def layout(self) -> tuple[str, int, bool]:
        """A key that is equal for tilings which store their weights in the same order."""
        return "quads", self.column_taps, self.window.is_swapped

    @property
    def spacing(self) -> int:
        axis = self.window.columns
        return axis.stride if self.column_taps == axis.taps else axis.dilation

    @property
    def column_values(self) -> int:
        values = self.column_taps * self.window.rows.taps * self.channels
        return values + values * (self.window.columns.stride // self.spacing) % 2

    @property
    def terms(self) -> int:
        return align(self.window.columns.taps // self.column_taps * self.column_values, _QUAD)

    @property
    def step(self) -> int:
        """The distance in the patch from one window to the next, in values."""
        return self.window.columns.stride // self.spacing * self.column_values

    @property
    def run_values(self) -> int:
        return (self.run - 1) * self.step + max(self.terms, self.step)

    def instructions(self) -> float:
        """The estimated instructions on the ESP32."""
        rows, columns = self.window
        runs = tile_count(self.run, columns.positions)
        gathered = columns.positions * self.step + runs * max(self.terms - self.step, 0)
        widening = gathered * (3.4 + 10 / self.channels)
        sums = columns.positions * self.filters * (self.terms + 10 + 11 / self.pool)
        sums += 6 * self.filters * (self.patch_rows > 1)
        patches = runs * tile_count(self.patch_rows, rows.positions)
        return rows.positions * (widening + sums) + patches * self.filters * (1.6 * self.terms + 25)

    def lead(self) -> int:
        """How far before the input the output must start. A patch is read before it is written."""
        rows, columns = self.window
        y = np.arange(0, rows.positions, self.patch_rows)[:, None]
        x = np.arange(0, columns.positions, self.run)
        first_read = rows.first_read(y) + columns.first_read(x)
        last_pixel = np.minimum(x + self.run, columns.positions) // self.pool - 1
        last_row = np.minimum(y + self.patch_rows, rows.positions) - 1
        end_written = (
            last_row * rows.output_pitch + last_pixel * columns.output_pitch + self.filters
        )
        return in_place_lead(first_read.ravel()[1:], end_written.ravel()[:-1])

    def call(self, builder: ProgramBuilder, filters: Filters, source: Place, target: Place) -> Call:
        about = (
            "[filter][column][row][channel]. From its lowest byte, a word has weights 0, 2, 1, 3."
        )
        parameters = {
            "weights": filters.table(builder, self._in_quads(filters.weights), about),
            "padding": filters.padding(self.window),
            "channels": filters.channels(),
        }
        sizes = {name: getattr(self, name) for name in _SHAPE_FIELDS}
        return Kernel(_FUNCTION, self._code_bytes())(
            window_struct(self.window),
            ShapeStruct("tg_dot_convolution_shape_t", sizes),
            ParameterStruct("tg_dot_convolution_t", parameters),
            source,
            target,
            builder.allocate("int16", self.patch_rows * self.run_values, "patch"),
            builder.allocate("uint32", self.terms // 2, "filter"),
        )

    def _code_bytes(self) -> int:
        channels, quads = (
            min(n, _A_TURN + n % _A_TURN) for n in (self.channels, self.terms // _QUAD)
        )
        return (
            220 + 60 * self.pool + 15 * quads + min(self.window.rows.taps, 4) * (40 + 9 * channels)
        )

    def _in_quads(self, weights: Array) -> Array:
        """Packs [filter, row, column, channel] weights into the kernel's words of four."""
        ordered = weights if self.window.is_swapped else weights.swapaxes(1, 2)
        columns = ordered.reshape(self.filters, self.window.columns.taps // self.column_taps, -1)
        spare = self.column_values - columns.shape[2]
        rows = np.pad(columns, ((0, 0), (0, 0), (0, spare))).reshape(self.filters, -1)
        quads = np.pad(rows, ((0, 0), (0, self.terms - rows.shape[1]))).reshape(-1, _QUAD)
        return np.ascontiguousarray(quads[:, [0, 2, 1, 3]]).view("<u4").reshape(self.filters, -1)


def dot_tilings(
    window: Window, channels: int, filters: int, pool: int, scratch_bytes: int
) -> Iterator[DotTiling]:
    """Each layout of the patch, with the fewest even runs or bands of rows that fit the scratch."""
    axis = window.columns
    outputs = axis.positions // pool
    # Neighbouring windows can share the patch's columns only if their taps fall on the same ones.
    for column_taps in (axis.taps,) if axis.stride % axis.dilation else (axis.taps, 1):
        least = DotTiling(window, channels, filters, pool, pool, column_taps)
        room = (scratch_bytes // 2 - least.terms - least.run_values) // (pool * least.step)
        runs = tile_count(1 + max(room, 0), outputs)
        yield (row := replace(least, run=pool * tile_count(runs, outputs)))
        most, rows = (scratch_bytes // 2 - row.terms) // row.run_values, window.rows.positions
        # One column of pixels is better taken as one row.
        if runs == 1 and min(most, rows, axis.extent) > 1:
            yield replace(row, patch_rows=even_tile_size(most, rows))


def uses_mac16(program: Program) -> bool:
    functions = {call.kernel.function for step in program.steps for call in step.calls}
    return bool(functions & {_FUNCTION, ON_MAC16.function})
