"""Camera frames, as the chip sees them."""

from collections.abc import Callable

import numpy as np

from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.reference.columns import normalization
from tflm_gen.reference.interpreter import run_model
from tflm_gen.reference.tensors import dequantize, quantize

Encode = Callable[[Array], Array]
"""From preprocessed frames [N, rows, columns, 3] to real embeddings [N, size]."""

_BITS = np.array([5, 6, 5])


def pixel_values(spec: Spec, frames: Array) -> Array:
    """8-bit RGB, cut down to RGB565, in the model's range and normalized."""
    assert spec.sensor and spec.sensor.camera
    black, white = spec.sensor.camera.pixel_range
    mean, std = normalization(spec)
    brightness = (np.arange(256)[:, None] >> (8 - _BITS)) / (2**_BITS - 1)
    table = ((black + (white - black) * brightness - mean) / std).astype(np.float32)
    return np.asarray(table[np.asarray(frames, np.uint8), np.arange(3)])


def rgb565(pixels: Array) -> Array:
    """[..., 3] of 8-bit RGB as [..., 2] bytes from the camera, high byte first."""
    red, green, blue = np.moveaxis(pixels >> (8 - _BITS), -1, 0)
    return np.stack([red << 3 | green >> 3, (green & 7) << 5 | blue], -1).astype(np.uint8)


def encoder_function(encoder: Graph) -> Encode:
    return lambda frames: dequantize(
        encoder.output, run_model(encoder, quantize(encoder.input, frames))
    )
