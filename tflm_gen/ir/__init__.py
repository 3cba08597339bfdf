"""A .tflite file as a typed graph: reading, writing and shapes."""
