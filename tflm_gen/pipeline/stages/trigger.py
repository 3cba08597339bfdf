"""Finds takes in a stream of samples: where each starts, and where it ends."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tflm_gen.errors import Key, Problem
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.constants import Constant
from tflm_gen.pipeline.sensors.source import Source
from tflm_gen.pipeline.signal import Signal
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.activity import Activity
from tflm_gen.pipeline.stages.decision import in_samples
from tflm_gen.pipeline.stages.scaling import fixed_normalization
from tflm_gen.pipeline.stages.window_keys import Trigger

_NEED_FIT = ("length", "quiet", "shortest", "longest")


@dataclass(frozen=True)
class Takes:
    spec: Spec
    sample: Signal

    def _activity(self, key: Key, trigger: Trigger | None) -> Activity | None:
        if not trigger:
            return None
        summed = trigger.threshold, trigger.channels, trigger.scaled
        return Activity(self.spec, self.sample, key, *summed)

    @cached_property
    def rise(self) -> Activity | None:
        """A take starts at an active sample that follows one which is not."""
        return self._activity(("window", "trigger", "threshold"), self.spec.window.trigger)

    @cached_property
    def capture(self) -> Activity | None:
        """The activity that starts a capture, while collecting."""
        if self.spec.collection.trigger is None:
            return self.rise
        return self._activity(("collection", "trigger"), self.spec.capture_trigger)

    @cached_property
    def movement(self) -> Activity | None:
        """A take ends when its samples have stopped being active."""
        quiet = self.spec.window.quiet
        if not (quiet and (trigger := self.spec.window.trigger or quiet).threshold):
            return None
        summed = quiet.threshold or trigger.threshold, quiet.channels or trigger.channels
        is_scaled = bool(self.rise and self.rise.is_scaled)
        return Activity(
            self.spec, self.sample, ("window", "quiet", "threshold"), *summed, is_scaled
        )

    @property
    def longest(self) -> int:
        assert self.spec.sensor
        return self.spec.window.most_samples(self.spec.sensor.rate_hz)

    @property
    def quiet_samples(self) -> int:
        return in_samples(self.spec, self.spec.window.quiet.ms) if self.spec.window.quiet else 0

    @property
    def hold_off(self) -> int:
        trigger = self.spec.window.trigger
        return in_samples(self.spec, trigger.hold_off_ms) if trigger else 0

    def find(self, samples: Array, is_take: bool, free_from: int = 0) -> Array:
        """[takes, 2]: the start and end of each, whatever its length. One that is still open at
        the last sample ends beyond it.

        Where takes are marked, the samples are one take. Otherwise the first sample may be a rise
        only if `is_take`: after a start or a loss it may be mid-burst. A rise before
        `free_from` is ignored.
        """
        window, beyond = self.spec.window, len(samples) + 1
        wait = self.quiet_samples
        moving = np.flatnonzero(self.movement.is_active(samples) if self.movement else [])
        lasts = moving[np.diff(moving, append=np.inf) > wait]

        def end_of(start: int, moved: int) -> int:
            """`moved` is a sample from which on quiet counts."""
            last = moved
            if (moving[np.searchsorted(moving, moved) :][:1] <= moved + wait).any():
                last = lasts[np.searchsorted(lasts, moved)]
            counted = start + window.count if window.count else beyond
            return int(min(counted, last + wait + 1 if wait else beyond))

        if not (window.trigger and self.rise):
            is_ended_by_mark = window.fit and not (window.button and (window.count or window.quiet))
            end = end_of(0, moving[0] if moving.size else beyond)
            return np.array([[0, min(end, len(samples)) if is_ended_by_mark else end]])
        is_active, before = self.rise.is_active(samples), window.trigger.before
        found, hold_off = [], self.hold_off
        for rise in np.flatnonzero(is_active & ~np.append(False, is_active[:-1])).tolist():
            if rise >= free_from:
                end = end_of(rise - before, rise)
                free_from = end + hold_off
                # A take that lacks its start still runs its course, so its tail opens no other.
                if rise >= max(before, not is_take):
                    found.append((rise - before, end))
        return np.array(found, np.int64).reshape(-1, 2)

    def switches(self) -> Mapping[str, object]:
        window = self.spec.window
        return {
            "takes": not window.slides,
            "trigger": window.trigger,
            "marks": window.is_marked,
            "activity": self.capture,
            "quiet": window.quiet,
            "hold_off": self.hold_off,
        }

    def constants(self) -> Iterator[Constant]:
        window = self.spec.window
        yield Constant("SHORTEST_TAKE", window.shortest, "samples", is_public=bool(window.fit))
        yield Constant("LONGEST_TAKE", self.longest, "samples", is_public=bool(window.fit))
        yield Constant("TAKE_LENGTH", window.count or 0, "samples that end a take, unless 0")
        if self.capture and (trigger := self.spec.capture_trigger):
            yield self.capture.terms("TRIGGER_TERMS")
            yield Constant("TRIGGER_BEFORE", trigger.before, "samples")
            yield (self.rise or self.capture).level("TRIGGER_THRESHOLD")
            yield Constant("TRIGGER_IN_UNITS", float((self.rise or self.capture).threshold))
            yield self.capture.level("CAPTURE_THRESHOLD")
            yield Constant("HOLD_OFF", self.hold_off, f"samples: {trigger.hold_off_ms} ms")
        if self.movement and window.quiet:
            yield self.movement.terms("QUIET_TERMS")
            yield self.movement.level("QUIET_THRESHOLD")
            yield Constant("QUIET_IN_UNITS", float(self.movement.threshold))
            yield Constant("QUIET_SAMPLES", self.quiet_samples, f"{window.quiet.ms} ms")

    def problems(self, source: Source, normalized: Signal) -> Iterator[Problem]:
        """`normalized` is the signal that `normalize` applies to."""
        spec, window = self.spec, self.spec.window
        for key in _NEED_FIT if not window.fit else ():
            if key in window.model_fields_set:
                cause = "without `fit`, a take is as long as the window"
                yield Problem(cause, "add `fit: resample`, or remove this key", ("window", key))
        if self.sample.kind == "channel":
            activities = filter(None, (self.rise, self.capture, self.movement))
            yield from dict.fromkeys(p for each in activities for p in each.problems(source))
        else:
            for key in (key for key in ("trigger", "fit") if getattr(window, key)):
                cause = f"a {key} is for a sensor's channels"
                yield Problem(cause, "use `hop` instead", ("window", key))
        if window.slides:
            return
        yield from self._sliding_problems()
        yield from self._length_problems()
        if window.trigger and window.button:
            cause = "either a trigger or a button starts a take"
            yield Problem(cause, "remove one of them", ("window", "button"))
        if window.is_marked and spec.collection.trigger:
            cause = "collection records the takes that are marked"
            yield Problem(cause, "remove this key", ("collection", "trigger"))
        is_by_channel = normalized.names[: self.sample.size] == self.sample.names
        if self.rise and self.rise.is_scaled and not (fixed_normalization(spec) and is_by_channel):
            cause = "`normalize` has no mean and std for the sensor's own channels"
            cure = "remove this key, and give the threshold in the spec's units"
            yield Problem(cause, cure, ("window", "trigger", "scaled"))

    def _sliding_problems(self) -> Iterator[Problem]:
        window, decision = self.spec.window, self.spec.decision
        sliding_only: dict[Key, object] = {
            ("window", "hop"): window.hop,
            ("window", "zero_start"): window.zero_start,
            ("decision", "vote"): self.spec.vote.of > 1,
            ("decision", "label_votes"): decision.label_votes,
            ("decision", "average"): decision.average > 1,
            ("decision", "repeat_ms"): decision.repeat_ms,
            ("decision", "clear_window"): decision.clear_window,
        }
        key = "trigger" if window.trigger else "button" if window.button else "fit"
        for place in filter(sliding_only.get, sliding_only):
            cause = f"a {key} takes one window for each gesture"
            yield Problem(cause, f"remove `{place[-1]}` or `{key}`", place)

    def _length_problems(self) -> Iterator[Problem]:
        window, longest = self.spec.window, self.longest
        has_no_end = window.trigger or (window.button and window.button.start == "release")
        if has_no_end and not (window.count or window.quiet):
            cure = "add `length`, in samples, or `quiet`, such as {ms: 300}"
            yield Problem("nothing ends a take", cure, ("window", "fit"))
        if window.quiet and not self.movement:
            cure = "add `threshold`, a sum of absolute values that a board at rest stays under"
            yield Problem("nothing says what is quiet", cure, ("window", "quiet"))
        if window.length and window.longest:
            cause = "no take outlasts its `length`"
            yield Problem(cause, "remove `longest` or `length`", ("window", "longest"))
        if window.fit == "resample" and window.size < 2:
            cause = "resampling keeps the first and the last sample"
            yield Problem(cause, "make it 2 or more", ("window", "size"))
        before = window.trigger.before if window.trigger else 0
        if before >= longest:
            bound = "longest" if not window.count else "length" if window.fit else "size"
            cause = f"a window of {longest} cannot open with {before} earlier samples"
            cure = f"make `before` smaller than `{bound}`"
            yield Problem(cause, cure, ("window", "trigger", "before"))
        elif window.fit and (least := self.least_samples) > longest:
            cause = f"every take would need {least} samples, and the longest has {longest}"
            yield Problem(cause, "raise `longest` or `length`", ("window", "fit"))

    @property
    def least_samples(self) -> int:
        """The fewest samples of a take that ends by itself, and is classified."""
        trigger = self.spec.window.trigger
        return max(
            self.spec.window.shortest, (trigger.before if trigger else 0) + self.quiet_samples + 1
        )
