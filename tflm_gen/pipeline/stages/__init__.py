"""The stages between a sample and an event. Each `Stage` here adds its keys to the spec."""
