"""What ESP-NN's int8 kernels ask of the arena and the stack.

It follows the path that each kernel takes for a shape, and holds for the pinned version only.
"""

from tflm_gen.backends.memory import align
from tflm_gen.backends.tflm.window import Window
from tflm_gen.ir.graph import Operator
from tflm_gen.pipeline.chips import Chip

VECTOR = 16
"""Bytes in a SIMD register."""
S3_WHOLE_INPUT = 40 * 1024
_S3_WHOLE_WIDENED_INPUT = 48 * 1024
_P4_WHOLE_INPUT = 32 * 1024
"""Bytes beyond which a kernel works in strips."""


def scratch_bytes(op: Operator, chip: Chip) -> int:
    """It is requested for a dilated convolution too, although ESP-NN does not run those."""
    match chip.name, op.kind, op.input().dtype:
        case "esp32s3", "CONV_2D", "int8":
            return _s3_convolution(Window.of(op)) + 64
        case "esp32s3", "DEPTHWISE_CONV_2D", "int8":
            return _s3_depthwise(Window.of(op))
        case "esp32p4", "CONV_2D", "int8":
            return _p4_convolution(Window.of(op)) + 32
    return 0


def stack_bytes(op: Operator, chip: Chip) -> int:
    """Of the arrays that the S3's kernels put on the stack, whose length follows the layer's."""
    if chip.name != "esp32s3" or not op.outputs or op.output.dtype != "int8":
        return 0
    if op.kind == "FULLY_CONNECTED":
        return 4 * op.output.shape[-1]
    if op.kind == "DEPTHWISE_CONV_2D" and op.output.shape[3] % VECTOR == 8:
        return 3 * 4 * align(op.output.shape[3], VECTOR)
    return 0


def s3_widens_in_strips(w: Window) -> bool:
    return _widened_bytes(w) > _S3_WHOLE_WIDENED_INPUT


def p4_reads_in_place(w: Window) -> bool:
    return not w.is_padded_before and w.row_bytes >= VECTOR


def s3_gathers_windows(w: Window) -> bool:
    return w.row_bytes < VECTOR <= w.filter_bytes


def _pointwise(w: Window) -> int:
    channels = align(w.channels, 8)
    copied_input = w.pixels * channels if w.channels % 8 else 0
    transposed = 16 * channels if w.pixels >= 8 else 0
    return copied_input + transposed + channels * w.output_channels


def _aligned_filters(w: Window) -> int:
    return w.taps * align(w.channels, VECTOR) * w.output_channels


def _s3_convolution(w: Window) -> int:
    if w.is_pointwise:
        return _pointwise(w)
    sums = 4 * w.output_channels
    if s3_gathers_windows(w):
        return sums + (w.output_channels + 1) * align(w.filter_bytes, VECTOR) + 2 * VECTOR
    aligned_rows = align(w.row_bytes, VECTOR) * w.y.taps * w.output_channels
    pixels = w.is_padded_before * w.padded_pixels + w.has_overhang * w.overhung_pixels
    return sums + _aligned_filters(w) + aligned_rows + pixels * w.channels


def _p4_convolution(w: Window) -> int:
    sums = 4 * w.output_channels
    if w.is_pointwise:
        return sums + VECTOR * (w.output_channels + 2) if w.channels < VECTOR else _pointwise(w)
    if p4_reads_in_place(w):
        return sums + _aligned_filters(w)
    if w.filter_bytes >= VECTOR:
        return sums + w.filter_bytes
    # What is left has fewer channels than a vector holds, and is widened to one.
    fixed = sums + _aligned_filters(w)
    if not w.is_padded_before:
        return fixed + w.pixels * VECTOR
    if sums + w.padded_pixels * w.channels <= _P4_WHOLE_INPUT:
        return fixed + w.padded_pixels * w.channels
    row = (w.x.extent + 2 * w.x.before) * VECTOR
    spare_rows = max(0, (_P4_WHOLE_INPUT - fixed) // row - w.y.taps)
    steps = min(spare_rows // w.y.stride, w.y.positions - 1)
    return fixed + (steps * w.y.stride + w.y.taps + 2 * w.y.before) * row


def _widened_bytes(w: Window) -> int:
    """The filter and the input, in 16 bits."""
    return 2 * (w.taps * w.output_channels + w.pixels * w.channels)


def _s3_depthwise(w: Window) -> int:
    multiplier = w.output_channels // w.channels
    if multiplier > 1 or w.channels <= 3:
        return 32 + (0 if multiplier % 4 else _widened_bytes(w))
    if w.channels % 8:
        channels = align(w.channels, 8)
        copies = 2 * (w.taps + w.pixels) * channels + align(w.output_pixels * channels, VECTOR)
        return copies + 3 * 4 * channels + 16
    if w.is_3_by_3 and w.channels > 8:
        return _s3_depthwise_3_by_3(w)
    if w.is_3_by_3 or not s3_widens_in_strips(w):
        return _widened_bytes(w) + 32
    return 2 * (w.taps + w.x.extent * w.y.taps) * w.channels + 32


def _s3_depthwise_3_by_3(w: Window) -> int:
    if w.channels % VECTOR:
        height, width = (axis.extent + 2 * axis.before + axis.overhang for axis in (w.y, w.x))
        return (w.taps + height * width + w.output_pixels) * align(w.channels, VECTOR) + 64
    height, width = (
        axis.extent + (2 * axis.before if w.is_padded_before else axis.overhang)
        for axis in (w.y, w.x)
    )
    if height * width == w.pixels:
        height = 0
    elif height * width * w.channels > S3_WHOLE_INPUT:
        height = w.y.taps
    return (w.taps + height * width) * w.channels + 16
