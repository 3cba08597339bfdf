"""Runs a repaired float graph in float64, as the yardstick for float32 and fixed-point code."""

import numpy as np

from tflm_gen.ir.evaluate import compute, widened
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor
from tflm_gen.ir.operators.control import trip_count


def run_exact(graph: Graph, inputs: Array) -> Array:
    """The outputs, a row each. The graph must hold no quantized tensor and no resource variable."""
    rows = np.asarray(inputs, np.float64).reshape(len(inputs), *graph.input.shape)
    constants = {
        tensor: widened(np.zeros(tensor.shape) if tensor.data is None else tensor.data)
        for part in graph.graphs()
        for tensor in part.tensors()
        if tensor.data is not None or tensor.is_variable
    }
    return np.array([_run(graph, [row], constants)[0].ravel() for row in rows], np.float64)


def _run(graph: Graph, inputs: list[Array], constants: dict[Tensor, Array]) -> list[Array]:
    values = constants | dict(zip(graph.inputs, inputs, strict=True))
    for op in graph.operators:
        results = _results(op, [values[tensor] for tensor in op.inputs if tensor], constants)
        values.update(zip(op.outputs, map(widened, results), strict=True))
    return [values[tensor] for tensor in graph.outputs]


def _results(op: Operator, inputs: list[Array], constants: dict[Tensor, Array]) -> list[Array]:
    if op.kind == "IF":
        return _run(op.subgraphs["then" if inputs[0].item() else "else"], inputs[1:], constants)
    if op.kind == "WHILE":
        for _ in range(trip_count(op)):
            inputs = _run(op.subgraphs["body"], inputs, constants)
        return inputs
    return compute(op, inputs)
