"""From a trained Keras model to the .tflite files that a spec names. Needs TensorFlow."""
