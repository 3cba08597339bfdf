"""The decision: from a model's outputs to events."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from fractions import Fraction

import numpy as np

from tflm_gen.errors import Key, Problem
from tflm_gen.ir.graph import Array, Graph
from tflm_gen.pipeline.constants import Code, Constant, Enumerators, Row
from tflm_gen.pipeline.part import Part, listed, unknown
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stages.decision_keys import DecisionKeys, Vote
from tflm_gen.reference.scores import Scores, scores_of
from tflm_gen.reference.tensors import dequantize, highest_value

_JSON_BYTES = 72
"""Of an event, less its label."""


class Decision(Part):
    name = "decision"
    keys: DecisionKeys

    def __init__(self, spec: Spec, model: Graph | None) -> None:
        super().__init__(spec, spec)
        self.model = model

    def ram_bytes(self) -> int:
        average = self.keys.decision.average
        return 512 + 4 * len(self.spec.labels) * (average + 1) * (average > 1)

    def switches(self) -> Mapping[str, object]:
        assert self.model
        decision = self.keys.decision
        return {
            "quantized_output": self.model.output.dtype != "float32",
            "one_output": self.model.output.size == 1,
            "logits": output_kind(self.spec, self.model) == "logits",
            "entropy": decision.max_entropy,
            "average": decision.average > 1,
            "clearing": decision.clear_window,
            "cooldown": decision.cooldown_ms,
            "repeat": decision.repeat_ms,
            "wake": decision.wake,
        }

    def constants(self) -> Iterator[Constant]:
        spec, decision = self.spec, self.keys.decision
        names = label_names(spec.labels)
        yield Constant("LABEL_COUNT", len(names), is_public=True)
        yield Constant("LABEL", Enumerators(names), is_public=True)
        yield Constant("NAMES_OF_LABELS", list(spec.labels), "in UTF-8")
        quoted = [json.dumps(label, ensure_ascii=False) for label in spec.labels]
        yield Constant("JSON_LABELS", quoted)
        longest = max(len(label.encode()) for label in quoted)
        yield Constant("JSON_SIZE", _JSON_BYTES + longest, "bytes of the longest event")
        rules = map(self._rule, spec.labels, thresholds(spec), votes_needed(spec))
        yield Constant("RULES", list(rules))
        yield Constant("VOTES_KEPT", longest_vote(spec), "of the latest windows")
        yield Constant("AVERAGED", decision.average, "windows")
        yield Constant("MAX_ENTROPY", decision.max_entropy or 0, "nats")
        yield self._time("COOLDOWN", decision.cooldown_ms)
        if wake := decision.wake:
            yield Constant("WAKE_LABEL", Code(f"TG_LABEL_{names[spec.labels.index(wake.label)]}"))
            yield self._time("WAKE_TIMEOUT", wake.timeout_ms)

    def _time(self, name: str, milliseconds: int) -> Constant:
        return Constant(name, in_samples(self.spec, milliseconds), f"samples: {milliseconds} ms")

    def _rule(self, label: str, threshold: float, vote: Vote) -> Row:
        if label in self.keys.decision.background:
            return Row({"is_background": True}, label)
        fields = {"min_confidence": threshold, **vote.model_dump(), "release": vote.release}
        if (period := self.keys.decision.repeat_ms.get(label)) is None:
            return Row(fields, label)
        fields["repeat"] = in_samples(self.spec, period) or 1
        return Row(fields, f"{label}, every {period} ms")

    def problems(self) -> Iterator[Problem]:
        spec, decision, vote = self.spec, self.keys.decision, self.spec.vote
        named = listed(("decision", "background"), decision.background)
        named += [(("decision", "label_confidence", x), x) for x in decision.label_confidence]
        raising: list[tuple[Key, str]] = [
            (("decision", key, x), x)
            for key in ("repeat_ms", "label_votes")
            for x in getattr(decision, key)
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
        if decision.clear_window and decision.repeat_ms:
            cause = "no gesture is held once its window is cleared"
            yield Problem(cause, "remove `repeat_ms` or `clear_window`", ("decision", "repeat_ms"))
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
        most = highest_confidence(spec, model)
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


def highest_confidence(spec: Spec, graph: Graph) -> float:
    return 1 if output_kind(spec, graph) == "logits" else highest_value(graph.output)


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


def thresholds(spec: Spec) -> Array:
    """The least confidence of each label, as the chip holds it."""
    least = spec.decision.label_confidence
    return np.array([least.get(x, spec.decision.min_confidence) for x in spec.labels], np.float32)


def votes_needed(spec: Spec) -> list[Vote]:
    """The vote of each label."""
    in_a_row = {label: Vote(need=n, of=n) for label, n in spec.decision.label_votes.items()}
    return [in_a_row.get(label, spec.vote) for label in spec.labels]


def longest_vote(spec: Spec) -> int:
    return max(vote.of for vote in votes_needed(spec))


def windows_remembered(spec: Spec) -> int:
    """How many of the latest windows can bear on an event."""
    return longest_vote(spec) + spec.decision.average - 1


def windows_needed(spec: Spec) -> int:
    """How many windows it takes before every label can raise an event."""
    return max(vote.need for vote in votes_needed(spec)) + spec.decision.average - 1


def in_samples(spec: Spec, milliseconds: int) -> int:
    """The fewest samples that last this long. The chip tells time by counting them."""
    assert spec.sensor
    return math.ceil(Fraction(str(spec.sensor.rate_hz)) * milliseconds / 1000)
