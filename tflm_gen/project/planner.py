"""From a checked spec to a plan: deploys each model, and fits them into the chip."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tflm_gen.backends.choice import engine_named, offering
from tflm_gen.backends.deployment import Deployment
from tflm_gen.backends.input_range import InputRange
from tflm_gen.errors import InputError
from tflm_gen.ir.graph import Graph
from tflm_gen.pipeline.loader import refuse_in
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stage import Models
from tflm_gen.project.budget import Budget, fit
from tflm_gen.project.checking import Checked, load_checked, other_engine
from tflm_gen.project.plan import Plan, PlannedModel
from tflm_gen.project.reuse import with_reuse


def make_plan(path: Path) -> Plan:
    return plan_checked(load_checked(path, fitting_deployments))


def plan_checked(checked: Checked) -> Plan:
    spec = checked.spec
    parts = {"model": checked.model} | ({"encoder": checked.encoder} if checked.encoder else {})
    graphs = [part.graph for part in parts.values()]
    try:
        deployments, budget = _deploy(spec, graphs)
    except InputError as error:
        other = other_engine(spec)
        fits = fitting_deployments(other, graphs)
        refuse_in(spec, offering(other.engine, error.problems) if fits else error.problems)
        raise
    models = {
        key: PlannedModel(**vars(part), name=f"{spec.name}_{key}", deployment=deployment)
        for (key, part), deployment in zip(parts.items(), deployments, strict=True)
    }
    return Plan(spec, models["model"], models.get("encoder"), budget)


def fitting_deployments(spec: Spec, graphs: Sequence[Graph]) -> list[Deployment] | None:
    """Deploys the model and any encoder, or gives None if they do not fit the chip and budget."""
    if spec.engine in spec.platform.refused_engines:
        return None
    try:
        return _deploy(spec, graphs)[0]
    except InputError:
        return None


def _deploy(spec: Spec, graphs: Sequence[Graph]) -> tuple[list[Deployment], Budget]:
    models = Models(graphs[0], graphs[1] if len(graphs) > 1 else None)
    pipeline = Pipeline(spec, models) if spec.sensor else None
    ranges = pipeline.input_ranges() if pipeline else [_stated_range(spec, graphs[0])]
    deployments = [
        engine_named(spec.engine).deploy(graph, spec.chip.target, given)
        for graph, given in zip(graphs, ranges, strict=True)
    ]
    budget = fit(spec, deployments, pipeline.ram_bytes() if pipeline else 0)
    return with_reuse(pipeline, deployments, budget) if pipeline else (deployments, budget)


def _stated_range(spec: Spec, graph: Graph) -> InputRange | None:
    if not spec.input_range:
        return None
    low, high = (np.full(graph.input.shape, side) for side in spec.input_range)
    return InputRange(low, high, 0 * low)
