"""The usual spellings of channels, sensors, units and splits."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TypeVar

from tflm_gen.recordings.recording import Split

_Place = TypeVar("_Place")

_LONGEST_NAME = 200
_UNITS = {
    "m/s2": r"m ?/ ?s(?:ec)?(?:\^|\*\*)?2|m/s/s|m[ _.·]?s\^?-?2|mps2|mss|m_per_s2",
    "mg": r"mg|milli[ _-]?g",
    "g": r"gs?",
    "mdps": r"mdps",
    "dps": r"dps|(?:deg|degrees?|°)(?:/|_|_per_|p)?s(?:ec|econd)?",
    "rad/s": r"rad(?:ians)?(?:/|_|_per_|p)?s(?:ec|econd)?",
    "rpm": r"rpm|rev/min",
    "rps": r"rps|rev/s",
    "rad": r"rad|radians",
    "counts": r"counts?|lsb",
    "uT": r"[uμ]t|gauss",
    "ms": r"ms|msecs?|millis|milliseconds",
    "us": r"[uμ]s|[uμ]secs?|micros|microseconds",
    "ns": r"ns|nanos|nanoseconds",
    "s": r"s|secs?|seconds",
}
_SENSOR_BY_UNIT = {
    **dict.fromkeys(("m/s2", "mg", "g"), "accel"),
    **dict.fromkeys(("mdps", "dps", "rad/s", "rpm"), "gyro"),
    "uT": "magnetometer",
}
_TIME_HEADINGS = {"seconds": "s", "secondselapsed": "s", "ms": "ms", "millis": "ms", "micros": "us"}
"""Those that are a unit and no more."""
_BRACKETED = re.compile(r"[(\[]([^][()]*)[)\]]")
# A lone g or s within a name is as likely the gyroscope or a step, so it counts only at the end.
_BARE_UNIT = re.compile(
    r"(?:(?<=[ _.-])|(?<=[txyz]/)|(?<=[a-z]{2}/))"
    rf"(?![gs][ _.-](?!.*[ _.-]))({'|'.join(_UNITS.values())})(?=$|[ _.-])"
)
_STEP = re.compile(r"(?:(?<![a-z])(?:t|s|sample|step|frame)[_ ]?)?(?P<number>\d{1,9})")

MOTION = {
    "orientation": r"orientation|attitude|quat(?:ernion)?|euler|rotation ?vector|angles?",
    "angular acceleration": r"angular ?acc\w*",
    "accel": r"ac{1,2}l?|accel(?:eration|erometer)?s?|g ?f(?:orce)?",
    "gyro": r"gyr(?:os?|oscope)?|rot|rotation(?: ?rate)?|ang(?:ular)? ?(?:vel|velocity|rate)",
    "magnetometer": r"magn?|magnet(?:ometer|ic(?: ?field)?)?",
    "gravity": r"grav(?:ity)?",
}
"""Sensors with three axes, which could pass for one another."""
_OTHER = (
    r"temp(?:erature)?|tmp|pressure|barometer|humidity|light|brightness|proximity|compass|location"
    r"|gps|microphone|pedometer|battery|network|heart ?rate|metadata|annotation"
)
_INITIALS = {"a": "accel", "g": "gyro", "gy": "gyro", "w": "gyro", "m": "magnetometer"}
GRAVITY_FREE = frozenset(("linear", "lin", "user", "body"))
VARIANTS = GRAVITY_FREE | {"total", "uncalibrated", "filtered"}
"""Words that tell one sensor's outputs apart."""
_GLUED = re.compile(
    rf"({'|'.join(VARIANTS)})?([xyz](?=a$|acc|gyr|mag))?"
    rf"({'|'.join([*MOTION.values(), *_INITIALS])})([xyz])?(uncalibrated)?"
)
_FILLERS = frozenset(("axis", "raw", "imu", "in", "value", "landmark", "lm", "point"))

_PERSON = "subject|user|person|participant"
# In `user_acceleration`, the user is no one in particular.
_NAMED_PERSON = re.compile(
    rf"(?<![a-z])(?:(?:{_PERSON})[ _-]?0*(\d+)|(?!user)(?:{_PERSON})[ _-]([^\W\d_]+))",
    re.IGNORECASE,
)
_ROLES = {
    "label": r"(?:label|class|gesture|activity|target|category)(?:s|name|id|index)?",
    "time": r"t|ts|times?|timestamps?|datetime|elapsed|secondselapsed|seconds|ms|millis|micros",
    "take": r"(?:take|trial|recording|segment|repetition|window|clip)(?:id|no|number|index)?",
    "group": rf"(?:session|{_PERSON})(?:id|no|number|index)?|date|day",
    "counter": r"|unnamed0|id|i|n|no|index|idx|row|seq|sequence|(?:sample|frame)(?:id|no|index)?",
    "split": r"split",
    "sensor": r"sensor(?:id|name|type|no|nr|num|number|index|idx|location|position)?",
    "source": r"(?:device|imu|node|source|type|kind|channel|hand|side|location|position|placement)"
    r"(?:id|name|type|no|nr|num|number|index|idx)?",
    "skip": r"skip",
}
_SPLITS: dict[Split, str] = {
    "training": "train|training",
    "validation": "val|valid|validation",
    "testing": "test|testing",
}


