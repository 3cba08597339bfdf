"""Restates the layers that esp-tflite-micro or ESP-NN would refuse or get wrong.

Every rewrite gives exactly the same result, and its sentence goes into the report.
"""
