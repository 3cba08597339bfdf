"""Trains wand.tflite on synthetic data."""

import keras
from keras import layers

from specs.synthetic.sets import sessions
from specs.train.common import TRAINING_SEED, finish, fit, start
from tflm_gen.api import training_windows

TYPICAL_DPS = 200


def main() -> None:
    spec = start("wand")
    recordings = sessions(spec, 120, TRAINING_SEED)
    inputs, labels, _ = training_windows(spec, recordings, shifted=10, partial=6, degrees=10)
    model = keras.Sequential(
        [
            keras.Input(inputs.shape[1:]),
            layers.Conv1D(8, 5, padding="same", activation="relu"),
            layers.MaxPooling1D(4),
            layers.Conv1D(16, 5, padding="same", activation="relu"),
            layers.MaxPooling1D(4),
            layers.GlobalAveragePooling1D(),
            layers.Dense(32, activation="relu"),
            layers.Dense(len(spec.labels), activation="softmax"),
        ]
    )
    # The chip gives the model plain degrees a second, which are too large to train on. So we
    # train on smaller numbers, and move the division into the first layer's weights.
    fit(model, inputs / TYPICAL_DPS, labels, epochs=10)
    model.layers[0].kernel.assign(model.layers[0].kernel / TYPICAL_DPS)
    finish(spec, model, int8=False)


if __name__ == "__main__":
    main()
