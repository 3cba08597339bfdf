"""int8 bilinear resizing, with TFLite's positions of ten fraction bits."""

import numpy as np

from tflm_gen.backends.compiled.program import Kernel, ShapeStruct, table
from tflm_gen.backends.compiled.program_builder import ProgramBuilder
from tflm_gen.ir.graph import Array, Operator

_BILINEAR = Kernel("tg_bilinear")
_ONE = 1024


def lower_bilinear(builder: ProgramBuilder, op: Operator) -> None:
    batches, height, width, channels = op.input().shape
    rows = _neighbours(op, 1, width * channels)
    starts = np.arange(batches)[:, None, None] * height * width * channels * np.array([1, 1, 0])
    rows, columns = (rows + starts).reshape(-1, 3), _neighbours(op, 2, channels)
    sizes = {"rows": len(rows), "columns": len(columns), "channels": channels}
    about = "Two byte offsets, and the second one's share of 1024."
    call = _BILINEAR(
        ShapeStruct("tg_bilinear_shape_t", sizes),
        table("rows", rows.astype(np.int32), about),
        table("columns", columns.astype(np.int32), about),
        builder.read(op.input()),
        builder.write(op.output),
    )
    builder.step("resize_bilinear", [op], call)


def _neighbours(op: Operator, axis: int, pitch: int) -> Array:
    """For each output along an axis, the offsets of its two inputs and the second's weight."""
    old, new = op.input().shape[axis], op.output.shape[axis]
    corners = int(op.options["align_corners"] and new > 1)
    step = (_ONE * (old - corners) + (new - corners) // 2) // (new - corners)
    positions = np.arange(new) * step + op.options["half_pixel_centers"] * (step // 2 - _ONE // 2)
    near, far = (at.clip(0, old - 1) for at in (positions // _ONE, -(-positions // _ONE)))
    return np.stack([near * pitch, far * pitch, positions - near * _ONE], axis=1)
