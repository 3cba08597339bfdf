"""Fuses chains of int8 ADD, SUB and MUL with a constant for each channel, as in a batch norm.

Where it is exact, each operator becomes a line for each channel: (gain * x + offset) >> shift.
"""

import numpy as np

from tflm_gen.backends.compiled.int8 import elementwise
from tflm_gen.backends.compiled.int8.requantization import activation_limits, quantization
from tflm_gen.backends.compiled.program import (
    Argument,
    Fields,
    InPlace,
    Kernel,
    ParameterStruct,
    ShapeStruct,
    table,
)
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.backends.compiled.vector.elementwise import channel_constants, is_vectorized
from tflm_gen.ir.graph import Array, Operator

_KINDS = ("ADD", "SUB", "MUL")
_LONGEST_CHAIN = 3
"""TG_LONGEST_CHAIN."""
_SAVED, _LINE_BYTES = 7, 8
"""The instructions that a line saves on each value, and its size."""
_FEWEST_FRACTION_BITS = 12
_NUDGES = (0, 1, -1, 2, -2)
_INPUTS = np.arange(-128, 128)


def lower_channelwise(builder: ProgramBuilder, first: Operator) -> bool:
    """Lowers the chain that starts at `first` as one step. False if there is none that pays."""
    chain: list[Operator] = []
    op: Operator | None = first
    while op and len(chain) < _LONGEST_CHAIN and _takes(builder, op, first):
        chain.append(op)
        op = builder.uses.follower(op.output)
    if not chain:
        return False
    channels = first.output.shape[-1]
    pixels = first.output.size // channels
    pays = _SAVED * pixels > _LINE_BYTES * builder.byte_price
    if not builder.weight_layouts.setdefault(first, pays):
        return False
    sizes = {"pixels": pixels, "channels": channels, "links": len(chain)}
    operations = tuple(map(elementwise.operation, chain))
    source, target = builder.read(first.input(0)), builder.write(chain[-1].output)
    call = Kernel("tg_channelwise", 120 + 120 * len(chain))(
        ShapeStruct("tg_channelwise_shape_t", {**sizes, "operations": operations}),
        ParameterStruct("tg_channelwise_t", {"links": tuple(_link(builder, op) for op in chain)}),
        source,
        target,
    )
    role = "channelwise" if chain[1:] else elementwise.OPERATIONS[first.kind]
    builder.step(role, chain, call, overlaps=[InPlace(target, source, exact=True)])
    return True


def _takes(builder: ProgramBuilder, op: Operator, first: Operator) -> bool:
    return (
        op.kind in _KINDS
        and channel_constants(op) is not None
        and op.input(0).size == op.output.size
        and op.output.shape[-1] == first.output.shape[-1] > 1
        and not is_vectorized(builder, op)
    )


def _link(builder: ProgramBuilder, op: Operator) -> Fields:
    """A tg_link_t."""
    steps = Fields(elementwise.parameters(op).fields)
    lines, shift = _lines(op)
    about = "Each channel's gain and offset; if split, then its offset for negative inputs."
    fields: dict[str, Argument] = {
        "lines": None if lines is None else table("lines", lines.astype(np.int32), about),
        "shift": shift,
        "is_split": lines is not None and lines.shape[1] > 2,
    }
    fields["constants"] = builder.read(op.input(1)) if lines is None else None
    return Fields({**fields, "steps": steps})


def _lines(op: Operator) -> tuple[Array | None, int]:
    """Each channel's tg_line_t and their shift, or (None, 0) unless all lines are exact."""
    source, other, output = (quantization(x) for x in (op.input(0), op.input(1), op.output))
    a = _INPUTS - source.zero_point
    b = op.constant(1).reshape(-1, 1).astype(np.int64) - other.zero_point
    wanted = elementwise.evaluate(op, a, b) + output.zero_point
    ratio, constants = source.scale / output.scale, other.scale * b
    gains = ratio * (constants if op.kind == "MUL" else np.ones(b.shape))
    reach = np.abs(a * gains).max() + (op.kind != "MUL") * np.abs(constants).max() / output.scale
    shift = 31 - int(reach + abs(output.zero_point) + 2).bit_length()
    if shift >= _FEWEST_FRACTION_BITS:
        for parts in ([np.full(a.shape, True)], [a >= 0, a < 0]):
            found = _fitted(wanted, np.rint(gains * 2**shift), shift, activation_limits(op), parts)
            if found is not None:
                return found, shift
    return None, 0


def _fitted(
    wanted: Array, gains: Array, shift: int, limits: tuple[int, int], parts: list[Array]
) -> Array | None:
    """Searches near `gains` for lines that give `wanted` exactly. None if a channel has none.

    Each mask in `parts` selects inputs that get an offset of their own.
    """
    lines, is_exact = np.zeros((len(gains), 1 + len(parts)), np.int64), np.zeros(gains.shape, bool)
    for nudge in _NUDGES:
        tried = gains.astype(np.int64) + nudge
        least = (wanted << shift) - tried * _INPUTS
        words, sums = [tried], tried * _INPUTS
        for part in parts:
            # A result that is clamped bounds the offset on one side only.
            is_bound = part & (wanted > limits[0])
            lowest = least.min(axis=1, keepdims=True)
            words.append(np.where(is_bound, least, lowest).max(axis=1, keepdims=True))
            sums += part * words[-1]
        is_right = np.clip(sums.astype(np.int32) >> shift, *limits) == wanted
        fits = (np.abs(np.hstack([sums, tried * _INPUTS, *words])) < 2**31).all(1, keepdims=True)
        is_found = is_right.all(axis=1, keepdims=True) & fits
        lines, is_exact = np.where(is_exact, lines, np.hstack(words)), is_exact | is_found
        if is_exact.all():
            return lines
    return None
