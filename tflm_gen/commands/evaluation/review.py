"""Scores a project as it is and as it would be, for a pull request."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tflm_gen.commands.evaluation.evaluate import Evaluation, evaluate, with_sensor
from tflm_gen.commands.evaluation.report import accuracy_text, delay_text, rate_text, recall_text
from tflm_gen.commands.options import warn
from tflm_gen.errors import InputError
from tflm_gen.generate import Project
from tflm_gen.pipeline.spec import Spec
from tflm_gen.project.output.manifest import Manifest
from tflm_gen.recordings.load import Loader
from tflm_gen.verify.built import built_recognizer
from tflm_gen.verify.recognizer import Recognizer

Figures = dict[str, str]


def before_and_after(
    project: Project, old: Manifest, load: Callable[[Spec], Loader]
) -> tuple[Figures, Figures]:
    """Each is the figures on the recordings that `load` reads, by their names."""
    plan = project.plan
    now = with_sensor(Recognizer.of(plan))
    after = evaluate(now, load(now.spec))
    warn(after.warnings)
    with tempfile.TemporaryDirectory() as scratch:
        then = with_sensor(built_recognizer(project.folder, old, plan, Path(scratch)))
        # Class numbers in the files follow today's labels, and a new gesture was once none.
        changes = {"background": (*now.spec.recordings.background, *now.spec.labels)}
        # So do columns with no heading.
        if (
            now.spec.sensor
            and then.spec.sensor
            and then.spec.sensor.channels != now.spec.sensor.channels
        ):
            changes["columns"] = now.spec.recordings.columns or now.spec.sensor.channels
        keys = {"recordings": now.spec.recordings.model_copy(update=changes)}
        then = replace(then, spec=then.spec.model_copy(update=keys))
        try:
            before = evaluate(then, load(then.spec.model_copy(update={"labels": now.spec.labels})))
        except InputError as error:
            warn([f"these recordings do not suit the project on disk: {error.problems[-1].cause}"])
            return dict.fromkeys(_figures(after), "unknown"), _figures(after)
    return _figures(before), _figures(after)


def _figures(result: Evaluation) -> Figures:
    figures, confusion = {}, result.windows.confusion
    if events := result.events:
        figures["Recall"] = recall_text(events.recall())
        figures |= {f"Recall of {x}": recall_text(events.recall(x)) for x in result.spec.gestures}
        figures["False triggers"] = rate_text(events.false_rate)
        figures["Wrong events with no rate"] = f"{events.unrated_false:,}"
        figures["Repeated events"] = f"{events.count('repeat'):,}"
        figures["Median delay"] = delay_text(events.delays())
    if confusion.samples:
        figures["Accuracy"] = accuracy_text(confusion)
        figures["Balanced accuracy"] = f"{confusion.balanced_accuracy:.2%}"
    return figures
