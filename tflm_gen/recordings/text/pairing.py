"""Joins the lines of several sensors, printed in turn, into whole samples."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tflm_gen.recordings.contents import bad_file
from tflm_gen.recordings.text.rows import Rows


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
    if len(set(turn)) < count or whole.size < 0.8 * len(lines) or not is_alike:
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
