"""Adds incremental inference to a deployment, where it pays."""

from dataclasses import replace

from tflm_gen.backends.compiled.arena import plan_arena
from tflm_gen.backends.compiled.engine import CompiledDeployment
from tflm_gen.backends.compiled.incremental.costs import Cost, Costs
from tflm_gen.backends.compiled.incremental.handover import handovers
from tflm_gen.backends.compiled.incremental.schedule import Schedule, Scheduler
from tflm_gen.backends.compiled.incremental.timeline import Timelines
from tflm_gen.backends.compiled.incremental.updating import Updater
from tflm_gen.backends.compiled.lowering import Unsupported
from tflm_gen.backends.compiled.program import Program, number_layers
from tflm_gen.backends.deployment import Reuse

_MOST_SHARE = 0.75
"""The largest fraction of the whole model's instructions at which incremental inference pays."""
_PRICE_FACTORS = {1: _MOST_SHARE, 8: _MOST_SHARE, 40: 0.6, 200: 0.5}
"""Multipliers for the price of a byte of code, tried in order until the code fits the flash
allowed. Smaller code is slower, so each maps to the largest share at which it still pays."""
_MOST_ADDED_BYTES = 12 * 1024
"""The most flash that incremental inference may add."""
_SHARED_BYTES = 600
"""The code size of the functions that move columns."""
_NEARBY = 0.25
_MUCH_LESS = 0.75


class SlidingModel:
    """A deployed model whose input is a window of `size` samples."""

    def __init__(
        self, whole: CompiledDeployment, size: int, channels_first: bool, cost: Cost
    ) -> None:
        self._whole, builder = whole, whole.builder
        self._timelines = Timelines(builder.graph, builder.precision, size, channels_first)
        has_state = whole.program.start or builder.graph.has_state
        places = [] if has_state else [*handovers(whole.program, builder, self._timelines)]
        self._costs = Costs(whole, self._timelines, cost)
        self._scheduler = Scheduler(self._timelines, places, self._costs)
        self._schedules: dict[int, list[Schedule]] = {}

    def deploy(self, hop: int) -> CompiledDeployment | None:
        """The incremental deployment. None if it saves under a quarter, or takes too much flash."""
        if not (found := self.draft(hop)):
            return None
        number_layers(found.program)
        offsets, arena_bytes = plan_arena(found.program)
        return replace(found, offsets=offsets, arena_bytes=arena_bytes)

    def draft(self, hop: int) -> CompiledDeployment | None:
        """As `deploy`, but with an estimate of the arena in place of a memory plan."""
        whole = self._whole
        for schedule in self._worthwhile(hop):
            if program := self._program(schedule, hop):
                return replace(
                    whole,
                    program=program,
                    offsets={},
                    arena_bytes=whole.arena_bytes + whole.graph.input.nbytes + schedule.kept_bytes,
                    flash_bytes=program.flash_bytes + _SHARED_BYTES,
                    reuse=Reuse(hop, schedule.phases, self._share(schedule), schedule.is_steady),
                )
        return None

    def would_pay(self, hop: int) -> bool:
        return bool(self._worthwhile(hop))

    def better_hop(self, hop: int) -> int | None:
        """The nearest hop that needs far fewer instructions, both per window and per sample."""
        now = min(map(self._share, self._worthwhile(hop)[:1]), default=1)
        multiples = {hop // n * n + step for n in self._scheduler.strides for step in (0, n)}
        for other in sorted(multiples, key=lambda other: (abs(other - hop), other)):
            if 0 < abs(other - hop) <= max(_NEARBY * hop, 1) and other:
                for share in map(self._share, self._worthwhile(other)[:1]):
                    if share * max(hop / other, 1) <= _MUCH_LESS * now:
                        return other
        return None

    def _share(self, schedule: Schedule) -> float:
        return schedule.instructions / self._costs.whole_instructions

    def _worthwhile(self, hop: int) -> list[Schedule]:
        if hop not in self._schedules:
            found = self._scheduler.schedules(hop)
            self._schedules[hop] = [each for each in found if self._share(each) <= _MOST_SHARE]
        return self._schedules[hop]

    def _program(self, schedule: Schedule, hop: int) -> Program | None:
        whole, share = self._whole, self._share(schedule)
        for factor in (factor for factor, most in _PRICE_FACTORS.items() if share <= most):
            price = factor * share * whole.builder.byte_price
            updater = Updater(whole.builder, whole.program, self._timelines, price)
            try:
                program = replace(whole.program, incremental=updater.incremental(schedule, hop))
            except Unsupported:
                return None
            if program.flash_bytes + _SHARED_BYTES <= whole.flash_bytes + _MOST_ADDED_BYTES:
                return program
        return None
