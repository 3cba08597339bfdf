"""Rewrites operators and forms that TFLite Micro lacks in terms of those that it has."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from tflm_gen.ir.graph import Operator, Shape
from tflm_gen.ir.operators.movement import slice_index
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule

_CLAMPS = {"RELU_0_TO_1": (0.0, 1.0), "RELU_N1_TO_1": (-1.0, 1.0)}
_ROOTS = {0.5: "SQRT", -0.5: "RSQRT"}
_PRODUCTS = range(1, 9)
_SLICE_RANK = 4


@rule(note="Narrowed int64 axes and shapes to int32.")
def narrow_indices(b: Rewriter, op: Operator) -> Replacement:
    """Narrows the int64 constants of PyTorch's and ONNX's converters: most kernels take int32."""
    narrow = {
        t: t.data.clip(-(2**31), 2**31 - 1)
        for operand, t in op.typed_inputs()
        if operand.type in ("const", "index") and t.dtype == "int64" and t.data is not None
    }
    if not narrow:
        return None
    b.clone(op, *(tensor and narrow.get(tensor, tensor) for tensor in op.inputs))
    return b.operators[-1].outputs


@rule("STRIDED_SLICE", note="Restated slices with a plain bound for each of at most four axes.")
def spell_out_slice(b: Rewriter, op: Operator) -> Replacement:
    """Restates a slice for TFLite Micro, which has no ellipsis, new axis or fifth axis."""
    rank = len(op.input().shape)
    is_fancy = op.options["ellipsis_mask"] or op.options["new_axis_mask"]
    is_plain = not is_fancy and op.input("begin").size == rank
    shape, taken = _merged_axes(op.input().shape, _taken(op))
    if is_plain and not len(shape) <= _SLICE_RANK < rank:
        return None
    bounds = [[getattr(each, key) for each in taken] for key in ("start", "stop", "step")]
    to_the_start = sum(1 << axis for axis, each in enumerate(taken) if each.stop < 0)
    plain = b.add("STRIDED_SLICE", b.reshape(op.source, shape), *bounds, end_mask=to_the_start)
    return b.reshape(plain, op.output.shape)


def _taken(op: Operator) -> list[range]:
    """The positions that a slice takes from each axis."""
    shape, index = op.input().shape, [entry for entry in slice_index(op) if entry is not None]
    index[index.index(...) : index.index(...) + 1] = [slice(None)] * (len(shape) + 1 - len(index))
    return [
        range(extent)[entry if isinstance(entry, slice) else slice(entry, entry + 1 or None)]
        for extent, entry in zip(shape, index, strict=True)
    ]


def _merged_axes(shape: Shape, taken: list[range]) -> tuple[Shape, list[range]]:
    """An axis that is taken whole joins the one before it, unless that is taken in strides."""
    extents: list[int] = []
    merged: list[range] = []
    for extent, positions in zip(shape, taken, strict=True):
        if merged and positions == range(extent) and (merged[-1].step == 1 or extent == 1):
            extents[-1] *= extent
            merged[-1] = range(merged[-1].start * extent, merged[-1].stop * extent, merged[-1].step)
        else:
            extents.append(extent)
            merged.append(positions)
    return tuple(extents), merged


@rule("TILE", note="Rewrote TILE as BROADCAST_TO.")
def tile_as_broadcast(b: Rewriter, op: Operator) -> Replacement:
    """Turns a TILE into one broadcast for each axis, since a broadcast may have only five."""
    x, shape = op.source, list(op.source.shape)
    for axis, count in enumerate(op.constant("counts").tolist()):
        if count > 1:
            outer, inner = math.prod(shape[:axis]), math.prod(shape[axis:])
            x = b.add("BROADCAST_TO", b.reshape(x, (outer, 1, inner)), (outer, count, inner))
            shape[axis] *= count
    return b.reshape(x, shape)


@rule("SELECT", note="Rewrote SELECT as SELECT_V2.")
def select_with_broadcast(b: Rewriter, op: Operator) -> Replacement:
    """Aligns the condition: SELECT matches it with the first axis, and SELECT_V2 with the last."""
    condition = op.input()
    missing = len(op.output.shape) - len(condition.shape)
    return b.add(
        "SELECT_V2", b.reshape(condition, condition.shape + (1,) * missing), *op.inputs[1:]
    )


@rule("POW", note="Rewrote POW with a fixed exponent as products or a square root.")
def power_as_products(b: Rewriter, op: Operator) -> Replacement:
    base, exponent = op.input(), op.input(1)
    if exponent.data is None or base.dtype != "float32" or base.shape != op.output.shape:
        return None
    power, *others = np.unique(exponent.data).tolist()
    if others or power not in (*_ROOTS, *_PRODUCTS):
        return None
    if power in _ROOTS:
        return b.add(_ROOTS[power], base)
    return reduce(lambda lower, _: b.add("MUL", lower, base), range(int(power) - 1), base)


@rule(*_CLAMPS, note="Rewrote clipping as MAXIMUM and MINIMUM.")
def clamp_as_bounds(b: Rewriter, op: Operator) -> Replacement:
    if op.output.dtype != "float32":
        return None
    low, high = _CLAMPS[op.kind]
    return b.add("MINIMUM", b.add("MAXIMUM", op.source, low), high)


@rule("REDUCE_ANY", note="Rewrote REDUCE_ANY as REDUCE_ALL.")
def any_as_not_all(b: Rewriter, op: Operator) -> Replacement:
    none = b.add("REDUCE_ALL", b.add("LOGICAL_NOT", op.source), op.input("axes"), **op.options)
    return b.add("LOGICAL_NOT", none)


@rule("SPLIT_V", note="Dropped the empty part of a split.")
def drop_empty_parts(b: Rewriter, op: Operator) -> Replacement:
    """Drops the empty part that a GRU with `reset_after=False` splits off."""
    sizes, kept = op.optional_input("sizes"), [n for n, part in enumerate(op.outputs) if part.size]
    if not (sizes and sizes.data is not None and 0 < len(kept) < len(op.outputs) == sizes.size):
        return None
    split = replace(op, outputs=[op.outputs[index] for index in kept])
    b.clone(split, sizes=sizes.data.ravel()[kept], num_splits=len(kept))
    parts = dict(zip(kept, b.operators[-1].outputs, strict=True))
    return [parts.get(index, output) for index, output in enumerate(op.outputs)]
