"""Joins the rows of several sensors into whole samples: by their turns, or by their times."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tflm_gen.errors import bad_file
from tflm_gen.recordings.clock import GAP_STEPS
from tflm_gen.recordings.text.rows import Rows

_LEAST_SHARED = 0.8
"""The share of the rows that must find a partner."""


def pair_rows(path: Path, parts: list[Rows], order: list[int]) -> Rows:
    """Joins the sensors' lines. `order` has each channel's place among all their values."""
    lines = np.concatenate([part.lines for part in parts])
    sensors = np.concatenate([np.full(len(part.lines), index) for index, part in enumerate(parts)])
    by_line = np.argsort(lines)
    lines, sensors, count = lines[by_line], sensors[by_line], len(parts)
    # A log may begin within a sample. If lines stand between samples, they show where one starts.
    first = int(np.argmax(np.diff(lines[: count + 1])) + 1) % count
    first = first if np.ptp(np.diff(lines[: count + 1])) else 0
    turn = sensors[first : first + count]
    places = np.arange(len(lines) - count + 1)[:, None] + np.arange(count)
    whole = places[(sensors[places] == turn).all(axis=1)]
    is_alike = sum(part.values.shape[1] for part in parts) == len(order)
    if len(set(turn)) < count or whole.size < _LEAST_SHARED * len(lines) or not is_alike:
        cause = "its sensors do not take turns line by line, so their samples cannot be paired"
        raise bad_file(path, cause, "save one row for each sample, with all channels")
    picks = [np.searchsorted(parts[s].lines, lines[whole[:, i]]) for i, s in enumerate(turn)]
    picks = [picks[list(turn).index(sensor)] for sensor in range(count)]
    values = np.hstack([part.values[pick] for part, pick in zip(parts, picks, strict=True)])
    lone = np.setdiff1d(lines, lines[whole]).tolist()
    rows, pick = parts[0], picks[0]
    damaged = dict.fromkeys(lone, "lacks the line of its sample's other sensor")
    for part in parts:
        damaged |= part.damaged
    return replace(
        rows,
        lines=lines[whole[:, 0]],
        values=values[:, order],
        clock=rows.clock and replace(rows.clock, times=rows.clock.times[pick]),
        keys=rows.keys[pick],
        separators=rows.separators | {"text": sorted({*rows.separators.get("text", ()), *damaged})},
        damaged=damaged,
    )


def join_by_time(path: Path, parts: list[Rows], order: list[int]) -> tuple[int, Rows]:
    """Joins two sensors' files. The faster sensor is interpolated at the times of the slower, whose
    rows are left out where the other has none near. Gives the slower's index, and the rows."""
    first, second = clocks = [part.clock for part in parts]
    cure = "give both a column of times from one clock, or save one table with all the channels"
    if not (first and second and first.kind == second.kind == "time" and first.unit == second.unit):
        raise bad_file(path, "it and the other sensor's file have no times to join them by", cure)
    steps = [np.diff(clock.times) for clock in clocks if clock]
    if any(not each.size or each.min() < 0 < each.max() for each in steps):
        cause = "its times or the other sensor's start again, so the two cannot be joined"
        raise bad_file(path, cause, "keep one take in each pair of files")
    periods = [np.quantile(np.abs(each), 0.75) for each in steps]
    leading = int(periods[1] > 1.1 * periods[0])
    rows, other = parts[leading], parts[1 - leading]
    clock, other_clock = (first, second) if leading == 0 else (second, first)
    by_time = np.argsort(other_clock.times, kind="stable")
    times = other_clock.times[by_time]
    after = np.searchsorted(times, clock.times).clip(1, len(times) - 1)
    kept = (times[0] <= clock.times) & (clock.times <= times[-1])
    kept &= times[after] - times[after - 1] <= GAP_STEPS * max(periods)
    if kept.mean() < _LEAST_SHARED:
        raise bad_file(path, "it and the other sensor's file cover different times", cure)
    added = [np.interp(clock.times[kept], times, column[by_time]) for column in other.values.T]
    sides = [rows.values[kept], np.stack(added, axis=1).astype(rows.values.dtype)]
    return leading, replace(
        rows,
        lines=rows.lines[kept],
        values=np.hstack(sides[::-1] if leading else sides)[:, order],
        clock=replace(clock, times=clock.times[kept]),
        keys=rows.keys[kept],
    )
