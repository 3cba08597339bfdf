"""Finds the steady inputs at which a model's hidden layers are quiet.

A batch norm after the first layer has learned the mean of the training data, such as gravity in raw
counts. Near that mean the model cancels large values, and anywhere else its results are huge and
hide the errors of doing so.
"""

from itertools import takewhile

import numpy as np

from tflm_gen.backends.compiled.precision.trials import Trials
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Graph, Operator
from tflm_gen.ir.rewriter import drop_unused
from tflm_gen.passes.affine import channel_affine

_MOST_VALUES = 20_000
"""Of the input, times its channels."""
_SHIFTS = 3
"""How many of the first are tried."""
_STARTS, _STEPS = 8, 6
_USUAL_BIAS, _USUAL_SHIFT = 2, 0.5
"""Smaller ones tell of no mean that matters."""


def operating_points(graph: Graph, start: Array, reach: Array) -> list[Array]:
    """For each early shift that is loud at the steady input `start`, one within `reach` of that at
    which it is as near zero as can be. All have a value for each channel."""
    if len(graph.inputs) > 1 or len(start) * graph.input.size > _MOST_VALUES:
        return []
    before_loops = takewhile(lambda op: not op.subgraphs, graph.operators)
    shifts = [op for op in before_loops if _shifts(op)][:_SHIFTS]
    found = (_quietest(graph, op, start, reach) for op in shifts)
    return [point for point in found if point is not None]


def _shifts(op: Operator) -> bool:
    if op.kind in ("ADD", "SUB"):
        return channel_affine(op) is not None
    return op.has(Trait.LINEAR) and op.bias is not None and op.clamp is None


def _quietest(graph: Graph, shift: Operator, start: Array, reach: Array) -> Array | None:
    """The steady input that brings a shift's results nearest to zero.

    A ReLU before it may be dead, and so hide the way. The search therefore has several starts, of
    which one is the answer without the ReLUs.
    """
    operators = graph.operators[: graph.operators.index(shift) + 1]
    head = Graph(graph.inputs, [shift.output], operators).copy()
    head.operators[-1].options["fused_activation_function"] = "NONE"
    drop_unused(head)
    usual = _USUAL_BIAS if shift.has(Trait.LINEAR) else _USUAL_SHIFT
    if np.abs(_means(head, start[None])).max() < usual:
        return None
    linear = head.copy()
    for op in linear.operators:
        if op.has(Trait.LINEAR):
            op.options["fused_activation_function"], op.clamp = "NONE", None
    sizes = np.geomspace(1e-4, 0.5, _STARTS)[:, None]
    starts = start + reach * sizes * np.random.RandomState(0).uniform(-1, 1, (_STARTS, len(start)))
    limits = start - reach, start + reach
    return _descend(head, np.vstack([starts, _descend(linear, starts[:1], *limits)]), *limits)


def _descend(head: Graph, starts: Array, low: Array, high: Array) -> Array:
    """The best point that the Gauss-Newton method passes, from any of the starts."""
    steps, channels = (high - low) / 2e6, len(low)
    points, offsets = [starts], np.vstack([0 * steps, np.diag(steps)])
    for _ in range(_STEPS):
        found = _means(head, (points[-1][:, None] + offsets).reshape(-1, channels))
        found = found.reshape(len(starts), len(offsets), -1)
        slopes, here = (found[:, 1:] - found[:, :1]).mT, found[:, :1].mT
        moves = -(np.linalg.pinv(slopes, rtol=1e-9) @ here)[..., 0] * steps
        points.append((points[-1] + moves).clip(low, high))
    tried = np.concatenate(points)
    return np.asarray(tried[np.square(_means(head, tried)).sum(axis=1).argmin()])


def _means(head: Graph, points: Array) -> Array:
    """The mean of each channel of the output, for each steady input."""
    inputs = np.tile(points, head.input.size // points.shape[1]).reshape(-1, *head.input.shape)
    (results,) = Trials(head).exact([inputs])
    means = results.reshape(len(points), -1, results.shape[-1]).mean(axis=1)
    return np.asarray(np.nan_to_num(means).clip(-1e100, 1e100))
