"""An evaluation as text for a terminal."""

from collections.abc import Iterable, Iterator
from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tflm_gen.commands.evaluation.evaluate import Evaluation, duration, rate_cure
from tflm_gen.commands.evaluation.events import EventScore, FalseRate, Recall
from tflm_gen.commands.evaluation.intervals import median_interval
from tflm_gen.commands.evaluation.scores import Confusion
from tflm_gen.commands.evaluation.scoring import ScoredSet
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.windows import LEFT_OUT

Paragraphs = Iterable[Text | Table]

_LISTED_ERRORS = 5


def show(parts: Paragraphs) -> None:
    console = Console()
    for part in parts:
        if isinstance(part, Table):
            # A narrow terminal may wrap the lines, but must not cut off digits.
            part.width = console.measure(
                part, options=console.options.update_width(1 << 16)
            ).maximum
        console.print(part, soft_wrap=True)


def evaluation_report(result: Evaluation) -> Paragraphs:
    if result.events:
        yield from _events(result.spec, result.events)
        yield Text()
    yield from _windows(result.windows)


def recall_cells(recall: Recall) -> tuple[str, str]:
    """The share, and its interval."""
    if not recall.interval:
        return "-", "-"
    return f"{recall.share:.1%}", "{:.0%} to {:.0%}".format(*recall.interval)


def recall_text(recall: Recall) -> str:
    share, interval = recall_cells(recall)
    counts = f"{recall.hits:,} of {recall.gestures:,}"
    return f"{share} ({counts}; {interval})" if recall.gestures else "no gestures"


def rate_text(rate: FalseRate | None) -> str:
    if not rate:
        return "unknown"
    value, low, high = map(per_hour_text, (rate.per_hour, *rate.interval))
    return f"{value} an hour ({rate.count:,} in {duration(rate.seconds)}; {low} to {high})"


def per_hour_text(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"


def accuracy_text(confusion: Confusion) -> str:
    return f"{confusion.accuracy:.2%} ({confusion.correct:,} of {confusion.samples:,} windows)"


def delay_text(delays: list[float]) -> str:
    if not delays:
        return "unknown"
    interval = median_interval(delays)
    return f"{median(delays):.2f} s" + (" ({:.2f} to {:.2f})".format(*interval) if interval else "")


def _events(spec: Spec, score: EventScore) -> Paragraphs:
    rate, delays = score.false_rate, score.delays()
    yield Text(f"Recall: {recall_text(score.recall())}", style="bold")
    table = table_of("gesture", "hits", "recall", "95% interval", "median delay")
    for label in spec.gestures:
        own, delay = score.recall(label), delay_text(score.delays(label))
        table.add_row(Text(label), f"{own.hits:,} of {own.gestures:,}", *recall_cells(own), delay)
    yield table
    cure = "" if rate else f"; {rate_cure(spec)}"
    yield Text(f"False triggers: {rate_text(rate)}{cure}", style="bold")
    if others := score.unrated_false:
        yield Text(f"Wrong events in recordings that give no rate: {others:,}")
    if repeats := score.count("repeat"):
        yield Text(f"Repeated events for one gesture: {repeats:,}")
    if delays:
        yield Text(f"Delay: median {delay_text(delays)}, longest {max(delays):.2f} s")
    yield from map(Text, _doubts(score))
    false = [event for event in score.events if event.verdict == "false"]
    for kind, errors in (("missed", score.misses), ("false", false)):
        for error in errors[:_LISTED_ERRORS]:
            yield Text(f"  {kind} {error.label} at {error.time_s:.2f} s of {error.source}")
        if len(errors) > _LISTED_ERRORS:
            yield Text(f"  ... and {len(errors) - _LISTED_ERRORS:,} more; --json lists them all")


def _doubts(score: EventScore) -> Iterator[str]:
    if count := sum(one.lacks_vote for one in score.recordings):
        yield (
            f"Takes too short for a vote: {count:,}. Each raises an event here if all its windows "
            "agree. Only a longer recording can tell whether enough windows would on the chip."
        )
    if count := sum(event.is_doubtful for event in score.events):
        yield (
            f"Hits that the gesture before may have caused, being still in the window: {count:,}. "
            "To be sure, leave a window's length between two of a kind."
        )
    if count := sum(len(one.misses) for one in score.recordings if not len(one.scored.ends)):
        yield f"Gestures that gave the model no window, and count as missed: {count:,}"


def _windows(windows: ScoredSet) -> Paragraphs:
    confusion = windows.confusion
    if confusion.samples:
        yield Text(f"Accuracy: {accuracy_text(confusion)}", style="bold")
        yield Text(f"Balanced accuracy: {confusion.balanced_accuracy:.2%}")
    for key, what in LEFT_OUT.items():
        if windows.left_out[key]:
            yield Text(f"Not scored, {what}: {windows.left_out[key]:,}")
    for name, meter in windows.saturation.items():
        yield Text(
            f"Saturated at the {name}'s input: {meter.shares['values']:.2%} of values, in"
            f" {meter.shares['inputs']:.1%} of {'frames' if name == 'encoder' else 'windows'}"
            f" (it holds {meter.low:.4g} to {meter.high:.4g})"
        )
    if confusion.samples:
        yield _class_table(confusion)
        yield _confusion_table(confusion)


def table_of(first: str, *headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column(first)
    for heading in headings:
        table.add_column(Text(heading), justify="right")
    return table


def _class_table(confusion: Confusion) -> Table:
    table = table_of("label", "precision", "recall", "F1", "windows")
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
    table = table_of("true \\ predicted", *headings)
    for label, counts in zip(rows, confusion.counts.tolist(), strict=True):
        table.add_row(Text(label), *map(str, counts))
    return table
