"""Where events go. Each `Sink` here adds its keys to the spec's `sinks`."""
