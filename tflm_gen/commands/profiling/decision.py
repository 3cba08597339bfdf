"""Runs decisions on the emulator, and keeps a typical one."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tflm_gen.commands.profiling.inputs import model_inputs, samples
from tflm_gen.ir.graph import Array
from tflm_gen.project.plan import Plan
from tflm_gen.verify.emulator.emulator import Emulator, Measurement

_RESULT_BYTES = 16
_LEAST_UNSTEADY = 5
"""Decisions, where any one may have to compute a window in full."""


@dataclass
class DecisionCost:
    """Instructions by function, callees included, from one decision to the next."""

    samples: int = 0
    pushing: Counter[str] = field(default_factory=Counter)
    classifying: Counter[str] = field(default_factory=Counter)
    instructions: int = 0
    stack_bytes: int = 0
    afresh: int = 0
    """With incremental inference, the instructions to classify a window with nothing kept."""

    def add(self, part: Counter[str], call: Measurement, times: int = 1) -> None:
        part.update({function: times * count for function, count in call.by_function.items()})
        self.instructions += times * call.instructions
        self.stack_bytes = max(self.stack_bytes, call.stack_bytes)


def typical_decision(plan: Plan, machine: Emulator, count: int) -> DecisionCost:
    """The median of `count`, with the deepest stack of any."""
    if (reuse := plan.model.deployment.reuse) and not reuse.is_steady:
        count = max(count, _LEAST_UNSTEADY)
    run = _pipeline_decisions if plan.spec.sensor else _model_decisions
    decisions = sorted(run(plan, machine, count), key=lambda decision: decision.instructions)
    typical = decisions[len(decisions) // 2]
    typical.stack_bytes = max(decision.stack_bytes for decision in decisions)
    return typical


def _model_decisions(plan: Plan, machine: Emulator, count: int) -> Iterator[DecisionCost]:
    name = plan.model.name
    machine.run(f"{name}_init")
    for values in model_inputs(plan.model.graph, count):
        machine.write(machine.run(f"{name}_input"), values)
        decision = DecisionCost()
        decision.add(decision.classifying, machine.call(f"{name}_invoke"))
        yield decision


def _pipeline_decisions(plan: Plan, machine: Emulator, count: int) -> Iterator[DecisionCost]:
    spec = plan.spec
    push, classify = f"{spec.name}_pipeline_push", f"{spec.name}_pipeline_classify"
    stream = samples(plan.pipeline)
    sample, result = machine.place(next(stream)), machine.place(np.zeros(_RESULT_BYTES, np.uint8))

    def loaded(values: Array) -> int:
        machine.write(sample, values)
        return sample

    def push_until_complete(decision: DecisionCost) -> None:
        # Counting is slow and a frame is much work, so one frame stands for all of its hop.
        times = spec.window.step if plan.pipeline.sample.pixels else 1
        is_complete = False
        if spec.window.is_marked:
            decision.add(decision.pushing, machine.call(f"{spec.name}_pipeline_begin_take"))
        while not is_complete:
            for _ in range(times - 1):
                machine.run(push, loaded(next(stream)))
            if calibrate:
                decision.add(decision.pushing, calibrate(loaded(next(stream))))
            call = machine.call(push, sample if calibrate else loaded(next(stream)))
            decision.add(decision.pushing, call, times)
            decision.samples += times
            is_complete = bool(call.result)
            if not is_complete and decision.samples == _marked_length(plan):
                decision.add(decision.pushing, machine.call(f"{spec.name}_pipeline_end_take"))
                is_complete = True

    # The first window takes more samples than later ones, so it is not counted.
    machine.run(f"{spec.name}_pipeline_init")
    calibrate = _calibration(plan, machine)
    while spec.window.slides and not machine.run(push, loaded(next(stream))):
        pass
    if not spec.window.slides:
        push_until_complete(DecisionCost())
    afresh = 0
    if reuse := plan.model.deployment.reuse:  # Each phase starts with nothing kept.
        afresh = machine.call(classify, result).instructions
        for _ in range(reuse.phases - 1):
            push_until_complete(DecisionCost())
            machine.run(classify, result)
    else:
        machine.run(classify, result)
    for _ in range(count):
        decision = DecisionCost(afresh=afresh)
        push_until_complete(decision)
        decision.add(decision.classifying, machine.call(classify, result))
        yield decision


def _marked_length(plan: Plan) -> int | None:
    """After how many samples a mark ends each take, if one may: a second, or a window."""
    window, sensor = plan.spec.window, plan.spec.sensor
    if not (sensor and window.is_marked and window.fit and not window.length):
        return None
    usual = max(window.size, round(sensor.rate_hz), window.shortest)
    return min(usual, plan.pipeline.window.takes.longest)


def _calibration(plan: Plan, machine: Emulator) -> Callable[[int], Measurement] | None:
    """Calls a calibration that is done, and found no offsets, on the sample at an address."""
    if not (calibration := plan.pipeline.calibration):
        return None
    is_done = np.arange(calibration.ram_bytes() + 4) == 0
    return partial(machine.call, f"{plan.spec.name}_calibrate", machine.place(is_done))
