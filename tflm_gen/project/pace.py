"""Whether the chip keeps up with the samples, and what would make it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tflm_gen.backends.deployment import Deployment
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.spec import Spec
from tflm_gen.project.checking import other_engine
from tflm_gen.project.plan import Plan
from tflm_gen.project.planner import fitting_deployments
from tflm_gen.project.speed import model_instructions

_TIGHT_SHARE = 0.5
"""Above this, cache misses and drivers may take the rest of the time."""
_FAR_FASTER = 4
AFRESH_FACTOR = 1.6
"""The cost of an incremental window with no kept results, relative to the whole model."""


@dataclass(frozen=True)
class Timing:
    """The time that one decision takes, at one instruction a cycle on one core."""

    samples: int
    """The samples that are pushed for each decision."""
    period_ms: float
    estimated_ms: float
    share: float
    most_rate_hz: float

    def __str__(self) -> str:
        return (
            f"{_rough(self.estimated_ms)} ms, {_rough(100 * self.share)}% of the hop period of "
            f"{_rough(self.period_ms)} ms"
        )


def timing_of(spec: Spec, instructions: float, samples: int) -> Timing:
    assert spec.sensor
    period_ms = 1000 * samples / spec.sensor.rate_hz
    estimated_ms = instructions / (1000 * spec.chip.mhz)
    share = estimated_ms / period_ms
    return Timing(samples, period_ms, estimated_ms, share, spec.sensor.rate_hz / share)


def estimated_timing(spec: Spec, deployments: Sequence[Deployment]) -> Timing:
    """The timing by the cost model. Takes are assumed to follow without a pause."""
    graph, reuse = deployments[0].graph, deployments[0].reuse
    samples = spec.window.step if spec.window.slides else spec.window.count or spec.window.size
    instructions = samples * _per_sample(spec, deployments) + Pipeline(spec).instructions()[1]
    share = reuse.share if reuse and reuse.is_steady else 1
    instructions += share * model_instructions(graph, spec.engine, spec.chip.target)
    return timing_of(spec, instructions, samples)


@lru_cache(maxsize=1)  # It may deploy the other engine, and a build asks twice.
def pace_warning(plan: Plan) -> str | None:
    """A warning if the chip cannot keep up with sliding windows. Takes set no pace."""
    if not plan.spec.sensor or not plan.spec.window.slides:
        return None
    slow = too_slow(plan, estimated_timing(plan.spec, plan.deployments), "by estimate")
    return slow or slow_to_recover(plan)


def slow_to_recover(plan: Plan, afresh: float | None = None) -> str | None:
    """A warning if the windows after a gap overflow the queue, and so cause the next gap.

    `afresh` is the instructions of each such window, if they were counted.
    """
    spec, deployment = plan.spec, plan.model.deployment
    if not (reuse := deployment.reuse):
        return None
    whole = model_instructions(deployment.graph, spec.engine, spec.chip.target)
    room = plan.pipeline.source.backlog() + (reuse.phases - 1) * reuse.hop
    timing = timing_of(spec, reuse.phases * (afresh or AFRESH_FACTOR * whole), room)
    if timing.share <= 1:
        return None
    return (
        f"the chip may drop samples again and again: with nothing kept, as after a gap, inference "
        f"takes about {_rough(timing.estimated_ms)} ms, and samples can wait for "
        f"{_rough(timing.period_ms)} ms; lower `sensor.rate_hz` and train for that rate, or use a "
        "smaller model"
    )


def too_slow(plan: Plan, timing: Timing, basis: str) -> str | None:
    """A warning if the rate cannot be met, or is tight and the other engine is far faster."""
    spec = plan.spec
    assert spec.sensor
    if timing.share <= _TIGHT_SHARE:
        return None
    unit = "frame" if plan.pipeline.sample.pixels else "sample"
    rate = f"the {unit} rate of {spec.sensor.rate_hz:g} Hz"
    other = other_engine(spec)
    deployments = fitting_deployments(other, [model.graph for model in plan.models])
    instead = estimated_timing(other, deployments) if deployments else None
    cures = []
    if instead and instead.share < min(1, timing.share / 1.5):
        cures.append(f"set `engine: {other.engine}` (about {_rough(instead.estimated_ms)} ms)")
    if timing.share <= 1:
        if instead and instead.share * _FAR_FASTER < timing.share:
            return f"{rate} may not be met: {basis} a decision takes {timing}; {cures[0]}"
        return None
    pushing = timing_of(spec, _per_sample(spec, plan.deployments), 1)
    if pushing.share < 1 and spec.window.slides and not plan.model.graph.has_state:
        cures.append("raise `window.hop`")
    work = "cheaper features or a smaller model" if plan.pipeline.is_reduced else "a smaller model"
    cures.append(f"lower `sensor.rate_hz` and train for that rate, or use {work}")
    return (
        f"{rate} cannot be met: {basis} the {spec.chip.name} manages {timing.most_rate_hz:.3g} Hz "
        f"at most, since a decision takes {timing}, so it will drop samples and miss gestures; "
        + ", ".join(cures)
    )


def _per_sample(spec: Spec, deployments: Sequence[Deployment]) -> int:
    encoding = (
        model_instructions(each.graph, spec.engine, spec.chip.target) for each in deployments[1:]
    )
    return round(Pipeline(spec).instructions()[0]) + sum(encoding)


def _rough(number: float) -> str:
    if number >= 10:
        return f"{number:,.0f}"
    return np.format_float_positional(number, 2, fractional=False, trim="-")
