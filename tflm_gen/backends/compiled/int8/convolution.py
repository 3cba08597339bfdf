"""int8 convolutions, with the padding before them and the max pooling after them."""

from dataclasses import replace
from functools import partial

import numpy as np

from tflm_gen.backends.compiled import movement
from tflm_gen.backends.compiled.int8.dot_convolution import DotTiling, dot_tilings
from tflm_gen.backends.compiled.int8.lanes import (
    LANE_START,
    LARGEST_WEIGHT_SUM,
    SAFE_TERMS,
    in_tiles,
)
from tflm_gen.backends.compiled.int8.reductions import lower_pool
from tflm_gen.backends.compiled.int8.requantization import Filters, constant, filters_of
from tflm_gen.backends.compiled.int8.tiling import Tiling, best_tiling, tilings
from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.program import (
    Call,
    InPlace,
    Kernel,
    ParameterStruct,
    Place,
    ShapeStruct,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.tiling import tile_count
from tflm_gen.backends.compiled.vector import convolution as vector
from tflm_gen.backends.compiled.windows import window_struct
from tflm_gen.ir.builder import Builder
from tflm_gen.ir.graph import Array, Operator
from tflm_gen.ir.window import Axis, Window

_CONVOLUTION = Kernel("tg_convolution")
_LARGEST_POOL = 8
_SHAPE_FIELDS = (
    *("channels", "filters", "pool", "run", "last_run", "group"),
    *("tile_pixels", "tile_filters", "spacing", "lines_a_turn", "taps_a_turn"),
    "channels_a_turn",
)


def lower_pad(builder: ProgramBuilder, pad: Operator) -> None:
    """Folds spatial padding into the convolution that follows, or else lowers it as a copy."""
    op, shape = builder.uses.follower(pad.output), pad.output.shape
    if op and op.kind == "CONV_2D" and op.weights.data is not None:
        same_pixels = op.input().shape == (1,) * (4 - len(shape)) + shape
        margins = pad.constant("paddings")
        if same_pixels and not (margins[-1].any() or margins[:-3].any()):
            lower_convolution(builder, op, pad)
            return
    movement.rearrange(builder, pad)


def lower_convolution(builder: ProgramBuilder, op: Operator, pad: Operator | None = None) -> None:
    filters = filters_of(op, _ungrouped(constant(op, "weights"), op.input().shape[3]))
    operators, window = [pad, op] if pad else [op], _padded_window(op, pad)
    batches = op.input().shape[0]
    if not (pool := fusable_pool(builder, op)):
        convolve(builder, operators, filters, [_flattened(window), window.swapped()], batches)
        return
    first, *rest = _one_axis_at_a_time(pool)
    window, size = _pooled(window, Window.of(first))
    convolve(builder, [*operators, first], filters, [window], batches, size)
    builder.absorb(pool)
    for second in rest:
        lower_pool(builder, second)


def convolve(
    builder: ProgramBuilder,
    operators: list[Operator],
    filters: Filters,
    windows: list[Window],
    batches: int = 1,
    pool: int = 1,
) -> None:
    """Adds the convolution's step, with whichever of these equivalent windows is cheapest."""
    if vector.convolve(builder, operators, filters, windows, batches, pool):
        return
    tiling = _tiling(builder, filters.op, windows, pool)
    builder.weight_layouts[filters.op] = tiling.layout
    with builder.each_image(batches, operators[0].source, operators[-1].output) as (source, target):
        if isinstance(tiling, DotTiling):
            call = tiling.call(builder, filters, source, target)
        else:
            call = _in_lanes(builder, filters, tiling, source, target)
        role = "convolution" if filters.op.kind == "CONV_2D" else "dense"
        builder.step(role, operators, call, overlaps=[InPlace(target, source, tiling.lead())])


def instructions_on(builder: ProgramBuilder, op: Operator, window: Window, pool: int) -> float:
    """The estimated instructions of a lowered convolution on another window and pool size."""
    windows = [window] if pool > 1 else [_flattened(window), window.swapped()]
    if builder.target.has_vectors:
        return vector.instructions(builder, op, windows, pool)
    return _instructions(builder, _tiling(builder, op, windows, pool))


def _tiling(
    builder: ProgramBuilder, op: Operator, windows: list[Window], pool: int
) -> Tiling | DotTiling:
    """The cheapest tiling, restricted to the weight layout that `op` already has, if any."""
    target, layout = builder.target, builder.weight_layouts.get(op)
    channels, filters = windows[0].channels, windows[0].filters
    budget, size = builder.scratch_bytes, target.registers.swar_accumulators

    def in_lanes(wanted: object) -> list[Tiling]:
        return [t for w in windows for t in tilings(w, channels, filters, pool, size, wanted)]

    if not (choices := in_lanes(layout) or in_lanes(None)):
        raise Unsupported(f"its kernel is larger than {SAFE_TERMS} in both directions")
    tiling = best_tiling(choices, budget, builder.byte_price)
    found: list[Tiling | DotTiling] = [tiling]
    room = max(budget, tiling.scratch_bytes)
    for window in windows if target.has_mac16 else ():
        found += dot_tilings(window, channels, filters, pool, room)
    usable = [each for each in found if layout in (None, each.layout)] or [tiling]
    return min(usable, key=partial(_instructions, builder))


def _instructions(builder: ProgramBuilder, tiling: Tiling | DotTiling) -> float:
    factor = builder.target.instruction_factor if isinstance(tiling, Tiling) else 1
    return factor * tiling.instructions()


def _in_lanes(builder: ProgramBuilder, filters: Filters, tiling: Tiling, *places: Place) -> Call:
    """The call of the SWAR kernel, tg_convolution."""
    weights = filters.weights.transpose((0, 2, 3, 1) if tiling.window.is_swapped else (0, 1, 3, 2))
    sizes = {name: getattr(tiling, name) for name in _SHAPE_FIELDS}
    return replace(_CONVOLUTION, code_bytes=tiling.code_bytes())(
        window_struct(tiling.window),
        ShapeStruct("tg_convolution_shape_t", sizes),
        _parameters(builder, filters, weights, tiling),
        *places,
        builder.allocate("uint32", tiling.patch_words, "patch"),
        builder.allocate("int32", tiling.sum_count, "sums"),
    )


def _parameters(
    builder: ProgramBuilder, filters: Filters, weights: Array, tiling: Tiling
) -> ParameterStruct:
    """The kernel's parameter struct. `weights` are [filter, row, channel, column]."""
    turns = tiling.lines // tiling.lines_a_turn
    stage_turns = _stage_turns(weights.reshape(len(weights), turns, -1))
    about = "[tile][row][channel][column][filter]"
    return ParameterStruct(
        "tg_convolution_t",
        {
            "weights": filters.table(builder, in_tiles(weights, tiling.tile_filters), about),
            "padding": filters.padding(tiling.window),
            "stage_turns": stage_turns,
            "channels": filters.channels(sum_offset=LANE_START * tile_count(stage_turns, turns)),
        },
    )


def _stage_turns(weights: Array) -> int:
    """How many loop turns may accumulate before the SWAR lanes must be emptied.

    `weights` are [filter, turn, tap]. The turns are cut into the fewest even stages that no input
    can overflow.
    """
    magnitudes = np.abs(weights, dtype=np.int16).sum(axis=2)
    turns = magnitudes.shape[1]
    fewest = tile_count(LARGEST_WEIGHT_SUM, max(int(magnitudes.sum(axis=1).max()), 1))
    return next(
        length
        for length in (tile_count(stages, turns) for stages in range(fewest, turns + 1))
        if np.add.reduceat(magnitudes, range(0, turns, length), 1).max() <= LARGEST_WEIGHT_SUM
    )


def _padded_window(op: Operator, pad: Operator | None) -> Window:
    """The window of `op` on its input, or on the input of the PAD before it."""
    window = Window.of(op)
    margins = [[0, 0], [0, 0], *(pad.constant("paddings")[-3:-1].tolist() if pad else [])][-2:]
    rows, columns = (
        replace(axis, extent=axis.extent - before - after, before=axis.before + before)
        for axis, (before, after) in zip(window, margins, strict=True)
    )
    return replace(window, rows=rows, columns=columns).packed()


def _ungrouped(weights: Array, channels: int) -> Array:
    """The weights of a grouped convolution as dense ones, with zeros between the groups."""
    groups = channels // weights.shape[3]
    own = (
        np.arange(len(weights))[:, None] * groups // len(weights)
        == np.arange(channels) * groups // channels
    )
    return np.asarray(np.tile(weights, groups) * own[:, None, None, :])


def _flattened(window: Window) -> Window:
    """The window of a pointwise convolution, with all pixels as one row."""
    rows, columns = window
    if any(axis.taps > 1 or axis.stride > 1 or axis.padding for axis in window):
        return window
    count = rows.extent * columns.extent
    return replace(window, rows=Axis(), columns=replace(columns, extent=count, positions=count))


def fusable_pool(builder: ProgramBuilder, op: Operator) -> Operator | None:
    """The max pool that follows, if its windows along the first axis pooled lie side by side."""
    pool = builder.uses.follower(op.output)
    if not pool or pool.kind != "MAX_POOL_2D" or pool.input().shape != op.output.shape:
        return None
    pooling, window = Window.of(pool), Window.of(op)
    if pooling.columns.taps == 1:
        pooling, window = pooling.swapped(), window.swapped()
    across, along = pooling
    fits = (
        pool.activation == "NONE"
        and (across.taps > 1 or across.positions == across.extent)
        and 1 < along.taps == along.stride <= _LARGEST_POOL
        and not along.padding
        and window.columns.taps <= SAFE_TERMS
    )
    return pool if fits else None


def _one_axis_at_a_time(pool: Operator) -> list[Operator]:
    """Separates a 2-D max pool into a pool along the width and one along the height."""
    if 1 in (pool.options["filter_height"], pool.options["filter_width"]):
        return [pool]
    b = Builder(pool.output)
    across = b.clone(pool, filter_height=1, stride_h=1)
    b.define(b.clone(pool, across, filter_width=1, stride_w=1), pool.output)
    return b.operators


def _pooled(window: Window, pooling: Window) -> tuple[Window, int]:
    """The window with its columns along the pool's one axis, and the pool's size."""
    if pooling.columns.taps == 1:
        pooling, window = pooling.swapped(), window.swapped()
    across, along = pooling
    used = along.positions * along.taps
    rows = replace(window.rows, output_pitch=across.output_pitch)
    columns = replace(window.columns, positions=used, output_pitch=along.output_pitch)
    return replace(window, rows=rows, columns=columns), along.taps
