"""Lowers convolutions, depthwise convolutions and dense layers, in either form."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.precision.precision import OUTPUT, Form
from tflm_gen.backends.compiled.program import (
    Argument,
    Call,
    Fields,
    InPlace,
    Kernel,
    ParameterStruct,
    Place,
    ShapeStruct,
    Switch,
    in_place_lead,
    table,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.real import fixed, tiles
from tflm_gen.backends.compiled.real.fixed import WORD_BYTES
from tflm_gen.backends.compiled.real.narrow import Narrow, float_operands
from tflm_gen.backends.compiled.real.patchwise import lower_patchwise, lower_plain
from tflm_gen.backends.compiled.real.scaling import Scaled, finite
from tflm_gen.backends.compiled.real.weights import ROLES, grouped_weights
from tflm_gen.backends.compiled.tiling import tile_starts
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.window import Axis, Window

_PAD = Kernel("tg_float_pad", 100)
_BIAS = Kernel("tg_fixed_bias", 150, (Switch.FIXED_POINT,))
_STEP_BIAS = Kernel("tg_fixed_step_bias", 150, (Switch.FIXED_POINT,))
_STEP_START = Kernel("tg_fixed_step_start", 40, (Switch.FIXED_POINT,))
_SCALES = Kernel("tg_fixed_scales", 50)
_ORDER = "By group, tile of filters, channel, kernel row and column, tap, filter."
_TFLITE_ORDER = "By group, tile of filters, kernel row and column, channel, tap, filter."


def lower_linear(builder: ProgramBuilder, op: Operator) -> None:
    if not op.has_constant_parameters:
        raise Unsupported("its weights are computed at run time")
    if builder.precision.forms.get(op) is Form.FLOAT:
        lower_plain(builder, op)
    elif builder.precision.is_soft(op):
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

    @cached_property
    def weights(self) -> Array:
        return grouped_weights(self.op)

    @property
    def depth(self) -> int:
        return math.prod(self.weights.shape[:2])

    @property
    def flags(self) -> dict[str, bool]:
        flags = {"skip_zeros": self.nest.skips_zeros, "clamp": self.op.clamp is not None}
        return {name: True for name, is_set in flags.items() if is_set}

    @property
    def turns(self) -> list[int]:
        """The trip counts of the loops over the channels, the kernel's rows and its columns."""
        return [n // part for n, part in zip(self.nest.terms, self.tile.unrolled, strict=True)]

    def in_order_of_sums(self, weights: Array) -> Array:
        """Grouped weights as [group, filter, term]."""
        groups, filters = weights.shape[:2]
        sizes = [n for pair in zip(self.turns, self.tile.unrolled, strict=True) for n in pair]
        by_row = weights.reshape(groups, filters, *self.nest.terms[1:], -1)
        split = np.moveaxis(by_row, 4, 2).reshape(groups, filters, *sizes)
        channels, rows, columns = np.transpose(self.tile.taps)
        loops = (4, 6, 2) if self.nest.in_order else (2, 4, 6)
        ordered = split.transpose(0, 1, *loops, 3, 5, 7)[..., channels, rows, columns]
        return ordered.reshape(groups, filters, -1)

    def laid_out(self, weights: Array) -> Array:
        """The same, with each tile's filters side by side."""
        edges = range(self.tile.filters, self.nest.filters, self.tile.filters)
        blocks = np.split(self.in_order_of_sums(weights), edges, axis=1)
        return np.hstack([np.moveaxis(x, 1, -1).reshape(len(weights), -1) for x in blocks])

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

    def kernel(self, narrow: Narrow | None) -> Kernel:
        switches = [Switch.SUM_IN_PARTS] * self.nest.is_in_parts
        switches += [Switch.EXACT_SUMS] * self.nest.is_exact
        switches += [Switch.NARROW_WEIGHTS] * bool(narrow)
        loads = len(self.tile.taps) * self.tile.filters
        widening = loads * (4 if narrow.codes.itemsize == 1 else 12) if narrow else 0
        return Kernel("tg_real_convolve", self.tile.code_bytes + widening, tuple(switches))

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
    pool, scaled = _foldable_pool(builder, op), builder.precision.layers.get(op)
    pooling = [*Window.of(pool)] if pool else [Axis(positions=axis.positions) for axis in window]
    is_rectified = op in builder.precision.rectified
    is_one_row = op.kind == "FULLY_CONNECTED" and down.positions == across.positions == 1
    nest = tiles.LoopNest(
        outputs=(pooling[0].positions, pooling[1].positions),
        pool=(pooling[0].taps, pooling[1].taps),
        position_steps=(down.stride * row, across.stride * pixel),
        filters=filters,
        terms=(depth, kernel_rows, kernel_columns),
        term_steps=(1, down.dilation * row, across.dilation * pixel),
        part_channels=scaled.parts.channels if scaled else depth,
        is_exact=bool(scaled and scaled.parts.is_exact),
        skips_zeros=is_rectified and is_one_row,
        in_order=not (scaled or builder.precision.reorders_sums),
    )
    if nest.in_order and nest.term_steps[2] == depth:  # A row of the kernel is then one run.
        run = depth * kernel_columns
        nest = replace(nest, terms=(run, kernel_rows, 1), part_channels=run)
    is_fixed = builder.precision.is_fixed(op)
    budget = tiles.TileBudget.of(builder.graph, op, builder.target.registers, is_fixed)
    like = builder.weight_layouts.get(op)
    tile = (
        tiles.tile_like(like, nest, budget)
        if isinstance(like, tiles.Tile)
        else tiles.choose_tile(nest, budget)
    )
    builder.weight_layouts[op] = tile
    return _Layer((op, pool) if pool else (op,), window, is_rectified, nest, tile)


def _foldable_pool(builder: ProgramBuilder, op: Operator) -> Operator | None:
    """A max pool of this layer's results whose windows lie side by side and are small."""
    pool = builder.uses.follower(op.output)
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
        borders = fixed.padding_fields(layer.window)
        call = _PAD(ShapeStruct("tg_padding_t", borders), bare, source)
        behind = borders.get("right", 0) + borders.get("below", 0)  # It is filled after the copy.
        is_one_run = borders["images"] == borders["rows"] == 1  # It can then stay where it is.
        overlap = InPlace(source, bare, (added - behind) * WORD_BYTES, exact=is_one_run)
        builder.step("pad", [], call, overlaps=[overlap], about="Pads the next layer's input")
    values, bias, narrow = float_operands(layer.op)
    about = _TFLITE_ORDER if layer.nest.in_order else _ORDER
    weights = builder.shared(layer.op.weights, table("weights", layer.laid_out(values), about))
    fields = narrow.fields(None) if narrow else {}
    shape = layer.shape(**fields, **({"in_order": True} if layer.nest.in_order else {}))
    target = builder.write(layer.output)
    needs_bias = layer.op.bias or len(bias) > 1
    rows = table("bias", bias) if needs_bias else None
    call = layer.kernel(narrow)(shape, source, weights, rows, target)
    overlap = InPlace(target, source, layer.lead())
    builder.step(ROLES[layer.op.kind], layer.operators, call, overlaps=[overlap])


def _lower_fixed(builder: ProgramBuilder, layer: _Layer) -> None:
    op, scaled = layer.op, builder.precision.layers[layer.op]
    gains, floor = builder.precision.gains(op, 0), scaled.lowest_input_exponent
    known = layer.is_rectified, builder.precision.is_fitted(op)
    fit = fixed.Fit(layer.window, gains, floor, layer.nest.skips_zeros, *known)
    source = fixed.fitted(builder, op.input(), fit)
    target = fixed.new_block(builder, layer.output.size)
    builder.bind(layer.output, target.value)

    starts, calls, fields = _starting(builder, layer, scaled, source, target)
    if layer.nest.is_in_parts:
        parts = ParameterStruct("tg_fixed_parts_t", {"shift": scaled.parts.shift}, "parts")
        fields |= {"part_channels": scaled.parts.channels // layer.tile.unrolled[0], "parts": parts}
    elif layer.nest.is_exact:
        fields |= _exact_fields(layer, scaled)
    about = _ORDER if scaled.narrow else f"{_ORDER} Unit: 2^{scaled.exponent}."
    mantissas = table("weights", layer.laid_out(scaled.mantissas), about)
    if scaled.narrow or (scaled.logit_gains is None and _is_scaled_alike(builder, op)):
        mantissas = builder.shared(op.weights, mantissas)
    if scaled.narrow:
        fields |= scaled.narrow.fields(scaled.weight_shift)
    places = source.mantissas, mantissas, starts, target.mantissas
    calls.append(layer.kernel(scaled.narrow)(layer.shape(**fields), *places))
    overlap = InPlace(target.mantissas, source.mantissas, layer.lead())
    builder.step(ROLES[op.kind], layer.operators, *calls, overlaps=[overlap])
    if scaled.logit_gains is not None:
        builder.bind(layer.output, fixed.logits_as_floats(builder, target, scaled.logit_gains))


def _exact_fields(layer: _Layer, scaled: Scaled) -> dict[str, Argument]:
    shift = (scaled.parts.terms + 1).bit_length() + 1  # The sum of the low words is signed.
    if not layer.nest.takes_pairs(len(layer.tile.taps)):
        return {"low_shift": shift}
    pairs = layer.in_order_of_sums(scaled.mantissas).reshape(layer.depth, -1, 2)
    high, low = np.divmod(pairs.prod(axis=2, dtype=np.int64), 2**32)
    words = np.stack([high.sum(axis=1), low.sum(axis=1) >> shift], axis=1).astype(np.int32)
    about = "For each filter, the sum of the products of its pairs of weights, in two words."
    return {"low_shift": shift, "weight_products": table("weight_products", words, about)}


def _starting(
    builder: ProgramBuilder, layer: _Layer, scaled: Scaled, source: fixed.Block, target: fixed.Block
) -> tuple[Place, list[Call], dict[str, Argument]]:
    """Where each filter's sums find their start, the calls that put it there and give the output
    its exponent, and what the convolution's shape must say of that."""
    is_exact = scaled.parts.is_exact
    counts = {"filters": layer.depth, "terms": 0 if is_exact else scaled.parts.terms}
    shape = ShapeStruct("tg_fixed_bias_t", {**counts, **layer.flags}, "bias_shape")
    kernel, fields = _BIAS, {"exponent_rise": scaled.rise}
    fields |= {"part_shift": scaled.parts.shift} if layer.nest.is_in_parts else {}
    bias = table("bias", scaled.bias) if layer.op.bias else None
    is_plain = scaled.saturation == "none" and layer.op.clamp is None and not is_exact
    is_step = builder.is_in_loop and is_plain
    if bias and is_step:
        kernel, fields["bias_exponent"] = _STEP_BIAS, scaled.lowest_input_exponent + scaled.rise
        mantissas = np.rint(np.ldexp(finite(scaled.bias), -fields["bias_exponent"]))
        bias = table("bias", mantissas.astype(np.int32), f"Unit: 2^{fields['bias_exponent']}.")
    rise = ParameterStruct("tg_fixed_weights_t", fields)
    if is_step and not scaled.narrow:
        starts = builder.allocate("int32", 2, "starts")
        call = _STEP_START(shape, rise, source.mantissas, source.exponent, starts, target.exponent)
        return starts, [call], {"is_step": True, **({"step_bias": bias} if bias else {})}
    count = scaled.bias.size + layer.depth * bool(scaled.narrow)
    starts = builder.allocate("int32", count, "starts")
    calls = [kernel(shape, rise, bias, source.mantissas, source.exponent, starts, target.exponent)]
    if scaled.scales is not None:
        scales = table("scales", scaled.scales, "Of each filter's sums, in units of 2^-30.")
        calls.append(_SCALES(shape, rise, scales, source.mantissas, starts))
    return starts, calls, {}


def _is_scaled_alike(builder: ProgramBuilder, op: Operator) -> bool:
    """Whether the layers that read these weights, such as the steps of an unrolled GRU, give them
    the same mantissas whatever their values. Otherwise retraining could change which are shared."""
    has_gains = any(len(builder.precision.gains(op, operand)) > 1 for operand in (0, OUTPUT))
    ways = {
        (reader.has(Trait.LINEAR) and reader.bias, reader in builder.precision.rectified)
        for reader in builder.uses.consumers(op.weights)
    }
    return not has_gains and len(ways) == 1
