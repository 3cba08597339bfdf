"""The average current of the chip and its motion sensor, estimated from their datasheets."""

import math
from dataclasses import dataclass

from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.sensors.motion import MotionSensor
from tflm_gen.project.pace import Timing

_WAKING_SECONDS = 0.001
"""To leave light sleep and enter it again. No datasheet gives it."""
_POLLS_PER_SECOND = 100


@dataclass(frozen=True)
class Current:
    """An estimate, in mA. Its fields are the JSON's keys."""

    average_ma: float
    chip_ma: float
    sensor_ma: float
    awake_share: float
    wakes_per_second: float | None
    """None without light sleep."""
    at_rest_ma: float | None
    """None without wake on motion."""

    def __str__(self) -> str:
        text = f"{self.average_ma:.2g} mA (chip {self.chip_ma:.2g}, sensor {self.sensor_ma:.2g})"
        if self.wakes_per_second is None:
            return f"{text}, with the chip always awake"
        text += f", awake {100 * self.awake_share:.2g}% of the time"
        return text + (f"; {self.at_rest_ma:.2g} mA at rest" if self.at_rest_ma else "")


def why_unknown(pipeline: Pipeline) -> str | None:
    """Why the current cannot be estimated, if it cannot."""
    chip, sensor = pipeline.spec.chip, pipeline.source
    if not isinstance(sensor, MotionSensor):
        return f"there are no figures for a sensor of type {sensor.name}"
    if any("esp_wifi" in sink.requires for sink in pipeline.sinks):
        return "Wi-Fi's share depends on the network"
    missing = [part.name for part in (chip, sensor) if not part.current]
    return f"there are no figures for the {' or the '.join(missing)}" if missing else None


def estimated_current(pipeline: Pipeline, timing: Timing) -> Current | None:
    """The current while it recognizes. Takes are assumed to follow without a pause."""
    chip, sensor = pipeline.spec.chip.current, pipeline.source
    if why_unknown(pipeline):
        return None
    assert chip and isinstance(sensor, MotionSensor) and sensor.current
    draw, settings = sensor.current, pipeline.power.settings
    sensor_ma = draw.both if sensor.uses_both else draw.gyro if sensor.uses("gyro") else draw.accel
    running, idle, wakes = timing.share, 1.0, None
    if settings.light_sleep:
        wakes = _wakes_per_second(pipeline, sensor)
        running += wakes * _WAKING_SECONDS
        idle = wakes * sensor.reading_seconds(round(sensor.sampling.native_hz / wakes))
    running = min(running, 1)
    idle = min(idle, 1 - running)
    chip_ma = running * chip.running + idle * chip.idle + (1 - running - idle) * chip.light_sleep
    at_rest_ma = chip.light_sleep + (draw.accel if sensor.keeps_start else draw.watching)
    return Current(
        average_ma=chip_ma + sensor_ma,
        chip_ma=chip_ma,
        sensor_ma=sensor_ma,
        awake_share=running + idle,
        wakes_per_second=wakes,
        at_rest_ma=at_rest_ma if settings.wake_on_motion else None,
    )


def _wakes_per_second(pipeline: Pipeline, sensor: MotionSensor) -> float:
    """How often the chip wakes to read the FIFO, as tg_batch.c plans it."""
    native_hz, ratio = float(sensor.sampling.native_hz), float(sensor.sampling.ratio)
    room = min(sensor.fifo_readings[sensor.uses_both], sensor.backlog() / ratio) * 3 // 4
    step = pipeline.power.window_step / ratio
    parts = math.ceil(step / min(room, 1 + native_hz))
    return min(parts * native_hz / step, _POLLS_PER_SECOND)
