"""Sensors whose samples come from outside the firmware."""

from collections.abc import Iterator, Mapping

from tflm_gen.errors import Problem
from tflm_gen.pipeline.constants import Code, Constant, Row
from tflm_gen.pipeline.sensors.source import AXES, Source


class Serial(Source):
    """Rows of numbers on the console."""

    name = "serial"
    common_keys = ("range",)
    is_driven = False
    console_bytes = 8192
    sources = ("tg_number.c",)

    @property
    def sleep_obstacle(self) -> str:
        return "the console hears nothing in light sleep, so rows would be lost"

    def constants(self) -> Iterator[Constant]:
        yield from super().constants()
        if self.sample.kind == "channel":
            gap = self.spec.vote.release * self.spec.window.step
            yield Constant("EMPTY_LINE_GAP", gap, "samples: enough to end a gesture")
        else:
            yield Constant("EMPTY_LINE_GAP", 1, "samples: one frame with no hand")


class Custom(Source):
    """The application calls `tg_firmware_push`."""

    name = "custom"
    common_keys = ("range", "axes")
    is_driven = False
    sources = ("include/tg_push.h", "tg_push.c")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        channels, key = self.sensor.channels, ("sensor", "axes")
        if "axes" in self.sensor.model_fields_set and not set(channels) & set(AXES):
            cure = "remove it, or name the channels `accel_x` to `gyro_z`"
            yield Problem("no channel is an axis of a motion sensor", cure, key)
        for channel in channels:
            if (own := self.sensor.own_axis(channel)[1]) not in channels:
                cause = f"the model's {channel} is the sensor's {own}, which is not pushed"
                cure = f"remove `axes`, and push the sensor's {own} in the place of {channel}"
                yield Problem(cause, cure, key)

    @property
    def _is_turned(self) -> bool:
        return any(self.sensor.own_axis(name) != ("", name) for name in self.sensor.channels)

    def switches(self) -> Mapping[str, object]:
        return {**super().switches(), "axes": self._is_turned}

    def constants(self) -> Iterator[Constant]:
        yield from super().constants()
        if self._is_turned:
            rows = [Row(self._pushed(name), name) for name in self.sensor.channels]
            yield Constant("SAMPLE_OF(values)", rows, "from the sensor's own axes")

    def _pushed(self, channel: str) -> Code:
        sign, own = self.sensor.own_axis(channel)
        return Code(f"{sign}(values)[{self.sensor.channels.index(own)}]")
