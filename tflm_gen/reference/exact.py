"""Runs a repaired float graph in float64, as the yardstick for float32 and fixed-point code."""

import numpy as np

from tflm_gen.ir.evaluate import compute, widened
from tflm_gen.ir.execution import constants_of, execute
from tflm_gen.ir.graph import Array, Graph, Operator


def run_exact(graph: Graph, inputs: Array) -> Array:
    """The outputs, a row for each input. The graph must be float, with no resource variable."""
    rows = np.asarray(inputs, np.float64).reshape(len(inputs), *graph.input.shape)
    constants = constants_of(graph)
    outputs = [execute(graph, [row], constants, _apply)[0].ravel() for row in rows]
    return np.array(outputs, np.float64)


def _apply(op: Operator, inputs: list[Array]) -> list[Array]:
    return list(map(widened, compute(op, inputs)))
