"""What kernels demand beyond their types, or else they fail or compute something else."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.definition import ACTIVATION_RANGES
from tflm_gen.ir.graph import Operator, Quantization, Tensor
from tflm_gen.ir.operators.matrices import LSTM_STATES

Test = Callable[[Operator], bool]

_CONVERT_AGAIN = "convert the model again with `tflm-gen convert`"
_UNQUANTIZED = Quantization((0.0,), (0,))


@dataclass(frozen=True)
class Constraint:
    demand: str
    """The end of the sentence "the kernel needs ..."."""
    cure: str
    holds: Test
    """The test. It may assume that the types fit and that the earlier constraints hold."""


def constraint(demand: str, cure: str = _CONVERT_AGAIN) -> Callable[[Test], Constraint]:
    return lambda holds: Constraint(demand, cure, holds)


def quantization(tensor: Tensor) -> Quantization:
    """A tensor's scales and zero points, as TFLite Micro reads them."""
    return tensor.quantization or _UNQUANTIZED


def constant(what: str, *indices: int) -> Constraint:
    return Constraint(
        f"constant {what}",
        "give the layer fixed arguments, and the model a fixed batch size of 1",
        lambda op: all(op.input(index).data is not None for index in indices),
    )


def rank(most: int) -> Constraint:
    return Constraint(
        f"at most {most} dimensions",
        "merge dimensions with a Reshape layer first",
        lambda op: all(len(tensor.shape) <= most for tensor in op.tensors()),
    )


def fixed_output(scale: float, zero_point: int) -> Constraint:
    wanted = Quantization((scale,), (zero_point,))
    return Constraint(
        f"an int8 output to have scale 1/{1 / scale:g} and zero point {zero_point}",
        _CONVERT_AGAIN,
        lambda op: op.output.dtype != "int8" or op.output.quantization == wanted,
    )


@constraint("tensors that are not empty", "remove the layer, which computes nothing")
def not_empty(op: Operator) -> bool:
    return all(tensor.size or tensor.shape == (0,) for tensor in op.outputs)


@constraint("images of four dimensions")
def images(op: Operator) -> bool:
    return all(len(t.shape) == 4 and t.size for t in (op.source, op.weights, op.output))


@constraint("an int16 output to span -1 to 1, or 0 to 1 from int8")
def unit_range(op: Operator) -> bool:
    steps, zero_point = (2**16, -(2**15)) if op.input().dtype == "int8" else (2**15, 0)
    found = quantization(op.output)
    is_near = abs(found.scale * steps - 1) < 1e-3 and found.zero_point == zero_point
    return op.output.dtype != "int16" or is_near


@constraint("a fused activation of ReLU, ReLU6 or none", "make the activation a layer of its own")
def plain_activation(op: Operator) -> bool:
    return op.activation in ACTIVATION_RANGES


@constraint("no fused activation", "make the activation a layer of its own")
def no_activation(op: Operator) -> bool:
    return op.activation == "NONE"


@constraint("no fused activation on int32", "cast to float32 first")
def no_integer_activation(op: Operator) -> bool:
    return op.output.dtype != "int32" or no_activation.holds(op)


@constraint("scales on int8 and int16 tensors, with zero point 0 for int16, and none on int32")
def quantized(op: Operator) -> bool:
    def fits(tensor: Tensor) -> bool:
        if tensor.dtype == "int32":
            return op.output.dtype != "int32" or not tensor.quantization
        if tensor.dtype == "int16" and op.input().dtype == "int16":
            return bool(tensor.quantization) and not any(quantization(tensor).zero_points)
        return tensor.dtype != "int8" or bool(tensor.quantization)

    return all(map(fits, op.tensors()))


@constraint("one scale for each quantized tensor")
def one_scale(op: Operator) -> bool:
    edges = [tensor for tensor in op.tensors() if tensor.dtype in ("int8", "uint8", "int16")]
    return all(tensor.quantization and len(tensor.quantization.scales) == 1 for tensor in edges)


@constraint("the same quantization on both sides")
def same_quantization(op: Operator) -> bool:
    values = [quantization(t) for t in op.tensors() if t.dtype == op.output.dtype]
    return all(value == values[0] for value in values)


