"""Pins that gestures drive."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from tflm_gen.errors import Problem, suggest
from tflm_gen.frontend.section import Label, Pin, Section
from tflm_gen.pipeline.constants import Code, Constant, Row
from tflm_gen.pipeline.device import AtReset, Connection, Sink


class GpioAction(Section):
    label: Label
    """The gesture."""
    pin: Pin
    """The GPIO that it drives."""
    action: Literal["high", "low", "toggle", "pulse"]
    """What happens to the pin. A pulse leaves the idle level and comes back."""
    pulse_ms: int = Field(default=200, ge=1, le=3_600_000)
    """How long a pulse lasts."""
    idle: Literal["low", "high"] | None = None
    """The pin's level from start-up until its first gesture. By default, low."""


class GpioKeys(Section):
    gpio: tuple[GpioAction, ...] = ()
    """Pins that gestures drive."""


class Gpio(Sink):
    name = "gpio"
    keys: GpioKeys

    @property
    def outputs(self) -> dict[int, bool]:
        """Each pin, and whether it idles high."""
        high = {action.pin for action in self.keys.gpio if action.idle == "high"}
        return {action.pin: action.pin in high for action in self.keys.gpio}

    def connections(self) -> Iterator[Connection]:
        pins = [action.pin for action in self.keys.gpio]
        for pin, idles_high in self.outputs.items():
            # A load draws its pin toward the level at which it is off.
            at_reset = AtReset.MAY_BE_HIGH if idles_high else AtReset.MAY_BE_LOW
            key = ("sinks", "gpio", pins.index(pin), "pin")
            yield Connection("gesture output", pin, key, at_reset=at_reset, start_level=idles_high)

    def constants(self) -> Iterator[Constant]:
        pins = list(self.outputs)
        yield Constant("GPIO_IDLES_HIGH", list(self.outputs.values()), "for each output")
        yield Constant("GPIO_PINS", pins)
        rows = []
        for action in self.keys.gpio:
            fields = {
                "label": self.spec.labels.index(action.label),
                "output": pins.index(action.pin),
            }
            kind = {"kind": Code(f"ACTION_{action.action.upper()}")}
            pulse = {"pulse_ms": action.pulse_ms} if action.action == "pulse" else {}
            rows.append(Row({**fields, **kind, **pulse}, f"{action.label}: GPIO {action.pin}"))
        yield Constant("GPIO_ACTIONS", rows)

    def problems(self) -> Iterator[Problem]:
        spec = self.spec
        idle_levels: dict[int, str] = {}
        seen = set()
        for index, action in enumerate(self.keys.gpio):
            key = ("sinks", "gpio", index)
            label, pin = action.label, action.pin
            if spec.labels and label not in spec.labels:
                yield Problem(
                    f"unknown label {label!r}", suggest(label, spec.labels), (*key, "label")
                )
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
