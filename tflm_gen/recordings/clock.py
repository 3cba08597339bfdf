"""What a column of times says: the order of the rows, where samples are missing, and the rate."""

import math
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from tflm_gen.errors import bad_file
from tflm_gen.ir.graph import Array
from tflm_gen.recordings.contents import spec_key
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.notes import Notes

RATE_TOLERANCE = 0.03

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "days": 86_400.0}
_SPREADSHEET_DAYS = (30_000, 80_000)
"""A spreadsheet keeps a date and time as a number of days, which is in this range."""
GAP_STEPS = 10
"""Clocks of PCs and operating systems jitter by several samples, with none lost."""
_LONGEST_STALL_S = 0.3
"""Nobody ends one take and starts the next as quickly."""
_STRETCH = 128
"""The rate within a take is compared over this many samples."""

_TIME = re.compile(
    r"(?:(?P<minutes>\d{1,2})(?=:\d\d[.,])|(?P<minute>[^:]{0,40}?\d{1,2}:\d\d))"
    r"(?::(?P<seconds>\d\d(?:[.,:]\d+)?))?"
    r"(?P<zone>(?: ?[AaPp][Mm])?(?: ?Z| UTC| GMT)?(?: ?[-+]\d\d(?::?\d\d)?)?)"
)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}")


def time_of_day(text: str) -> float:
    """Parses a date and time, a time, or minutes and seconds into seconds. Otherwise NaN."""
    if not (found := _TIME.fullmatch(text.strip())):
        return math.nan
    seconds = float((found["seconds"] or "0").replace(",", ".").replace(":", "."))
    if found["minutes"]:
        return 60 * int(found["minutes"]) + seconds
    return _minute(found["minute"] + found["zone"]) + seconds


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


@lru_cache(maxsize=256)
def _minute(text: str) -> float:
    """Parses a date, hour and minute into seconds. Swapping day and month only ends a take."""
    try:
        from dateutil import parser  # which is slow to load, and seldom needed

        return parser.parse(text, default=datetime(2000, 1, 1, tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return math.nan


@dataclass(frozen=True)
class Clock:
    times: Array
    """One for each sample."""
    unit: str = ""
    kind: Literal["time", "counter", "printed"] = "time"
    """A log stamps a row when it is printed, which may be long after it was measured."""

    @property
    def runs_backwards(self) -> bool:
        return self.kind != "printed" and np.sign(np.diff(self.times)).sum() < 0

    def reversed(self) -> "Clock":
        return replace(self, times=self.times[::-1])


def read_clock(
    path: Path, clock: Clock, breaks: Array, expected: Expected, notes: Notes
) -> dict[int, float | None]:
    """The first sample of each take, with its rate if the clock shows another than the spec's.

    A take starts where `breaks` is true, and wherever the clock jumps or goes back.
    """
    steps = np.diff(clock.times)
    unit = clock.unit if clock.unit in _SECONDS else expected.given.time_unit or ""
    is_counter = clock.kind == "counter" or (not unit and _lower_median(steps[steps >= 0]) == 1)
    rate = expected.given.rate_hz or expected.sensor.rate_hz
    if is_counter:
        steps[(steps == -255) | (steps == -65535)] = 1
    likely = unit or _likely_unit(steps, clock.times[0], rate)
    steps *= 1 / rate if is_counter else _SECONDS[likely]
    # A program may print for a while, and then be silent for a while, with no sample lost.
    is_gap = _gaps(steps, 1 / rate, least=1 if clock.kind == "printed" else 0)
    if expected.has_marked_takes:
        # Its parts would each pass for a whole gesture.
        is_stall = is_gap & (steps > 0) & (steps < _LONGEST_STALL_S) & ~breaks[1:]
        if is_stall.any():
            cause = "a take has a short gap, and is used without the missing samples"
            notes.add(path, cause, "if it is two takes, put a blank line between them")
        is_gap &= ~is_stall
    starts = np.flatnonzero(breaks | np.append(True, is_gap)).tolist()
    rates: dict[int, float | None] = dict.fromkeys(starts)
    if is_counter or expected.given.rate_hz or expected.is_model_only:
        return rates
    for start, end in pairwise([*starts, len(clock.times)]):
        take = steps[start : end - 1]
        least, most = _rate_bounds(take)
        is_steady = _is_steady(take)
        if is_steady and least * (1 - RATE_TOLERANCE) <= rate <= most * (1 + RATE_TOLERANCE):
            continue
        found = len(take) / float(take.sum())
        if clock.kind == "printed":
            cause = f"its lines were logged at another rate than the spec's {rate:g} Hz"
            notes.add(path, cause, "if they were measured so too, set `recordings.rate_hz`")
        elif not is_steady or most > 1.1 * least or np.mean(take == 0) > 0.25:
            cause = f"its times do not fit the spec's {rate:g} Hz, and are too uneven to resample"
            key = spec_key("rate_hz", f"{found:.3g}")
            raise bad_file(path, cause, f"keep one sensor and rate to a file, or state {key}")
        elif not unit and likely != "days":
            cause = (
                f"its times have no unit, and suggest {found:.3g} Hz where the spec has {rate:g}"
            )
            raise bad_file(path, cause, f"give their unit, as in {spec_key('time_unit', likely)}")
        else:
            rates[start] = found
    return rates


def _lower_median(values: Array) -> float:
    return float(np.quantile(values, 0.5, method="lower")) if values.size else 0


def _likely_unit(steps: Array, first: float, rate: float) -> str:
    """The clock's unit: the only one that brings the rate near the spec's."""
    steps = steps[steps >= 0]
    if not steps.any():
        return "s"
    step = steps[steps <= GAP_STEPS * np.quantile(steps[steps > 0], 0.95, method="lower")].mean()
    is_date = _SPREADSHEET_DAYS[0] < first < _SPREADSHEET_DAYS[1]
    units = [unit for unit in _SECONDS if is_date or unit != "days"]
    return min(units, key=lambda unit: abs(math.log(step * _SECONDS[unit] * rate)))


def _gaps(steps: Array, period: float, least: float) -> Array:
    """Where samples are missing, allowing for a PC's bursts and for a coarse clock."""
    tick = _lower_median(steps[steps > 0])
    near = steps[(steps >= 0) & (steps <= GAP_STEPS * max(period, tick))]
    usual = float(near.mean()) if near.size else 0
    return np.asarray((steps < 0) | (steps > max(GAP_STEPS * usual, 2.5 * tick, least)))


def _rate_bounds(steps: Array) -> tuple[float, float]:
    """The lowest and highest rate that the times allow, if each end is off by the longest step."""
    span = float(steps.sum())
    if not span:
        return 0, math.inf
    error = float(steps.max()) - span / len(steps)
    return len(steps) / (span + error), len(steps) / max(span - error, 1e-12)


def _is_steady(steps: Array) -> bool:
    spans = steps[: len(steps) // _STRETCH * _STRETCH].reshape(-1, _STRETCH).sum(axis=1)
    return len(spans) < 2 or bool(spans.max() - steps.max() <= 1.5 * (spans.min() + steps.max()))
