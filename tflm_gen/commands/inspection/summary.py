"""The facts about a model. The field names are the keys of `inspect --json`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from tflm_gen.backends.choice import ENGINES, engine_named, offering
from tflm_gen.backends.deployment import Placement
from tflm_gen.backends.tflm.engine import stock_arena_bytes
from tflm_gen.errors import InputError, Problem, refuse
from tflm_gen.frontend.labels import stored_labels
from tflm_gen.ir.costs import macs, total_macs
from tflm_gen.ir.graph import Graph, Model, Shape, Tensor
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import Chip
from tflm_gen.pipeline.schema import FullSpec
from tflm_gen.project.budget import fit
from tflm_gen.reference.scores import Scores, scores_of


@dataclass(frozen=True)
class Edge:
    name: str
    type: str
    shape: Shape
    scale: float | None
    zero_point: int | None


@dataclass(frozen=True)
class LayerSummary:
    name: str
    op: str
    outputs: list[Edge]
    macs: int
    """In one run of the graph that holds it. A loop counts all its steps."""
    constant_bytes: int
    layers: list["LayerSummary"]
    """Those inside a loop or a branch."""


@dataclass(frozen=True)
class EngineFit:
    supported: bool
    problems: tuple[str, ...] = ()
    """Why the engine refuses the model or, if it is supported, why it does not fit the chip."""
    arena_bytes: int | None = None
    placement: Placement | None = None
    flash_bytes: int | None = None
    ops: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Summary:
    file: str
    file_bytes: int
    target: str
    inputs: list[Edge]
    outputs: list[Edge]
    labels: list[str] | None
    engines: dict[str, EngineFit]
    scores: Scores | None = None
    """None if the graph does not show which it gives."""
    repairs: tuple[str, ...] = ()
    layers: tuple[LayerSummary, ...] = ()
    """After repair. There are none if the model is beyond it."""
    macs: int | None = None
    stock_arena_bytes: int | None = None
    """What the file needs on esp-tflite-micro as it stands, without tflm-gen."""


def summarize(model: Model, chip: Chip) -> Summary:
    try:
        repaired = repair(model)
    except InputError as error:
        refusal = EngineFit(supported=False, problems=_sentences(error.problems))
        return _outline(model, model.graph, chip, dict.fromkeys(ENGINES, refusal))
    graph = repaired.graph
    return replace(
        _outline(model, graph, chip, _verdicts(graph, chip)),
        scores=_scores(graph),
        repairs=repaired.repairs,
        layers=tuple(_layers(graph)),
        macs=total_macs(graph),
        stock_arena_bytes=stock_arena_bytes(model, chip.target),
    )


def _scores(graph: Graph) -> Scores | None:
    """The kind of the model's scores, or None if the reference cannot run it."""
    try:
        return scores_of(graph)
    except InputError:
        return None


def _outline(model: Model, graph: Graph, chip: Chip, engines: dict[str, EngineFit]) -> Summary:
    return Summary(
        file=str(model.path),
        file_bytes=len(model.content),
        target=chip.name,
        inputs=list(map(_edge, graph.inputs)),
        outputs=list(map(_edge, graph.outputs)),
        labels=stored_labels(model),
        engines=engines,
    )


def _edge(tensor: Tensor) -> Edge:
    scaling = tensor.quantization
    scale, zero_point = (scaling.scale, scaling.zero_point) if scaling else (None, None)
    return Edge(tensor.name, tensor.dtype, tensor.shape, scale, zero_point)


def _layers(graph: Graph) -> list[LayerSummary]:
    return [
        LayerSummary(
            name=op.name,
            op=op.kind,
            outputs=list(map(_edge, op.outputs)),
            macs=macs(op),
            constant_bytes=sum(t.nbytes for t in op.inputs if t and t.data is not None),
            layers=[layer for subgraph in op.subgraphs.values() for layer in _layers(subgraph)],
        )
        for op in graph.operators
    ]


def _verdicts(graph: Graph, chip: Chip) -> dict[str, EngineFit]:
    found = {name: _try(name, graph, chip) for name in ENGINES}
    fitting = next((name for name, (_, problems) in found.items() if not problems), None)
    return {
        name: replace(
            verdict, problems=_sentences(offering(fitting, faults) if fitting else faults)
        )
        for name, (verdict, faults) in found.items()
    }


def _try(name: str, graph: Graph, chip: Chip) -> tuple[EngineFit, tuple[Problem, ...]]:
    verdict = EngineFit(supported=False)
    try:
        refuse(engine_named(name).refusals(graph, chip.target))
        deployment = engine_named(name).deploy(graph, chip.target)
        verdict = EngineFit(
            supported=True,
            arena_bytes=deployment.arena_bytes,
            flash_bytes=deployment.flash_bytes,
            ops=tuple(deployment.ops),
            notes=deployment.notes,
        )
        bare = {"name": "model", "model": "model.tflite", "target": chip.name, "engine": name}
        budget = fit(FullSpec.model_validate(bare), [deployment], 0)
    except InputError as error:
        return verdict, error.problems
    return replace(verdict, placement=budget.placements[0]), ()


def _sentences(problems: Iterable[Problem]) -> tuple[str, ...]:
    return tuple(str(replace(problem, file="", key=())) for problem in problems)
