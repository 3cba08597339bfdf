"""The API for training scripts: a spec, recordings, and the inputs that the firmware computes."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tflm_gen.errors import InputError, Problem
from tflm_gen.pipeline.loader import load_spec
from tflm_gen.pipeline.signal import Encode
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stage import shown, sides
from tflm_gen.project.checking import load_models
from tflm_gen.recordings.load import load_recordings
from tflm_gen.recordings.notes import Notes, RecordingWarning
from tflm_gen.recordings.recording import Recording, Span
from tflm_gen.recordings.save import save_recordings
from tflm_gen.recordings.splicing import splice
from tflm_gen.recordings.splitting import split_recordings
from tflm_gen.recordings.training import TrainingWindows, training_windows
from tflm_gen.recordings.windows import Windower
from tflm_gen.verify.recognizer import Recognizer

__all__ = [
    "Recording",
    "RecordingWarning",
    "Span",
    "TrainingWindows",
    "load_recordings",
    "load_spec",
    "model_inputs",
    "predict",
    "save_recordings",
    "splice",
    "split_recordings",
    "training_windows",
]


def model_inputs(
    spec: Spec, recordings: Iterable[Recording], encode: Encode | None = None
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Each window as the firmware hands it to the model, and the index of its label.

    The inputs are normalized but not quantized. For a camera they are windows of frames, or of
    what `encode` makes of a batch of frames. Warns of recordings that give no window.
    """
    windower = Windower(spec, Notes(), encode)
    pieces = list(windower.labelled(recordings))
    windower.conclude([labels for _, labels in pieces])
    windower.notes.warn()
    inputs, labels = map(np.concatenate, zip(*pieces, strict=True))
    return inputs, labels


def predict(spec: Spec, inputs: ArrayLike) -> NDArray[np.float32]:
    """The probabilities, [windows, labels], that the spec's model gives on the chip.

    The inputs are as `model_inputs` gives them. A model with state takes them as one stream.
    """
    recognizer, windows = Recognizer.of(load_models(spec)), np.asarray(inputs)
    graph, encoder = recognizer.model.graph, recognizer.encoder
    size = math.prod(windows.shape[1:]) if windows.ndim > 1 else 0
    if (
        encoder
        and windows.dtype.kind == "f"
        and size == spec.window.size * encoder.graph.input.size
    ):
        embeddings = recognizer.encode(windows.reshape(-1, encoder.graph.input.size))
        windows, size = embeddings.reshape(len(windows), -1), graph.input.size
    is_turned = sides(windows.shape[1:]) != sides(graph.input.shape) == sides(windows.shape[:0:-1])
    if size != graph.input.size or is_turned or windows.dtype.kind not in "fiu":
        cause = f"the inputs are {list(windows.shape)} of {windows.dtype}, but the model takes "
        cause += f"{shown(sides(graph.input.shape))} for each window"
        raise InputError(Problem(cause, "give what `model_inputs` gives"))
    return recognizer.probabilities(windows)
