"""The whole conversion. Nothing is written until the result has passed every check."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from rich.console import Console
from rich.progress import track

from tflm_gen.api import Recording, load_recordings
from tflm_gen.commands.conversion.calibration import calibration_inputs
from tflm_gen.commands.conversion.saved import GRAPH_FILE, saved_suffix
from tflm_gen.commands.evaluation.scores import SPEC_DIFFERS, Confusion
from tflm_gen.commands.evaluation.scoring import score
from tflm_gen.commands.store import store
from tflm_gen.errors import CheckFailed, InputError, Problem
from tflm_gen.frontend import c_array
from tflm_gen.frontend.reader import refuse_other_framework
from tflm_gen.ir.graph import Model
from tflm_gen.pipeline.loader import refuse_in
from tflm_gen.pipeline.spec import Spec
from tflm_gen.project.checking import check_models
from tflm_gen.project.planner import fitting_deployments, plan_checked
from tflm_gen.recordings.notes import Notes
from tflm_gen.verify.recognizer import Recognizer


@dataclass(frozen=True)
class Converted:
    """What was written. Its text is the report."""

    models: tuple[Model, ...]
    as_float: Confusion | None
    """On the recordings, if there were any."""
    as_int8: Confusion | None

    def __str__(self) -> str:
        lines = [
            f"{model.path}: {model.graph.input.dtype}, {len(model.content):,} bytes"
            for model in self.models
        ]
        if self.as_float:
            accuracies = f"{self.as_float.accuracy:.1%} as float"
            accuracies += f", {self.as_int8.accuracy:.1%} as int8" if self.as_int8 else ""
            lines.append(f"Accuracy on {self.as_float.samples:,} windows: {accuracies}")
        return "\n".join(lines)


def convert(
    spec: Spec,
    keras_model: str | Path,
    data: Sequence[Recording | str | Path] = (),
    *,
    int8: bool | None = None,
    max_loss: float = 2.0,
    min_accuracy: float | None = None,
    progress: Callable[[str], object] = lambda step: None,
) -> Converted:
    """Write the spec's `model`, and its `encoder`, from a .keras or .h5 file or a SavedModel.

    `data` is recordings, or their files and folders. `int8` quantizes the encoder if there is one,
    as is then the default, and otherwise the model. It raises CheckFailed if that costs more than
    `max_loss` points of accuracy on the data, or if the float model's accuracy is about that of
    guessing. `min_accuracy`, from 0 to 1, takes the place of that last check.
    """
    if not isinstance(keras_model, str | PathLike):
        cause = f"`convert` takes the path of a Keras model, not a {type(keras_model).__name__}"
        raise InputError(Problem(cause, "save a Keras model first; export any other as .tflite"))
    source = Path(keras_model)
    refuse_other_framework(source)
    quantizes = bool(spec.encoder) if int8 is None else int8
    recordings = [item for item in data if isinstance(item, Recording)]
    paths = [Path(item) for item in data if not isinstance(item, Recording)]
    refuse_in(spec, _request_problems(spec, source, paths, quantizes and not data))
    if min_accuracy and not data:
        cause, cure = "--min-accuracy needs recordings to score", "give them after the model"
        refuse_in(spec, [Problem(cause, cure, file=str(source))])

    progress(f"Converting {source}")
    # Importing TensorFlow takes seconds, so it waits for the checks that need none.
    from tflm_gen.commands.conversion.candidate import float_candidate

    candidate = float_candidate(spec, source)
    as_float = as_int8 = None
    if data:
        progress("Scoring the float model")
        recordings += load_recordings(candidate.recognizer.spec, *paths) if paths else []
        notes = Notes()
        as_float = _score(candidate.recognizer, recordings, notes)
        notes.warn()
        refuse_in(spec, as_float.order_problems() if spec.labels else ())
    if quantizes:
        progress("Calibrating and scoring the int8 model")
        candidate = candidate.quantized(calibration_inputs(candidate.recognizer.spec, recordings))
        as_int8 = _score(candidate.recognizer, recordings, Notes())
    models = candidate.models
    plan_checked(check_models(spec, models["model"], models.get("encoder"), fitting_deployments))
    if as_float:
        _require_accuracy(spec, as_float, min_accuracy)
    if as_float and as_int8:
        _limit_loss(spec, as_float, as_int8, max_loss)
    store({model.path: model.content for model in models.values()}, "model")
    return Converted(tuple(candidate.models.values()), as_float, as_int8)


def _request_problems(
    spec: Spec, source: Path, data: list[Path], lacks_data: bool
) -> Iterator[Problem]:
    for path in (source, *data):
        if not path.exists():
            yield Problem("there is no such file or folder", "check the path", file=str(path))
    if source.suffix.lower() in (".tflite", *c_array.SUFFIXES):
        cure = "name it as the spec's `model`, and run `tflm-gen build`"
        yield Problem("this model is converted already", cure, file=str(source))
    elif source.is_dir() and not (source / GRAPH_FILE).is_file():
        cure = "name the Keras model after the spec, and recordings after that"
        yield Problem("this folder holds no SavedModel", cure, file=str(source))
    elif source.suffix == ".keras" and source.is_file() and not saved_suffix(source):
        cure = "save or copy it again or, if it is a Git LFS pointer, run `git lfs pull`"
        yield Problem("this is not a whole .keras file", cure, file=str(source))
    for key, name in (("model", spec.model), ("encoder", spec.encoder)):
        if name and Path(name).suffix.lower() != ".tflite":
            cause = f"converting would write a .tflite model over {name!r}"
            yield Problem(cause, "give it a name that ends in .tflite", (key,))
    if spec.encoder and spec.resolve(spec.encoder).resolve() == spec.resolve(spec.model).resolve():
        yield Problem("this is the same file as `model`", "give it another name", ("encoder",))
    if lacks_data:
        cure = "give a folder of them after the model, or pass --float"
        yield Problem("int8 needs recordings to calibrate on", cure, file=str(source))


def _score(recognizer: Recognizer, recordings: list[Recording], notes: Notes) -> Confusion:
    console = Console(stderr=True)
    shown = track(recordings, "", console=console, transient=True, disable=not console.is_terminal)
    confusion = score(recognizer, shown, notes).confusion
    if not confusion.samples:
        cause = "no recording has one of the model's labels"
        raise InputError(Problem(cause, "give recordings of the gestures too"))
    return confusion


def _require_accuracy(spec: Spec, scored: Confusion, least: float | None) -> None:
    if scored.is_guessing if least is None else scored.accuracy < least:
        bar = "about what guessing gets" if least is None else f"below {least:.1%}"
        raise CheckFailed(
            f"The float model gets {scored.accuracy:.1%} of {scored.samples:,} windows right, "
            f"{bar}, so {spec.model} was not changed.\n"
            f"If training reported more, the spec differs from it: {SPEC_DIFFERS}. Otherwise "
            "check that this is the trained model. To convert it anyway, pass --min-accuracy 0."
        )


def _limit_loss(spec: Spec, as_float: Confusion, as_int8: Confusion, max_loss: float) -> None:
    loss = 100 * (as_float.correct - as_int8.correct) / as_float.samples
    if not loss <= max_loss:
        raise CheckFailed(
            f"int8 loses {loss:.1f} points of accuracy on {as_float.samples:,} windows "
            f"({as_float.accuracy:.1%} to {as_int8.accuracy:.1%}) and the limit is {max_loss:g}, "
            f"so {spec.model} was not changed.\n"
            "All inputs share one int8 scale: if they differ much in size, add `normalize` to the "
            "spec and train again. Otherwise pass --float, or raise --max-loss."
        )