@constraint("the same quantization on both sides")
def near_quantization(op: Operator) -> bool:
    source, result = quantization(op.input()), quantization(op.output)
    return abs(source.scale - result.scale) <= 1e-6 and source.zero_point == result.zero_point


@constraint("the same quantization on all inputs")
def same_inputs(op: Operator) -> bool:
    return len({tensor.quantization for tensor in op.inputs if tensor}) == 1


@constraint("weights with zero point 0")
def symmetric_weights(op: Operator) -> bool:
    return not any(quantization(op.weights).zero_points)


@constraint("a bias whose scale is the input's times the weights'")
def bias_scale(op: Operator) -> bool:
    bias, weights = op.bias, quantization(op.weights)
    if bias is None or len(weights.scales) > 1:
        return True
    error = abs(quantization(op.input()).scale * weights.scale - quantization(bias).scale)
    return error <= 0.02 * quantization(op.output).scale


@constraint("weights in the default format")
def plain_weights(op: Operator) -> bool:
    return bool(op.options["weights_format"] == "DEFAULT")


@constraint("int8 dimensions below 65,536", "pool or stride before this layer")
def short_dimensions(op: Operator) -> bool:
    """Whether its dimensions fit the 16 bits in which ESP-NN holds them."""
    return op.output.dtype != "int8" or all(max(t.shape, default=0) < 2**16 for t in op.tensors())


@constraint("an output scale that is not far finer than the inputs'", "calibrate on realistic data")
def sum_in_range(op: Operator) -> bool:
    bits = {"int8": 19, "int16": 14}.get(op.output.dtype)
    coarsest = max(quantization(tensor).scale for tensor in op.inputs if tensor)
    return bits is None or coarsest < quantization(op.output).scale * (1 << bits)


@constraint("an output scale that is not far finer than the input's", "calibrate on realistic data")
def swish_in_range(op: Operator) -> bool:
    scales = quantization(op.input()).scale, quantization(op.output).scale
    return op.output.dtype != "int8" or scales[0] < 128 * scales[1]


@constraint("int8 scales below 1", "scale the values down before comparing them")
def small_scales(op: Operator) -> bool:
    return op.input().dtype != "int8" or all(quantization(op.input(i)).scale < 1 for i in (0, 1))


@constraint("a scalar value")
def scalar_value(op: Operator) -> bool:
    return not op.source.shape


@constraint(
    "no ellipsis, new axis or offset", "write out every axis of the slice, and Reshape after it"
)
def plain_slice(op: Operator) -> bool:
    is_complete = op.input("begin").size == len(op.input().shape)
    return is_complete and not any(
        op.options[k] for k in ("ellipsis_mask", "new_axis_mask", "offset")
    )


@constraint("neighbouring axes", "reverse one axis at a time")
def neighbouring_axes(op: Operator) -> bool:
    return bool(np.all(np.diff(np.sort(op.constant("axes") % len(op.input().shape))) == 1))


@constraint("at most one of align_corners and half_pixel_centers", "turn one of them off")
def one_alignment(op: Operator) -> bool:
    return not (op.options["align_corners"] and op.options["half_pixel_centers"])


@constraint(
    "a tanh activation, and variables for its state", "use the LSTM layer's default activations"
)
def plain_lstm(op: Operator) -> bool:
    return all(op.input(index).is_variable for index in LSTM_STATES) and op.activation == "TANH"


@constraint(
    "values that keep their shapes from step to step", "fix the batch size at 1, and the length"
)
def steady_shapes(op: Operator) -> bool:
    cond, body = op.subgraphs["cond"], op.subgraphs["body"]
    places = (op.inputs, op.outputs, cond.inputs, body.inputs, body.outputs)
    return len({tuple((t.dtype, t.size) for t in place if t) for place in places}) == 1


@constraint("branches that give the same shapes", "use `keras.ops.where` in place of a condition")
def matching_branches(op: Operator) -> bool:
    def sizes(*tensors: Tensor | None) -> list[int]:
        return [tensor.nbytes for tensor in tensors if tensor]

    return op.input().size == 1 and all(
        sizes(*branch.inputs, *branch.outputs) == sizes(*op.inputs[1:], *op.outputs)
        for branch in op.subgraphs.values()
    )
