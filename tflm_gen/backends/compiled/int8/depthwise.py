"""int8 depthwise convolution."""

from collections.abc import Sequence
from dataclasses import replace

from tflm_gen.backends.compiled.copying import Level, copy_shape
from tflm_gen.backends.compiled.int8.requantization import Filters, constant, filters_of
from tflm_gen.backends.compiled.program import (
    Call,
    InPlace,
    Kernel,
    ParameterStruct,
    Place,
    ShapeStruct,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.tiling import cheapest, tile_count
from tflm_gen.backends.compiled.vector.depthwise import convolve_depthwise
from tflm_gen.backends.compiled.windows import window_struct
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.window import Axis, Window

_DEPTHWISE = Kernel("tg_depthwise")
ON_MAC16 = Kernel("tg_mac16_depthwise")
_MOST_MAC16_TAPS = 25
"""TG_MAC16_TAPS."""
_LINE = Kernel("tg_depthwise_line")
_LONGEST_LINE_FILTER = 12


def lower_depthwise(builder: ProgramBuilder, op: Operator) -> None:
    filters = filters_of(op, constant(op, "weights")[0].transpose(2, 0, 1))
    if convolve_depthwise(builder, op, filters):
        return
    batches, _, _, channels = op.input().shape
    multiplier = len(filters.weights) // channels
    windows = (Window.of(op), Window.of(op).swapped())
    with builder.each_image(batches, op.source, op.output) as (source, target):
        if line := next((window for window in windows if _slides(builder, window)), None):
            call = _along_line(builder, filters, line, multiplier, source, target)
        else:
            call = _in_plane(builder, filters, windows, multiplier, source, target)
        # A channel's outputs then fall on its own inputs, which have been loaded by then.
        overlaps = [InPlace(target, source, exact=True)] * (multiplier == 1)
        builder.step("depthwise", [op], call, overlaps=overlaps)


def _parameters(
    builder: ProgramBuilder, filters: Filters, kernel: Kernel, window: Window
) -> ParameterStruct:
    weights = filters.weights.swapaxes(1, 2) if window.is_swapped else filters.weights
    return ParameterStruct(
        f"{kernel.function}_t",
        {
            "weights": filters.table(builder, weights, "[filter][row][column]"),
            "input_zero_point": filters.input_zero_point,
            "channels": filters.channels(),
        },
    )


def _slides(builder: ProgramBuilder, window: Window) -> bool:
    """Whether the 1-D kernel applies: one line of input, and weights and sums fit registers."""
    rows, line = window
    registers = builder.target.registers.depthwise_line
    return (
        rows.extent == rows.taps == 1
        and (line.dilation == 1 or line.stride == 1)
        and line.extent % line.dilation == line.before % line.dilation == 0
        and line.before <= max(line.taps - line.stride, 0) * line.dilation
        and line.taps <= _LONGEST_LINE_FILTER
        and line.taps + tile_count(line.stride, line.taps) <= registers
    )


def _one_phase(line: Axis) -> Axis:
    """A dilated axis as the undilated one that takes every `dilation`th pixel."""
    step = line.dilation
    return replace(
        line,
        extent=line.extent // step,
        input_pitch=line.input_pitch * step,
        dilation=1,
        before=line.before // step,
        positions=line.positions // step,
        output_pitch=line.output_pitch * step,
    )


def _along_line(
    builder: ProgramBuilder, filters: Filters, window: Window, multiplier: int, *places: Place
) -> Call:
    """The call of the 1-D kernel, which keeps a filter's weights in registers."""
    phases, count = window.columns.dilation, len(filters.weights)
    line = _one_phase(window.columns)
    window = replace(window, columns=line)
    inside = max((line.extent + line.before - line.taps) // line.stride + 1, 0)
    step_bytes = 9 * line.taps + 4 * line.stride + 41

    def cost(steps: int) -> tuple[int, int]:
        """The loop overhead: three instructions a turn, and about six for each step left over."""
        turns, left_over = divmod(inside, steps)
        return (phases * count * (3 * turns + 6 * left_over), steps * step_bytes)

    steps = cheapest(range(1, 7), cost, builder.byte_price)
    sizes = {"channels": count // multiplier, "multiplier": multiplier, "phases": phases}
    sizes |= {"inside": inside - inside % steps, "steps_a_turn": steps}
    kernel = replace(_LINE, code_bytes=150 + (steps + 1 + line.taps // 3) * step_bytes)
    shape = ShapeStruct("tg_depthwise_line_shape_t", sizes)
    return kernel(
        window_struct(window), shape, _parameters(builder, filters, _LINE, window), *places
    )


def _in_plane(
    builder: ProgramBuilder,
    filters: Filters,
    windows: Sequence[Window],
    multiplier: int,
    *places: Place,
) -> Call:
    """The call of the general kernel, which copies one channel at a time to a padded plane."""
    largest = builder.target.registers.depthwise_accumulators
    choices = [
        (window, tile)
        for window in windows
        for tile in range(1, min(largest, window.columns.positions) + 1)
    ]
    window, tile = cheapest(choices, lambda choice: (_instructions(*choice), 0), byte_price=0)
    rows, columns = (axis.padded_extent for axis in window)
    fits = window.taps <= _MOST_MAC16_TAPS and 2 * rows * columns <= builder.scratch_bytes
    is_wide = builder.target.has_mac16 and fits
    unit = 2 if is_wide else 1
    filling: list[Level] = [
        (axis.extent, axis.input_pitch, pitch)
        for axis, pitch in zip(window, (unit * columns, unit), strict=True)
    ]
    shape = ShapeStruct(
        "tg_depthwise_shape_t",
        {
            "channels": len(filters.weights) // multiplier,
            "multiplier": multiplier,
            "plane_rows": rows,
            "plane_columns": columns,
            "tile": 1 if is_wide else tile,
            "filling": copy_shape(1, filling),
        },
    )
    parameters = _parameters(builder, filters, _DEPTHWISE, window)
    plane = builder.allocate("int16" if is_wide else "int8", rows * columns, "plane")
    taps = min(window.rows.taps, 4) * min(window.columns.taps, 15)
    kernel = replace(_DEPTHWISE, code_bytes=350 + tile * (45 + 9 * taps))
    if is_wide:
        kernel = replace(ON_MAC16, code_bytes=300 + 14 * window.taps)
    return kernel(window_struct(window), shape, parameters, *places, plane)


def _instructions(window: Window, tile: int) -> int:
    """The estimated instructions for one filter on RV32."""
    rows, columns = window
    loads = min(tile * columns.taps, columns.span(tile))
    each = rows.taps * (2 * tile * columns.taps + loads) + 8 * tile + 8
    return rows.positions * (tile_count(tile, columns.positions) * each + 8)
