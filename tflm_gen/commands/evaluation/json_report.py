"""An evaluation as JSON."""

from dataclasses import asdict
from statistics import median

from tflm_gen.commands.evaluation.evaluate import Evaluation
from tflm_gen.commands.evaluation.events import EventScore, Recall
from tflm_gen.commands.evaluation.intervals import median_interval
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.windows import LEFT_OUT

Json = dict[str, object]


def as_json(result: Evaluation) -> Json:
    windows, confusion = result.windows, result.windows.confusion
    events = result.events or EventScore(())
    return {
        **summary_json(result.spec, events),
        "accuracy": confusion.accuracy if confusion.samples else None,
        "balanced_accuracy": confusion.balanced_accuracy if confusion.samples else None,
        "samples": confusion.samples,
        "correct": confusion.correct,
        "labels": confusion.labels,
        "confusion": confusion.counts.tolist(),
        "classes": {label: asdict(score) for label, score in confusion.class_scores().items()},
        "saturation": {name: meter.shares for name, meter in windows.saturation.items()},
        "left_out": {key: windows.left_out[key] for key in LEFT_OUT},
        "continuous": _part_json(events.part(is_continuous=True)),
        "takes": _part_json(events.part(is_continuous=False)),
        "warnings": [str(warning) for warning in result.warnings],
    }


def summary_json(spec: Spec, score: EventScore) -> Json:
    rate, delays = score.false_rate, score.delays()
    return {
        **_recall_json(score.recall(), delays),
        "by_gesture": {x: _recall_json(score.recall(x), score.delays(x)) for x in spec.gestures},
        "false_triggers": score.count("false"),
        "false_triggers_per_hour": rate and rate.per_hour,
        "false_triggers_per_hour_interval": rate and rate.interval,
        "watched_seconds": rate.seconds if rate else 0,
        "repeats": score.count("repeat"),
    }


def _recall_json(recall: Recall, delays: list[float]) -> Json:
    return {
        "gestures": recall.gestures,
        "hits": recall.hits,
        "recall": recall.share,
        "recall_interval": recall.interval,
        "median_delay_s": median(delays) if delays else None,
        "median_delay_interval": median_interval(delays),
    }


def _part_json(score: EventScore) -> Json | None:
    if not score.recordings:
        return None
    rate, delays = score.false_rate, score.delays()
    return {
        "recordings": len(score.recordings),
        "seconds": score.seconds,
        "gestures": score.recall().gestures,
        "hits": score.count("hit"),
        "misses": len(score.misses),
        "repeats": score.count("repeat"),
        "false_triggers": score.count("false"),
        "false_triggers_per_hour": rate and rate.per_hour,
        "median_delay_s": median(delays) if delays else None,
        "max_delay_s": max(delays, default=None),
        "events": [vars(event) for event in score.events],
        "missed": [vars(miss) for miss in score.misses],
    }
