"""The sensors. Each module here that defines a `Source` adds a value of `sensor.type`."""
