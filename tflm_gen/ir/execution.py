"""Runs a graph, with its loops and branches, on values of any kind."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from tflm_gen.ir.evaluate import widened
from tflm_gen.ir.graph import Array, Graph, Operator, Tensor
from tflm_gen.ir.operators.control import trip_count

_V = TypeVar("_V")


def constants_of(graph: Graph) -> dict[Tensor, Array]:
    """Every constant's value, subgraphs included, with floats as float64 and LSTM state as 0."""
    return {
        tensor: widened(np.zeros(tensor.shape) if tensor.data is None else tensor.data)
        for tensor in graph.all_tensors()
        if tensor.data is not None or tensor.is_variable
    }


def execute(
    graph: Graph,
    inputs: Sequence[_V],
    constants: Mapping[Tensor, _V],
    apply: Callable[[Operator, list[_V]], Sequence[_V]],
) -> list[_V]:
    """Runs a graph and returns its outputs. `apply` evaluates an operator with no subgraph."""
    values = dict(zip(graph.inputs, inputs, strict=True))
    last_readers = {tensor: op for op in graph.operators for tensor in op.inputs}

    def value(tensor: Tensor) -> _V:
        return values[tensor] if tensor in values else constants[tensor]

    for op in graph.operators:
        results = [value(tensor) for tensor in op.inputs if tensor]
        if op.kind == "IF":
            branch = op.subgraphs["then" if results[0] else "else"]
            results = execute(branch, results[1:], constants, apply)
        elif op.kind == "WHILE":
            for _ in range(trip_count(op)):
                results = execute(op.subgraphs["body"], results, constants, apply)
        else:
            results = list(apply(op, results))
        values.update(zip(op.outputs, results, strict=True))
        for tensor in filter(None, op.inputs):
            if last_readers[tensor] is op and tensor not in graph.outputs:
                values.pop(tensor, None)
    return list(map(value, graph.outputs))
