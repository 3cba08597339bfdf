"""Runs decisions on the emulator, and keeps a typical one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tflm_gen.commands.profiling.inputs import model_inputs, samples
from tflm_gen.ir.graph import Array
from tflm_gen.project.plan import Plan
from tflm_gen.verify.emulator.machine import Machine, Measurement

_RESULT_BYTES = 16


@dataclass
class DecisionCost:
    """Instructions by function, callees included, from one decision to the next."""

    samples: int = 0
    pushing: Counter[str] = field(default_factory=Counter)
    classifying: Counter[str] = field(default_factory=Counter)
    instructions: int = 0
    stack_bytes: int = 0

    def add(self, part: Counter[str], call: Measurement, times: int = 1) -> None:
        part.update({function: times * count for function, count in call.by_function.items()})
        self.instructions += times * call.instructions
        self.stack_bytes = max(self.stack_bytes, call.stack_bytes)


def typical_decision(plan: Plan, machine: Machine, count: int) -> DecisionCost:
    """The median of `count`, with the deepest stack of any."""
    run = _pipeline_decisions if plan.spec.sensor else _model_decisions
    decisions = sorted(run(plan, machine, count), key=lambda decision: decision.instructions)
    typical = decisions[len(decisions) // 2]
    typical.stack_bytes = max(decision.stack_bytes for decision in decisions)
    return typical


def _model_decisions(plan: Plan, machine: Machine, count: int) -> Iterator[DecisionCost]:
    name = plan.model.name
    machine.run(f"{name}_init")
    for values in model_inputs(plan.model.graph, count):
        machine.write(machine.run(f"{name}_input"), values)
        decision = DecisionCost()
        decision.add(decision.classifying, machine.call(f"{name}_invoke"))
        yield decision


def _pipeline_decisions(plan: Plan, machine: Machine, count: int) -> Iterator[DecisionCost]:
    spec = plan.spec
    push, classify = f"{spec.name}_pipeline_push", f"{spec.name}_pipeline_classify"
    stream = samples(plan.pipeline)
    sample, result = machine.place(next(stream)), machine.place(np.zeros(_RESULT_BYTES, np.uint8))

    def loaded(values: Array) -> int:
        machine.write(sample, values)
        return sample

    # The first window takes more samples than later ones, so it is not counted.
    machine.run(f"{spec.name}_pipeline_init")
    while not machine.run(push, loaded(next(stream))):
        pass
    machine.run(classify, result)
    for _ in range(count):
        decision = DecisionCost()
        # Counting is slow and a frame is much work, so one frame stands for all of its hop.
        times = spec.window.step if plan.pipeline.sample.pixels else 1
        is_complete = False
        while not is_complete:
            for _ in range(times - 1):
                machine.run(push, loaded(next(stream)))
            call = machine.call(push, loaded(next(stream)))
            decision.add(decision.pushing, call, times)
            decision.samples += times
            is_complete = bool(call.result)
        decision.add(decision.classifying, machine.call(classify, result))
        yield decision
