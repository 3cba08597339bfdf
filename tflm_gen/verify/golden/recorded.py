"""Golden vectors from the recordings that a spec names."""

from collections import defaultdict
from itertools import chain, zip_longest

import numpy as np

from tflm_gen.errors import InputError, Problem
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.pipeline import Pipeline

_MOST_VECTORS = 24
_MOST_CLIPS = 8
_MOST_CANDIDATES = 256  # windows of one recording


def recorded_windows(pipeline: Pipeline) -> dict[str, Array]:
    """The liveliest window of each recording, taking labels in turn until there are enough."""
    spec = pipeline.spec
    if not spec.golden.recordings:
        return {}
    from tflm_gen.recordings.load import load_recordings  # Few builds need its readers.

    most = _MOST_CLIPS if pipeline.sample.pixels else _MOST_VECTORS
    by_label: dict[str, list[tuple[str, Array]]] = defaultdict(list)
    for recording in load_recordings(spec, *map(spec.resolve, spec.golden.recordings)):
        found = by_label[recording.label]
        if len(found) < most and (window := _liveliest(pipeline, recording.values)) is not None:
            found.append((f"{recording.label or 'unlabelled'} recording {len(found) + 1}", window))
    windows = list(filter(None, chain(*zip_longest(*by_label.values()))))
    if not windows:
        cause = f"none of these recordings holds a window of {spec.window.size} samples"
        problem = Problem(cause, "name longer ones", ("golden", "recordings"))
        raise InputError(spec.origin.locate(problem))
    return dict(windows[:most])


def _liveliest(pipeline: Pipeline, values: Array) -> Array | None:
    window, sample = pipeline.spec.window, pipeline.sample
    if len(values) < (1 if window.fit else window.size):
        return None
    if sample.pixels:
        return values[: window.size]
    spans = pipeline.window.spans(sample.stored(values), is_take=True)
    spans = spans[spans[:, 0] >= 0]
    if window.fit and not len(spans):
        return None
    candidates = spans[:: 1 + len(spans) // _MOST_CANDIDATES].tolist() or [[0, window.size]]
    parts = (np.asarray(values[start:end], np.float64) for start, end in candidates)
    return max(parts, key=lambda part: np.abs(np.diff(part / sample.units, axis=0)).sum())
