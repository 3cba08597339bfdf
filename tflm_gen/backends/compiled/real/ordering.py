"""Savings that come from reordering and merging float operators."""

from dataclasses import replace

import numpy as np

from tflm_gen.backends.compiled.real.forms import POOLS, REDUCTIONS, keeps_exponent
from tflm_gen.backends.compiled.real.weights import LINEAR
from tflm_gen.backends.compiled.real.wiring import Wiring
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor, constant
from tflm_gen.ir.operators.definition import activation

_RISING = ("RELU", "RELU6", "RELU_N1_TO_1", "ELU", "LOGISTIC", "TANH", "LEAKY_RELU")


def pool_first(graph: Graph) -> None:
    """Max pooling commutes with a rising activation. Before it, it can join the convolution."""
    wiring = Wiring(graph)
    for pool in [op for op in graph.operators if op.kind == "MAX_POOL_2D"]:
        between = pool.input()
        rising = wiring.producers.get(between)
        if (
            rising
            and rising.kind in _RISING
            and rising.options.get("alpha", 0) >= 0
            and between.dtype == "float32"
            and wiring.readers[between] == [pool]
            and between not in graph.outputs
        ):
            pooled = replace(pool.output, name=between.name)
            graph.operators.remove(rising)
            graph.operators.insert(graph.operators.index(pool) + 1, rising)
            pool.inputs, rising.inputs = rising.inputs, [pooled]
            rising.outputs, pool.outputs = pool.outputs, [pooled]
            wiring.producers[rising.output] = rising


def fold_scaling_after_relu(graph: Graph) -> None:
    """Batch norm after a ReLU costs nothing when the layer before does it.

    scale * relu(y) + shift is scale * y + shift with a limit at shift: a lower or an upper one, by
    the sign of the scale.
    """
    wiring = Wiring(graph)

    def by_channel(tensor: Tensor, kind: str) -> tuple[Operator, Array] | None:
        if [op.kind for op in wiring.readers[tensor]] != [kind] or tensor in graph.outputs:
            return None
        (op,) = wiring.readers[tensor]
        values = op.input(op.input() is tensor).data
        if values is None or op.output.shape != tensor.shape or np.prod(values.shape[:-1]) > 1:
            return None
        return op, np.resize(values, tensor.shape[-1]).astype(np.float64)

    for layer in [op for op in graph.operators if op.kind in LINEAR and activation(op) == "RELU"]:
        is_constant = all(tensor is None or tensor.data is not None for tensor in layer.inputs[1:])
        if (
            layer.output.dtype == "float32"
            and is_constant
            and (scaling := by_channel(layer.output, "MUL"))
        ):
            last, scale = scaling
            graph.operators.remove(last)
            shift = np.zeros_like(scale)
            if shifting := by_channel(last.output, "ADD"):
                last, shift = shifting
                graph.operators.remove(last)
            _rescale(layer, scale, shift)
            layer.outputs = last.outputs


def _rescale(layer: Operator, scale: Array, shift: Array) -> None:
    weights = layer.constant(1)
    along = (
        scale
        if layer.kind == "DEPTHWISE_CONV_2D"
        else np.expand_dims(scale, tuple(range(1, weights.ndim)))
    )
    bias = (layer.constant(2).ravel() if layer.optional_input(2) else 0) * scale + shift
    layer.inputs[1:] = [
        constant(layer.name, part.astype(np.float32)) for part in (weights * along, bias)
    ]
    limits = np.where(scale < 0, -np.inf, shift), np.where(scale < 0, shift, np.inf)
    layer.options |= {"fused_activation_function": "NONE", "limits": np.array(limits, np.float32)}


def split_first(graph: Graph) -> None:
    """An LSTM adds two vectors and splits the sum into gates. The parts of a vector cost nothing,
    and their sums can share the gates' loop."""
    wiring = Wiring(graph)
    for split in [op for op in graph.operators if op.kind == "SPLIT"]:
        whole = split.input(1)
        add = wiring.producers.get(whole)
        if (
            add
            and add.kind == "ADD"
            and whole.dtype == "float32"
            and whole.size == whole.shape[-1]
            and all(t and t.data is None and t.shape == whole.shape for t in add.inputs)
            and wiring.readers[whole] == [split]
            and whole not in graph.outputs
        ):
            splits = [
                replace(
                    split, inputs=[split.input(0), term], outputs=[*map(replace, split.outputs)]
                )
                for term in add.inputs
            ]
            parts = zip(*(op.outputs for op in (*splits, split)), strict=True)
            adds = [
                replace(add, inputs=[a, b], outputs=[total], options={}) for a, b, total in parts
            ]
            graph.operators.remove(add)
            at = graph.operators.index(split)
            graph.operators[at : at + 1] = [*splits, *adds]


def mark_rectified_inputs(graph: Graph) -> None:
    """Notes the layers that read a ReLU's results: none is negative, and many are zero."""

    def keeps_signs(op: Operator) -> bool:
        return keeps_exponent(op) or op.kind in (*POOLS, *REDUCTIONS)

    wiring = Wiring(graph)
    for op in graph.operators:
        if op.kind in LINEAR and op.output.dtype == "float32":
            origin = wiring.origin(op.input(), keeps_signs)
            last = {origin.kind, activation(origin)} if origin else set()
            op.options["rectified_input"] = bool(last & {"RELU", "RELU6"})
