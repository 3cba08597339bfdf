"""The decision: from a model's outputs to events."""

import json
import math
import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tflm_gen.errors import Key, Problem
from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.constants import Code, Constant, Enumerators, Row
from tflm_gen.pipeline.part import Part, listed, unknown
from tflm_gen.pipeline.signal import Windows
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decision_keys import DecisionKeys
from tflm_gen.reference.scores import Scores, scores_of
from tflm_gen.reference.tensors import dequantize, highest_value

NO_VOTE = -1
_JSON_BYTES = 72
"""Of an event, less its label."""


@dataclass(frozen=True)
class Event:
    label: int
    confidence: float
    sample: int
    """How many samples had been consumed."""


class Decision(Part):
    name = "decision"
    keys: DecisionKeys

    def __init__(self, spec: Spec, model: Graph | None) -> None:
        super().__init__(spec, spec)
        self.model = model

    def ram_bytes(self) -> int:
        return 512

    def switches(self) -> Mapping[str, object]:
        assert self.model
        decision = self.keys.decision
        return {
            "quantized_output": self.model.output.dtype != "float32",
            "one_output": self.model.output.size == 1,
            "logits": output_kind(self.spec, self.model) == "logits",
            "entropy": decision.max_entropy,
            "cooldown": decision.cooldown_ms,
            "repeat": decision.repeat_ms,
            "wake": decision.wake,
        }

    def constants(self) -> Iterator[Constant]:
        spec, decision, vote = self.spec, self.keys.decision, self.spec.vote
        names = label_names(spec.labels)
        yield Constant("LABEL_COUNT", len(names), is_public=True)
        yield Constant("LABEL", Enumerators(names), is_public=True)
        yield Constant("NAMES_OF_LABELS", list(spec.labels), "in UTF-8")
        quoted = [json.dumps(label, ensure_ascii=False) for label in spec.labels]
        yield Constant("JSON_LABELS", quoted)
        longest = max(len(label.encode()) for label in quoted)
        yield Constant("JSON_SIZE", _JSON_BYTES + longest, "bytes of the longest event")
        yield Constant("RULES", list(map(self._rule, spec.labels, thresholds(spec))))
        yield Constant("VOTES_NEEDED", vote.need, "windows that must agree")
        yield Constant("VOTES_KEPT", vote.of, "among this many of the latest")
        yield Constant("RELEASE", vote.release, "windows in a row without its vote end a gesture")
        yield Constant("MAX_ENTROPY", decision.max_entropy or 0, "nats")
        yield self._time("COOLDOWN", decision.cooldown_ms)
        if wake := decision.wake:
            yield Constant("WAKE_LABEL", Code(f"TG_LABEL_{names[spec.labels.index(wake.label)]}"))
            yield self._time("WAKE_TIMEOUT", wake.timeout_ms)

    def _time(self, name: str, milliseconds: int) -> Constant:
        return Constant(name, in_samples(self.spec, milliseconds), f"samples: {milliseconds} ms")

    def _rule(self, label: str, threshold: float) -> Row:
        if label in self.keys.decision.background:
            return Row({"is_background": True}, label)
        if (period := self.keys.decision.repeat_ms.get(label)) is None:
            return Row({"min_confidence": threshold}, label)
        fields = {"min_confidence": threshold, "repeat": in_samples(self.spec, period) or 1}
        return Row(fields, f"{label}, every {period} ms")

    def problems(self) -> Iterator[Problem]:
        spec, decision, vote = self.spec, self.keys.decision, self.spec.vote
        named = listed(("decision", "background"), decision.background)
        named += [(("decision", "label_confidence", x), x) for x in decision.label_confidence]
        raising: list[tuple[Key, str]] = [
            (("decision", "repeat_ms", x), x) for x in decision.repeat_ms
        ]
        if decision.wake:
            raising.append((("decision", "wake", "label"), decision.wake.label))
        yield from unknown(named + raising, spec.labels, "label")
        for key, label in raising:
            if label in decision.background:
                cause = f"{label!r} is a background label, which raises no event"
                yield Problem(cause, "take it out of `background`", key)
        if spec.labels and set(spec.labels) <= set(decision.background):
            cause = "every label is background, so no event can be raised"
            yield Problem(cause, "list only those that are no gesture", ("decision", "background"))
        if vote.need > vote.of:
            cause = f"{vote.need} of {vote.of} windows can never agree"
            yield Problem(cause, "make `need` at most `of`", ("decision", "vote"))

    def model_problems(self, model: Graph) -> Iterator[Problem]:
        spec = self.spec
        if not (spec.decision.scores or scores_of(model)):
            cause = "the model's graph does not show whether it gives probabilities or logits"
            cure = (
                "set `decision.scores` to `probabilities`, to take them as they are, or to `logits`"
            )
            yield Problem(cause, f"{cure}, for a softmax first", ("decision", "scores"))
        if output_kind(spec, model) == "logits":
            return
        most = highest_value(model.output)
        least: dict[Key, float] = {("min_confidence",): spec.decision.min_confidence}
        least |= {("label_confidence", x): y for x, y in spec.decision.label_confidence.items()}
        for key, confidence in least.items():
            if confidence > most:
                cause = f"the model's {model.output.dtype} output goes no higher than {most:.4f}"
                yield Problem(cause, "lower this, or it is never reached", ("decision", *key))


