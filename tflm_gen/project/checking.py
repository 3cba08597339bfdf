"""Loads a spec and its models, and raises every problem with them at once."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tflm_gen.backends.choice import ENGINES, engine_named, offering
from tflm_gen.errors import InputError, Problem
from tflm_gen.frontend.labels import stored_labels
from tflm_gen.frontend.reader import read_model
from tflm_gen.ir.graph import Graph, Model
from tflm_gen.passes.repair import Repaired, repair
from tflm_gen.pipeline.checks import model_problems
from tflm_gen.pipeline.device import Sink
from tflm_gen.pipeline.loader import read_checked, refuse_in
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.power import Power
from tflm_gen.pipeline.salvage import independent
from tflm_gen.pipeline.spec import Spec

Suits = Callable[[Spec, Sequence[Graph]], object]
"""Tests whether a spec's engine can take its models. An error suggests only one that can."""


@dataclass(frozen=True)
class Checked:
    spec: Spec
    model: Repaired
    encoder: Repaired | None


def runs(spec: Spec, graphs: Sequence[Graph]) -> bool:
    """Whether the framework allows the spec's engine, and it has a kernel for every layer."""
    if spec.engine in spec.platform.refused_engines:
        return False
    return not any(engine_named(spec.engine).refusals(graph, spec.chip.target) for graph in graphs)


def other_engine(spec: Spec) -> Spec:
    """The same spec under the other engine."""
    return spec.model_copy(update={"engine": ENGINES[1 - ENGINES.index(spec.engine)]})


def load_checked(path: Path, suits: Suits = runs) -> Checked:
    spec, problems = read_checked(path)
    return load_models(spec, problems, suits)


def load_models(spec: Spec, problems: Sequence[Problem] = (), suits: Suits = runs) -> Checked:
    """Reads and checks the spec's models. Raises their problems with the spec's `problems`."""
    paths = {"model": spec.model} | ({"encoder": spec.encoder} if spec.encoder else {})
    return _check(spec, paths, lambda name: read_model(spec.resolve(name)), [*problems], suits)


def check_models(spec: Spec, model: Model, encoder: Model | None, suits: Suits) -> Checked:
    """Checks models that are not on the disk yet."""
    models = {"model": model} | ({"encoder": encoder} if encoder else {})
    return _check(spec, {key: key for key in models}, models.__getitem__, [], suits)


def _check(
    spec: Spec,
    names: Mapping[str, str],
    read: Callable[[str], Model],
    problems: list[Problem],
    suits: Suits,
) -> Checked:
    models: dict[str, Repaired] = {}
    faults = list(problems)
    refusals: list[Problem] = []
    for key, name in names.items():
        try:
            source = read(name)
            repaired = repair(source)
            models[key] = repaired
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
    refuse_in(spec, [*independent(_framework_problems(spec), faults), *refusals, *problems])
    return Checked(spec, models["model"], encoder)


def _framework_problems(spec: Spec) -> Iterator[Problem]:
    framework, otherwise = spec.platform, "or set `framework: esp-idf`"
    if reason := framework.refused_engines.get(spec.engine):
        yield Problem(reason, f"set `engine: {framework.default_engine}`, {otherwise}", ("engine",))
    if framework.ports is None or not spec.sensor:
        return
    for device in Pipeline(spec).devices:
        own = {path for path in device.sources if re.fullmatch(r"idf/.*\.c(\.j2)?", path)}
        if own <= framework.ports.keys():
            continue
        cause = f"`{device.name}` is written for ESP-IDF, and has no port to {framework.title}"
        if isinstance(device, Sink):
            cure = f"remove it and send what {spec.name}_poll() gives from your sketch, {otherwise}"
            yield Problem(cause, cure, ("sinks", device.name))
        elif isinstance(device, Power):
            cause = f"the {framework.title} core is built without ESP-IDF's automatic light sleep"
            yield Problem(cause, f"remove `power`, {otherwise}", ("power",))
        else:
            cure = f"remove `sensor` and feed the model from your sketch, {otherwise}"
            yield Problem(cause, cure, ("sensor", "type"))


def _at_key(problem: Problem, key: str) -> Problem:
    """A problem with a model, as a problem with the line of the spec that names it."""
    cause = f"{problem.file}: {problem.cause}" if problem.file else problem.cause
    return replace(problem, cause=cause, key=(key,), file="")


def stored_label_problems(spec: Spec, model: Model) -> Iterator[Problem]:
    stored = stored_labels(model)
    if stored and spec.labels and stored != list(spec.labels):
        cause = f"the model stores its labels as {stored}, but the spec has {list(spec.labels)}"
        cure = "use the model's labels, in its order; to rename them, run `tflm-gen convert` again"
        yield Problem(cause, cure, ("labels",))
