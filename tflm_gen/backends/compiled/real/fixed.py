"""Block floating point: 32-bit mantissas that share one exponent, found at run time."""

from dataclasses import dataclass, field, replace

import numpy as np

from tflm_gen.backends.compiled.precision.formats import is_rectified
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
    table,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder, Value
from tflm_gen.backends.compiled.real.functions import is_gate
from tflm_gen.backends.compiled.real.scaling import constant_exponent, finite
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Operator, Tensor
from tflm_gen.ir.window import Axis, Window

WORD_BYTES = 4
TO_FLOAT = "Turns fixed point into floats"
TO_FIXED = "Turns floats into fixed point"
_FROM_FLOAT = Kernel("tg_fixed_from_float", 400, (Switch.FIXED_POINT,))
_SATURATE = Kernel("tg_fixed_from_float_saturated", 100, (Switch.FIXED_POINT,))
_HIGHER = Kernel("tg_fixed_higher_exponent", 15, (Switch.FIXED_POINT,))
_ALIGN = Kernel("tg_fixed_align", 40)
_TIGHTEN = Kernel("tg_fixed_tighten", 150, (Switch.FIXED_POINT,))
_TIGHTEN_INLINE = Kernel("tg_fixed_tighten_inline", 300, (Switch.FIXED_POINT,))
_LOGITS_TO_FLOAT = Kernel("tg_fixed_logits_to_float", 200, (Switch.FIXED_POINT,))
_TO_FLOAT = Kernel("tg_fixed_to_float", 200, (Switch.FIXED_POINT,))


@dataclass(frozen=True)
class Fixed:
    """The encoding of a fixed-point tensor."""

    exponent: Place

    def decode(self, builder: ProgramBuilder, tensor: Tensor, place: Place) -> Place:
        floats = builder.allocate("float32", tensor.size)
        call = self.to_float(place, floats, tensor.size)
        builder.step("to_float", [], call, overlaps=[InPlace(floats, place)], about=TO_FLOAT)
        return floats

    def moved(self, builder: ProgramBuilder, op: Operator) -> "Fixed | None":
        return self if op.has(Trait.REARRANGES) else None

    def to_float(self, mantissas: Place, floats: Place, count: int) -> Call:
        return _TO_FLOAT(count, mantissas, self.exponent, floats)


class Fitted(Fixed):
    """The same, for a tensor that is already fitted for its one reader."""


@dataclass(frozen=True)
class Block:
    """Where a fixed-point tensor is."""

    mantissas: Place
    encoding: Fixed

    @property
    def exponent(self) -> Place:
        return self.encoding.exponent

    @property
    def value(self) -> Value:
        return Value(self.mantissas, self.encoding)


@dataclass(frozen=True)
class Fit:
    """What a reader asks of a tensor that is brought into fixed point for it."""

    window: Window | None = None
    """That of the layer, whose padding it gets."""
    gains: Array = field(default_factory=lambda: np.zeros(1, int))
    lowest_exponent: int | None = None
    keep_zeros: bool = False
    is_rectified: bool = False
    """Whether no value is negative."""
    is_fitted: bool = False
    """Whether the exponent that it has will do, but for `lowest_exponent`."""
    purpose: str = ""
    """The end of the step's comment."""


def padding_fields(window: Window) -> dict[str, int]:
    """A tg_padding_t."""
    rows, columns, channels = window.rows.extent, window.columns.extent, window.channels
    above, below = (n * window.columns.padded_extent * channels for n in window.rows.margins)
    left, right = (n * channels for n in window.columns.margins)
    if not left + right:
        rows, columns = 1, rows * columns
    sizes = {"images": window.images, "rows": rows, "row_size": columns * channels}
    borders = {"above": above, "below": below, "left": left, "right": right}
    return sizes | {name: size for name, size in borders.items() if size}


def new_block(builder: ProgramBuilder, count: int, role: str = "output") -> Block:
    mantissas = builder.allocate("int32", count, role)
    return Block(mantissas, Fixed(builder.allocate("int32", 1, f"{role}_exponent")))


def stored_block(builder: ProgramBuilder, tensor: Tensor) -> Block | None:
    """The tensor's block, if it is in fixed point already."""
    value = builder.value(tensor)
    return Block(value.place, value.encoding) if isinstance(value.encoding, Fixed) else None


def constant_block(*values: Array) -> list[Block]:
    """Constants with one exponent."""
    exponent = constant_exponent(*values)
    encoding = Fixed(table("exponent", np.array([exponent], np.int32)))
    mantissas = [np.trunc(np.ldexp(finite(part), -exponent)).astype(np.int32) for part in values]
    return [
        Block(table("constant", part, "In units of 2^exponent."), encoding) for part in mantissas
    ]


def input_block(builder: ProgramBuilder, op: Operator, index: int) -> Block:
    """An input in fixed point, as it is stored unless it is to be refitted."""
    block = stored_block(builder, op.input(index))
    if block and (op, index) not in builder.precision.refitted:
        return block
    if not block and is_gate(op):
        return _saturated(builder, op.input(index))
    known = index == 0 and is_rectified(builder.uses, op)
    fit = Fit(gains=builder.precision.gains(op, index), is_rectified=known)
    return fitted(builder, op.input(index), fit)


