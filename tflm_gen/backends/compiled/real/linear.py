"""Lowers convolutions, depthwise convolutions and dense layers, in either form."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.precision.precision import OUTPUT
from tflm_gen.backends.compiled.program import (
    Argument,
    Fields,
    InPlace,
    Kernel,
    ParameterStruct,
    ShapeStruct,
    Switch,
    in_place_lead,
    table,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.real import fixed, tiles
from tflm_gen.backends.compiled.real.fixed import WORD_BYTES
from tflm_gen.backends.compiled.real.patchwise import lower_patchwise
from tflm_gen.backends.compiled.real.scaling import FlatRegion, Parts, logit_gains, scale_weights
from tflm_gen.backends.compiled.real.weights import ROLES, bias_rows, grouped_weights
from tflm_gen.backends.compiled.tiling import tile_starts
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.window import Axis, Window

_PAD = Kernel("tg_float_pad", 100)
_BIAS = Kernel("tg_fixed_bias", 150, (Switch.FIXED_POINT,))
_ORDER = "By group, tile of filters, channel, kernel row and column, tap, filter."


def lower_linear(builder: ProgramBuilder, op: Operator) -> None:
    if not op.has_constant_parameters:
        raise Unsupported("its weights are computed at run time")
    if builder.precision.is_soft(op):
        lower_patchwise(builder, op)
    else:
        lower = _lower_fixed if builder.precision.is_fixed(op) else _lower_float
        lower(builder, _layer(builder, op))


@dataclass(frozen=True)
class _Layer:
    operators: tuple[Operator, ...]
    """The layer, and a max pool if one is folded in."""
    window: Window
    is_rectified: bool
    nest: tiles.LoopNest
    tile: tiles.Tile

    @property
    def op(self) -> Operator:
        return self.operators[0]

    @property
    def output(self) -> Tensor:
        return self.operators[-1].output

    @property
    def skips_zeros(self) -> bool:
        is_one_row = self.op.kind == "FULLY_CONNECTED" and self.nest.outputs == (1, 1)
        return self.is_rectified and is_one_row

    @cached_property
    def weights(self) -> Array:
        return grouped_weights(self.op)

    @property
    def depth(self) -> int:
        return math.prod(self.weights.shape[:2])

    @property
    def flags(self) -> dict[str, bool]:
        flags = {"skip_zeros": self.skips_zeros, "clamp": self.op.clamp is not None}
        return {name: True for name, is_set in flags.items() if is_set}

    @property
    def turns(self) -> list[int]:
        """The trip counts of the loops over the channels, the kernel's rows and its columns."""
        return [n // part for n, part in zip(self.nest.terms, self.tile.unrolled, strict=True)]

    def in_order(self, weights: Array) -> Array:
        """The weights as [group, filter, turn of the channel loop, term], in the order of the
        sums."""
        sizes = [n for pair in zip(self.turns, self.tile.unrolled, strict=True) for n in pair]
        split = np.moveaxis(weights, 4, 2).reshape(*weights.shape[:2], *sizes)
        channels, rows, columns = np.transpose(self.tile.taps)
        tapped = split.transpose(0, 1, 2, 4, 6, 3, 5, 7)[..., channels, rows, columns]
        return tapped.reshape(*weights.shape[:2], self.turns[0], -1)

    def interleaved(self, ordered: Array) -> Array:
        """The weights with the filters of each tile side by side."""
        groups, filters = ordered.shape[:2]
        blocks = np.split(ordered, range(self.tile.filters, filters, self.tile.filters), axis=1)
        return np.hstack([np.moveaxis(block, 1, -1).reshape(groups, -1) for block in blocks])

    def shape(self, **more: Argument) -> ShapeStruct:
        nest, tile = self.nest, self.tile
        images = self.window.images
        loops = zip(self.turns, tile.unrolled, nest.term_steps, strict=True)
        channels, rows, columns = (_axis(count, part * step) for count, part, step in loops)
        relu = {"relu": True} if self.op.activation == "RELU" else {}
        fields: dict[str, Argument] = {
            "images": _axis(images, self.window.padded_size // images),
            "rows": Fields({"count": nest.outputs[0], "step": nest.position_steps[0]}),
            "columns": Fields({"count": nest.outputs[1], "step": nest.position_steps[1]}),
            "groups": _axis(len(self.weights), nest.terms[0]),
            "filters": nest.filters,
            "pool_rows": nest.pool[0],
            "pool_columns": nest.pool[1],
            "tile_rows": tile.outputs[0],
            "tile_columns": tile.outputs[1],
            "tile_filters": tile.filters,
            "channels": channels,
            "kernel_rows": rows,
            "kernel_columns": columns,
            "tap_count": len(tile.taps),
            "taps": tuple(tiles.offset(nest, tap) for tap in tile.taps),
        }
        return ShapeStruct("tg_real_convolve_t", fields | more | self.flags | relu)

    def kernel(self, *switches: Switch) -> Kernel:
        return Kernel("tg_real_convolve", self.tile.code_bytes, switches)

    def lead(self) -> int:
        """How many bytes the output must start before the input."""
        nest, images = self.nest, self.window.images
        (rows, columns), (height, width) = nest.outputs, self.tile.outputs
        n, y, x = np.ix_(np.arange(images), tile_starts(height, rows), tile_starts(width, columns))
        down, across = np.multiply(nest.pool, nest.position_steps)
        read = n * (self.window.padded_size // images) + y * down + x * across
        written = ((n * rows + y + height - 1) * columns + x + width) * self.depth
        return in_place_lead(read, written) * WORD_BYTES


def _axis(count: int, step: int) -> Fields:
    return Fields({"count": count, "step": step} if count > 1 else {"count": 1})


def _layer(builder: ProgramBuilder, op: Operator) -> _Layer:
    _, filters, kernel_rows, kernel_columns, depth = grouped_weights(op).shape
    down, across = window = Window.of(op)
    row, pixel = across.padded_extent * window.channels, window.channels
    pool = _foldable_pool(builder, op)
    pooling = [*Window.of(pool)] if pool else [Axis(positions=axis.positions) for axis in window]
    nest = tiles.LoopNest(
        outputs=(pooling[0].positions, pooling[1].positions),
        pool=(pooling[0].taps, pooling[1].taps),
        position_steps=(down.stride * row, across.stride * pixel),
        filters=filters,
        terms=(depth, kernel_rows, kernel_columns),
        term_steps=(1, down.dilation * row, across.dilation * pixel),
    )
    layers = sum(other.has(Trait.LINEAR) for other in builder.graph.all_operators())
    tile = tiles.choose_tile(
        nest, tiles.TileBudget.of(builder.target.registers, builder.precision.is_fixed(op), layers)
    )
    return _Layer(
        (op, pool) if pool else (op,), window, op in builder.precision.rectified, nest, tile
    )


def _foldable_pool(builder: ProgramBuilder, op: Operator) -> Operator | None:
    """A max pool of this layer's results whose windows lie side by side and are small."""
    pool = builder.follower(op.output)
    if not pool or pool.kind != "MAX_POOL_2D" or op.kind == "FULLY_CONNECTED":
        return None
    window = Window.of(pool)
    foldable = (
        pool.input().shape == op.output.shape
        and builder.precision.is_fixed(pool) == builder.precision.is_fixed(op)
        and window.taps <= tiles.MOST_POOLED
        and not window.is_padded
        and all(axis.stride == axis.taps or axis.positions == 1 for axis in window)
    )
    return pool if foldable else None


def _lower_float(builder: ProgramBuilder, layer: _Layer) -> None:
    source = builder.read(layer.op.input())
    if added := layer.window.padded_size - layer.op.source.size:
        bare, source = source, builder.allocate("float32", layer.window.padded_size, "padded")
        call = _PAD(ShapeStruct("tg_padding_t", fixed.padding_fields(layer.window)), bare, source)
        overlap = InPlace(source, bare, added * WORD_BYTES)
        builder.step("pad", [], call, overlaps=[overlap], about="Pads the next layer's input")
    weights = table("weights", layer.interleaved(layer.in_order(layer.weights)), _ORDER)
    weights = builder.shared(layer.op.weights, weights)
    target = builder.write(layer.output)
    call = layer.kernel()(
        layer.shape(), source, weights, table("bias", bias_rows(layer.op)), target
    )
    overlap = InPlace(target, source, layer.lead())
    builder.step(ROLES[layer.op.kind], layer.operators, call, overlaps=[overlap])


def _lower_fixed(builder: ProgramBuilder, layer: _Layer) -> None:
    op, terms = layer.op, math.prod(layer.nest.terms)
    weights, bias = _equalized(builder, layer)
    parts = Parts.of(layer.turns[0], terms)
    saturation = _saturation(builder, layer)
    gains = logit_gains(weights, bias) if _gives_logits(builder, layer) else None
    if gains is not None and gains.any():
        weights, bias = np.ldexp(weights, gains[:, None, None, None]), np.ldexp(bias, gains)
        saturation = "none"
    scaled = scale_weights(layer.in_order(weights), bias, parts, layer.is_rectified, saturation)
    fit = fixed.Fit(
        layer.window,
        builder.precision.gains(op, 0),
        scaled.lowest_input_exponent,
        keep_zeros=layer.skips_zeros,
    )
    source = fixed.fitted(builder, op.input(), fit)
    target = fixed.new_block(builder, layer.output.size)
    builder.bind(layer.output, target.value)

    starts = builder.allocate("int32", bias.size, "starts")
    counts = {"filters": layer.depth, "terms": terms, "part_shift": parts.shift}
    start = _BIAS(
        ShapeStruct("tg_fixed_bias_t", {**counts, **layer.flags}, "bias_shape"),
        ParameterStruct("tg_fixed_weights_t", {"exponent_rise": scaled.rise}),
        table("bias", scaled.bias) if op.bias else None,
        *(source.mantissas, source.exponent, starts, target.exponent),
    )
    about = f"{_ORDER} Unit: 2^{scaled.exponent}."
    mantissas = table("weights", layer.interleaved(scaled.mantissas), about)
    if gains is None and _is_scaled_alike(builder, op):
        mantissas = builder.shared(op.weights, mantissas)
    cuts = {"part_channels": parts.channels, "part_shift": parts.shift} if parts.shift else {}
    kernel = layer.kernel(Switch.SUM_IN_PARTS) if cuts else layer.kernel()
    call = kernel(layer.shape(**cuts), source.mantissas, mantissas, starts, target.mantissas)
    overlap = InPlace(target.mantissas, source.mantissas, layer.lead())
    builder.step(ROLES[op.kind], layer.operators, start, call, overlaps=[overlap])
    if gains is not None:
        builder.bind(layer.output, fixed.logits_as_floats(builder, target, gains))


def _gives_logits(builder: ProgramBuilder, layer: _Layer) -> bool:
    """Whether it is one row of a dense layer, of which each result may matter by itself."""
    follower = builder.follower(layer.output)
    return (
        layer.op.kind == "FULLY_CONNECTED"
        and layer.op.clamp is None
        and layer.output.size == layer.depth > 1
        and follower is not None
        and follower.kind in ("SOFTMAX", "LOGISTIC")
    )


def _is_scaled_alike(builder: ProgramBuilder, op: Operator) -> bool:
    """Whether the layers that read these weights, such as the steps of an unrolled GRU, give them
    the same mantissas whatever their values. Otherwise retraining could change which are shared."""
    has_gains = any(len(builder.precision.gains(op, operand)) > 1 for operand in (0, OUTPUT))
    ways = {
        (reader.has(Trait.LINEAR) and reader.bias, reader in builder.precision.rectified)
        for reader in builder.uses.consumers(op.weights)
    }
    return not has_gains and len(ways) == 1


def _equalized(builder: ProgramBuilder, layer: _Layer) -> tuple[Array, Array]:
    """The weights and the bias that undo the input's gains and give the output its own."""
    groups, filters, _, _, depth = layer.weights.shape
    before = np.resize(builder.precision.gains(layer.op, 0), (groups, 1, 1, 1, depth))
    after = np.resize(builder.precision.gains(layer.op, OUTPUT), (groups, filters, 1, 1, 1))
    weights = np.ldexp(np.nan_to_num(layer.weights).astype(np.float64), after - before)
    return weights, np.ldexp(bias_rows(layer.op), after.ravel()).astype(np.float32)


def _saturation(builder: ProgramBuilder, layer: _Layer) -> FlatRegion:
    follower = builder.follower(layer.output)
    following = follower.kind if follower else ""
    if layer.op.activation == "RELU" or following in ("RELU", "RELU6"):
        return "below zero"
    is_plain = layer.op.clamp is None and follower and follower.input().shape[-1:] == (layer.depth,)
    if following == "SOFTMAX" and is_plain:
        return "below the rest"
    return "both ways" if following in ("LOGISTIC", "TANH") else "none"
