"""Follows a recording whose window is cleared by each event, so that events decide the windows."""

import numpy as np

from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.stages.decider import Decider
from tflm_gen.pipeline.stages.decision import probabilities
from tflm_gen.reference.interpreter import run_model
from tflm_gen.reference.tensors import quantize

_WINDOWS_AT_ONCE = 16
"""After an event. It doubles with each run of windows that raises none."""
_MOST_VALUES = 1 << 19


def follow_with_clearing(pipeline: Pipeline, graph: Graph, values: Array) -> tuple[Decider, Array]:
    """The decider after the last window, and the ends of the windows that it was given."""
    spec, window = pipeline.spec, pipeline.spec.window
    _, (rows,), (rejected,) = pipeline.rows(values[None])
    decider, seen = Decider(spec), []
    cleared, due, count = 0, window.first, _WINDOWS_AT_ONCE
    while due <= len(rows):
        ends = np.arange(due, min(due + count * window.step, len(rows) + 1), window.step)
        start = max(cleared, due - window.size)
        spans, part = ends[:, None] - start + [-window.size, 0], slice(start, ends[-1])
        windows = next(pipeline.windows_at(spans, rows[part], rejected[part]))
        outputs = run_model(graph, quantize(graph.input, windows.inputs))
        events, ends = len(decider.events), windows.ends + start
        taken = decider.take(probabilities(spec, graph, outputs), ends, windows.rejected)
        seen += ends[:taken].tolist()
        if len(decider.events) > events:
            cleared, due, count = seen[-1], seen[-1] + window.first, _WINDOWS_AT_ONCE
        else:
            due, count = (
                seen[-1] + window.step,
                min(2 * count, 1 + _MOST_VALUES // graph.input.size),
            )
    return decider, np.array(seen, np.int64)
