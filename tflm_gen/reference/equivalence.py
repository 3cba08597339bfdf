"""Checks that the repairs have not changed what a model computes."""

import numpy as np

from tflm_gen.errors import CheckFailed
from tflm_gen.ir.graph import Array, Graph, Model
from tflm_gen.ir.rewriter import rewrite
from tflm_gen.passes import scales
from tflm_gen.passes.repair import settle_meaning
from tflm_gen.reference.interpreter import run_model

FLOAT_TOLERANCE = 1e-4
"""Relative to an input's largest output, where that passes 1."""


def tolerances(outputs: Array) -> Array:
    """The tolerance for each row of a model's outputs. It is zero for integers."""
    if outputs.dtype.kind != "f":
        return np.zeros((len(outputs), 1))
    sizes = np.abs(np.where(np.isfinite(outputs), outputs, 0))
    return np.asarray(FLOAT_TOLERANCE * sizes.max(1, keepdims=True, initial=1), np.float64)


def verify_repair(model: Model, graph: Graph, inputs: Array) -> None:
    """Raises CheckFailed unless `graph`, which `repair` made of `model`, gives the same outputs.

    LiteRT works out the original's shapes and runs its loops by itself, so it checks ours.
    """
    original = model.graph.copy()
    settle_meaning(original)
    rewrite(original, scales.RULES, is_verified=False)
    expected, actual = run_model(original, inputs), run_model(graph, inputs)
    wrong = ~np.isclose(actual, expected, rtol=0, atol=tolerances(expected), equal_nan=True)
    if wrong.any():
        row, index = np.argwhere(wrong)[0]
        raise CheckFailed(
            f"{model.path}: after its repairs the model gives {actual[row, index]} and not "
            f"{expected[row, index]} for input {row}, output {index}; this is a fault in tflm-gen, "
            "so please report it with the model"
        )
