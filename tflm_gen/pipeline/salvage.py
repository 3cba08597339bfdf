"""Error recovery: patches a faulty spec, so that one run can report its other problems too."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from tflm_gen.errors import Key, Problem

# No other key's meaning depends on these, so the checks can go on without a faulty one.
_SEPARABLE = (
    "engine",
    "decision",
    "sinks",
    "collection",
    "budget",
    "golden",
    "normalize",
    "calibration",
    "recordings",
)

_HARDWARE = ("sensor", "sinks", "collection", "button", "flash_mb", "psram_mb")
_IN_UNITS = ("window.trigger", "window.quiet", "collection", "calibration", "magnitude")
_AT_RATE = ("bands_hz", "remove_gravity", "filter", "spectral")


class _StandIn(NamedTuple):
    value: str | None
    """None leaves the key out."""
    dependents: tuple[str, ...] = ()
    """Other keys that cannot be judged without the true value."""


_STAND_INS: dict[Key, _StandIn] = {
    ("name",): _StandIn("unnamed"),
    ("labels",): _StandIn(None),
    ("board",): _StandIn(None, _HARDWARE),
    ("target",): _StandIn(None, _HARDWARE),
    ("button",): _StandIn(None),
    ("safe_pins",): _StandIn(None, _HARDWARE),
    ("sensor", "type"): _StandIn("custom", (*_HARDWARE, "encoder")),
    ("sensor", "rate_hz"): _StandIn("10", _AT_RATE),
    ("sensor", "accel"): _StandIn(None, _IN_UNITS),
    ("sensor", "gyro"): _StandIn(None, _IN_UNITS),
    ("sensor", "accel", "range_g"): _StandIn("4", _IN_UNITS),
    ("sensor", "accel", "unit"): _StandIn("g", _IN_UNITS),
    ("sensor", "gyro", "range_dps"): _StandIn("2000", _IN_UNITS),
    ("sensor", "gyro", "unit"): _StandIn("dps", _IN_UNITS),
    ("sensor", "sda"): _StandIn(None),
    ("sensor", "scl"): _StandIn(None),
    ("sensor", "address"): _StandIn(None),
    ("window",): _StandIn(None, ("bands_hz",)),
    ("window", "size"): _StandIn("2", ("window", "bands_hz")),
    ("window", "hop"): _StandIn(None),
}


def salvaged(values: Any, faulty: Iterable[Key], unknown: Mapping[Key, str | None]) -> Any:
    """The spec with stand-ins for its faults. `unknown` has the name that each unknown key
    meant."""
    values = deepcopy(values)
    for key, meant in unknown.items():
        section = _section(values, key)
        found = section.pop(key[-1])
        if meant:
            section.setdefault(meant, found)
    faults = list(faulty)
    for key in faults:
        if key in _STAND_INS:
            section = _section(values, key)
            section.pop(key[-1], None)
            if value := _STAND_INS[key].value:
                section[key[-1]] = value
    for key in faults:
        if key[0] in _SEPARABLE:
            values.pop(key[0], None)
    if "board" not in values:
        values.setdefault("target", "esp32s3")
    return values


def independent(problems: Iterable[Problem], faults: Iterable[Problem]) -> list[Problem]:
    """The problems that do not come from what stands in for the faults."""
    replaced = [fault.key for fault in faults if fault.key in _STAND_INS]
    dependents = [name for key in replaced for name in _STAND_INS[key].dependents]
    doubtful = replaced + [tuple(name.split(".")) for name in dependents]
    return [p for p in problems if not any(p.key[: len(key)] == key for key in doubtful)]


def _section(values: Any, key: Key) -> Any:
    for part in key[:-1]:
        values = values[part]
    return values
