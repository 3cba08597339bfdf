"""Trains motion.tflite and its two variants on synthetic data."""

import keras
from keras import layers

from specs.synthetic.sets import sessions
from specs.train.common import TRAINING_SEED, finish, fit, start
from tflm_gen.api import training_windows


def train(name: str) -> None:
    spec = start(name)
    # These gestures go on and on, so half a window of one is enough to tell it by.
    recordings = sessions(spec, 200, TRAINING_SEED)
    inputs, labels, _ = training_windows(spec, recordings, shifted=3, least=0.5, partial=0)
    model = keras.Sequential(
        [
            keras.Input(inputs.shape[1:]),
            *([] if spec.features else learned_features()),
            layers.Dense(16, activation="relu"),
            layers.Dense(len(spec.labels), activation="softmax"),
        ]
    )
    fit(model, inputs, labels, epochs=20)
    finish(spec, model, int8=True)


def learned_features() -> list[keras.Layer]:
    return [
        layers.Conv1D(8, 7, strides=2, activation="relu"),
        layers.MaxPooling1D(4),
        layers.Conv1D(16, 5, activation="relu"),
        layers.GlobalAveragePooling1D(),
    ]


if __name__ == "__main__":
    for variant in ("motion", "motion_tap", "motion_raw"):
        train(variant)
