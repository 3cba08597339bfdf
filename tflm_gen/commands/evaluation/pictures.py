"""The confusion matrix and the timelines, as PNG files."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import click
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.typing import ColorType

from tflm_gen.commands.evaluation.evaluate import Evaluation
from tflm_gen.commands.evaluation.events import EventScore, Judged
from tflm_gen.commands.evaluation.scores import Confusion
from tflm_gen.commands.evaluation.timeline import Band, band_of
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decider import means

Colours = dict[str, ColorType]

_MARKERS = {"hit": "o", "repeat": ".", "false": "X"}
_MOST_NUMBERED_LABELS = 30
_MOST_TIMELINES = 4
_CHANNEL_COLOURS = ("#222222", "#777777", "#b5b5b5", "#23507a", "#5b8db8", "#a9c6df")


def save_pictures(figures: Mapping[str, Callable[[], Figure]], folder: Path) -> None:
    """Draws each figure, and saves it under its name."""
    folder.mkdir(parents=True, exist_ok=True)
    # A label such as `$5` is text, not a formula.
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        for name, draw in figures.items():
            draw().savefig(folder / name, dpi=120)
            click.echo(f"Wrote {folder / name}", err=True)


def evaluation_pictures(result: Evaluation) -> dict[str, Callable[[], Figure]]:
    """The confusion matrix, and the continuous recordings with the most errors."""
    figures: dict[str, Callable[[], Figure]] = {}
    if result.windows.confusion.samples:
        figures["confusion.png"] = partial(_confusion, result.windows.confusion)
    if result.events and (shown := result.events.part(is_continuous=True).recordings):
        shown.sort(key=lambda one: (-_errors(one), -one.seconds))
        figures["timeline.png"] = partial(_timelines, result.spec, shown[:_MOST_TIMELINES])
    return figures


def _errors(judged: Judged) -> int:
    return len(judged.misses) + sum(event.verdict == "false" for event in judged.events)


def _confusion(confusion: Confusion) -> Figure:
    labels, counts = confusion.labels, confusion.counts
    side = min(3 + 0.45 * len(labels), 24)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="share of the true label's windows", shrink=0.8)
    names = [_short(label, 24) for label in labels]
    axes.set_xticks(range(len(labels)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(labels)), names)
    title = f"{confusion.accuracy:.1%} of {confusion.samples:,} windows"
    axes.set(xlabel="predicted", ylabel="true", title=title)
    if len(labels) <= _MOST_NUMBERED_LABELS:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    return figure


def _timelines(spec: Spec, timelines: Sequence[Judged]) -> Figure:
    figure = Figure(figsize=(12, 0.6 + 2.9 * len(timelines)), layout="constrained")
    palette = matplotlib.color_sequences["tab10" if len(spec.labels) <= 10 else "tab20"]
    colours = {label: palette[index % len(palette)] for index, label in enumerate(spec.labels)}
    panels = figure.subfigures(len(timelines), squeeze=False)[:, 0]
    for panel, timeline in zip(panels, timelines, strict=True):
        signal, scores = panel.subplots(2, sharex=True)
        _draw_signal(signal, spec, timeline, colours)
        _draw_scores(scores, spec, timeline, colours)
    handles = [Patch(color=colour) for colour in colours.values()]
    names = [_short(label, 24) for label in colours]
    figure.legend(handles, names, loc="outside lower center", ncols=8, frameon=False)
    return figure


def _draw_signal(axes: Axes, spec: Spec, timeline: Judged, colours: Colours) -> None:
    assert spec.sensor and timeline.scored.signal
    score, rate = EventScore([timeline]), spec.sensor.rate_hz
    recording, signal = timeline.scored.recording, timeline.scored.signal
    for label, colour in colours.items():
        spans = [span for span in recording.labelled if span.label == label]
        if spans and spec.is_gesture(label):
            bars = [(span.start / rate, (span.end - span.start) / rate) for span in spans]
            whole_height = axes.get_xaxis_transform()
            axes.broken_barh(bars, (0, 1), transform=whole_height, facecolor=colour, alpha=0.25)
    for index, channel in enumerate(signal.names):
        _draw_band(axes, signal, index, _CHANNEL_COLOURS[index], _short(channel, 16))
    summary = f"hits {score.count('hit')}, misses {len(score.misses)}, false {score.count('false')}"
    axes.set_title(f"{_short(recording.source, 100)}: {summary}", loc="left")
    axes.set(xlim=(0, score.seconds), ylabel="signal, truth")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, labelspacing=0.1)


def _draw_scores(axes: Axes, spec: Spec, timeline: Judged, colours: Colours) -> None:
    assert spec.sensor
    scored = timeline.scored
    scores = means(scored.probabilities, scored.rejected, spec.decision.average)
    band = band_of(spec.labels, scored.ends / spec.sensor.rate_hz, scores)
    for index, (label, colour) in enumerate(colours.items()):
        if spec.is_gesture(label):
            _draw_band(axes, band, index, colour)
    axes.axhline(spec.decision.min_confidence, color="grey", linewidth=0.6, linestyle=":")
    marks = {
        (verdict, marker): [(e.time_s, e.label) for e in timeline.events if e.verdict == verdict]
        for verdict, marker in _MARKERS.items()
    }
    marks["miss", "v"] = [(miss.time_s, miss.label) for miss in timeline.misses]
    for (name, marker), points in marks.items():
        # Errors get a row of their own, so that a long recording's hits do not hide them.
        height = 1.14 if name in ("hit", "repeat") else 1.34
        times, faces = [time for time, _ in points], [colours[label] for _, label in points]
        axes.scatter(times, [height] * len(times), color=faces, marker=marker, clip_on=False)
        axes.scatter([], [], color="black", marker=marker, label=name)
    axes.set(ylim=(-0.05, 1.45), yticks=(0, 0.5, 1), xlabel="seconds", ylabel="probability")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, labelspacing=0.1)


def _draw_band(axes: Axes, band: Band, index: int, colour: ColorType, name: str = "") -> None:
    """A line that visits each stretch's least and greatest value, so that no peak is lost."""
    values = np.stack([band.low[:, index], band.high[:, index]], axis=1).ravel()
    axes.plot(band.times.repeat(2), values, color=colour, linewidth=0.8, label=name)


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else f"…{text[1 - length :]}"
