"""The cost of one decision: by stage, by layer, in memory, and against the time there is."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tflm_gen.backends.compiled.engine import CompiledDeployment
from tflm_gen.backends.compiled.program import Index, Loop, Step
from tflm_gen.commands.profiling.current import Current, estimated_current, why_unknown
from tflm_gen.commands.profiling.decision import DecisionCost, typical_decision
from tflm_gen.commands.profiling.program import build_program, is_modelled
from tflm_gen.ir.costs import macs, total_macs
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Operator
from tflm_gen.pipeline.stages.scaling import Scaling
from tflm_gen.project.pace import Timing, slow_to_recover, timing_of, too_slow
from tflm_gen.project.plan import Plan, PlannedModel
from tflm_gen.project.speed import layer_instructions, model_instructions
from tflm_gen.verify.emulator.loading import emulated_isa
from tflm_gen.verify.emulator.xtensa.assembler import NotEmulated

_DECISIONS = 5
_LARGE_MACS = 1_000_000
"""A larger model is counted once, since counting it takes seconds."""


@dataclass(frozen=True)
class LayerCost:
    name: str
    """Its function in the compiled C or, if that was not counted, its number."""
    operators: tuple[str, ...]
    macs: int
    instructions: int
    """In one run of its model."""


@dataclass(frozen=True)
class Profile:
    """The cost of one decision. Its fields are the JSON's keys, and None means unknown."""

    name: str
    target: str
    mhz: int
    isa: str
    """The one that was emulated."""
    engine: str
    instructions: int
    stages: dict[str, int]
    estimated: list[str]
    """The stages whose figures, with their layers', are estimates and not counts of their code."""
    layers: dict[str, list[LayerCost]]
    flash_bytes: int
    ram_bytes: int
    stack_bytes: int | None
    timing: Timing | None
    estimated_current: Current | None
    notes: list[str]
    warnings: list[str]


def profile(plan: Plan) -> Profile:
    spec, target = plan.spec, plan.spec.chip.target
    try:
        machine = build_program(plan, isa := emulated_isa(target))
    except NotEmulated:
        machine = build_program(plan, isa := target.isa)
    is_counted = isa == target.name
    factor = 1 if is_counted else target.instruction_factor
    is_large = sum(total_macs(model.graph) for model in plan.models) > _LARGE_MACS
    decision = typical_decision(plan, machine, 1 if is_large else _DECISIONS)
    is_linked = not is_modelled(plan, isa)
    stages = _stages(plan, decision, factor, is_linked)
    modelled = () if is_linked else ("encoder", "model")
    estimated = [stage for stage in stages if stage in modelled or not is_counted]
    timing = timing_of(spec, sum(stages.values()), decision.samples) if spec.sensor else None
    slow = timing and too_slow(plan, timing, "by estimate" if estimated else "by these counts")
    afresh = round(factor * decision.afresh)
    slow = slow or slow_to_recover(plan, afresh if is_linked else None)
    return Profile(
        name=spec.name,
        target=spec.chip.name,
        mhz=spec.chip.mhz,
        isa=isa,
        engine=spec.engine,
        instructions=sum(stages.values()),
        stages=stages,
        estimated=estimated,
        layers={
            one.name: _layers(plan, one, decision if is_linked else None, factor)
            for one in reversed(plan.models)
        },
        flash_bytes=machine.flash_bytes if is_linked else plan.budget.flash_bytes,
        ram_bytes=machine.ram_bytes if is_linked else plan.budget.ram_bytes + _psram(plan),
        stack_bytes=decision.stack_bytes if is_linked else None,
        timing=timing,
        estimated_current=estimated_current(plan.pipeline, timing) if timing else None,
        notes=[*_reuse_notes(plan, afresh, is_linked), *_notes(plan, isa), *_current_notes(plan)],
        warnings=[f"{slow[0].upper()}{slow[1:]}."] if slow else [],
    )


def _stages(plan: Plan, decision: DecisionCost, factor: float, is_linked: bool) -> dict[str, int]:
    """Instructions by stage. The rest of a push is "push", and of a classification "decision"."""
    spec = plan.spec

    def named(counts: Counter[str], functions: dict[str, str]) -> dict[str, int]:
        found = {stage: counts[f"{spec.name}_{name}"] for stage, name in functions.items()}
        return {stage: count for stage, count in found.items() if count}

    per_sample, per_window = plan.pipeline.chip_stages() if spec.sensor else ([], [])
    own = {stage.label: stage.function for stage in per_sample if not isinstance(stage, Scaling)}
    stages = named(decision.pushing, own)
    if spec.sensor:
        stages["push"] = decision.pushing[f"{spec.name}_pipeline_push"] - sum(stages.values())
    stages = named(decision.pushing, {"calibration": "calibrate"}) | stages
    own = {"fit": f"fit_{spec.window.fit}"} | {stage.label: stage.function for stage in per_window}
    invoke = "model_invoke" + "_on_mantissas" * bool(plan.model.deployment.input_exponents)
    invoke = "model_invoke_incrementally" if plan.model.deployment.reuse else invoke
    stages |= named(decision.classifying, own | {"window": "window_copy", "model": invoke})
    if spec.sensor:
        stages["decision"] = decision.instructions - sum(stages.values())
    stages = {stage: round(count * factor) for stage, count in stages.items()}
    for model in () if is_linked else plan.models:
        stage, runs = ("encoder", decision.samples) if model is plan.encoder else ("model", 1)
        whole = model_instructions(model.deployment.graph, spec.engine, spec.chip.target)
        reuse = model.deployment.reuse
        stages[stage] = round(runs * whole * (reuse.share if reuse else 1))
    return stages


