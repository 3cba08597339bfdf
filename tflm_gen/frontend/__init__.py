"""Reads users' files: .tflite models into graphs, and YAML into keys that know their lines."""
