"""Brings the weights and bias of one linear layer into fixed point."""

from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.precision.equalization import equalized_layer
from tflm_gen.backends.compiled.precision.precision import OUTPUT, Form, Precision
from tflm_gen.backends.compiled.real.narrow import narrow_weights
from tflm_gen.backends.compiled.real.scaling import (
    FlatRegion,
    Parts,
    Scaled,
    filling_gains,
    scale_weights,
)
from tflm_gen.backends.compiled.real.weights import grouped_weights
from tflm_gen.ir.graph import Operator
from tflm_gen.ir.usedef import UseDef


def scale_layer(precision: Precision, uses: UseDef, op: Operator) -> Scaled:
    """Its mantissas undo the input's gains, and give the output its own."""
    weights, bias = equalized_layer(op, precision.gains(op, 0), precision.gains(op, OUTPUT))
    after = np.resize(precision.gains(op, OUTPUT), (*weights.shape[:2], 1, 1, 1))
    saturation, is_rectified = _saturation(uses, op), op in precision.rectified
    gains = filling_gains(weights, bias, is_rectified) if gives_logits(uses, op) else None
    if gains is not None and gains.any():
        weights, bias = np.ldexp(weights, gains[:, None, None, None]), np.ldexp(bias, gains)
        saturation = "none"
        after = after + gains[:, None, None, None]
    narrow = narrow_weights(op)
    narrow = narrow and replace(narrow, steps=np.ldexp(narrow.steps, after))
    parts = parts_of(op, precision.forms[op])
    scaled = scale_weights(weights, bias, parts, is_rectified, saturation, narrow)
    return replace(scaled, logit_gains=gains)


def parts_of(op: Operator, form: Form) -> Parts:
    _, _, rows, columns, depth = grouped_weights(op).shape
    if form is Form.EXACT:
        return Parts(depth, 0, depth * rows * columns, is_exact=True)
    return Parts.of(depth, rows * columns, is_fine=form is Form.FINE)


def gives_logits(uses: UseDef, op: Operator) -> bool:
    """Whether it is one row of a dense layer, of which each result may matter by itself."""
    follower = uses.follower(op.output)
    return (
        op.kind == "FULLY_CONNECTED"
        and op.clamp is None
        and op.output.size == op.weights.shape[0] > 1
        and follower is not None
        and follower.kind in ("SOFTMAX", "LOGISTIC")
    )


def _saturation(uses: UseDef, op: Operator) -> FlatRegion:
    follower = uses.follower(op.output)
    is_pooled = follower is not None and follower.kind == "MAX_POOL_2D"
    follower = uses.follower(follower.output) if follower and is_pooled else follower
    following = follower.kind if follower else ""
    if op.activation == "RELU" or following in ("RELU", "RELU6"):
        return "below zero"
    is_plain = follower and follower.input().shape[-1:] == op.output.shape[-1:]
    if following == "SOFTMAX" and is_plain and op.clamp is None:
        return "below the rest"
    return "both ways" if following in ("LOGISTIC", "TANH") else "none"