def _layers(
    plan: Plan, model: PlannedModel, decision: DecisionCost | None, factor: float
) -> list[LayerCost]:
    deployment, chip = model.deployment, plan.spec.chip
    if not (decision and isinstance(deployment, CompiledDeployment)):
        return [
            LayerCost(
                f"layer_{number}",
                (op.kind,),
                macs(op),
                layer_instructions(op, plan.spec.engine, chip.target),
            )
            for number, op in enumerate(deployment.graph.operators, start=1)
        ]
    is_encoder = model is plan.encoder
    counts, runs = (decision.pushing, decision.samples) if is_encoder else (decision.classifying, 1)
    updates = deployment.program.incremental
    body = [*updates.body, *updates.rest] if updates else deployment.program.body
    step_macs = dict(_macs_by_step(body, updates.new_passes if updates else {}, set()))
    starts = {steps[0]: (name, steps) for name, steps in deployment.program.layers.items()}
    return [
        LayerCost(
            name,
            tuple(dict.fromkeys(op.kind for step in steps for op in step.operators)),
            sum(step_macs[step] for step in steps),
            int(counts[name] * factor / runs),
        )
        for name, steps in (starts[step] for step in step_macs if step in starts)
    ]


def _macs_by_step(
    body: list[Step | Loop], turns: Mapping[Index, int], seen: set[Operator]
) -> Iterator[tuple[Step, int]]:
    """The MACs of each step. An operator with several steps counts toward the first."""
    for item in body:
        if isinstance(item, Loop):
            inner = _macs_by_step(item.body, turns, seen)
            runs = turns.get(item.index, item.index.count if item.repeats else 1)
            yield from ((step, runs * count) for step, count in inner)
        else:
            yield item, sum(macs(op) for op in item.operators if op not in seen)
            seen.update(item.operators)


def _psram(plan: Plan) -> int:
    placed = zip(plan.models, plan.budget.placements, strict=True)
    return sum(model.deployment.arena_bytes for model, place in placed if place == "psram")


def _reuse_notes(plan: Plan, afresh: int, is_linked: bool) -> Iterator[str]:
    if not (reuse := plan.model.deployment.reuse):
        return
    if not is_linked:
        yield "Inference is incremental. The layers are those of the whole model."
    else:
        first = "the first window" if reuse.phases == 1 else f"the first {reuse.phases} windows"
        when = "" if reuse.is_steady else ", and up to that when the signal's level changes"
        yield (
            f"Inference is incremental. Classifying takes {afresh:,} instructions for {first} "
            f"after a gap{when}."
        )


def _current_notes(plan: Plan) -> Iterator[str]:
    if not plan.spec.sensor:
        return
    if reason := why_unknown(plan.pipeline):
        yield f"The current cannot be estimated: {reason}."
    else:
        yield (
            "The current is an estimate from the datasheets' typical figures, and was never "
            "measured. The flash, PSRAM, regulator and the rest of the board add to it."
        )


def _notes(plan: Plan, isa: str) -> Iterator[str]:
    chip = plan.spec.chip
    yield (
        "These are instructions, not cycles: cache misses and slow instructions add to them. "
        f"Drivers, the console and {plan.spec.platform.title} are left out."
    )
    if isa != chip.target.name:
        yield (
            f"The {chip.name} is an Xtensa chip, for which RISC-V stands in. Its counts are "
            f"multiplied by {chip.target.instruction_factor:g}, as an estimate, and flash and "
            "stack are RISC-V's. With ESP-IDF's Xtensa GCC and a `cc` on the PATH, its own code is "
            "counted."
        )
    elif isa != chip.target.isa:
        yield "Functions of the C library have a nominal cost, and their flash is left out."
    if plan.spec.engine == "tflm":
        yield (
            "esp-tflite-micro is not emulated. The model's instructions are estimated from its "
            "counts on other models, and flash and RAM are calculated."
        )
        if chip.target.simd == "p4":
            yield "This chip's SIMD was never counted, and is taken to be like the esp32s3's."
    elif is_modelled(plan, isa):
        yield "Its Xtensa assembly did not run, so the model's figures are the cost model's."
    if psram := _psram(plan):
        yield f"{psram:,} bytes of the RAM are in PSRAM, which is slower."
    could_be_tflm = plan.spec.engine != "tflm" and "tflm" not in plan.spec.platform.refused_engines
    if could_be_tflm and chip.target.simd == "p4" and _has_int8_convolutions(plan):
        yield "On this chip `engine: tflm` has SIMD for int8 convolutions, and may be faster."


def _has_int8_convolutions(plan: Plan) -> bool:
    operators = (op for model in plan.models for op in model.graph.all_operators())
    return any(op.has(Trait.CONVOLUTION) and op.output.dtype == "int8" for op in operators)
