"""Loads a spec and its models, and raises every problem with them at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tflm_gen.backends.choice import engine_named, offering, other_engine, runs
from tflm_gen.errors import InputError, Problem, refuse
from tflm_gen.frontend.reader import read_model
from tflm_gen.ir.graph import Graph, Model
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.oldspec.loader import read_spec
from tflm_gen.pipeline.oldspec.salvage import independent
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.project.check.hardware import hardware_problems
from tflm_gen.project.check.pipeline import model_problems, spec_problems, stored_label_problems

Suits = Callable[[Spec, Sequence[Graph]], object]
"""Whether a spec's engine would do for its model and encoder. The other is offered only then."""


@dataclass(frozen=True)
class CheckedModel:
    source: Model
    graph: Graph
    """After repair."""
    repairs: tuple[str, ...]


@dataclass(frozen=True)
class Checked:
    spec: Spec
    model: CheckedModel
    encoder: CheckedModel | None


def load_spec(path: str | Path) -> Spec:
    """A spec, checked as far as it can be before its model is trained."""
    spec, problems = _read(Path(path))
    refuse_in(spec, problems)
    return spec


def load_checked(path: Path, suits: Suits = runs) -> Checked:
    spec, problems = _read(path)
    paths = {"model": spec.model} | ({"encoder": spec.encoder} if spec.encoder else {})
    return _check(spec, paths, lambda name: read_model(spec.resolve(name)), problems, suits)


def check_models(spec: Spec, model: Model, encoder: Model | None, suits: Suits) -> Checked:
    """Checks models that are not on the disk yet."""
    models = {"model": model} | ({"encoder": encoder} if encoder else {})
    return _check(spec, {key: key for key in models}, models.__getitem__, [], suits)


def refuse_in(spec: Spec, problems: Iterable[Problem]) -> None:
    """Raise problems with the lines of their keys, in the order of the file."""
    refuse(sorted(map(spec.origin.locate, problems), key=lambda problem: problem.line))


def _read(path: Path) -> tuple[Spec, list[Problem]]:
    spec, problems = read_spec(path)
    return spec, problems + independent([*spec_problems(spec), *hardware_problems(spec)], problems)


def _check(
    spec: Spec,
    names: Mapping[str, str],
    read: Callable[[str], Model],
    problems: list[Problem],
    suits: Suits,
) -> Checked:
    models: dict[str, CheckedModel] = {}
    faults = list(problems)
    refusals: list[Problem] = []
    for key, name in names.items():
        try:
            source = read(name)
            repaired = repair(source)
            models[key] = CheckedModel(source, repaired.graph, repaired.repairs)
            problems += stored_label_problems(spec, source) if key == "model" else ()
            refused = engine_named(spec.engine).refusals(repaired.graph, spec.chip.target)
            refusals += (_at_key(problem, key) for problem in refused)
        except InputError as error:
            problems += (_at_key(problem, key) for problem in error.problems)
    encoder = models.get("encoder")
    if len(models) == len(names):
        found = model_problems(spec, models["model"].graph, encoder.graph if encoder else None)
        problems += independent(found, faults)
        other, graphs = other_engine(spec), [model.graph for model in models.values()]
        if refusals and not faults and suits(other, graphs):
            refusals = offering(other.engine, refusals)
    refuse_in(spec, [*refusals, *problems])
    return Checked(spec, models["model"], encoder)


def _at_key(problem: Problem, key: str) -> Problem:
    """A problem with a model, as a problem with the line of the spec that names it."""
    cause = f"{problem.file}: {problem.cause}" if problem.file else problem.cause
    return replace(problem, cause=cause, key=(key,), file="")
