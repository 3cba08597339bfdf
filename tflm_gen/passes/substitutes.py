"""Rewrites operators and forms that TFLite Micro lacks in terms of those that it has."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tflm_gen.ir.evaluate import DEFINITIONS, operands
from tflm_gen.ir.graph import Graph, Operator, Shape, constant, integers
from tflm_gen.ir.operators.movement import slice_index
from tflm_gen.ir.rewriter import Replacement, Rewriter, copy, like, make, reshape, rule

_CLAMPS = {"RELU_0_TO_1": (0, 1), "RELU_N1_TO_1": (-1, 1)}
_ROOTS = {0.5: "SQRT", -0.5: "RSQRT"}
_PRODUCTS = range(1, 9)
_SLICE_RANK = 4


@rule("Narrowed int64 axes and shapes to int32.", *DEFINITIONS)
def narrow_indices(_: Rewriter, op: Operator) -> Replacement:
    """Converters from PyTorch and ONNX leave them wide, and most kernels take only int32."""
    wide = {t for letter, t in operands(op) if letter in "ci" and t.dtype == "int64"}
    narrow = {
        t: integers(t.name, t.data.clip(-(2**31), 2**31 - 1)) for t in wide if t.data is not None
    }
    inputs = [tensor and narrow.get(tensor, tensor) for tensor in op.inputs]
    return [replace(op, inputs=inputs)] if narrow else None


@rule("Restated slices with a plain bound for each of at most four axes.", "STRIDED_SLICE")
def spell_out_slice(_: Rewriter, op: Operator) -> Replacement:
    """TFLite Micro knows no ellipsis, no new axis and no fifth axis."""
    rank = len(op.input().shape)
    is_fancy = op.options["ellipsis_mask"] or op.options["new_axis_mask"]
    is_plain = not is_fancy and op.input(1).size == rank
    shape, taken = _merged_axes(op.input().shape, _taken(op))
    if is_plain and not len(shape) <= _SLICE_RANK < rank:
        return None
    bounds = [integers(key, [getattr(r, key) for r in taken]) for key in ("start", "stop", "step")]
    to_the_start = sum(1 << axis for axis, each in enumerate(taken) if each.stop < 0)
    source, result = like(op.input(), shape), like(op.output, tuple(map(len, taken)))
    plain = make("STRIDED_SLICE", [source, *bounds], result, end_mask=to_the_start)
    return [reshape(op.input(), source), plain, reshape(result, op.output)]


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


@rule("Rewrote TILE as BROADCAST_TO.", "TILE")
def tile_as_broadcast(_: Rewriter, op: Operator) -> Replacement:
    """An axis at a time, since a broadcast may have only five."""
    steps, source = [], op.input()
    shape = list(source.shape)
    for axis, count in enumerate(op.constant(1).tolist()):
        if count > 1:
            outer, inner = math.prod(shape[:axis]), math.prod(shape[axis:])
            single, copies = (like(op.output, (outer, n, inner)) for n in (1, count))
            steps.append(reshape(source, single))
            steps.append(make("BROADCAST_TO", [single, integers("shape", copies.shape)], copies))
            source, shape[axis] = copies, shape[axis] * count
    return [*steps, reshape(source, op.output)]


@rule("Rewrote SELECT as SELECT_V2.", "SELECT")
def select_with_broadcast(_: Rewriter, op: Operator) -> Replacement:
    """A short condition of SELECT is for the first axis, and one of SELECT_V2 for the last."""
    condition = op.input()
    missing = len(op.output.shape) - len(condition.shape)
    aligned = like(condition, condition.shape + (1,) * missing)
    return [reshape(condition, aligned), make("SELECT_V2", [aligned, *op.inputs[1:]], op.output)]


@rule("Rewrote POW with a fixed exponent as products or a square root.", "POW")
def power_as_products(_: Rewriter, op: Operator) -> Replacement:
    base, exponent = op.input(), op.input(1)
    if exponent.data is None or base.dtype != "float32" or base.shape != op.output.shape:
        return None
    power, *others = np.unique(exponent.data).tolist()
    if others or power not in (*_ROOTS, *_PRODUCTS):
        return None
    if power in _ROOTS:
        return [make(_ROOTS[power], [base], op.output)]
    powers = [base, *(like(base) for _ in range(int(power) - 1))]
    products = [make("MUL", [lower, base], higher) for lower, higher in pairwise(powers)]
    return [*products, copy(powers[-1], op.output)]


@rule("Rewrote clipping as MAXIMUM and MINIMUM.", *_CLAMPS)
def clamp_as_bounds(_: Rewriter, op: Operator) -> Replacement:
    if op.output.dtype != "float32":
        return None
    low, high = (constant("bound", np.array(bound, np.float32)) for bound in _CLAMPS[op.kind])
    raised = like(op.output)
    return [make("MAXIMUM", [op.input(), low], raised), make("MINIMUM", [raised, high], op.output)]


@rule("Rewrote REDUCE_ANY as REDUCE_ALL.", "REDUCE_ANY")
def any_as_not_all(_: Rewriter, op: Operator) -> Replacement:
    negated, none = like(op.input()), like(op.output)
    return [
        make("LOGICAL_NOT", [op.input()], negated),
        make("REDUCE_ALL", [negated, op.input(1)], none, **op.options),
        make("LOGICAL_NOT", [none], op.output),
    ]


def drop_empty_parts(graph: Graph) -> list[str]:
    """A GRU with `reset_after=False` splits off a part of no size. Runs before the verifier."""
    changed = False
    for op in graph.all_operators():
        sizes = op.optional_input(1) if op.kind == "SPLIT_V" else None
        kept = [index for index, part in enumerate(op.outputs) if part.size]
        if sizes and sizes.data is not None and 0 < len(kept) < len(op.outputs) == sizes.size:
            op.inputs[1] = integers("sizes", sizes.data.ravel()[kept])
            op.outputs = [op.outputs[index] for index in kept]
            op.options["num_splits"] = len(kept)
            changed = True
    return ["Dropped the empty part of a split."] * changed
