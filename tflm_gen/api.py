"""The API for training scripts: a spec, recordings, and the inputs that the firmware computes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tflm_gen.pipeline.loader import load_spec
from tflm_gen.pipeline.signal import Encode
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.load import load_recordings
from tflm_gen.recordings.notes import Notes, RecordingWarning
from tflm_gen.recordings.recording import Recording, Span
from tflm_gen.recordings.save import save_recordings
from tflm_gen.recordings.windows import NO_LABEL, Windower

__all__ = [
    "Recording",
    "RecordingWarning",
    "Span",
    "load_recordings",
    "load_spec",
    "model_inputs",
    "save_recordings",
]


def model_inputs(
    spec: Spec, recordings: Iterable[Recording], encode: Encode | None = None
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Each window as the firmware hands it to the model, and the index of its label.

    The inputs are normalized but not quantized. For a camera they are windows of frames, or of
    what `encode` makes of a batch of frames. Warns of recordings that give no window.
    """
    notes = Notes()
    inputs, labels = [], []
    for piece in Windower(spec, notes, encode).pieces(recordings):
        has_label = piece.labels != NO_LABEL
        inputs.append(piece.windows.inputs[has_label])
        labels.append(piece.labels[has_label])
    notes.warn()
    return np.concatenate(inputs), np.concatenate(labels, dtype=np.int64)
