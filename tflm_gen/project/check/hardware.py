"""Checks a spec against what its sensor, chip and board can do."""

import math
from collections.abc import Iterator

from tflm_gen.errors import Key, Problem, suggest
from tflm_gen.pipeline.boards import BOARDS
from tflm_gen.pipeline.chips import CHIPS, FLASH_SIZES_MB
from tflm_gen.pipeline.motion import (
    AXES,
    LOWEST_RATE_HZ,
    MOTION_SENSORS,
    UNITS,
    MotionSensor,
    highest_frame_rate_hz,
)
from tflm_gen.pipeline.oldspec import wiring
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.pipeline.oldspec.sensor import Sensor
from tflm_gen.project.check.pins import pin_problems


def hardware_problems(spec: Spec) -> Iterator[Problem]:
    yield from _memory_problems(spec)
    if not (sensor := spec.sensor):
        yield from _needs_a_sensor(spec)
        return
    yield from _unused_keys(sensor)
    yield from _missing_ranges(sensor)
    if part := MOTION_SENSORS.get(sensor.type):
        yield from _channel_problems(sensor)
        yield from _setting_problems(sensor, part)
        yield from _missing_i2c_pins(spec)
    if sensor.type == "camera":
        yield from _camera_problems(spec, sensor)
    yield from _collection_problems(spec, sensor)
    yield from _gravity_problems(spec, sensor)
    yield from _gpio_problems(spec)
    yield from _mqtt_problems(spec)
    yield from pin_problems(spec)


def _memory_problems(spec: Spec) -> Iterator[Problem]:
    if spec.flash_mb not in (None, *FLASH_SIZES_MB):
        cure = f"use one of: {', '.join(map(str, FLASH_SIZES_MB))}"
        yield Problem(f"no flash has {spec.flash_mb} MB", cure, ("flash_mb",))
    if spec.psram_mb and not spec.chip.has_psram:
        yield Problem(f"the {spec.chip.name} cannot have PSRAM", "remove this key", ("psram_mb",))


def _is_given(spec: Spec, key: str) -> bool:
    return key in spec.model_fields_set and getattr(spec, key) is not None


def _needs_a_sensor(spec: Spec) -> Iterator[Problem]:
    for key in ("button", "sinks", "collection", "safe_pins"):
        if _is_given(spec, key):
            yield Problem("this has no effect without a sensor", "add `sensor:`", (key,))


def _unused_keys(sensor: Sensor) -> Iterator[Problem]:
    takers = {
        **dict.fromkeys(("sda", "scl", "address", "axes"), tuple(MOTION_SENSORS)),
        "camera": ("camera",),
        "range": ("serial", "custom"),
    }
    for key, types in takers.items():
        if key in sensor.model_fields_set and sensor.type not in types:
            cause = f"this is for a sensor of type {' or '.join(types)}, not {sensor.type}"
            yield Problem(cause, "remove it", ("sensor", key))


def _missing_ranges(sensor: Sensor) -> Iterator[Problem]:
    examples = {"accel": "{range_g: 4, unit: g}", "gyro": "{range_dps: 2000, unit: dps}"}
    for kind, example in examples.items():
        is_used = any(name in AXES and name.startswith(kind) for name in sensor.channels)
        if is_used and not getattr(sensor, kind):
            cause = f"the {kind} channels have no range and unit, and a guess could be wrong"
            cure = f"add those of the training data, such as `{kind}: {example}`"
            yield Problem(cause, cure, ("sensor", kind))


def _channel_problems(sensor: Sensor) -> Iterator[Problem]:
    for index, name in enumerate(sensor.channels):
        if name not in AXES:
            cure = "put the sign in `sensor.axes`" if name[1:] in AXES else suggest(name, AXES)
            cause = f"the {sensor.type} has no channel {name!r}"
            yield Problem(cause, cure, ("sensor", "channels", index))


def _setting_problems(sensor: Sensor, part: MotionSensor) -> Iterator[Problem]:
    highest = max(part.rates_hz)
    if not LOWEST_RATE_HZ <= sensor.rate_hz <= highest:
        cause = f"the {part.name} cannot give {sensor.rate_hz:g} samples a second"
        yield Problem(cause, f"use {LOWEST_RATE_HZ} to {highest}", ("sensor", "rate_hz"))
    for kind, unit, ranges in (
        ("accel", "g", part.accel_ranges_g),
        ("gyro", "dps", part.gyro_ranges_dps),
    ):
        found = getattr(getattr(sensor, kind), f"range_{unit}", None)
        if found is not None and found not in ranges:
            cause = f"the {part.name} has no range of {found:g} {unit}"
            cure = f"use one of: {', '.join(map(str, ranges))}"
            yield Problem(cause, cure, ("sensor", kind, f"range_{unit}"))


def _missing_i2c_pins(spec: Spec) -> Iterator[Problem]:
    for line in ("sda", "scl"):
        if wiring.i2c_pin(spec, line) is None:
            cure = f"add `{line}:` with its GPIO number under `sensor`, or name a `board` with one"
            yield Problem(f"the sensor's {line.upper()} pin is not known", cure, ("sensor", line))


