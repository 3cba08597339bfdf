"""Checks each pin that a spec uses against the chip, and against the others."""

from collections.abc import Iterator
from itertools import groupby

from tflm_gen.errors import Problem
from tflm_gen.pipeline.device import AtReset, Connection
from tflm_gen.pipeline.spec import Spec


def pin_problems(spec: Spec, used: list[Connection]) -> Iterator[Problem]:
    signals: dict[int, str] = {}
    for connection in used:
        pin = connection.pin
        reason = f"is already the {signals[pin]}" if pin in signals else None
        reason = _obstacle(spec, pin, connection.is_output) or reason
        hazard = (
            None if _is_known_safe(spec, connection) else _hazard(spec, pin, connection.at_reset)
        )
        if reason or hazard:
            free = [
                other
                for other in range(spec.chip.pins.count)
                if not _obstacle(spec, other, connection.is_output)
                and not _hazard(spec, other, connection.at_reset)
                and all(other != taken.pin for taken in used)
            ]
            cure = f"use one of: {_runs(free)}"
            if not reason:
                cure += f"; or, if your board boots and flashes so wired, add `safe_pins: [{pin}]`"
            yield Problem(f"GPIO {pin} {reason or hazard}", cure, connection.key)
        signals.setdefault(pin, connection.signal)


def _obstacle(spec: Spec, pin: int, is_output: bool) -> str | None:
    name, pins = spec.chip.name, spec.chip.pins
    flash = (spec.preset and spec.preset.flash_pins) or pins.flash
    reasons = {
        f"does not exist on the {name}": pin >= pins.count or pin in pins.absent,
        f"is wired to the {name}'s flash": pin in flash,
        "is wired to the PSRAM": (pin in pins.psram and spec.psram_size_mb > 0)
        or (pin in pins.octal_psram and spec.has_octal_psram),
        f"is only an input on the {name}": is_output and pin in pins.input_only,
        f"carries the {name}'s USB console": pin in pins.usb,
        # A chip that has USB can do without the UART.
        f"carries the {name}'s console": pin in pins.uart and not pins.usb,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _is_known_safe(spec: Spec, connection: Connection) -> bool:
    """Whether the user vouches for the pin, or a preset wires it so."""
    preset = spec.preset
    is_presets_bus = preset is not None and connection.pin in (preset.sda, preset.scl)
    return (
        connection.pin in spec.safe_pins
        or connection.key == ("board",)
        or (is_presets_bus and connection.at_reset is AtReset.PULL_UP)
    )


def _hazard(spec: Spec, pin: int, at_reset: AtReset) -> str | None:
    """Why the chip might not boot, or not be flashed, with this on the pin."""
    name, pins = spec.chip.name, spec.chip.pins
    may_be_high = at_reset in (AtReset.PULL_UP, AtReset.MAY_BE_HIGH, AtReset.MAY_BE_EITHER)
    may_be_low = at_reset in (AtReset.MAY_BE_LOW, AtReset.MAY_BE_EITHER)
    if pin == pins.flash_supply:
        return f"is the {name}'s supply to its flash"
    if pin == pins.flash_voltage and may_be_high:
        return "is a strapping pin, and if this holds it high at reset the flash gets only 1.8 V"
    if pin == pins.boot and may_be_low:
        return "is a strapping pin, and if this holds it low at reset the firmware does not start"
    if pin == pins.download_low and at_reset is AtReset.PULL_UP:
        return f"is a strapping pin, and with this pull-up the {name} cannot enter download mode"
    if pin == pins.download_high and may_be_low:
        return f"is a strapping pin, and if this holds it low the {name} cannot enter download mode"
    return None


def _runs(numbers: list[int]) -> str:
    """Such as "0-5, 8"."""
    groups = groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
