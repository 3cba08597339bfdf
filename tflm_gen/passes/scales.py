"""Legalizes quantized operators whose scales lie outside the range of their integer kernels.

TFLite Micro takes such scales without a word, and its kernels then overflow or saturate early.
"""

import math
from dataclasses import replace

import numpy as np

from tflm_gen.ir.graph import Graph, Operator, Quantization, Tensor
from tflm_gen.ir.rewriter import make, rewired
from tflm_gen.passes.weights import widened_constant

_COARSEST_STEP = {
    # From here on the int8 kernels saturate at one step from zero and, past 8, at zero itself.
    ("LOGISTIC", "int8"): 4,
    ("TANH", "int8"): 8,
    # Their multiplier, 3 * 4096 times the scale, has to fit 15 bits.
    ("LOGISTIC", "int16"): 32767 / 12288,
    ("TANH", "int16"): 32767 / 12288,
}
_LARGEST_FACTOR = {"int8": 2**22, "int16": 2**15}
"""A kernel that rescales by this much shifts its input out of 32 bits."""
_LONG_SOFTMAX = 512
"""The int8 softmax shifts by more than 31 bits once its exponentials add up to this."""
_COMPARISONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")


def legalize_scales(graph: Graph) -> list[str]:
    """Also runs on the original graph, to give it the same meaning as the repaired one."""
    sentences = []
    for part in graph.graphs():
        operators = []
        for op in part.operators:
            if _overflows(op):
                operators += _in_float(op)
                sentences.append(f"Moved {op.kind} to float32: its integer kernel overflows.")
            elif _is_too_coarse(op):
                operators += _with_finer_input(op)
                sentences.append(f"Requantized the input of {op.kind}: its scale is too coarse.")
            else:
                operators.append(op)
        part.operators = operators
    return sentences


def _scales(op: Operator) -> list[float]:
    """Of the operands, or none unless the first is quantized."""
    if not (op.inputs and op.input().quantization and op.input().dtype in _LARGEST_FACTOR):
        return []
    return [t.quantization.scale for t in (*op.inputs, *op.outputs) if t and t.quantization]


def _is_too_coarse(op: Operator) -> bool:
    scales = _scales(op)
    return bool(scales) and scales[0] >= _COARSEST_STEP.get((op.kind, op.input().dtype), math.inf)


def _overflows(op: Operator) -> bool:
    if not (scales := _scales(op)):
        return False
    dtype = op.input().dtype
    match op.kind:
        case "LOGISTIC" | "TANH":
            return scales[0] >= _LARGEST_FACTOR[dtype] / 2
        case "RELU" | "RELU6" | "LEAKY_RELU" | "ABS" | "MEAN" | "SUM" | "QUANTIZE":
            terms = op.input().size // max(op.output.size, 1) if op.kind == "SUM" else 1
            return op.output.dtype != "int32" and (
                terms * scales[0] / scales[-1] >= _LARGEST_FACTOR[dtype]
            )
        case "MUL" | "PRELU":
            factor = scales[1] * 2 ** np.iinfo(dtype).bits
            factor = max(factor, op.kind == "PRELU") * scales[0] / scales[2]
            return bool(factor >= _LARGEST_FACTOR[dtype])
        case "HARD_SWISH":
            return scales[0] >= _LARGEST_FACTOR[dtype]
        case "SOFTMAX" if dtype == "int16":
            return bool(scales[0] * op.options["beta"] * 65535 / 10 >= _LARGEST_FACTOR[dtype])
        case "SOFTMAX":
            return op.output.dtype == "int8" and math.prod(op.input().shape[-1:]) >= _LONG_SOFTMAX
        case "DIV":  # It would shift the smallest quotients by more than 31 bits.
            return not 2**6 <= scales[0] / (scales[1] * scales[2]) < _LARGEST_FACTOR[dtype]
    return op.kind in _COMPARISONS and max(scales) >= 1


def _with_finer_input(op: Operator) -> list[Operator]:
    """By a power of two, which is exact for every value at which the function has not saturated."""
    fraction, _ = math.frexp(_scales(op)[0])
    finer = replace(op.input(), quantization=Quantization((fraction,), (0,)), data=None)
    return [make("QUANTIZE", op.inputs, finer), rewired(op, finer, op.output)]


def _in_float(op: Operator) -> list[Operator]:
    reals = {t: _as_float(t) for t in (*op.inputs, op.output) if t and t.quantization}
    computed = [t for t in reals if t.data is None and t is not op.output]
    steps = [make("DEQUANTIZE", [tensor], reals[tensor]) for tensor in computed]
    inputs = [tensor and reals.get(tensor, tensor) for tensor in op.inputs]
    if op.kind in _COMPARISONS:
        return [*steps, replace(op, inputs=inputs)]
    if op.kind != "QUANTIZE":
        steps.append(replace(op, inputs=inputs, outputs=[reals[op.output]]))
    if op.kind not in ("LOGISTIC", "TANH", "SOFTMAX"):  # QUANTIZE is undefined past 32 bits.
        limits = np.iinfo(op.output.dtype)
        for kind, stored in (("MAXIMUM", limits.min), ("MINIMUM", limits.max)):
            bound = widened_constant(replace(op.output, data=np.array(stored)))
            steps.append(make(kind, [steps[-1].output, bound], _as_float(op.output)))
    return [*steps, make("QUANTIZE", [steps[-1].output], op.output)]


def _as_float(tensor: Tensor) -> Tensor:
    if tensor.data is None:
        return replace(tensor, dtype="float32", quantization=None)
    return widened_constant(tensor)
