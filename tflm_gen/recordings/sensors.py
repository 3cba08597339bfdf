"""Chooses among the sensors that files, lines or columns are named after."""

from collections.abc import Sequence
from dataclasses import replace

from tflm_gen.errors import Problem
from tflm_gen.recordings.contents import spec_key
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.spelling import GRAVITY_FREE, VARIANTS, Name, spaced, words


def is_asked_for(name: Name, expected: Expected) -> bool:
    """Whether a name holds the words of one of `recordings.sensor`."""
    held = set(words(spaced(name.text)))
    return any(set(words(spaced(asked))) <= held for asked in expected.given.sensor)


def variant_rank(name: Name, expected: Expected) -> int:
    """Orders one sensor's outputs, best first.

    0 is an acceleration whose name agrees with `sensor.accel.gravity`, 1 a plain name, 2 any other.
    """
    variants, accel = name.qualifiers & VARIANTS, expected.sensor.accel
    wanted = GRAVITY_FREE if accel and not accel.gravity else {"total"}
    if not variants:
        return 1
    return 0 if name.sensor == "accel" and variants <= wanted else 2


def choose_sensors(names: Sequence[Name], expected: Expected) -> list[Name]:
    """The sensors that the spec asks for, or else those of its kind, or else of no known kind.

    Of each sensor's outputs, only the best by `variant_rank` are kept.
    """
    names = [name for name in names if is_asked_for(name, expected)] or names
    kinds = expected.kinds
    names = (
        [name for name in names if name.sensor in kinds]
        or [name for name in names if not name.sensor or (not kinds and name.sensor != "other")]
        or names
    )
    ranks = {(name.sensor, variant_rank(name, expected)) for name in names}
    best = dict(sorted(ranks, reverse=True))
    return [name for name in names if variant_rank(name, expected) == best[name.sensor]]


def as_source(name: Name, expected: Expected) -> Name:
    """The chosen sensor's name, as the source of the values under it."""
    is_claimed = is_asked_for(name, expected) and name.sensor not in expected.kinds
    return replace(name, sensor="") if is_claimed else name


def several_sensors(names: Sequence[Name], place: object) -> Problem:
    shown = list(dict.fromkeys(name.text or "unnamed rows" for name in names))
    cause = f"it holds several sensors ({', '.join(shown[:6])})"
    example = next((name.text for name in names if name.text), "wrist")
    cure = f"say which to read, as in {spec_key('sensor', example)}"
    return Problem(cause, cure, file=str(place))
