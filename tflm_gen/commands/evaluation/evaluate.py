"""Scores a recognizer on recordings: its events, and the windows that they come from."""

from collections.abc import Iterator
from dataclasses import dataclass

from tflm_gen.commands.evaluation.events import HOUR_S, EventScore, judge
from tflm_gen.commands.evaluation.progress import score_files
from tflm_gen.commands.evaluation.scoring import ScoredSet
from tflm_gen.errors import Problem
from tflm_gen.pipeline.sensors.source import Sensor
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.window_keys import WindowSettings
from tflm_gen.recordings.load import Loader
from tflm_gen.recordings.recording import BACKGROUND
from tflm_gen.verify.recognizer import Recognizer

_RECORD_BACKGROUND = f"record ordinary use without a break, into a folder named `{BACKGROUND}`"


@dataclass(frozen=True)
class Evaluation:
    spec: Spec
    windows: ScoredSet
    events: EventScore | None
    """None for a spec that is only a model, and so has no decision."""
    warnings: list[Problem]

    def accuracy_failures(self, least: float) -> Iterator[str]:
        """A gesture that gave no window counts as wrong."""
        confusion, coverage = self.windows.confusion, self.windows.coverage
        if not confusion.samples:
            yield "the accuracy is unknown, since no window has one of the model's labels"
        elif confusion.accuracy < least:
            yield f"accuracy {confusion.accuracy:.6g} is below the minimum of {least:g}"
        elif confusion.accuracy * coverage < least:
            yield (
                f"accuracy {confusion.accuracy:.6g} leaves out {1 - coverage:.1%} of the takes, "
                f"which gave no window; with those as wrong, it is below the minimum of {least:g}"
            )

    def recall_failures(self, least: float) -> Iterator[str]:
        if not self.events:
            yield "the recall is unknown, since a spec without a `sensor` raises no events"
            return
        for label in self.spec.gestures:
            recall = self.events.recall(label)
            if recall.share is None:
                yield f"the recall of {label!r} is unknown, since no recording holds that gesture"
            elif recall.share < least:
                counts = f"{recall.hits:,} of {recall.gestures:,}"
                yield f"the recall of {label!r}, {counts}, is below the minimum of {least:g}"

    def false_trigger_failures(self, most: float) -> Iterator[str]:
        if not self.events:
            yield "false triggers are unknown, since a spec without a `sensor` raises no events"
        elif not (rate := self.events.false_rate):
            yield f"the rate of false triggers is unknown; {rate_cure(self.spec)}"
        elif rate.per_hour > most:
            yield f"{rate.per_hour:,.4g} false triggers an hour are above the maximum of {most:g}"
        elif not self.events.keeps_to(most):
            yield f"no false trigger is allowed, and there are {self.events.count('false'):,}"
        elif not rate.can_show(most):
            yield too_short(rate.seconds, most)


def rate_cure(spec: Spec) -> str:
    """What to do about recordings that give no rate of false triggers."""
    if spec.window.is_marked:
        return "a button or the application starts each take, so judge it by its wrong events"
    return _RECORD_BACKGROUND


def too_short(seconds: float, per_hour: float) -> str:
    return (
        f"{duration(seconds)} of recordings cannot show a limit of {per_hour:g} false triggers an "
        f"hour, which takes at least {duration(HOUR_S / per_hour)}; {_RECORD_BACKGROUND}"
    )


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.3g} min" if seconds < 2 * HOUR_S else f"{seconds / HOUR_S:,.1f} h"


def evaluate(recognizer: Recognizer, loader: Loader, keeps_signals: bool = False) -> Evaluation:
    spec, windows = recognizer.spec, score_files(recognizer, loader, keeps_signals)
    events = None if loader.expected.is_model_only else judge(spec, windows, windows.recordings)
    return Evaluation(spec, windows, events, loader.notes.problems())


def with_sensor(recognizer: Recognizer) -> Recognizer:
    """Gives a spec that is only a model a stand-in sensor, whose recordings are the model's
    input."""
    spec, graph = recognizer.spec, recognizer.model.graph
    if spec.sensor:
        return recognizer
    width = next((size for size in reversed(graph.input.shape) if size > 1), 1)
    size = graph.input.size // width
    channels = tuple(f"input{index}" for index in range(width))
    sections = {
        "sensor": Sensor.model_construct(set(), type="custom", rate_hz=1, channels=channels),
        "window": WindowSettings.model_construct(size=size, hop=size),
        "labels": spec.labels or tuple(map(str, range(max(2, graph.output.size)))),
    }
    return Recognizer(spec.model_copy(update=sections), recognizer.model)
