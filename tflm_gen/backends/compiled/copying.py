"""Turns a list of elements to copy into nested loops, or into a table where it has no pattern."""

import numpy as np

from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.program import Call, Fields, Kernel, Place, ShapeStruct, table
from tflm_gen.ir.graph import Array

_COPY = Kernel("tg_copy", 160)
_COPY_LISTED = Kernel("tg_copy_listed", 160)
_DEPTH = 5
"""Nested loops in tg_copy."""
_WIDE_UNITS = (4, 2)

Level = tuple[int, ...]
"""One loop: its count, then its stride in each array."""


def copy_run(source: Place, target: Place, count: int) -> Call:
    """Copy `count` elements in a row. The places do not overlap."""
    return _strided_copy(source, target, [(count, 1, 1)])


def copy_elements(source: Place, sources: Array, target: Place, targets: Array) -> Call:
    """The call that sets `target[targets[i]] = source[sources[i]]` for each i."""
    indices = np.stack([sources.ravel(), targets.ravel()])
    levels = loop_levels(indices)
    if levels is not None and len(levels) <= _DEPTH:
        return _strided_copy(source + int(sources.flat[0]), target + int(targets.flat[0]), levels)
    breaks = np.flatnonzero((np.diff(indices) != 1).any(axis=0)) + 1
    run = int(np.gcd.reduce([*breaks, sources.size]))
    rows, moves = _rows_and_moves(indices[:, ::run].T.astype(np.int32))
    listed = table("moves", np.concatenate([rows, moves]), "Pairs of offsets: from, to.")
    unit = np.dtype(source.dtype).itemsize
    return _COPY_LISTED(listed, len(rows), len(moves), run, unit, source, target)


def _rows_and_moves(pairs: Array) -> tuple[Array, Array]:
    """Factors the index pairs into row offsets plus moves within a row, both as short as can be."""
    lengths = np.flatnonzero(len(pairs) % np.arange(1, len(pairs) + 1) == 0) + 1
    shortest_first = sorted(lengths, key=lambda length: length + len(pairs) // length)
    splits = (pairs.reshape(-1, length, 2) for length in shortest_first)
    rows = next(rows for rows in splits if (rows - rows[:, :1] == rows[0] - rows[0, 0]).all())
    return rows[:, 0], rows[0] - rows[0, 0]


def loop_levels(indices: Array) -> list[Level] | None:
    """The strided loop nest, outermost first, that generates all rows of `indices`, or None."""
    total = indices.shape[1]
    if total == 1:
        return []
    steps = np.diff(indices, axis=1)
    changes = np.flatnonzero((steps != steps[:, :1]).any(axis=0))
    count = int(changes[0]) + 1 if changes.size else total
    if total % count:
        return None
    runs = indices.reshape(len(indices), -1, count)
    if (np.diff(runs, axis=2) != steps[:, :1, None]).any():
        return None
    outer = loop_levels(runs[:, :, 0])
    return None if outer is None else [*outer, (count, *steps[:, 0].tolist())]


def loop_nest(depth: int, *indices: Array) -> list[Level]:
    """A nest of exactly `depth` strided loops that generates these arrays of indices."""
    levels = loop_levels(np.stack([array.ravel() for array in indices]))
    if levels is None or len(levels) > depth:
        raise Unsupported("it skips too many separate axes", "merge axes with a Reshape before it")
    return [(1, *[0] * len(indices))] * (depth - len(levels)) + levels


def loop_fields(levels: list[Level], *strides: str) -> tuple[Fields, ...]:
    """An array of structs: each loop's `count`, and its strides under these names."""
    return tuple(
        Fields({name: n for name, n in zip(("count", *strides), level, strict=True) if n})
        for level in levels
    )


def _strided_copy(source: Place, target: Place, levels: list[Level]) -> Call:
    unit = np.dtype(source.dtype).itemsize
    levels = [(count, a * unit, b * unit) for count, a, b in levels] or [(1, unit, unit)]
    *outer, (count, source_stride, target_stride) = levels
    starts = [p.byte_offset for p in (source, target)]
    moves = [stride * unit for p in (source, target) for _, stride in p.strides]
    edges = [count * unit, *starts, *moves, *(s for level in outer for s in level[1:])]
    wide = next((wide for wide in _WIDE_UNITS if all(edge % wide == 0 for edge in edges)), unit)
    if source_stride == target_stride == unit:
        levels, unit = [*outer, (count * unit // wide, wide, wide)], wide
    return _COPY(copy_shape(unit, levels), source, target)


def copy_shape(unit: int, levels: list[Level]) -> ShapeStruct:
    """A tg_copy_t. The strides are in bytes."""
    loops = loop_fields([(1, 0, 0)] * (_DEPTH - len(levels)) + levels, "from", "to")
    return ShapeStruct("tg_copy_t", {"unit": unit, "loops": loops}, "copy")
