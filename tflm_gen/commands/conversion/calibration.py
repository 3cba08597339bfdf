"""Chooses the inputs that set an int8 model's ranges, through the spec's own pipeline."""

import warnings
from collections.abc import Sequence

import numpy as np

from tflm_gen.api import Recording, RecordingWarning, model_inputs
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.spec import Spec

_MOST_WINDOWS = 2000
_MOST_FRAMES = 200


def calibration_inputs(spec: Spec, recordings: Sequence[Recording]) -> Array:
    """Inputs to calibrate on: frames for an encoder, or else windows. A testing split is left out
    unless it is all that there is."""
    chosen = [recording for recording in recordings if recording.split != "testing"] or recordings
    if spec.encoder:
        frames = [frame for recording in chosen for frame in recording.values]
        return (
            Pipeline(spec)
            .sample_stages[0]
            .apply(np.array([frames[i] for i in _some(len(frames), _MOST_FRAMES)]))
        )
    # Scoring the float model has given these warnings already.
    with warnings.catch_warnings(action="ignore", category=RecordingWarning):
        inputs = model_inputs(spec, chosen)[0]
    rows = inputs.reshape(len(inputs), -1)
    extremes = [rows.min(axis=1).argmin(), rows.max(axis=1).argmax()]
    return inputs[sorted({*_some(len(inputs), _MOST_WINDOWS), *extremes})]


def _some(count: int, most: int) -> Array:
    """Up to `most` indices, drawn at random, since an even step could hit only one label."""
    return np.random.default_rng(0).permutation(count)[:most]