def _camera_problems(spec: Spec, sensor: Sensor) -> Iterator[Problem]:
    if not spec.chip.has_camera:
        chips = ", ".join(name for name, chip in CHIPS.items() if chip.has_camera)
        cause = f"esp32-camera does not drive the {spec.chip.name}"
        yield Problem(cause, f"use one of: {chips}", ("sensor", "type"))
        return
    camera = wiring.camera_wiring(spec)
    if sensor.camera and not camera:
        boards = ", ".join(name for name, board in BOARDS.items() if board.camera)
        cure = f"add `pins:` under `camera`, or name a `board` ({boards})"
        yield Problem("the camera's pins are not known", cure, ("sensor", "camera", "pins"))
    if not wiring.psram_mb(spec):
        cure = "use a module that has some, and give its size as `psram_mb`"
        yield Problem("camera frames need PSRAM", cure, ("psram_mb",))
    if camera and sensor.rate_hz > (
        most := highest_frame_rate_hz(spec.chip.name, camera.clock_mhz)
    ):
        cause = (
            f"the camera cannot give {sensor.rate_hz:g} frames a second on an {spec.chip.name} "
            f"with a clock of {camera.clock_mhz} MHz"
        )
        cure = f"train on {most:g} a second or fewer"
        yield Problem(cause, cure, ("sensor", "rate_hz"))
    for key in ("button", "collection"):
        if _is_given(spec, key):
            yield Problem("the firmware cannot collect camera frames", "remove this key", (key,))


def _collection_problems(spec: Spec, sensor: Sensor) -> Iterator[Problem]:
    summed = spec.window.trigger.channels if spec.window.trigger else ()
    most = sum(sensor.full_scale(channel) or 0 for channel in summed or sensor.channels)
    if spec.holds_counts and (spec.collection.trigger or 0) >= most > 0:
        cause = f"the channels add up to {most:.4g} at most, so no capture would ever start"
        yield Problem(cause, "lower it; it is in the channels' units", ("collection", "trigger"))


def _gravity_problems(spec: Spec, sensor: Sensor) -> Iterator[Problem]:
    """At rest three axes add up to between 1 and sqrt(3) g. Fewer can add up to 0 in some pose."""
    if not sensor.accel:
        return
    is_measured = sensor.type in MOTION_SENSORS
    if is_measured and not sensor.accel.gravity:
        cause = f"the {sensor.type}'s samples include gravity"
        yield Problem(
            cause, "remove this key, and train on such samples", ("sensor", "accel", "gravity")
        )
    trigger = spec.window.trigger
    summed = (trigger.channels if trigger else ()) or sensor.channels
    if not (sensor.accel.gravity and {"accel_x", "accel_y", "accel_z"} <= set(summed)):
        return
    unit, one_g = sensor.accel.unit, UNITS[sensor.accel.unit]
    most_at_rest = math.ceil(math.sqrt(3) * one_g * 100) / 100
    thresholds: dict[Key, float | None] = {
        ("window", "trigger", "threshold"): trigger.threshold if trigger else None,
        ("collection", "trigger"): spec.collection.trigger,
    }
    for key, threshold in thresholds.items():
        # 9.81 is how most people write one g.
        if threshold is not None and threshold <= 1.001 * one_g:
            cause = f"gravity alone adds up to {one_g:.3g} {unit} or more, so this is always passed"
            cure = f"use more than {most_at_rest:g}, which no pose reaches"
            if not is_measured:
                cure += ", or write `gravity: false` under `sensor.accel` if it has been removed"
            yield Problem(cause, cure, key)


def _gpio_problems(spec: Spec) -> Iterator[Problem]:
    idle_levels: dict[int, str] = {}
    seen = set()
    for index, action in enumerate(spec.sinks.gpio):
        key = ("sinks", "gpio", index)
        label, pin = action.label, action.pin
        if spec.labels and label not in spec.labels:
            yield Problem(f"unknown label {label!r}", suggest(label, spec.labels), (*key, "label"))
        elif label in spec.decision.background:
            cause = f"{label!r} is a background label, which never raises an event"
            yield Problem(cause, "use another label", (*key, "label"))
        if (label, pin) in seen:
            yield Problem(f"{label!r} already drives GPIO {pin}", "keep one action", key)
        seen.add((label, pin))
        if action.idle and idle_levels.setdefault(pin, action.idle) != action.idle:
            cause = f"GPIO {pin} is already said to idle {idle_levels[pin]}"
            yield Problem(cause, "give a pin one idle level", (*key, "idle"))
        if action.action != "pulse" and "pulse_ms" in action.model_fields_set:
            cure = "remove it, or write `action: pulse`"
            yield Problem("only a pulse has a length", cure, (*key, "pulse_ms"))


def _mqtt_problems(spec: Spec) -> Iterator[Problem]:
    if not (mqtt := spec.sinks.mqtt):
        return
    if not spec.chip.has_wifi:
        cure = "choose a chip that has, or remove `mqtt`"
        yield Problem(f"the {spec.chip.name} has no Wi-Fi", cure, ("sinks", "mqtt"))
    if "://" in mqtt.topic or any(c in "#+" or not c.isprintable() for c in mqtt.topic):
        cure = "write a plain topic, such as gesture/command; the broker is set in menuconfig"
        yield Problem(f"cannot publish to {mqtt.topic!r}", cure, ("sinks", "mqtt", "topic"))
