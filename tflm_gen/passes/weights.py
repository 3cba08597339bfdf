"""Widens weights that were compressed for storage."""

from functools import cache

import numpy as np

from tflm_gen.ir.graph import Graph, Operator, Tensor, constant
from tflm_gen.ir.rewriter import drop_unread
from tflm_gen.ir.verifier import blaming
from tflm_gen.passes.numbers import check_parameters

_HYBRID_KINDS = (
    *("FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "BATCH_MATMUL"),
    *("UNIDIRECTIONAL_SEQUENCE_LSTM", "EMBEDDING_LOOKUP"),
)
_SENTENCES = {
    "sparse": "Unpacked sparse weights.",
    "float16": "Widened float16 weights to float32.",
    "int8": "Widened the int8 weights of float layers (dynamic-range quantization) to float32.",
}


def widen_weights(graph: Graph) -> list[str]:
    """This sets what a model means: a dynamic-range model is its float form."""
    found = set()

    @cache  # Layers that shared their weights go on sharing them.
    def widened(weights: Tensor) -> Tensor:
        found.add(weights.dtype)
        check_parameters(weights)
        return widened_constant(weights)

    for part in graph.graphs():
        values: dict[Tensor | None, Tensor] = {}
        for op in part.operators:
            op.inputs = [values.get(tensor, tensor) for tensor in op.inputs]
            with blaming(op), np.errstate(all="ignore"):
                if _unpacks(op, "DENSIFY"):
                    found.add("sparse")
                    values[op.output] = op.input()
                elif _unpacks(op, "DEQUANTIZE") and _is_narrow(op.inputs[0]):
                    values[op.output] = widened(op.input())
                elif op.kind in _HYBRID_KINDS and op.outputs and op.output.dtype == "float32":
                    op.inputs = [widened(t) if t and _is_narrow(t) else t for t in op.inputs]
                    if op.options.get("asymmetric_quantize_inputs"):
                        op.options["asymmetric_quantize_inputs"] = False
        drop_unread(part)
    return [sentence for kind, sentence in _SENTENCES.items() if kind in found]


def widened_constant(tensor: Tensor) -> Tensor:
    scale, zero_point = tensor.affine()
    real = (np.asarray(tensor.data, np.float32) - zero_point.astype(np.float32)) * scale
    return constant(tensor.name, np.asarray(real))


def _unpacks(op: Operator, kind: str) -> bool:
    is_unary = op.kind == kind and len(op.inputs) == len(op.outputs) == 1
    return is_unary and op.inputs[0] is not None and op.input().data is not None


def _is_narrow(tensor: Tensor | None) -> bool:
    if tensor is None or tensor.data is None:
        return False
    return tensor.dtype == "float16" or (tensor.dtype == "int8" and bool(tensor.quantization))
