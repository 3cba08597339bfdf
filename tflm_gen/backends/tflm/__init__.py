"""The `tflm` engine: a model, a resolver and an arena for esp-tflite-micro."""
