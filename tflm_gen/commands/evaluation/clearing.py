"""Follows a recording whose window is cleared by each event, so that events decide the windows."""

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.stages.decider import Decider
from tflm_gen.verify.recognizer import Recognizer

_WINDOWS_AT_ONCE = 16
"""After an event. It doubles with each run of windows that raises none."""
_MOST_VALUES = 1 << 19


def follow_with_clearing(
    recognizer: Recognizer, pipeline: Pipeline, rows: Array, rejected: Array
) -> tuple[Decider, Array]:
    """The decider after the last window, and the ends of the windows that it was given."""
    spec, window = recognizer.spec, recognizer.spec.window
    decider, seen = Decider(spec), []
    cleared, due, count = 0, window.first, _WINDOWS_AT_ONCE
    while due <= len(rows):
        ends = np.arange(due, min(due + count * window.step, len(rows) + 1), window.step)
        start = max(cleared, due - window.size)
        spans, part = ends[:, None] - start + [-window.size, 0], slice(start, ends[-1])
        windows = next(pipeline.windows_at(spans, rows[part], rejected[part]))
        events, ends = len(decider.events), windows.ends + start
        taken = decider.take(recognizer.probabilities(windows.inputs), ends, windows.rejected)
        seen += ends[:taken].tolist()
        if len(decider.events) > events:
            cleared, due, count = seen[-1], seen[-1] + window.first, _WINDOWS_AT_ONCE
        else:
            due, count = (
                seen[-1] + window.step,
                min(2 * count, 1 + _MOST_VALUES // windows.inputs[0].size),
            )
    return decider, np.array(seen, np.int64)