@dataclass(frozen=True)
class Name:
    """A heading, a channel or the name of a sensor, taken apart."""

    text: str
    plain: str
    """Its letters and digits, without the unit."""
    unit: str
    """A key of `_UNITS`, or else whatever stands in brackets."""
    number: int | None
    """Its place in a flattened window, as in `ax_17`."""
    unnumbered: str
    sensor: str
    """A key of `MOTION`, "other" for a sensor without axes, or nothing."""
    axis: str
    """x, y, z or nothing."""
    qualifiers: frozenset[str]
    """Its other words, such as `linear` or `wrist`."""

    @property
    def is_person(self) -> bool:
        return bool(re.match(_PERSON, self.plain))

    @cached_property
    def role(self) -> str:
        """What a column with this heading holds, if not a channel."""
        return _first_match(_ROLES, self.plain) or ""

    def within(self, source: "Name") -> "Name":
        """The name with a bare axis given to the sensor that its file, line or group names."""
        if not self.axis or self.sensor not in ("", source.sensor):
            return self
        qualifiers = self.qualifiers | (source.qualifiers & VARIANTS)
        named = replace(self, sensor=source.sensor, qualifiers=qualifiers)
        return named.measured_in(source.unit if source.unit in _UNITS else "")

    def measured_in(self, unit: str) -> "Name":
        """The name with this unit, unless it has one. A bare axis takes its sensor from the
        unit."""
        unit = self.unit or unit
        implied = _SENSOR_BY_UNIT.get(unit, "") if self.axis else ""
        return replace(self, unit=unit, sensor=self.sensor or implied)


@lru_cache(maxsize=4096)
def parse_name(text: str) -> Name:
    name, unit = _without_unit(text[:_LONGEST_NAME])
    number, unnumbered = None, name
    if steps := list(_STEP.finditer(name)):
        number = int(steps[-1]["number"])
        unnumbered = f"{name[: steps[-1].start()]} {name[steps[-1].end() :]}"
    parts = _parts(unnumbered)
    axes = [part for part in parts if part in ("x", "y", "z")]
    axis = axes[0] if len(axes) == 1 else ""
    sensor, rest = _sensor_among([part for part in parts if part != axis and part not in _FILLERS])
    if sensor == "accel" and "g" in rest:
        unit, rest = unit or "g", [word for word in rest if word != "g"]
    plain, stem = "".join(words(name)), "".join(words(unnumbered))
    unit = unit or _TIME_HEADINGS.get(plain, "")
    return Name(text, plain, "", number, stem, sensor, axis, frozenset(rest)).measured_in(unit)


@lru_cache(maxsize=4096)
def sensors_in(text: str) -> tuple[str, ...]:
    """The motion sensors that a text spells out, as a file's name may."""
    return tuple(_spelt_out(" ".join(_parts(spaced(text))))[0])


@lru_cache(maxsize=4096)
def parse_unit(text: str) -> str:
    return _first_match(_UNITS, _normal(text).strip("()[] ").removeprefix("in ")) or ""


@lru_cache(maxsize=4096)
def parse_split(text: str) -> Split:
    return _first_match(_SPLITS, _normal(text)) or ""


def last_split(names: Sequence[str]) -> Split:
    return next(filter(None, map(parse_split, reversed(names))), "")


def words(text: str) -> tuple[str, ...]:
    """Runs of letters and runs of digits, in lower case."""
    return tuple(re.findall(r"[^\W\d_]+|\d+", _normal(text)))


def spaced(text: str) -> str:
    """The text with a space between the words of camelCase."""
    return re.sub(r"(?<=[A-Za-z][a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)


def _without_unit(text: str) -> tuple[str, str]:
    text = unicodedata.normalize("NFKC", text)
    if (found := _BRACKETED.search(text)) and not re.fullmatch(r"\d*|[xyzXYZ]", found[1]):
        name = _normal(spaced(text.replace(found[0], " ")))
        return name, parse_unit(found[1]) or found[1].strip()
    name = _normal(spaced(text))
    if found := _BARE_UNIT.search(name):
        return _BARE_UNIT.sub(" ", name, count=1), parse_unit(found[1])
    return name, ""


def _parts(name: str) -> list[str]:
    """The words of a name. `linaccx` is three, and the `gy` of `gy x` is one."""
    parts: list[str] = []
    for word in (all_words := words(name)):
        found = _GLUED.fullmatch(word)
        is_whole = word in _INITIALS and {"x", "y", "z"} & set(all_words)
        parts += filter(None, found.groups()) if found and not is_whole else [word]
    return parts


def _spelt_out(text: str) -> tuple[list[str], str]:
    """The sensors that are named, and the words that are left."""
    found = []
    for sensor, pattern in MOTION.items():
        text, count = re.subn(rf"\b(?:{pattern})\b", " ", text)
        found += [sensor] if count else []
    return found, text


def _sensor_among(parts: list[str]) -> tuple[str, list[str]]:
    sensors, rest = _spelt_out(" ".join(parts))
    if len(sensors) == 1:
        return sensors[0], rest.split()
    initials = [part for part in parts if part in _INITIALS]
    if not sensors and len(initials) == 1:
        return _INITIALS[initials[0]], [part for part in parts if part not in initials]
    return ("other", []) if re.fullmatch(_OTHER, " ".join(parts)) else ("", parts)


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").casefold().strip()


def _first_match(patterns: dict[_Place, str], text: str) -> _Place | None:
    return next((key for key, pattern in patterns.items() if re.fullmatch(pattern, text)), None)


NO_NAME = parse_name("")


def named_person(names: Sequence[str]) -> str:
    """The person in the last of these names that has one, as in `person3` or `subject-ana`."""
    found = next(filter(None, map(_NAMED_PERSON.search, reversed(names))), None)
    return (found[1] or found[2].casefold()) if found else ""
