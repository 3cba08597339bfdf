"""The table of cosines and sines that stages hand to their C."""

import math

import numpy as np

from tflm_gen.ir.graph import Array


def circle_points(steps: int, bits: int) -> Array:
    """[steps, 2]: the cosine and sine at equal steps round a circle, times 2^bits, in 32 bits."""
    angles = np.arange(steps) * math.tau / steps
    points = np.rint(np.stack([np.cos(angles), np.sin(angles)], -1) * 2**bits)
    return np.asarray(points.clip(max=2**31 - 1), np.int64)
