"""Operators that copy values from place to place, and those that make shapes and ranges."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tflm_gen.ir import limits
from tflm_gen.ir.definition import Definition, Trait, require
from tflm_gen.ir.graph import Array, Operator, Shape
from tflm_gen.ir.operators.elementwise import same_shape

MOVER_TRAITS = Trait.MOVES_DATA | Trait.ANY_SCALE


def _mover(
    inputs: str,
    compute: Callable[..., Any],
    traits: Trait = Trait.NONE,
    shapes: Callable[[Operator], list[Shape]] | None = None,
    outputs: str = "T",
) -> Definition:
    """Defines an operator that moves data. By default, `compute` on empty arrays gives shapes."""

    def by_trial(op: Operator) -> list[Shape]:
        hollow = np.dtype([])
        values = [
            tensor.data if operand.type == "const" else np.empty(tensor.shape, hollow)
            for operand, tensor in op.typed_inputs()
        ]
        results = compute(op, *values)
        return [np.shape(each) for each in (results if isinstance(results, list) else [results])]

    return Definition(f"{inputs} -> {outputs}", shapes or by_trial, compute, MOVER_TRAITS | traits)


def _reshape(op: Operator, x: Array, shape: Array | None = None) -> Array:
    if shape is None:  # Old converters kept it in the options.
        shape = np.array(op.options["new_shape"], int)
    require(shape.ndim == 1 and shape.min(initial=0) >= -1, "the new shape is absurd")
    return x.reshape(shape.tolist())


def _squeeze(op: Operator, x: Array) -> Array:
    return x.squeeze(op.options.get("squeeze_dims") or None)


def _transpose(_: Operator, x: Array, order: Array) -> Array:
    require(order.dtype == np.int32 and order.ndim == 1, "its order is not an int32 vector")
    return x.transpose(order)


def _reverse(_: Operator, x: Array, axes: Array) -> Array:
    require(axes.ndim == 1 and axes.size, "it names no axis")
    return np.flip(x, axes.tolist())


def _slice(_: Operator, x: Array, begin: Array, size: Array) -> Array:
    ends = np.where(size == -1, x.shape, begin.astype(np.int64) + size)
    require(begin.shape == size.shape == (x.ndim,), "there must be a start and a size an axis")
    require(np.all((begin >= 0) & (begin <= ends) & (ends <= x.shape)), "it passes the edge")
    return np.asarray(x[tuple(map(slice, begin.tolist(), ends.tolist()))])


def slice_index(op: Operator) -> tuple[Any, ...]:
    """What a STRIDED_SLICE takes, as a NumPy index."""

    def entry(position: int, begin: int, end: int, stride: int) -> Any:
        def masked(name: str) -> bool:
            return bool(op.options.get(f"{name}_mask", 0) >> position & 1)

        require(stride, "a stride is zero")
        if masked("ellipsis"):
            return ...
        if masked("new_axis"):
            return None
        if masked("shrink_axis"):
            require(stride > 0, "a single index has a negative stride")
            return 0 if masked("begin") else begin
        return slice(None if masked("begin") else begin, None if masked("end") else end, stride)

    masks = [op.options.get(f"{name}_mask", 0) for name in ("ellipsis", "new_axis", "shrink_axis")]
    require(not op.options.get("offset"), "its ends are given as offsets")
    count = op.input("begin").size
    require(count <= limits.RANK and not any(m >> count for m in masks), "it names too many axes")
    bounds = zip(*(op.constant(name).tolist() for name in ("begin", "end", "strides")), strict=True)
    index = tuple(entry(position, *bound) for position, bound in enumerate(bounds))
    if ... not in index:
        return (*index, ...)
    # LiteRT misreads these two, which converters do not write.
    named = sum(entry is not None for entry in index)
    require(named <= len(op.input().shape), "its ellipsis stands for no axis")
    require(not masks[0] & (masks[1] | masks[2]), "its ellipsis is a single axis too")
    return index


def _split(op: Operator, axis: Array, x: Array) -> list[Array]:
    require(op.options["num_splits"] == len(op.outputs), "the count of parts is wrong")
    return np.split(x, len(op.outputs), axis.item())


def _split_by_sizes(op: Operator, x: Array, sizes: Array, axis: Array) -> list[Array]:
    require(op.options["num_splits"] == len(op.outputs) == sizes.size, "the count is wrong")
    extent = x.shape[axis.item()]
    sizes = np.where(sizes == -1, extent - sizes.sum() - 1, sizes)
    require(sizes.sum() == extent and sizes.min() >= 0, "the parts do not add up")
    return np.split(x, np.cumsum(sizes)[:-1], axis.item())


def _pack(op: Operator, *values: Array) -> Array:
    require(op.options["values_count"] == len(values), "the count of parts is wrong")
    return np.stack(values, op.options.get("axis", 0))


def _unpack(op: Operator, x: Array) -> list[Array]:
    parts = np.moveaxis(x, op.options.get("axis", 0), 0)
    require(op.options["num"] == len(op.outputs) == len(parts), "the count of parts is wrong")
    return [parts[index, ...] for index in range(len(parts))]


def _space_to_depth(op: Operator, x: Array) -> Array:
    block, (batch, height, width, _) = op.options["block_size"], x.shape
    blocks = x.reshape(batch, height // block, block, width // block, block, x.shape[3])
    return blocks.swapaxes(2, 3).reshape(batch, height // block, width // block, -1)


def _depth_to_space(op: Operator, x: Array) -> Array:
    block, (batch, height, width, _) = op.options["block_size"], x.shape
    blocks = x.reshape(batch, height, width, block, block, -1)
    return blocks.swapaxes(2, 3).reshape(batch, height * block, width * block, -1)


def _margins(op: Operator, axes: int) -> list[list[int]]:
    margins = op.constant("paddings")
    require(margins.shape == (axes, 2) and margins.min() >= 0, "the margins do not fit")
    return list(margins.tolist())


def _padded_shape(op: Operator) -> list[Shape]:
    shape, filler = op.input().shape, op.optional_input(2)
    require(filler is None or filler.size == 1, "there must be one value to pad with")
    margins = _margins(op, len(shape))
    return [tuple(extent + sum(pair) for extent, pair in zip(shape, margins, strict=True))]


def _mirrored_shape(op: Operator) -> list[Shape]:
    shapes = _padded_shape(op)
    room = np.array(op.input().shape) - (op.options["mode"] == "REFLECT")
    require(np.all(room >= op.constant("paddings").T), "the margins are wider than the input")
    return shapes


def _pad(op: Operator, x: Array, margins: Array, filler: Array | None = None) -> Array:
    value = op.output.affine()[1] if filler is None else filler
    return np.pad(x, margins, constant_values=value.item())


def _mirror_pad(op: Operator, x: Array, margins: Array) -> Array:
    return np.pad(x, margins, "reflect" if op.options["mode"] == "REFLECT" else "symmetric")


def _tiled_shape(op: Operator) -> list[Shape]:
    require(op.input("counts").shape == (len(op.input().shape),), "there must be a count an axis")
    return [
        tuple(map(math.prod, zip(op.input().shape, op.constant("counts").tolist(), strict=True)))
    ]


def _blocks(op: Operator) -> tuple[list[int], list[list[int]]]:
    axes = len(op.input().shape) - 2
    require(op.input("blocks").shape == (axes,) and axes in (1, 2), "the blocks do not fit")
    require(op.constant("blocks").min() > 0, "a block is empty")
    return op.constant("blocks").tolist(), _margins(op, axes)


def _space_to_batch_shape(op: Operator) -> list[Shape]:
    (batch, *space, depth), (blocks, margins) = op.input().shape, _blocks(op)
    padded = np.add(space, np.sum(margins, 1))
    require(not np.any(padded % blocks), "the blocks do not divide the input")
    return [(batch * math.prod(blocks), *(padded // blocks).tolist(), depth)]


def _batch_to_space_shape(op: Operator) -> list[Shape]:
    (batch, *space, depth), (blocks, crops) = op.input().shape, _blocks(op)
    require(batch % math.prod(blocks) == 0, "the blocks do not divide the batch")
    cropped = np.multiply(space, blocks) - np.sum(crops, 1)
    return [(batch // math.prod(blocks), *cropped.tolist(), depth)]


def _block_phases(blocks: Array) -> list[tuple[slice, ...]]:
    return [
        (slice(None), *(slice(start, None, step) for start, step in zip(at, blocks, strict=True)))
        for at in np.ndindex(*blocks)
    ]


def _space_to_batch(op: Operator, x: Array, blocks: Array, margins: Array) -> Array:
    padded = _pad(op, x, np.pad(margins, ((1, 1), (0, 0))))
    return np.concatenate([padded[phase] for phase in _block_phases(blocks)])


def _batch_to_space(op: Operator, x: Array, blocks: Array, crops: Array) -> Array:
    space = np.empty((op.output.shape[0], *(x.shape[1:-1] * blocks), x.shape[-1]), x.dtype)
    for phase, part in zip(_block_phases(blocks), np.split(x, blocks.prod()), strict=True):
        space[phase] = part
    return space[(slice(None), *map(slice, crops[:, 0], space.shape[1:-1] - crops[:, 1]))]


def _gathered_shape(op: Operator) -> list[Shape]:
    shape, indices = op.input().shape, op.input("indices")
    axis = normalize_axis_index(op.options.get("axis", 0), len(shape))
    require(not op.options.get("batch_dims"), "batch_dims is not supported")
    _check_indices(indices.data, shape[axis])
    return [(*shape[:axis], *indices.shape, *shape[axis + 1 :])]


def _gathered_nd_shape(op: Operator) -> list[Shape]:
    shape, (*outer, depth) = op.input().shape, op.input("indices").shape
    require(depth <= len(shape), "the indices name too many axes")
    _check_indices(op.input("indices").data, shape[:depth])
    return [(*outer, *shape[depth:])]


def _looked_up_shape(op: Operator) -> list[Shape]:
    (count,), (rows, *row) = op.input("indices").shape, op.source.shape
    _check_indices(op.input("indices").data, rows)
    return [(count, *row)]


def _check_indices(indices: Array | None, ends: int | Shape) -> None:
    require(indices is None or np.all((indices >= 0) & (indices < ends)), "an index is too large")


def _updated_shape(op: Operator) -> list[Shape]:
    whole, part = op.source.shape, op.input("update").shape
    require(op.input("start").shape == (len(whole),) == (len(part),), "the ranks differ")
    require(np.all(np.less_equal(part, whole)), "the update is larger than the whole")
    return same_shape(op)


def _update_slice(_: Operator, whole: Array, part: Array, start: Array) -> Array:
    start = np.clip(start, 0, np.subtract(whole.shape, part.shape))
    result = whole.copy()
    result[tuple(map(slice, start, start + part.shape))] = part
    return result


def _common_shape(_: Operator, *shapes: Array) -> Array:
    return np.array(np.broadcast_shapes(*map(tuple, shapes)), int)


def _range_shape(op: Operator) -> list[Shape]:
    require(all(tensor and tensor.data is not None for tensor in op.inputs), "it is not constant")
    start, end, step = (op.constant(index).item() for index in range(3))
    return [(math.ceil((end - start) / step),)]


_RESHAPE = Trait.RESHAPE | Trait.KEEPS_ORDER | Trait.REARRANGES
_SLICE = Trait.KEEPS_ORDER | Trait.REARRANGES
_PAD = Trait.PADS | Trait.KEEPS_ORDER
_BLOCKED = "input blocks:const paddings:const"

# fmt: off
OPERATORS = {
    "RESHAPE": _mover("input shape:const?", _reshape, _RESHAPE),
    "EXPAND_DIMS": _mover("input axis:const", lambda _, x, at: np.expand_dims(x, at.item()),
        _RESHAPE),
    "SQUEEZE": _mover("input", _squeeze, _RESHAPE),
    "DENSIFY": _mover("input", lambda _, x: x),
    "TRANSPOSE": _mover("input order:const", _transpose, Trait.REARRANGES),
    "REVERSE_V2": _mover("input axes:const", _reverse, Trait.REARRANGES),
    "SLICE": _mover("input begin:const size:const", _slice, _SLICE),
    "STRIDED_SLICE": _mover("input begin:const end:const strides:const",
        lambda op, x, *_: x[slice_index(op)], Trait.REARRANGES),
    "SPLIT": _mover("axis:const input", _split, Trait.REARRANGES, outputs="T T*"),
    "SPLIT_V": _mover("input sizes:const axis:const", _split_by_sizes, Trait.REARRANGES,
        outputs="T T*"),
    "CONCATENATION": _mover("input more*", lambda op, *x: np.concatenate(x, op.options["axis"]),
        Trait.KEEPS_ORDER),
    "PACK": _mover("input more*", _pack, Trait.KEEPS_ORDER),
    "UNPACK": _mover("input", _unpack, Trait.KEEPS_ORDER, outputs="T T*"),
    "BROADCAST_TO": _mover("input shape:const", lambda _, x, shape: np.broadcast_to(x, shape),
        Trait.KEEPS_ORDER),
    "FILL": _mover("shape:const input", lambda _, shape, x: np.broadcast_to(x.reshape(()), shape)),
    "SPACE_TO_DEPTH": _mover("input", _space_to_depth),
    "DEPTH_TO_SPACE": _mover("input", _depth_to_space),
    "PAD": _mover("input paddings:const", _pad, _PAD | Trait.REARRANGES, _padded_shape),
    "PADV2": _mover("input paddings:const filler", _pad, _PAD, _padded_shape),
    "MIRROR_PAD": _mover("input paddings:const", _mirror_pad, _PAD, _mirrored_shape),
    "TILE": _mover("input counts:const", lambda _, x, counts: np.tile(x, counts),
        Trait.KEEPS_ORDER, _tiled_shape),
    "SPACE_TO_BATCH_ND": _mover(_BLOCKED, _space_to_batch, shapes=_space_to_batch_shape),
    "BATCH_TO_SPACE_ND": _mover(_BLOCKED, _batch_to_space, shapes=_batch_to_space_shape),
    "GATHER": _mover("input indices:index", lambda op, x, at: x.take(at, op.options.get("axis", 0)),
        shapes=_gathered_shape),
    "GATHER_ND": _mover("input indices:index", lambda _, x, at: x[tuple(np.moveaxis(at, -1, 0))],
        shapes=_gathered_nd_shape),
    "EMBEDDING_LOOKUP": _mover("indices:index input", lambda _, at, x: x[at], Trait.HYBRID,
        _looked_up_shape),
    "DYNAMIC_UPDATE_SLICE": _mover("input update start:index", _update_slice,
        shapes=_updated_shape),
    "SHAPE": Definition("input -> index", lambda op: [(len(op.source.shape),)],
        lambda _, x: np.array(x.shape), Trait.READS_ONLY_SHAPE),
    "RANK": Definition("input -> index", lambda _: [()], lambda _, x: x.ndim,
        Trait.READS_ONLY_SHAPE),
    "BROADCAST_ARGS": Definition("shape:const other:const -> index",
        lambda op: [_common_shape(op, op.constant(0), op.constant(1)).shape], _common_shape),
    "RANGE": Definition("start end step -> T", _range_shape,
        lambda op, start, _, step: start + np.arange(op.output.size) * step),
}
# fmt: on
