"""Lowerings of int8 operators, which equal TFLite Micro bit for bit."""
