"""The trigger, which opens one window for each burst of motion."""

import math
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from tflm_gen.errors import Key, Problem
from tflm_gen.frontend.section import Positive, Section
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.constants import Code, Constant, Row
from tflm_gen.pipeline.part import listed, unknown
from tflm_gen.pipeline.sensors.source import AXES, Source
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.spec import Spec


class Trigger(Section):
    threshold: Positive
    """A window starts when a sample's summed absolute values, in the spec's units, rise above
    this."""
    before: int = Field(default=0, ge=0)
    """How many samples from before the trigger the window opens with."""
    channels: tuple[str, ...] = ()
    """The channels that are summed. By default, all."""

    def weights(self, sample: Signal) -> Array:
        """What 1 of each sample value, as the chip holds it, adds to the sum."""
        return sample.units * [not self.channels or name in self.channels for name in sample.names]

    def window_ends(self, sample: Signal, samples: Array, size: int, is_take: bool) -> Array:
        """How many samples have come when each window is complete.

        The first sample of a take may be a rise. After a start or a loss it may be mid-burst.
        """
        weights = enumerate(self.weights(sample))
        activity = sum(np.abs(samples[:, n], dtype=np.float64) * weight for n, weight in weights)
        # A sum that equals the threshold does not pass it, whichever way its last bit was rounded.
        threshold = self.threshold if sample.is_counts else float(np.float32(self.threshold))
        is_active = np.asarray(activity > threshold * (1 + 1e-12))
        ends, free_from = [], 0
        for rise in np.flatnonzero(is_active & ~np.append(False, is_active[:-1])).tolist():
            if rise >= free_from:
                free_from = rise - self.before + size
                # A window that lacks its start still runs its course, so its tail opens no other.
                if rise >= max(self.before, not is_take) and free_from <= len(samples):
                    ends.append(free_from)
        return np.array(ends, np.int64)


def trigger_constants(spec: Spec, sample: Signal) -> Iterator[Constant]:
    if not (capture := spec.capture_trigger):
        return
    weights = capture.weights(sample)
    # Weights round down and a threshold up, so that a sum that equals it never passes.
    step = weights.max() / 2**30 if sample.is_counts else 1
    rows = list(map(Row, (weights / step).astype(np.int64).tolist(), sample.names))
    yield Constant("TRIGGER_WEIGHTS", rows, "what 1 of each value adds to a sample's activity")
    yield Constant("TRIGGER_BEFORE", capture.before, "samples")
    for name, trigger in (("TRIGGER", spec.window.trigger or capture), ("CAPTURE", capture)):
        level = trigger.threshold
        value = Code(f"UINT64_C({math.ceil(level / step)})") if sample.is_counts else level
        yield Constant(f"{name}_THRESHOLD", value, f"{level} in the spec's units")


def trigger_problems(spec: Spec, sample: Signal) -> Iterator[Problem]:
    key = ("window", "trigger")
    if not (trigger := spec.window.trigger):
        return
    if sample.kind != "channel":
        yield Problem("a trigger is for a sensor's channels", "use `hop` instead", key)
    else:
        yield from unknown(listed((*key, "channels"), trigger.channels), sample.names, "channel")
    sliding_only: dict[Key, object] = {
        ("window", "hop"): spec.window.hop,
        ("decision", "vote"): spec.vote.of > 1,
        ("decision", "repeat_ms"): spec.decision.repeat_ms,
    }
    for place in filter(sliding_only.get, sliding_only):
        cause = "a trigger takes one window for each gesture"
        yield Problem(cause, f"remove `{place[-1]}` or `trigger`", place)
    if trigger.before >= spec.window.size:
        cause = f"a window of {spec.window.size} cannot open with {trigger.before} earlier samples"
        yield Problem(cause, "make `before` smaller than `size`", (*key, "before"))
    most = trigger.weights(sample) @ (sample.full_scales - 1) if sample.is_counts else 0
    if trigger.threshold >= most > 0:
        cause = f"the channels add up to {most:.4g} at most, so this never triggers"
        yield Problem(cause, "lower it, or check its unit", (*key, "threshold"))


def gravity_problems(source: Source) -> Iterator[Problem]:
    """Refuses a threshold that gravity alone passes: three axes add up to 1 g to sqrt(3) g."""
    spec, accel, trigger = source.spec, source.sensor.accel, source.spec.window.trigger
    summed = (trigger.channels if trigger else ()) or source.sensor.channels
    if not (accel and accel.gravity and set(AXES[:3]) <= set(summed)):
        return
    one_g = accel.one_g
    thresholds: dict[Key, float | None] = {
        ("window", "trigger", "threshold"): trigger.threshold if trigger else None,
        ("collection", "trigger"): spec.collection.trigger,
    }
    for key, threshold in thresholds.items():
        if threshold is not None and threshold <= 1.001 * one_g:  # Most people write 9.81.
            cause = f"gravity alone adds up to {round(one_g, 2):g} {accel.unit} or more, "
            cure = f"use more than {math.ceil(math.sqrt(3) * one_g * 100) / 100:g}, "
            cure += "which no pose reaches"
            if not source.is_driven:
                cure += ", or write `gravity: false` under `sensor.accel` if it has been removed"
            yield Problem(f"{cause}so this is always passed", cure, key)