def aligned_values(builder: ProgramBuilder, op: Operator) -> dict[Tensor, Value]:
    """An operator's inputs in fixed point, with one exponent for them all."""
    blocks = {op.input(n): input_block(builder, op, n) for n in range(len(op.inputs))}
    shared = Fixed(builder.allocate("int32", 1, "output_exponent"))
    first, *others = (block.exponent for block in blocks.values())
    calls = [
        _HIGHER(first if n == 0 else shared.exponent, other, shared.exponent)
        for n, other in enumerate(others or [first])
    ]
    values, overlaps = {}, []
    for tensor, block in blocks.items():
        values[tensor] = Value(place := builder.allocate("int32", tensor.size), shared)
        calls.append(_ALIGN(tensor.size, block.mantissas, block.exponent, shared.exponent, place))
        if [each.mantissas.memory for each in blocks.values()].count(block.mantissas.memory) == 1:
            overlaps.append(InPlace(place, block.mantissas))
    builder.step("align", [], *calls, overlaps=overlaps, about="Gives the parts one exponent")
    return values


def _saturated(builder: ProgramBuilder, tensor: Tensor) -> Block:
    source, target = builder.read(tensor), new_block(builder, tensor.size)
    call = _SATURATE(tensor.size, source, target.mantissas, target.exponent)
    about = "Turns floats into fixed point, as far as the next activation tells them apart"
    builder.step("to_fixed", [], call, overlaps=[InPlace(target.mantissas, source)], about=about)
    return target


def fitted(builder: ProgramBuilder, tensor: Tensor, fit: Fit, target: Block | None = None) -> Block:
    """Add the step that gives a tensor the lowest exponent that it can have, and any padding."""
    window = fit.window or _flat(tensor)
    added = window.padded_size - tensor.size
    target = target or new_block(builder, window.padded_size)
    block = stored_block(builder, tensor) if tensor.data is None else constant_block(tensor.data)[0]
    if block and isinstance(block.encoding, Fitted):
        if not added:
            return block
        fit = replace(fit, is_fitted=True)
    floor = floor_struct(fit)
    if block:
        shape, source = tightening_shape(tensor, fit), block.mantissas
        loops = sum(op.kind == "WHILE" for op in builder.graph.all_operators())
        kernel = _TIGHTEN_INLINE if builder.is_in_loop and loops == 1 else _TIGHTEN
        call = kernel(shape, floor, source, block.exponent, target.mantissas, target.exponent)
        about = "Makes room for the bias" if fit.is_fitted else "Fits the exponent to the values"
    else:
        source, about = builder.read(tensor), TO_FIXED
        call = from_float(builder, tensor, fit, floor, target)
    overlap = InPlace(target.mantissas, source, added * WORD_BYTES)
    about += ", and adds the padding" * bool(added) + fit.purpose
    builder.step("rescale" if block else "to_fixed", [], call, overlaps=[overlap], about=about)
    return target


def floor_struct(fit: Fit) -> ParameterStruct | None:
    if fit.lowest_exponent is None:
        return None
    return ParameterStruct("tg_fixed_floor_t", {"lowest_exponent": fit.lowest_exponent}, "floor")


def tightening_shape(tensor: Tensor, fit: Fit) -> ShapeStruct:
    more = {"is_fitted": fit.is_fitted, "is_rectified": fit.is_rectified}
    return _fit_shape(fit.window or _flat(tensor), fit, **{k: True for k in more if more[k]})


def _flat(tensor: Tensor) -> Window:
    return Window(Axis(), Axis(), tensor.size, tensor.size)


def _fit_shape(window: Window, fit: Fit, **more: Argument) -> ShapeStruct:
    padding, bit = Fields(padding_fields(window)), int(not fit.keep_zeros)
    return ShapeStruct("tg_fixed_fit_t", {"padding": padding, "lowest_bit": bit, **more})


def from_float(
    builder: ProgramBuilder, tensor: Tensor, fit: Fit, floor: ParameterStruct | None, target: Block
) -> Call:
    """The first conversion of the model's whole input also looks for NaN, which costs nothing."""
    source, has_nan = builder.read(tensor), None
    is_input = source == builder.input and tensor.size == builder.graph.input.size
    if is_input and not builder.has_nan:
        builder.has_nan = has_nan = builder.allocate("bool", 1, "has_nan")
    unit = "Each channel is stored times 2 to this power."
    gains = table("gains", fit.gains.astype(np.int8), unit) if len(fit.gains) > 1 else None
    shape = _fit_shape(fit.window or _flat(tensor), fit, channels=len(fit.gains))
    return _FROM_FLOAT(shape, floor, gains, source, target.mantissas, target.exponent, has_nan)


def logits_as_floats(builder: ProgramBuilder, block: Block, gains: Array) -> Value:
    floats = builder.allocate("float32", gains.size)
    stored = table("gains", gains.astype(np.int8), "Each logit is stored times 2 to this power.")
    call = _LOGITS_TO_FLOAT(gains.size, stored, block.mantissas, block.exponent, floats)
    builder.step("to_float", [], call, overlaps=[InPlace(floats, block.mantissas)], about=TO_FLOAT)
    return Value(floats)


def note_if_emulated(builder: ProgramBuilder, op: Operator) -> None:
    """Notes for the user that an operator runs in software floating point."""
    if builder.precision.is_soft(op):
        builder.notes.append(
            f"{op.kind} stays in floating point for accuracy, which is slow without an FPU."
        )
