"""Light sleep between batches of samples, and wake on motion."""

import math
from collections.abc import Iterator

from pydantic import Field

from tflm_gen.errors import Problem
from tflm_gen.frontend.section import Pin, Section
from tflm_gen.pipeline.collection import Collection
from tflm_gen.pipeline.constants import Constant
from tflm_gen.pipeline.device import AtReset, Connection, Device
from tflm_gen.pipeline.marks import Marks
from tflm_gen.pipeline.sensors.motion import MotionSensor
from tflm_gen.pipeline.sensors.source import Source, unit_size
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.trigger import Takes

_USUAL_STILL_MS = 5000
_STILL_DPS = 10
_KEPT_MS = 500


class PowerSettings(Section):
    light_sleep: bool = False
    """The chip sleeps while the sensor's FIFO fills, and wakes when a window is complete."""
    interrupt: Pin | None = None
    """The GPIO that the sensor's INT1 is wired to, or `null` for none. By default, the board's.
    Without one, a timer wakes the chip."""
    wake_on_motion: bool = False
    """While the board lies still, the gyroscope is off and only a movement wakes the chip. It needs
    `interrupt`."""
    motion_mg: int = Field(default=60, ge=20, le=250)
    """With `wake_on_motion`: the change in acceleration that counts as a movement."""
    still_ms: int | None = Field(default=None, ge=200, le=600_000)
    """With `wake_on_motion`: how long the board must lie still first. By default five seconds, or
    as long as a gesture takes to leave the windows."""


class PowerKeys(Section):
    power: PowerSettings = Field(default_factory=PowerSettings)
    """How the firmware saves a battery."""