def label_names(labels: tuple[str, ...]) -> list[str]:
    """Each label as the end of a C name, with its index added if it would clash or be empty."""
    names = ["COUNT"]
    for index, label in enumerate(labels):
        plain = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
        name = "_".join(re.findall("[A-Z0-9]+", plain.upper())) or str(index)
        while name in names:
            name += f"_{index}"
        names.append(name)
    return names[1:]


def output_kind(spec: Spec, graph: Graph) -> Scores:
    """Whether the model gives probabilities or logits. Only a spec without a sensor may leave
    that open, and there only the scores' order counts, which a softmax keeps."""
    return spec.decision.scores or scores_of(graph) or "logits"


def probabilities(spec: Spec, graph: Graph, outputs: Array) -> Array:
    """float32 [N, labels]. A single output is the second label's score."""
    scores = dequantize(graph.output, outputs).astype(np.float64)
    are_logits = output_kind(spec, graph) == "logits"
    if graph.output.size == 1:
        scores = np.concatenate([np.zeros_like(scores) if are_logits else 1 - scores, scores], 1)
    if are_logits:
        scores = np.exp(scores - scores.max(1, keepdims=True))
        scores /= scores.sum(1, keepdims=True)
    return scores.astype(np.float32)


def entropy(probabilities: Array) -> Array:
    """The entropy of each row, in nats."""
    p = probabilities.astype(np.float64)
    return np.asarray(-(p * np.log(np.where(p > 0, p, 1))).sum(1))


def thresholds(spec: Spec) -> Array:
    """The least confidence of each label, as the chip holds it."""
    least = spec.decision.label_confidence
    return np.array([least.get(x, spec.decision.min_confidence) for x in spec.labels], np.float32)


def in_samples(spec: Spec, milliseconds: int) -> int:
    """The fewest samples that last this long. The chip tells time by counting them."""
    assert spec.sensor
    return math.ceil(Fraction(str(spec.sensor.rate_hz)) * milliseconds / 1000)


def votes(spec: Spec, probabilities: Array) -> Array:
    """The label that each window votes for, or NO_VOTE."""
    top = probabilities.argmax(1)
    is_gesture = np.array([label not in spec.decision.background for label in spec.labels])
    counts = is_gesture[top] & (probabilities.max(1) >= thresholds(spec)[top])
    if spec.decision.max_entropy:
        counts &= entropy(probabilities) <= spec.decision.max_entropy
    return np.where(counts, top, NO_VOTE)


def decide(spec: Spec, probabilities: Array, windows: Windows) -> list[Event]:
    """The events of one unbroken stretch. Of `windows`, only `ends` and `rejected` are read."""
    ballots = np.where(windows.rejected, NO_VOTE, votes(spec, probabilities)).tolist()
    vote, gate = spec.vote, _Gate(spec)
    recent: deque[int] = deque(maxlen=vote.of)
    held, last_held_vote = NO_VOTE, 0
    events = []
    for index, (label, now) in enumerate(zip(ballots, windows.ends.tolist(), strict=True)):
        if windows.rejected[index]:
            recent.clear()
        recent.append(label)
        if label == held:
            last_held_vote = index
        if spec.window.trigger or index - last_held_vote >= vote.release:
            held = NO_VOTE
        wins = label != NO_VOTE and recent.count(label) >= vote.need
        if wins and gate.lets_through(label, now, is_held=label == held):
            events.append(Event(label, float(probabilities[index, label]), now))
            held, last_held_vote = label, index
    return events


class _Gate:
    """The rules that depend on the time since the last event."""

    def __init__(self, spec: Spec) -> None:
        decision, wake = spec.decision, spec.decision.wake
        self._cooldown = in_samples(spec, decision.cooldown_ms)
        self._repeats = {
            spec.labels.index(label): in_samples(spec, period)
            for label, period in decision.repeat_ms.items()
        }
        self._wake = (
            (spec.labels.index(wake.label), in_samples(spec, wake.timeout_ms)) if wake else None
        )
        self._last_event = -math.inf

    def lets_through(self, label: int, now: int, is_held: bool) -> bool:
        waited = now - self._last_event
        if self._wake and label != self._wake[0] and waited > self._wake[1]:
            return False
        if waited < self._cooldown or (is_held and waited < self._repeats.get(label, math.inf)):
            return False
        self._last_event = now
        return True
