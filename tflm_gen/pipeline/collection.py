"""Collection mode, in which the firmware prints raw windows, and the button that starts it."""

from collections.abc import Iterator, Mapping

from pydantic import Field

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Pin, Positive, Section
from tflm_gen.pipeline.constants import Constant
from tflm_gen.pipeline.device import Connection, Device, button_connection
from tflm_gen.pipeline.sensors.source import Source
from tflm_gen.pipeline.spec import Spec

_MOST_NAMES = 16


class CollectionSettings(Section):
    trigger: Positive | None = None
    """While collecting, a window starts when a sample's summed absolute values rise above this.
    Without it, a window starts as its own trigger says, or else at once."""


class CollectionKeys(Section):
    collection: CollectionSettings = Field(default_factory=CollectionSettings)
    """How the firmware records training data."""
    button: Pin | None = None
    """The GPIO of an active-low button for collecting recordings, or `null` for none. By default,
    the board's."""


class Collection(Device):
    name = "collection"
    keys: CollectionKeys

    def __init__(self, spec: Spec, source: Source, taken_pin: int | None) -> None:
        """`taken_pin` is that of a button which starts takes."""
        super().__init__(spec, spec)
        self.source, self.taken_pin = source, taken_pin

    @property
    def sources(self) -> tuple[str, ...]:
        return ("tg_collect.c",) * self.source.can_collect

    @property
    def button(self) -> int | None:
        if not self.source.can_collect:
            return None
        preset, is_given = self.spec.preset, "button" in self.spec.model_fields_set
        if preset and not is_given:
            return None if preset.button == self.taken_pin else preset.button
        return self.keys.button

    @property
    def capture_format(self) -> str:
        """One line of ASCII with all that gives captured values their meaning, for the host."""
        sensor = self.source.sensor
        if not sensor.channels:
            channels = "landmarks"
        elif len(sensor.channels) > _MOST_NAMES:
            channels = str(len(sensor.channels))
        else:
            channels = ",".join(ascii(name[:63])[1:-1] for name in sensor.channels)
        kinds = {channel.partition("_")[0] for channel in sensor.channels}
        numbers = {
            "rate_hz": sensor.rate_hz,
            "rows": None if self.spec.window.fit else self.spec.window.size,
            "range_g": sensor.accel.range_g if sensor.accel and "accel" in kinds else None,
            "range_dps": sensor.gyro.full_scale if sensor.gyro and "gyro" in kinds else None,
            "range": sensor.range,
            "calibrated": bool(self.spec.calibration),
        }
        fields = [f"{name}={value:.9g}" for name, value in numbers.items() if value]
        return " ".join([f"channels={channels}", *fields, f"axes={','.join(sensor.axes)}"])

    def connections(self) -> Iterator[Connection]:
        if (pin := self.button) is not None:
            key = ("board",) if self.keys.button is None else ("button",)
            yield button_connection(self.spec, "button", pin, key)

    def problems(self) -> Iterator[Problem]:
        for key in CollectionKeys.model_fields if not self.source.can_collect else ():
            if self.spec.is_given(key):
                yield Problem(
                    "the firmware cannot collect camera frames", "remove this key", (key,)
                )

    def switches(self) -> Mapping[str, object]:
        trigger = self.spec.capture_trigger
        own = {"button": self.button is not None, "capture_history": trigger and trigger.before}
        return {"collection": self.source.can_collect, **own}

    def constants(self) -> Iterator[Constant]:
        yield Constant("BUTTON_PIN", self.button or 0, "active low")
        yield Constant("CAPTURE_FORMAT", self.capture_format)
