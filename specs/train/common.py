"""What the training scripts share."""

import tempfile
from pathlib import Path

import keras
import tensorflow as tf

from specs.synthetic.sets import synthesize
from tflm_gen.api import load_spec
from tflm_gen.commands.conversion.convert import convert
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.spec import Spec

TRAINING_SEED = 1
CALIBRATION_SEED = 2


def start(name: str) -> Spec:
    """Loads an example's spec, and makes the training that follows repeatable."""
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.experimental.enable_op_determinism()
    keras.utils.set_random_seed(TRAINING_SEED)
    return load_spec(Path(__file__).parents[1] / f"{name}.yaml")


def fit(
    model: keras.Model,
    inputs: Array,
    targets: Array | list[Array],
    epochs: int,
    loss: str | list[str] = "sparse_categorical_crossentropy",
) -> None:
    batch_size = 32
    rate = keras.optimizers.schedules.CosineDecay(6e-3, epochs * len(inputs) // batch_size)
    model.compile(keras.optimizers.Adam(rate), loss)
    model.fit(inputs, targets, batch_size=batch_size, epochs=epochs, verbose=2)


def finish(spec: Spec, model: keras.Model, *, int8: bool, per_label: int = 200) -> None:
    """Writes the spec's model, as `tflm-gen convert` does, on recordings that are new to it."""
    recordings = synthesize(spec, per_label, CALIBRATION_SEED)
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, f"{spec.name}.keras")
        model.save(saved)
        print(convert(spec, saved, recordings, int8=int8))
