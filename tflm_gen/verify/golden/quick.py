"""Chooses the golden tests that run at boot: as many as take a second, by the cost model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tflm_gen.project.pace import AFRESH_FACTOR
from tflm_gen.project.plan import Plan, PlannedModel
from tflm_gen.project.speed import model_instructions
from tflm_gen.verify.golden.cases import ModelGolden, has_variables
from tflm_gen.verify.golden.streams import GoldenStream, checked_stride
from tflm_gen.verify.golden.vectors import Golden

_SECONDS = 0.6
"""The rest of the second is for the cost model's error."""

# In RISC-V instructions.
_CHECK = 400
"""To compare one value, in doubles."""
_FILL = 20
_FLOAT_FILL = 300
"""To make one value of a float input, with a division in software."""
_ROW = 200
_TFLM_LAYER_INIT = 6000
_TFLM_CHANNEL_INIT = 700
"""For each output channel of a layer, whose multiplier is worked out in doubles."""


@dataclass(frozen=True)
class _Group:
    """Tests of one kind."""

    costs: Sequence[float]
    is_ordered: bool = False
    """Whether each test depends on all those before it."""

    def spread(self, count: int) -> range:
        """The indices of `count` tests: evenly spaced or, if they are ordered, the first."""
        if self.is_ordered or count == 0:
            return range(count)
        step = len(self.costs) // count
        first = (len(self.costs) - (count - 1) * step) // 2
        return range(first, first + (count - 1) * step + 1, step)

    def cost(self, count: int) -> float:
        return sum(self.costs[index] for index in self.spread(count))


@dataclass(frozen=True)
class QuickTests:
    chosen: dict[str, range]
    """For each field of the C's `tg_golden_choice_t`, the numbers of the tests that run."""
    instructions: float


def quick_tests(plan: Plan, golden: Golden) -> QuickTests:
    """Chooses the tests. The groups share the time equally, and pass on what they cannot use."""
    groups = dict(_groups(plan, golden))
    counts, spent = dict.fromkeys(groups, 0), dict.fromkeys(groups, 0.0)
    fixed = _fixed_cost(plan, golden)
    allowed = _SECONDS * plan.spec.chip.mhz * 1e6 - fixed
    growing = [name for name, group in groups.items() if group.costs]
    while growing:
        name = min(growing, key=spent.__getitem__)
        cost = groups[name].cost(counts[name] + 1)
        fits = sum(spent.values()) - spent[name] + cost <= allowed
        if fits:
            counts[name], spent[name] = counts[name] + 1, cost
        if not fits or counts[name] == len(groups[name].costs):
            growing.remove(name)
    chosen = {name: groups[name].spread(count) for name, count in counts.items()}
    return QuickTests(chosen, fixed + sum(spent.values()))


def _groups(plan: Plan, golden: Golden) -> Iterator[tuple[str, _Group]]:
    """The groups of tests by name, in the order in which they get their first test."""
    assert golden.pipeline
    streams = golden.pipeline.streams
    yield "model", _model_group(plan, golden.model)
    if golden.encoder:
        yield "encoder", _model_group(plan, golden.encoder)
    yield "rings", _Group([_ring_cost(plan, stream) for stream in streams])
    yield "streams", _Group([_stream_cost(plan, stream) for stream in streams])
    if reuse := plan.model.deployment.reuse:
        windows = 2 * reuse.phases + 1
        samples = plan.spec.window.size + windows * reuse.hop
        yield "incremental", _Group([_run_cost(plan, samples, 2 * windows)])


def _invoke_cost(plan: Plan, model: PlannedModel) -> float:
    work = model_instructions(model.deployment.graph, plan.spec.engine, plan.spec.chip.target)
    return work + _checks(plan, model.graph.output.size)


def _checks(plan: Plan, count: float) -> float:
    return count * _CHECK * plan.spec.chip.target.instruction_factor


def _init_cost(plan: Plan) -> float:
    if plan.spec.engine != "tflm":
        return 0
    layers = (op for model in plan.models for op in model.deployment.graph.all_operators())
    channels = [max(op.outputs[0].shape[-1:], default=1) for op in layers if op.outputs]
    work = len(channels) * _TFLM_LAYER_INIT + sum(channels) * _TFLM_CHANNEL_INIT
    return work * plan.spec.chip.target.instruction_factor


def _model_group(plan: Plan, golden: ModelGolden) -> _Group:
    graph = golden.model.graph
    fill = _FLOAT_FILL if graph.input.dtype == "float32" else _FILL
    each = _invoke_cost(plan, golden.model) + fill * graph.input.size
    is_ordered = has_variables(graph)
    return _Group([each * (2 if is_ordered else 1)] * len(golden.inputs), is_ordered)


def _ring_cost(plan: Plan, stream: GoldenStream) -> float:
    row = plan.pipeline.window.row.size
    checks = plan.spec.window.size * row + len(stream.ends)
    return stream.stretch.length * (_ROW + 3 * _FILL * row) + _checks(plan, checks)


def _run_cost(plan: Plan, samples: int, windows: int) -> float:
    """The instructions to start the pipeline and run it for these samples and windows."""
    per_sample, per_window = plan.pipeline.instructions()
    per_sample += _ROW + (_invoke_cost(plan, plan.encoder) if plan.encoder else 0)
    factor = AFRESH_FACTOR if plan.model.deployment.reuse else 1
    per_window += factor * _invoke_cost(plan, plan.model)
    return _init_cost(plan) + samples * per_sample + windows * per_window


def _stream_cost(plan: Plan, stream: GoldenStream) -> float:
    size = plan.model.graph.input.size
    checks = 2 * size / checked_stride(size) + len(stream.ends) * (4 + len(plan.spec.labels))
    clearing = plan.spec.window.size if plan.spec.decision.clear_window else 0
    run = _run_cost(plan, stream.stretch.length + clearing, int(stream.settled.sum()))
    return run + plan.pipeline.instructions()[1] + _checks(plan, checks)


def _fixed_cost(plan: Plan, golden: Golden) -> float:
    """The instructions of the checks that always run: units, calibration, frame and decision."""
    assert golden.pipeline
    pipeline = golden.pipeline
    checks = len(pipeline.script) * (4 + len(plan.spec.labels))
    checks += 4 * pipeline.units.given.size if pipeline.units else 0
    checks += 2 * pipeline.calibrated.used if pipeline.calibrated else 0
    checks += pipeline.pixels.size // checked_stride(pipeline.pixels.size)
    return 3 * _init_cost(plan) + plan.pipeline.instructions()[0] + _checks(plan, checks)
