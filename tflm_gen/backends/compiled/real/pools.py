"""Lowers pools and reductions, in either form."""

import math
from itertools import groupby

from tflm_gen.backends.compiled.precision.formats import is_rectified, keeps_exponent
from tflm_gen.backends.compiled.program import Argument, InPlace, Kernel, ShapeStruct, Switch
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real import fixed
from tflm_gen.backends.compiled.windows import axis_fields, pixelwise_lead
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.operators.reductions import reduced_axes
from tflm_gen.ir.window import Axis, Window

KINDS = {
    "AVERAGE_POOL_2D": "mean",
    "MAX_POOL_2D": "max",
    "MEAN": "mean",
    "SUM": "sum",
    "REDUCE_MAX": "max",
    "REDUCE_MIN": "min",
    "REDUCE_PROD": "product",
}
_RAISE_EXPONENT = Kernel("tg_fixed_pool_exponent", 10)


def lower_pool(builder: ProgramBuilder, op: Operator) -> None:
    if builder.precision.is_fixed(op):
        value = fixed.input_block(builder, op, 0).value
    else:
        fixed.note_if_emulated(builder, op)
        value = Value(builder.read(op.input()))
    for window in _windows(op):
        value = _pooled(builder, op, value, window)
    builder.bind(op.output, value)


def _windows(op: Operator) -> list[Window]:
    """Splits a reduction into one pool for each run of neighbouring axes that it reduces."""
    shape = op.input().shape
    if op.has(Trait.POOL):
        return [Window.of(op)]
    reduced = reduced_axes(op)
    runs = groupby((axis for axis in range(len(shape)) if shape[axis] > 1), reduced.__contains__)
    passes, images, rest = [], 1, op.input().size
    for is_reduced, axes in runs:
        extent = math.prod(shape[axis] for axis in axes)
        rest //= extent
        if is_reduced:
            passes.append(Window(Axis(), Axis(extent, extent), rest, rest, images).packed())
        else:
            images *= extent
    return passes


def _reads_products(builder: ProgramBuilder, op: Operator) -> bool:
    """Whether its mantissas come straight from a multiplication, as in swish."""
    origin, precision = builder.uses.origin(op.source, keeps_exponent), builder.precision
    is_product = origin is not None and origin.matches("MUL", "GELU", "HARD_SWISH")
    return is_product and precision.is_fixed(origin) and (op, 0) not in precision.refitted


def _pooled(builder: ProgramBuilder, op: Operator, source: Value, window: Window) -> Value:
    (down, across), images, channels = window, window.images, window.channels
    kind, encoding = KINDS[op.kind], source.encoding
    fields: dict[str, Argument] = {
        "kind": f"TG_POOL_{kind.upper()}",
        "is_fixed": encoding is not None,
        "images": images,
        "down": axis_fields(down),
        "across": axis_fields(across),
        "channels": channels,
    }
    shape, calls = ShapeStruct("tg_real_pool_t", fields), []
    if encoding and kind in ("sum", "mean"):
        fields["sum_shift"] = (window.taps - 1).bit_length()
        fields |= {"is_rectified": True} if is_rectified(builder.uses, op) else {}
        fields |= {"has_spare_bit": True} if _reads_products(builder, op) else {}
    if isinstance(encoding, fixed.Fixed) and kind == "sum":
        raised = fixed.Fixed(builder.allocate("int32", 1, "output_exponent"))
        calls.append(_RAISE_EXPONENT(shape, encoding.exponent, raised.exponent))
        encoding = raised
    target = builder.allocate(
        source.place.dtype, images * down.positions * across.positions * channels
    )
    switches = [Switch.FIXED_POOL if encoding else Switch.FLOAT_POOL]
    switches += [Switch.SOFT_FLOAT] * builder.precision.is_soft(op)
    kernel = Kernel("tg_real_pool", 150, tuple(switches))
    # It finishes each channel before it reads the next, so it needs no room for a whole pixel.
    lead = (pixelwise_lead(window) - channels) * fixed.WORD_BYTES
    calls.append(kernel(shape, source.place, target))
    role = f"{kind}_pool" if op.has(Trait.POOL) else kind
    builder.step(role, [op], *calls, overlaps=[InPlace(target, source.place, lead)])
    return Value(target, encoding)
