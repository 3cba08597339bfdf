"""Refuses types, scales and weights that a kernel would misread or abort on."""

import math

import numpy as np

from tflm_gen.errors import FULL_INT8, InputError, Problem
from tflm_gen.ir.definition import Trait, require
from tflm_gen.ir.graph import Operator, Tensor
from tflm_gen.ir.operators.matrices import LSTM, LSTM_BIASES, LSTM_STATES

_SCALED_TYPES = ("int8", "uint8", "int16")
_SCALES = (1e-12, 1e9)
"""The least and the most. Converters give about 1e-9 to an activation that never changed."""

_LAYER_TYPES = {
    "float32": ("float32", ("float32",)),
    "int8": ("int8", ("int32",)),
    "int16": ("int8", ("int64", "int32")),
}


def check_parameters(tensor: Tensor) -> None:
    if (found := tensor.quantization) is None:
        return
    scales, limits = np.array(found.scales), np.iinfo(tensor.dtype)
    if len(scales) > 1:
        fits = found.axis >= 0 and tensor.shape[found.axis : found.axis + 1] == scales.shape
        require(fits, f"the scales of {tensor.name!r} do not fit its shape")
    require(np.all((scales >= 0) & np.isfinite(scales)), f"a scale of {tensor.name!r} is absurd")
    in_range = limits.min <= min(found.zero_points) and max(found.zero_points) <= limits.max
    require(in_range, f"a zero point of {tensor.name!r} is out of range")


def check_numbers(op: Operator) -> None:
    """Raises ValueError for damage, and InputError for what a user can mend."""
    operands = op.tensors()
    for tensor in (*operands, *op.intermediates):
        check_parameters(tensor)
    numbers = [value for value in op.options.values() if isinstance(value, float)]
    require(all(map(math.isfinite, numbers)), "an option is not a number")
    require(op.options.get("beta", 1) > 0, "its beta is not positive")
    _check_finite(op)
    if _has_weights(op):
        _check_layer(op)
        operands = [op.source, op.output]
    if op.kind == LSTM:
        _check_lstm(op)
    computes = op.definition.compute and not op.matches(Trait.MOVES_DATA, "CAST", "SHAPE")
    is_logic = "bool" in op.definition.signature
    require(not computes or is_logic or op.output.dtype != "bool", "it does arithmetic on booleans")
    for tensor in operands:
        if tensor.dtype in _SCALED_TYPES and (computes or op.kind == "QUANTIZE"):
            _check_activation(op, tensor)
    if not _is_in_range(op):
        cause = f"the scales of {op} are out of the range of its integer kernel"
        cure = "calibrate on real recordings, normalised to about 1, that make this layer vary"
        raise InputError(Problem(cause, cure))


def _check_finite(op: Operator) -> None:
    """Refuses NaN in any constant, and infinity in weights. A bound or a mask may be infinite."""
    is_wrong = np.isnan if not _has_weights(op) else lambda data: ~np.isfinite(data)
    for tensor in filter(None, op.inputs):
        if tensor.data is not None and tensor.dtype == "float32" and is_wrong(tensor.data).any():
            cause = f"{op} has weights that are not numbers"
            raise InputError(Problem(cause, "training diverged, so train the model again"))


def _has_weights(op: Operator) -> bool:
    return "bias" in op.definition.positions


def _check_layer(op: Operator) -> None:
    weights, bias = op.weights, op.bias
    weights_type, bias_types = _LAYER_TYPES.get(op.output.dtype, ("", ()))
    if weights.dtype != weights_type or (bias and bias.dtype not in bias_types):
        cause = f"{op} has {op.output.dtype} values with {weights.dtype} weights"
        raise InputError(Problem(cause + (f" and a {bias.dtype} bias" if bias else ""), FULL_INT8))
    if weights.dtype == "int8":
        found, axis = weights.quantization, 3 if op.kind == "DEPTHWISE_CONV_2D" else 0
        require(found and (len(found.scales) == 1 or found.axis == axis), "its weights lack scales")
        if weights.affine()[1].any():
            raise InputError(Problem(f"the weights of {op} have a zero point", FULL_INT8))


def _check_activation(op: Operator, tensor: Tensor) -> None:
    found = tensor.quantization
    if tensor.dtype == "uint8" and op.kind not in ("QUANTIZE", "DEQUANTIZE"):
        cause = f"{op} computes in uint8, as converters before TensorFlow 2 did"
        raise InputError(Problem(cause, FULL_INT8))
    if op.kind != "DEQUANTIZE" or tensor.data is None:
        is_sound = found and len(found.scales) == 1 and found.scale > _SCALES[0]
        require(is_sound, f"the scale of {tensor.name!r} is missing or absurd")


def _check_lstm(op: Operator) -> None:
    hidden, cell = (op.input(index).dtype for index in LSTM_STATES)
    biases = {op.input(index).dtype for index in LSTM_BIASES}
    types = (op.output.dtype, op.input(1).dtype, hidden, cell, *sorted(biases))
    if types not in (("float32",) * 5, ("int8", "int8", "int8", "int16", "int32")):
        raise InputError(Problem(f"{op} is neither float32 nor int8 throughout", FULL_INT8))
    if hidden == "int8":
        fraction, _ = math.frexp(op.input(LSTM_STATES[1]).affine()[0].max())
        is_plain = op.activation == "TANH" and fraction == 0.5
        require(is_plain, "it needs tanh, and a power of two as the scale of its cells")


def _is_in_range(op: Operator) -> bool:
    """Whether the scales lie where the integer kernel neither overflows nor aborts."""
    scales = [t.quantization.scale for t in (*op.inputs, *op.outputs) if t and t.quantization]
    if not scales or not op.inputs or op.input().dtype not in _SCALED_TYPES:
        return True
    if not op.has(Trait.ANY_SCALE) and any(
        t and t.quantization and max(t.quantization.scales) >= _SCALES[1] for t in op.inputs
    ):
        return False
    is_narrow = op.input().dtype == "int8"
    match op.kind:
        case "ADD" | "SUB":
            return 2 * max(scales[:2]) < scales[2] * 2 ** (20 if is_narrow else 15)
        case "SQUARED_DIFFERENCE":
            return (2 * max(scales[:2])) ** 2 < scales[2] * 2 ** (14 if is_narrow else 0)
        case "SOFTMAX" | "LOG_SOFTMAX" if is_narrow:
            return bool(scales[0] * op.options.get("beta", 1) * 2**26 > 1)
        case "UNIDIRECTIONAL_SEQUENCE_LSTM":
            return bool(op.input(LSTM_STATES[1]).affine()[0].max() <= 1)
    return True
