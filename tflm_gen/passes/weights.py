"""Widens weights that were compressed for storage. A dynamic-range model means its float form."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator, Tensor, constant
from tflm_gen.ir.rewriter import Replacement, Rewriter, rule
from tflm_gen.ir.verifier import blaming
from tflm_gen.passes.numbers import check_parameters

_NOTES = {
    "float16": "Widened float16 weights to float32.",
    "int8": "Widened the int8 weights of float layers (dynamic-range quantization) to float32.",
}
_MANY = 1024
"""Fewer weights than this are faster, and hardly larger, as float32."""
_WIDENED: WeakKeyDictionary[Tensor, Tensor] = WeakKeyDictionary()
"""Layers that shared their weights go on sharing them."""


@rule("DENSIFY", "DEQUANTIZE", note="Unpacked sparse weights.")
def unpack_constant(b: Rewriter, op: Operator) -> Replacement:
    source = op.optional_input(0)
    if not (source and source.data is not None and len(op.inputs) == len(op.outputs) == 1):
        return None
    if op.kind == "DENSIFY":
        return source
    return _widened(b, op, source) if _is_narrow(source) else None


@rule(Trait.HYBRID)
def widen_hybrid(b: Rewriter, op: Operator) -> Replacement:
    if len(op.outputs) != 1 or op.output.dtype != "float32":
        return None
    if op.options.get("asymmetric_quantize_inputs"):
        op.options["asymmetric_quantize_inputs"] = False
    inputs = [_widened(b, op, t) if t and _is_narrow(t) else t for t in op.inputs]
    return None if inputs == op.inputs else b.clone(op, *inputs)


def widened_constant(tensor: Tensor) -> Tensor:
    scale, zero_point = tensor.affine()
    real = (np.asarray(tensor.data, np.float32) - zero_point.astype(np.float32)) * scale
    stored_as = tensor.dtype if tensor.size >= _MANY and not zero_point.any() else None
    return replace(constant(tensor.name, np.asarray(real)), stored_as=stored_as)


def _widened(b: Rewriter, op: Operator, weights: Tensor) -> Tensor:
    b.note = _NOTES[weights.dtype]
    if weights not in _WIDENED:
        with blaming(op), np.errstate(all="ignore"):
            check_parameters(weights)
            _WIDENED[weights] = widened_constant(weights)
    return _WIDENED[weights]


def _is_narrow(tensor: Tensor) -> bool:
    is_quantized = tensor.dtype == "int8" and bool(tensor.quantization)
    return tensor.data is not None and (tensor.dtype == "float16" or is_quantized)
