"""An evaluation as JSON, and as text for a terminal."""

from collections.abc import Iterator
from dataclasses import asdict
from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tflm_gen.commands.evaluation.evaluate import Evaluation
from tflm_gen.commands.evaluation.events import EventScore
from tflm_gen.commands.evaluation.saturation import Saturation
from tflm_gen.commands.evaluation.scores import Confusion

_LEFT_OUT = {
    "short_takes": "takes shorter than a window",
    "too_short_takes": "takes shorter than `window.shortest`",
    "broken_takes": "takes that lack samples",
    "too_long_takes": "takes longer than `window.longest`",
    "untriggered_takes": "takes in which the trigger starts no whole window",
    "unlabelled_windows": "windows between labels",
    "rejected_windows": "windows with a rejected hand",
}
_LISTED_ERRORS = 5


def as_json(result: Evaluation) -> dict[str, object]:
    confusion = result.confusion
    return {
        "accuracy": confusion.accuracy,
        "samples": confusion.samples,
        "correct": confusion.correct,
        "labels": confusion.labels,
        "confusion": confusion.counts.tolist(),
        "classes": {label: asdict(score) for label, score in confusion.class_scores().items()},
        "saturation": {name: _shares(meter) for name, meter in result.saturation.items()},
        "left_out": {key: result.left_out[key] for key in _LEFT_OUT},
        "continuous": _events_json(result.events) if result.events.recordings else None,
        "warnings": [str(warning) for warning in result.warnings],
    }


def show(result: Evaluation, console: Console) -> None:
    for part in _parts(result):
        if isinstance(part, Table):
            # A narrow terminal may wrap the lines, but must not cut off digits.
            part.width = console.measure(
                part, options=console.options.update_width(1 << 16)
            ).maximum
        console.print(part, soft_wrap=True)


def _parts(result: Evaluation) -> Iterator[Text | Table]:
    confusion = result.confusion
    counts = f"{confusion.correct:,} of {confusion.samples:,} windows"
    yield Text(f"Accuracy: {confusion.accuracy:.2%} ({counts})", style="bold")
    for key, what in _LEFT_OUT.items():
        if result.left_out[key]:
            yield Text(f"Not scored, {what}: {result.left_out[key]:,}")
    for name, meter in result.saturation.items():
        shares = _shares(meter)
        yield Text(
            f"Saturated at the {name}'s input: {shares['values']:.2%} of values, in"
            f" {shares['inputs']:.1%} of {'frames' if name == 'encoder' else 'windows'}"
            f" (it holds {meter.low:.4g} to {meter.high:.4g})"
        )
    yield _class_table(confusion)
    yield _confusion_table(confusion)
    if result.events.recordings:
        yield from map(Text, _event_lines(result.events))


def _shares(meter: Saturation) -> dict[str, float]:
    return {
        "values": meter.clipped_values / meter.values,
        "inputs": meter.clipped_inputs / meter.inputs,
    }


def _events_json(score: EventScore) -> dict[str, object]:
    return {
        "recordings": score.recordings,
        "seconds": score.seconds,
        "gestures": score.gestures,
        "hits": score.count("hit"),
        "misses": len(score.misses),
        "repeats": score.count("repeat"),
        "false_triggers": score.count("false"),
        "false_triggers_per_hour": score.false_per_hour,
        "median_delay_s": median(score.delays) if score.delays else None,
        "max_delay_s": max(score.delays, default=None),
        "events": [vars(event) for event in score.events],
        "missed": [vars(miss) for miss in score.misses],
    }


def _table(first: str, *headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column(first)
    for heading in headings:
        table.add_column(Text(heading), justify="right")
    return table


def _class_table(confusion: Confusion) -> Table:
    table = _table("label", "precision", "recall", "F1", "windows")
    for label, score in confusion.class_scores().items():
        shares = (
            "-" if x is None else f"{x:.3f}" for x in (score.precision, score.recall, score.f1)
        )
        table.add_row(Text(label), *shares, f"{score.samples:,}")
    return table


def _confusion_table(confusion: Confusion) -> Table:
    headings = rows = confusion.labels
    # Many names do not fit side by side, so the rows give each a number.
    if sum(len(label) + 3 for label in headings) > 60:
        headings = tuple(map(str, range(len(rows))))
        rows = tuple(f"{index} {label}" for index, label in enumerate(rows))
    table = _table("true \\ predicted", *headings)
    for label, counts in zip(rows, confusion.counts.tolist(), strict=True):
        table.add_row(Text(label), *map(str, counts))
    return table


def _event_lines(score: EventScore) -> Iterator[str]:
    yield f"Events in {score.seconds / 60:,.1f} minutes of continuous recordings"
    yield f"  gestures        {score.gestures:,}"
    yield f"  hits            {score.count('hit'):,}"
    yield f"  misses          {len(score.misses):,}"
    yield f"  repeats         {score.count('repeat'):,}"
    yield f"  false triggers  {score.count('false'):,} ({score.false_per_hour:,.1f} an hour)"
    if delays := score.delays:
        yield f"  delay           median {median(delays):.2f} s, longest {max(delays):.2f} s"
    false = [event for event in score.events if event.verdict == "false"]
    for kind, errors in (("missed", score.misses), ("false", false)):
        for error in errors[:_LISTED_ERRORS]:
            yield f"{kind} {error.label} at {error.time_s:.2f} s of {error.source}"
        if len(errors) > _LISTED_ERRORS:
            yield f"... and {len(errors) - _LISTED_ERRORS:,} more; --json lists them all"
