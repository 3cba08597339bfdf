"""The hardware of a spec: what it says itself, completed by its board's preset."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from tflm_gen.errors import Key
from tflm_gen.pipeline.boards import CameraWiring, HeldPin
from tflm_gen.pipeline.motion import MOTION_SENSORS
from tflm_gen.pipeline.oldspec.schema import Spec


class AtReset(Enum):
    """What the circuit outside does to a pin while the chip resets."""

    NOTHING = auto()
    PULL_UP = auto()
    """There is a resistor to the supply."""
    MAY_BE_HIGH = auto()
    MAY_BE_LOW = auto()
    MAY_BE_EITHER = auto()


@dataclass(frozen=True)
class Connection:
    signal: str
    pin: int
    key: Key
    """Where the spec names the pin; ("board",) when the preset does."""
    is_output: bool = True
    at_reset: AtReset = AtReset.NOTHING


_TO_CAMERA = {
    "xclk": AtReset.NOTHING,
    "sda": AtReset.PULL_UP,
    "scl": AtReset.PULL_UP,
    "power_down": AtReset.MAY_BE_EITHER,
    "reset": AtReset.MAY_BE_HIGH,
}
_FROM_CAMERA = ("vsync", "href", "pclk")


def connections(spec: Spec) -> Iterator[Connection]:
    """Every pin that the firmware uses, the preset's first."""
    found = [
        *(Connection(held.purpose, held.pin, ("board",)) for held in held_pins(spec)),
        *_i2c_connections(spec),
        *_camera_connections(spec),
    ]
    if (pin := button_pin(spec)) is not None:
        key = ("board",) if spec.button is None else ("button",)
        # A pin that is only an input has no pull-up of its own.
        at_reset = AtReset.PULL_UP if pin in spec.chip.pins.input_only else AtReset.NOTHING
        found.append(Connection("button", pin, key, is_output=False, at_reset=at_reset))
    yield from sorted(found, key=lambda connection: connection.key != ("board",))
    pins = [action.pin for action in spec.sinks.gpio]
    for pin, idles_high in outputs(spec).items():
        # A load draws its pin toward the level at which it is off.
        at_reset = AtReset.MAY_BE_HIGH if idles_high else AtReset.MAY_BE_LOW
        place = ("sinks", "gpio", pins.index(pin), "pin")
        yield Connection("gesture output", pin, place, at_reset=at_reset)


def outputs(spec: Spec) -> dict[int, bool]:
    """Each pin that gestures drive, and whether it idles high."""
    high = {action.pin for action in spec.sinks.gpio if action.idle == "high"}
    return {action.pin: action.pin in high for action in spec.sinks.gpio}


def takes_uart_pins(spec: Spec) -> bool:
    """The console is then on USB alone."""
    return any(connection.pin in spec.chip.pins.uart for connection in connections(spec))


def held_pins(spec: Spec) -> tuple[HeldPin, ...]:
    return spec.preset.held_pins if spec.preset and spec.sensor else ()


def i2c_pin(spec: Spec, line: str) -> int | None:
    """`line` is "sda" or "scl"."""
    pins = (getattr(source, line, None) for source in (spec.sensor, spec.preset))
    return next((pin for pin in pins if pin is not None), None)


def button_pin(spec: Spec) -> int | None:
    if not can_collect(spec):
        return None
    is_given = "button" in spec.model_fields_set
    return spec.preset.button if spec.preset and not is_given else spec.button


def can_collect(spec: Spec) -> bool:
    """Camera frames come faster than a console can carry them."""
    return spec.sensor is not None and spec.sensor.type != "camera"


def camera_wiring(spec: Spec) -> CameraWiring | None:
    if not (spec.sensor and spec.sensor.type == "camera" and (camera := spec.sensor.camera)):
        return None
    preset = spec.preset.camera if spec.preset else None
    wiring = CameraWiring(**camera.pins.model_dump()) if camera.pins else preset
    return replace(wiring, flip=camera.flip) if wiring and camera.flip is not None else wiring


def psram_mb(spec: Spec) -> int:
    return spec.preset.psram_mb if spec.psram_mb is None and spec.preset else spec.psram_mb or 0


def has_octal_psram(spec: Spec) -> bool:
    """Espressif's S3 modules have quad PSRAM up to 2 MB, and octal from 8 MB."""
    if spec.preset and spec.preset.psram_mb:
        return spec.preset.octal_psram
    return bool(spec.chip.pins.octal_psram) and psram_mb(spec) >= 8


def _i2c_connections(spec: Spec) -> Iterator[Connection]:
    if spec.sensor and spec.sensor.type in MOTION_SENSORS:
        for line in ("sda", "scl"):
            if (pin := i2c_pin(spec, line)) is not None:
                key = ("board",) if getattr(spec.sensor, line) is None else ("sensor", line)
                signal = f"{spec.sensor.type.upper()} {line.upper()}"
                yield Connection(signal, pin, key, at_reset=AtReset.PULL_UP)


def _camera_connections(spec: Spec) -> Iterator[Connection]:
    if not (spec.sensor and spec.sensor.camera and (wiring := camera_wiring(spec))):
        return
    is_preset = spec.sensor.camera.pins is None

    def key(*parts: str | int) -> Key:
        return ("board",) if is_preset else ("sensor", "camera", "pins", *parts)

    for name, at_reset in _TO_CAMERA.items():
        if (pin := getattr(wiring, name)) is not None:
            yield Connection(f"camera {name.upper()}", pin, key(name), at_reset=at_reset)
    driven = [(name.upper(), getattr(wiring, name), key(name)) for name in _FROM_CAMERA]
    driven += [(f"D{bit}", pin, key("data", bit)) for bit, pin in enumerate(wiring.data)]
    for name, pin, place in driven:
        yield Connection(f"camera {name}", pin, place, False, AtReset.MAY_BE_EITHER)