class Power(Device):
    name = "power"
    keys: PowerKeys
    requires = ("esp_pm", "esp_driver_gpio")

    def __init__(self, spec: Spec, source: Source, marks: Marks, collection: Collection) -> None:
        super().__init__(spec, spec)
        self.settings, self.source, self.marks = self.keys.power, source, marks
        self.has_button = (marks.button, collection.button) != (None, None)
        self.imu = source if isinstance(source, MotionSensor) else None

    @property
    def is_used(self) -> bool:
        return self.settings.light_sleep or self.settings.wake_on_motion

    @property
    def interrupt(self) -> int | None:
        """A preset's pin serves only the sensor that the board carries."""
        preset = self.spec.preset
        if "interrupt" in self.settings.model_fields_set or not (preset and self.imu):
            return self.settings.interrupt
        is_on_board = (self.imu.name, self.imu.pin("sda")) == (preset.sensor, preset.sda)
        return preset.interrupt if is_on_board else None

    @property
    def has_wake_pins(self) -> bool:
        return self.has_button or self.interrupt is not None

    @property
    def layers(self) -> list[str]:
        """The files that pace the sensor. The poll of each calls that of the one before."""
        wanted = {
            "batch": True,
            "watermark": self.interrupt is not None,
            "rest": self.settings.wake_on_motion,
        }
        return list(filter(wanted.get, wanted)) if self.imu and self.is_used else []

    @property
    def sources(self) -> tuple[str, ...]:
        port = (*["idf/tg_wake_pins.c.j2"] * self.has_wake_pins, "idf/tg_sleep.c.j2")
        return "tg_power.h.j2", *(f"tg_{name}.c" for name in self.layers), *port

    @property
    def window_step(self) -> int:
        """The fewest samples from the end of one window to the end of the next."""
        window = self.spec.window
        if window.slides:
            return window.step
        quiet = Takes(self.spec, self.source.sample).quiet_samples
        counted = (window.count or 0) - (window.trigger.before if window.trigger else 0)
        ends = (samples for samples in (counted, quiet) if samples > 0)
        return min(ends, default=self.source.backlog())

    @property
    def _least_still_ms(self) -> int:
        """Until the last window that a gesture could be reported from has been decided."""
        window, decision = self.spec.window, self.spec.decision
        samples = window.size + (self.spec.vote.of + decision.average - 1) * window.step
        return math.ceil(1000 * samples / self.source.sensor.rate_hz) if window.slides else 0

    @property
    def still_ms(self) -> int:
        return self.settings.still_ms or max(_USUAL_STILL_MS, self._least_still_ms)

    def connections(self) -> Iterator[Connection]:
        if self.imu and (pin := self.interrupt) is not None:
            key = ("board",) if self.settings.interrupt is None else ("power", "interrupt")
            # The sensor keeps running, and driving the pin, while the chip resets.
            yield Connection(
                f"{self.imu.name} INT1".upper(), pin, key, False, AtReset.MAY_BE_EITHER
            )

    def problems(self) -> Iterator[Problem]:
        settings, key = self.settings, ("power", "light_sleep")
        if not settings.light_sleep:
            cause = "`wake_on_motion` wakes the chip from light sleep"
            yield Problem(cause, "add `light_sleep: true`", ("power", "wake_on_motion"))
        if obstacle := self.source.sleep_obstacle:
            yield Problem(obstacle, "remove `power`", key)
        elif self.imu:
            yield from self._sensor_problems()
        else:
            for name in filter(
                lambda name: getattr(settings, name), ("interrupt", "wake_on_motion")
            ):
                cause = f"this needs a motion sensor's driver, and `{self.source.name}` has none"
                yield Problem(cause, "remove this key", ("power", name))
        for name in ("motion_mg", "still_ms") if not settings.wake_on_motion else ():
            if name in settings.model_fields_set:
                cure = "add `wake_on_motion: true`, or remove this key"
                yield Problem("this has no effect without wake on motion", cure, ("power", name))

    def _sensor_problems(self) -> Iterator[Problem]:
        settings, preset = self.settings, self.spec.preset
        if self.marks.is_used and self.marks.is_by_application:
            cause = "samples wait in the sensor, so the application's marks would miss their place"
            cure = "start takes with `window.button` or `window.trigger`, or remove `power`"
            yield Problem(cause, cure, ("power", "light_sleep"))
        if preset and settings.interrupt is not None and settings.interrupt in preset.shared_pins:
            cause = "other chips on this board pull this pin low, and INT1 would drive it high"
            yield Problem(
                cause, "remove this key, and a timer will wake the chip", ("power", "interrupt")
            )
        if not settings.wake_on_motion:
            return
        if self.interrupt is None:
            cause = "only the sensor's interrupt can tell of a movement, and its pin is not known"
            cure = "add `interrupt:` with the GPIO that INT1 is wired to, or remove this key"
            yield Problem(cause, cure, ("power", "wake_on_motion"))
        if self.still_ms < self._least_still_ms:
            cause = "the sensor would rest before a gesture's last windows were decided"
            yield Problem(cause, f"make it {self._least_still_ms} or more", ("power", "still_ms"))

    def constants(self) -> Iterator[Constant]:
        if not (imu := self.imu):
            return
        sensor, native_hz, window = imu.sensor, imu.sampling.native_hz, self.spec.window
        yield Constant("HAS_INTERRUPT", self.interrupt is not None)
        yield Constant("INTERRUPT_PIN", self.interrupt or 0, "active high")
        yield Constant("WINDOW_STEP", self.window_step, "the fewest samples between windows' ends")
        yield Constant("MOTION_MG", self.settings.motion_mg)
        if accel := sensor.accel:
            yield Constant("ACCEL_RANGE_MG", round(1000 * accel.range_g))
            counts = self.settings.motion_mg / 1000 * unit_size("counts", accel.full_scale)
            yield Constant("STILL_ACCEL", round(counts), "counts")
        if gyro := sensor.gyro:
            counts = _STILL_DPS * unit_size("counts", gyro.full_scale)
            yield Constant("STILL_GYRO", round(counts), f"counts: {_STILL_DPS} dps")
        yield Constant(
            "STILL_READINGS", math.ceil(self.still_ms * native_hz / 1000), f"{self.still_ms} ms"
        )
        yield Constant("KEEPS_START", imu.keeps_start, "whether the sensor measures while at rest")
        yield Constant(
            "KEPT_READINGS", math.ceil(_KEPT_MS * native_hz / 1000), "from before a waking"
        )
        yield Constant("WAKING_MS", imu.waking_ms, "until its readings are sound again")
        filling = max(window.size, window.trigger.before + 1 if window.trigger else 0)
        yield Constant("FILLING", filling, "samples that stand in for a rest")
