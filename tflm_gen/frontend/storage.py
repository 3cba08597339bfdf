"""The ways in which a file stores a constant: plain, packed into nibbles, or sparse."""

import math
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflm_gen.ir import limits
from tflm_gen.ir.graph import Array, Shape


def decode_constant(stored: Array, dtype: str, shape: Shape, sparsity: Any) -> Array:
    """The dense value of a buffer's bytes. Raises ValueError or IndexError if they do not fit."""
    if dtype == "int4":
        signed = stored.view(np.int8)
        values = np.stack([signed << 4 >> 4, signed >> 4], axis=-1).ravel()[: math.prod(shape)]
    elif dtype == "bool":
        values = stored != 0
    else:
        values = stored.view(dtype)
    return _densify(values, shape, sparsity) if sparsity else values.reshape(shape)


def _densify(values: Array, shape: Shape, sparsity: Any) -> Array:
    """Walk the storage levels, each dense or compressed by rows, to every value's coordinates."""
    levels = sparsity.DimMetadataLength()
    if not 0 < levels == sparsity.TraversalOrderLength() <= 2 * limits.RANK:
        raise ValueError("the levels of a sparse tensor do not match")
    order = sparsity.TraversalOrderAsNumpy().tolist()
    rows = 1
    coordinates: dict[int, Array] = {}
    extents: dict[int, int] = {}
    for level, axis in enumerate(order):
        metadata = sparsity.DimMetadata(level)
        extents[axis] = metadata.DenseSize()
        counts, indices = _level(metadata, rows, math.prod(shape))
        coordinates = {key: np.repeat(column, counts) for key, column in coordinates.items()}
        coordinates[axis] = indices
        rows = len(indices)
    for block in range(levels - len(shape)):
        axis, inner = sparsity.BlockMap(block), len(shape) + block
        coordinates[axis] = coordinates[axis] * extents[inner] + coordinates[inner]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(coordinates[axis] for axis in range(len(shape)))] = values.reshape(rows)
    return dense


def _level(metadata: Any, rows: int, most: int) -> tuple[Array, Array]:
    """How many entries each row has at this level, and the index of each entry."""
    if metadata.Format() == schema.DimensionType.DENSE:
        extent = metadata.DenseSize()
        if not 0 < rows * extent <= most:
            raise ValueError("a sparse tensor is larger than its shape")
        return np.full(rows, extent), np.tile(np.arange(extent), rows)
    level = schema.DimensionMetadataT.InitFromObj(metadata)
    counts = np.diff(level.arraySegments.values.astype(np.int64))
    indices = np.array(level.arrayIndices.values, np.int64)
    if len(counts) != rows or counts.sum() != len(indices) or len(indices) > most:
        raise ValueError("the segments of a sparse tensor do not match its indices")
    return counts, indices
