"""Verifies a memory plan. It shares no logic with the planner, so that it catches its faults."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from tflm_gen.backends.memory import Buffer, MemoryPlan


def check_plan(buffers: Sequence[Buffer], plan: MemoryPlan) -> None:
    """Raises AssertionError if two live buffers overlap where they may not."""
    boxes = [(b.first, b.last, plan.offsets[b], plan.offsets[b] + b.size) for b in buffers]
    firsts, lasts, starts, ends = np.array(boxes, np.int64).reshape(-1, 4).T.copy()
    for buffer, (first, last, start, end) in zip(buffers, boxes, strict=True):
        if start < 0 or end > plan.size or start % buffer.alignment:
            raise AssertionError(f"{_describe(buffer, plan)} is misaligned or outside the arena")
        shares_bytes = np.minimum(ends, end) > np.maximum(starts, start)
        for index in np.flatnonzero(shares_bytes & (firsts <= last) & (lasts >= first)).tolist():
            other = buffers[index]
            if not (
                other is buffer or _permits(buffer, other, plan) or _permits(other, buffer, plan)
            ):
                raise AssertionError(f"{_describe(buffer, plan)} is on {_describe(other, plan)}")


def _permits(output: Buffer, source: Buffer, plan: MemoryPlan) -> bool:
    lead = plan.offsets[source] - plan.offsets[output]
    return source.last == output.first and any(
        overlap.input is source
        and (lead == overlap.lead if overlap.exact else lead >= overlap.lead)
        for overlap in output.overlaps
    )


def _describe(buffer: Buffer, plan: MemoryPlan) -> str:
    steps = f"steps {buffer.first} to {buffer.last}"
    return f"the buffer of {buffer.size} bytes at {plan.offsets[buffer]} ({steps})"
