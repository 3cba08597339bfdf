"""Legalizes quantized operators whose scales lie outside the range of their integer kernels.

TFLite Micro takes such scales without a word, and its kernels then overflow or saturate early.
"""

import math
from dataclasses import replace

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator, Quantization, Tensor
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule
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


@rule()
def compute_in_float(b: Rewriter, op: Operator) -> Replacement:
    if not _overflows(op):
        return None
    b.note = f"Moved {op.kind} to float32: its integer kernel overflows."
    real = Tensor(op.name, "float32", ())
    inputs = [_dequantized(b, t, real) if t and t.quantization else t for t in op.inputs]
    if op.has(Trait.COMPARISON):
        return b.clone(op, *inputs)
    result = inputs[0] if op.kind == "QUANTIZE" else b.clone(op, *inputs, like=real)
    if op.kind not in ("LOGISTIC", "TANH", "SOFTMAX"):  # QUANTIZE is undefined past 32 bits.
        limits = np.iinfo(op.output.dtype)
        for kind, stored in (("MAXIMUM", limits.min), ("MINIMUM", limits.max)):
            result = b.add(
                kind, result, widened_constant(replace(op.output, data=np.array(stored)))
            )
    return b.add("QUANTIZE", result, like=op.output)


@rule("LOGISTIC", "TANH")
def refine_input(b: Rewriter, op: Operator) -> Replacement:
    """Requantizes by a power of two, which is exact wherever the function has not saturated."""
    scales = _scales(op)
    if not scales or scales[0] < _COARSEST_STEP[op.kind, op.source.dtype]:
        return None
    b.note = f"Requantized the input of {op.kind}: its scale is too coarse."
    finer = replace(op.source, quantization=Quantization((math.frexp(scales[0])[0],), (0,)))
    return b.clone(op, b.add("QUANTIZE", op.source, like=finer))


RULES = (compute_in_float, refine_input)


def _dequantized(b: Rewriter, tensor: Tensor, real: Tensor) -> Tensor:
    is_computed = tensor.data is None
    return b.add("DEQUANTIZE", tensor, like=real) if is_computed else widened_constant(tensor)


def _scales(op: Operator) -> list[float]:
    """The operands' scales, or none unless the first operand is quantized."""
    if not (op.inputs and op.input().quantization and op.input().dtype in _LARGEST_FACTOR):
        return []
    return [t.quantization.scale for t in op.tensors() if t.quantization]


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
    return op.has(Trait.COMPARISON) and max(scales) >= 1
