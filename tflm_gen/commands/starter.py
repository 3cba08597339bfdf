"""A first spec for a model. It says what the model's shapes show, and guesses no range or unit."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from tflm_gen.backends.choice import ENGINES, engine_named
from tflm_gen.commands.input_layout import channels_of
from tflm_gen.errors import InputError, Problem
from tflm_gen.frontend.labels import stored_labels
from tflm_gen.ir.graph import Graph, Model
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.boards import BOARDS
from tflm_gen.pipeline.chips import Chip
from tflm_gen.pipeline.frameworks import Framework
from tflm_gen.pipeline.schema import MOTION_SENSORS, SCHEMA_FILE, FullSpec, json_schema
from tflm_gen.pipeline.sensors.source import AXES
from tflm_gen.pipeline.stages.decision_keys import DecisionSettings
from tflm_gen.project.planner import fitting_deployments
from tflm_gen.project.render.printer import Printer
from tflm_gen.project.speed import model_instructions
from tflm_gen.reference.scores import scores_of
from tflm_gen.reference.tensors import highest_value

# Past these, a model is unlikely to be a classifier of sensor windows.
_MOST_CLASSES = 64
_MOST_CHANNELS = 1024
_MOST_SAMPLES = 16_384
_MOST_FEATURES = 64
"""A longer flat input is more likely a flattened window."""
_MOTION_WIDTHS = (6, 3)
_MOST_GUESSED_WIDTH = 8
_HAND_WIDTHS = (42, 46, 63)


@dataclass(frozen=True)
class _Layout:
    size: int
    width: int
    channels_first: bool = False

    @property
    def channels(self) -> list[str]:
        return [f"value_{index}" for index in range(self.width)]


def name_for(model: Path) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", model.stem.lower()).strip("_")
    return (name if name[:1].isalpha() else f"gesture_{name}")[:32].rstrip("_")


def write_starter(
    model: Model, path: Path, chip: Chip, board: str | None, framework: Framework
) -> list[str]:
    """Writes the spec, and gives a sentence for each thing that is left for the user to settle."""
    text, questions = _spec_text(model, path.parent, chip, board, framework)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        problem = Problem("this file exists", "choose another name with -o", file=str(path))
        raise InputError(problem) from None
    if not (schema := path.with_name(SCHEMA_FILE)).exists():
        schema.write_text(json_schema(), encoding="utf-8")
    return questions


def _spec_text(
    model: Model, folder: Path, chip: Chip, board: str | None, framework: Framework
) -> tuple[str, list[str]]:
    path, graph = model.path, repair(model).graph
    labels = stored_labels(model)
    layout, factorings = _layouts(graph)
    is_classifier = bool(layout or factorings)
    lacks_scores = is_classifier and not scores_of(graph)
    engines = [name for name in ENGINES if name not in framework.refused_engines]
    fastest = _fastest_engine(graph, engines, chip, board, None if lacks_scores else layout)
    own_sensor = board and BOARDS[board].sensor
    sensor_types = sorted(MOTION_SENSORS, key=lambda name: name != own_sensor)
    text = Printer(name_for(path)).text(
        "starter/spec.yaml.j2",
        schema_file=SCHEMA_FILE,
        name=name_for(path),
        model=Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix(),
        graph=graph,
        board=board,
        target=chip.name,
        engine=fastest or _running_engine(graph, engines, chip),
        framework=framework.name,
        labels=labels or [f"class_{index}" for index in range(max(2, graph.output.size))],
        labels_are_stored=labels is not None,
        layout=layout,
        factorings=factorings,
        lacks_scores=lacks_scores,
        confidence=_confidence(graph) if is_classifier else None,
        sensor_types=sensor_types,
        range_dps=max(MOTION_SENSORS[sensor_types[0]].gyro_ranges_dps),
        axes=AXES[:3] if layout and layout.width == 3 else AXES,
    )
    questions = []
    if factorings and not layout:
        ways = " or ".join(f"{each.size} samples x {each.width} channels" for each in factorings)
        questions.append(f"Its {graph.input.size} inputs may be {ways}: uncomment the right one.")
    if lacks_scores:
        questions.append("It may give probabilities or logits: say which, and uncomment the rest.")
    if not fastest:
        questions.append(f"It does not fit the {chip.name} as it is: `build` says what would help.")
    return text, questions


def _confidence(graph: Graph) -> float:
    """The `min_confidence` to write: the default, unless a quantized output cannot reach it."""
    usual = DecisionSettings().min_confidence
    most = highest_value(graph.output) if scores_of(graph) == "probabilities" else 1
    return usual if most >= usual else float(f"{usual * most:.2g}")


def _fastest_engine(
    graph: Graph, engines: list[str], chip: Chip, board: str | None, layout: _Layout | None
) -> str | None:
    """The fastest engine under which the model and its window fit the chip."""
    keys: dict[str, object] = {"name": "model", "model": "model.tflite"}
    keys |= {"board": board} if board else {"target": chip.name}
    if layout:
        keys["sensor"] = {"type": "custom", "rate_hz": 100, "channels": layout.channels}
        keys["window"] = {"size": layout.size}
    specs = [FullSpec.model_validate(keys | {"engine": name}) for name in engines]
    costs = {
        spec.engine: model_instructions(deployments[0].graph, spec.engine, spec.chip.target)
        for spec in specs
        if (deployments := fitting_deployments(spec, [graph]))
    }
    return min(costs, key=costs.__getitem__, default=None)


def _running_engine(graph: Graph, engines: list[str], chip: Chip) -> str:
    refusals = {name: engine_named(name).refusals(graph, chip.target) for name in engines}
    for name, problems in refusals.items():
        if not problems:
            return name
    raise InputError(*refusals[engines[0]])


def _layouts(graph: Graph) -> tuple[_Layout | None, list[_Layout]]:
    """The window that the model shows, and for a flat input those that it might be."""
    size, sides = graph.input.size, [extent for extent in graph.input.shape if extent > 1]
    is_classifier = graph.output.size == graph.output.shape[-1] <= _MOST_CLASSES
    if len(sides) > 2 or not is_classifier or "int32" in (graph.input.dtype, graph.output.dtype):
        return None, []
    shown, factorings = channels_of(graph), []
    if len(sides) == 2:
        width, is_turned = _channels_of_table(sides[0], sides[1], shown)
    elif shown:
        width, is_turned = shown
    else:
        width, is_turned = 1 if graph.input.shape[-1:] == (1,) else size, False
        factorings = [_Layout(size // n, n) for n in _MOTION_WIDTHS if size % n == 0 and size > n]
        if width > _MOST_FEATURES and not graph.has_state:
            widths = (n for n in range(_MOST_GUESSED_WIDTH, 0, -1) if size % n == 0)
            return None, factorings or [_Layout(size // n, n) for n in widths]
    if width > _MOST_CHANNELS or size // width > _MOST_SAMPLES:
        return None, factorings
    return _Layout(size // width, width, is_turned), factorings


def _channels_of_table(rows: int, columns: int, shown: tuple[int, bool] | None) -> tuple[int, bool]:
    """The channels of a 2-D input whose layers do not tell: a short side of 3, 6 or 9."""
    if columns in (3, 6, 9) and rows > columns:  # Some networks swap the axes on purpose.
        return columns, False
    if shown in ((columns, False), (rows, True)):
        return shown
    is_turned = rows in (3, 6, 9) and columns > 9 and columns not in _HAND_WIDTHS
    return (rows, True) if is_turned else (columns, False)
