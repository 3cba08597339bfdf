"""Imports TensorFlow and Keras for the rest of this folder, and keeps their logs from the user."""

import os
from importlib.util import find_spec
from typing import Any

from tflm_gen.errors import InputError, Problem
from tflm_gen.quiet import quietly

__all__ = ["keras", "keras_2", "tf"]


def _require(module: str, what: str) -> None:
    if not find_spec(module):
        cure = "install tflm-gen with its extra, as in `pip install 'tflm-gen[tensorflow]'`"
        raise InputError(Problem(f"converting needs {what}, which is not installed", cure))


def keras_2() -> Any:
    """Imports Keras 2. Keras 3 refuses some of its layers and redefines others."""
    _require("tf_keras", "tf-keras for a model of Keras 2")
    with quietly():
        import tf_keras
    return tf_keras


_require("tensorflow", "TensorFlow")
_require("keras", "Keras")
os.environ["KERAS_BACKEND"] = "tensorflow"
with quietly():
    import keras
    import tensorflow as tf

    # Looking for devices logs too, and happens once.
    tf.config.list_physical_devices()
