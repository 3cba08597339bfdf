"""Gives the model incremental inference, where its windows overlap and the chip has the room."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from tflm_gen.backends.deployment import Deployment, Reuse
from tflm_gen.errors import InputError
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.project.budget import Budget, fit
from tflm_gen.project.speed import layer_instructions


def with_reuse(
    pipeline: Pipeline, deployments: list[Deployment], budget: Budget
) -> tuple[list[Deployment], Budget]:
    """The deployments and their budget, with incremental inference if it pays and fits."""
    spec, window, (whole, *others) = pipeline.spec, pipeline.spec.window, deployments
    overlaps = window.slides and window.step < window.size and pipeline.window.is_copied
    if not (overlaps and window.incremental and spec.engine == "compiled"):
        return deployments, budget
    # Only the engine in use is imported.
    from tflm_gen.backends.compiled.engine import CompiledDeployment
    from tflm_gen.backends.compiled.incremental.sliding import SlidingModel

    assert isinstance(whole, CompiledDeployment)
    cost = partial(layer_instructions, engine=spec.engine, target=spec.chip.target)
    sliding = SlidingModel(whole, window.size, window.channels_first, cost)

    def fitted(deployment: Deployment) -> Budget | None:
        """The budget with this deployment, or None if it does not fit or needs more PSRAM."""
        with suppress(InputError):
            found = fit(spec, [deployment, *others], pipeline.ram_bytes())
            if found.placements.count("psram") == budget.placements.count("psram"):
                return found
        return None

    chosen, advice = sliding.deploy(window.step), []
    larger = chosen and fitted(chosen)
    if chosen and chosen.reuse and not larger:
        advice.append(
            f"With {chosen.arena_bytes - whole.arena_bytes:,} bytes more of RAM and "
            f"{chosen.flash_bytes - whole.flash_bytes:,} of flash, incremental inference would "
            f"leave {_work(chosen.reuse)}."
        )
    if not chosen and sliding.would_pay(window.step):
        advice.append(
            "Each window is computed in full: incremental inference would need over 12 KB of code, "
            "or a second copy of some weights."
        )
    other = sliding.draft(hop) if (hop := sliding.better_hop(window.step)) else None
    if other and other.reuse and fitted(other):
        advice.append(
            f"`window.hop: {hop}` suits the model's strides better: a window would take "
            f"{_work(other.reuse)}."
        )
    if chosen and chosen.reuse and larger:
        note = f"Overlapping windows share their results, which leaves {_work(chosen.reuse)}."
        whole, budget = replace(chosen, notes=(*chosen.notes, note)), larger
    return [replace(whole, advice=tuple(advice)), *others], budget


def _work(reuse: Reuse) -> str:
    when = "" if reuse.is_steady else " while the signal's level holds"
    return f"about {reuse.share:.0%} of the model's work{when}"
