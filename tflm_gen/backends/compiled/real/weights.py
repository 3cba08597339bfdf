"""One layout for convolutions, depthwise convolutions and dense layers."""

import numpy as np

from tflm_gen.ir.graph import Array, Operator

ROLES = {"CONV_2D": "convolution", "DEPTHWISE_CONV_2D": "depthwise", "FULLY_CONNECTED": "dense"}


def grouped_weights(op: Operator) -> Array:
    """As [group, filter, kernel row, kernel column, channel]."""
    weights = op.constant("weights")
    if op.kind == "FULLY_CONNECTED":
        return weights[None, :, None, None, :]
    if op.kind == "DEPTHWISE_CONV_2D":
        weights = weights.transpose(3, 1, 2, 0)
    return weights.reshape(op.input().shape[3] // weights.shape[3], -1, *weights.shape[1:])


def bias_rows(op: Operator) -> Array:
    """A row of biases. If the layer clamps, then a row of lower limits and one of upper."""
    bias = op.constant("bias") if op.bias else np.zeros(op.output.shape[-1], np.float32)
    return np.vstack([np.nan_to_num(bias.ravel()), *(() if op.clamp is None else op.clamp)])
