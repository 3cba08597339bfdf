"""Trains swipe.tflite and swipe_encoder.tflite on synthetic data.

Training the whole model on clips would take hours on a CPU. Instead the encoder learns from single
frames which pose a hand holds and where it is, and then the head learns from its embeddings.
"""

from functools import partial

import keras
import numpy as np
from keras import layers
from numpy.random import Generator

from specs.synthetic.swipe import FRAMES, POSES, SIDE, clip, film
from specs.train.common import TRAINING_SEED, finish, fit, start
from tflm_gen.api import Recording, model_inputs, training_windows
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.spec import Spec

NO_HAND = "no_hand"


def main() -> None:
    spec = start("swipe")
    random = np.random.default_rng(TRAINING_SEED)
    encoder, head = make_encoder(), make_head(len(spec.labels))
    train_encoder(spec, encoder, random)
    train_head(spec, encoder, head, random)
    whole = keras.Sequential(
        [keras.Input((FRAMES, SIDE, SIDE, 3)), layers.TimeDistributed(encoder), head]
    )
    finish(spec, whole, int8=True, per_label=12)


def make_encoder() -> keras.Model:
    mobilenet = keras.applications.MobileNet(
        (SIDE, SIDE, 3), alpha=0.25, include_top=False, weights=None
    )
    # MobileNet has no skip connections. It learns far sooner if each layer that keeps its input's
    # shape starts out close to passing that input on.
    for layer in mobilenet.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.9
        elif hasattr(layer, "kernel") and layer.input.shape == layer.output.shape:
            kernel = 0.4 * layer.kernel.numpy()
            if isinstance(layer, layers.DepthwiseConv2D):
                kernel[1, 1] += 0.5
            else:
                kernel += np.eye(layer.filters)
            layer.kernel.assign(kernel)
    pooled = layers.AveragePooling2D(3)(mobilenet.output)
    return keras.Model(mobilenet.input, layers.Flatten()(pooled))


def make_head(classes: int) -> keras.Model:
    return keras.Sequential(
        [
            layers.GRU(128, dropout=0.2),
            layers.Dense(64, activation="relu"),
            layers.Dense(classes, activation="softmax"),
        ]
    )


def train_encoder(spec: Spec, encoder: keras.Model, random: Generator) -> None:
    names = [*POSES, NO_HAND]
    per_wall = 2
    poses = random.integers(len(names), size=4000)
    x = random.uniform(5, SIDE - 5, (len(poses), per_wall))
    y = random.uniform(22, SIDE - 22, x.shape)
    has_hand = (poses < len(POSES))[:, None]
    scenes = zip(poses % len(POSES), np.where(has_hand, x, 3 * SIDE), y, strict=True)
    frames = np.concatenate([film(random, names[pose], *centre) for pose, *centre in scenes])
    inputs = as_the_chip_sees(spec, frames).reshape(frames.shape)
    position = np.where(has_hand, 4 * x / SIDE - 2, 0)
    outputs = [layers.Dense(len(names), activation="softmax"), layers.Dense(1)]
    model = keras.Model(encoder.input, [output(encoder.output) for output in outputs])
    targets = [poses.repeat(per_wall), position.ravel()]
    fit(model, inputs, targets, epochs=4, loss=["sparse_categorical_crossentropy", "mse"])


def train_head(spec: Spec, encoder: keras.Model, head: keras.Model, random: Generator) -> None:
    takes = [Recording(label, clip(random, label)) for label in spec.labels * 150]
    empty = [Recording("background", clip(random, NO_HAND)) for _ in range(100)]
    # On the chip, the window slides from an empty scene over a gesture and out again. No label
    # stands for an empty scene, so the head learns to favour none until it has seen enough.
    cut = partial(training_windows, spec, takes, rest=empty, encode=encoder.predict_on_batch)
    parts = cut(shifted=2, least=1), cut(shifted=4, least=0)
    inputs, labels = np.vstack([x.inputs for x in parts]), np.hstack([x.labels for x in parts])
    shares = np.hstack([x.shares for x in parts])
    certainty, classes = np.interp(shares, [0.5, 0.9], [0, 1])[:, None], len(spec.labels)
    targets = certainty * np.eye(classes)[labels] + (1 - certainty) / classes
    fit(head, inputs, targets, epochs=10, loss="categorical_crossentropy")


def as_the_chip_sees(spec: Spec, frames: Array) -> Array:
    """Frames cut into clips, after RGB565 and scaling."""
    clips = np.split(frames, len(frames) // FRAMES)
    return model_inputs(spec, [Recording(spec.labels[0], frames) for frames in clips])[0]


if __name__ == "__main__":
    main()
