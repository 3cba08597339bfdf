"""Drives TensorFlow's converter."""

import re

import numpy as np

from tflm_gen.commands.conversion.framework import tf
from tflm_gen.commands.conversion.network import Network, first_sentence
from tflm_gen.errors import InputError, Problem
from tflm_gen.ir.graph import Array
from tflm_gen.quiet import quietly


def export(network: Network, calibration: Array | None = None) -> bytes:
    """A .tflite with a batch of 1: float or, given inputs to calibrate on, int8 throughout."""
    shape = (1, *network.input_shape)
    try:
        with quietly():
            function = tf.function(network.function, autograph=False)
            traced = function.get_concrete_function(tf.TensorSpec(shape, tf.float32, "input"))
            converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
            if calibration is not None:
                batches = np.reshape(calibration, (len(calibration), *shape))
                converter.representative_dataset = lambda: ([batch] for batch in batches)
                converter.optimizations = [tf.lite.Optimize.DEFAULT]
                converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
                converter.inference_input_type = converter.inference_output_type = tf.int8
            return bytes(converter.convert())
    except Exception as error:  # The converter has no one kind of error.
        raise InputError(_problem(network, error)) from None


def _problem(network: Network, error: Exception) -> Problem:
    if missing := sorted(set(re.findall(r"'tf\.(\w+)' op", str(error)))):
        cause = f"TensorFlow Lite has no operator for {', '.join(missing)}"
        cure = "replace the layers that use them with standard Keras layers"
    else:
        cause = f"TensorFlow cannot convert this model ({first_sentence(error)})"
        cure = "give the model a float32 input and standard Keras layers, and save it as .keras"
    return Problem(cause, cure, file=str(network.path))
