"""The way from a sensor to its sinks: the spec, and each part that it can name."""
