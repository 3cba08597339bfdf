import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.graphs import Net
from tests.support.pipeline import HAND, NO_FPU, CPipeline, classifier, make_spec, write_spec
from tflm_gen.pipeline.signal import Windows
from tflm_gen.pipeline.stages.decider import decide, entropy
from tflm_gen.pipeline.stages.decision import output_kind, probabilities
from tflm_gen.reference.tensors import quantize

# A letter for each window. A capital is sure, "." is nothing in particular, "x" is rejected.
SCORES = {
    "A": [0.98, 0.01, 0.01],
    "B": [0.01, 0.98, 0.01],
    "C": [0.01, 0.01, 0.98],
    "a": [0.7, 0.15, 0.15],
    "b": [0.29, 0.7, 0.01],
    ".": [0.34, 0.33, 0.33],
    "x": [0.98, 0.01, 0.01],
}
EACH = {"need": 1, "of": 1}
KEYS = {"sensor": HAND | {"rate_hz": 10}, "landmarks": {}}
STORIES = {
    "two of three by default": ({}, "A..A.AAAA", "     A   "),
    "a gap makes a second gesture": ({}, "AA.A..AA", " A     A"),
    "a flicker does not": ({"vote": {"need": 3, "of": 3}}, "AAA..AAA...AAA", "  A          A"),
    "old votes do not": ({"vote": {"need": 2, "of": 5}}, "AA...A....A", " A         "),
    "another gesture follows at once": ({}, "AABBAA", " A B A"),
    "background": ({"background": ["C"]}, "CCAACCAA", "   A   A"),
    "confidence for one label": ({"vote": EACH, "label_confidence": {"A": 0.6}}, "ba", " A"),
    "entropy": ({"vote": EACH, "min_confidence": 0.5, "max_entropy": 0.7}, "ab", " B"),
    "cooldown": ({"vote": EACH, "cooldown_ms": 300}, "AB.ABBBB", "A  A  B "),
    "repeat": ({"repeat_ms": {"A": 300}}, "AAAAAAAABBBBB", " A  A  A B   "),
    "wake": ({"vote": EACH, "wake": {"label": "C", "timeout_ms": 200}}, "AC.AB..A", " C AB   "),
    "votes for one label": ({"label_votes": {"A": 3}}, "AA.AAABB", "     A B"),
    "a mean needs all of its windows": ({"average": 3}, "AAAA", "  A "),
    "a mean bridges a dip": ({"average": 3, "min_confidence": 0.75}, "A.ABBB", "  A  B"),
    "a rejection empties the mean": ({"average": 2}, "AxAA", "   A"),
    "clearing lets a gesture go": ({"clear_window": True}, "AAAAA", " A A "),
    "and empties the mean": ({"clear_window": True, "average": 2}, "AAAAA", " A A "),
    "rejection clears votes": ({}, "AxAA", "   A"),
    "but does not end a held gesture": ({}, "AAxAAxxAA", " A      A"),
}


def events(spec, scores, rejected, ends):
    windows = Windows(np.empty(0), np.array(ends), np.array(rejected))
    return decide(spec, np.float32(scores), windows)


@pytest.mark.parametrize(("decision", "story", "expected"), STORIES.values(), ids=STORIES)
def test_rules(decision, story, expected):
    spec = make_spec(labels=list("ABC"), decision=decision, **KEYS)
    scores, rejected = [SCORES[letter] for letter in story], [letter == "x" for letter in story]
    raised = {e.sample: "ABC"[e.label] for e in events(spec, scores, rejected, range(len(story)))}
    assert "".join(raised.get(time, " ") for time in range(len(story))) == expected


def test_every_triggered_window_is_a_gesture_of_its_own():
    spec = make_spec(window={"size": 5, "trigger": {"threshold": 1}})
    assert len(events(spec, [SCORES["A"]] * 3, [False] * 3, [5, 10, 15])) == 3


@pytest.mark.parametrize(
    ("classes", "end", "output", "expected"),
    [
        (2, "SOFTMAX", [0.25, 0.75], [0.25, 0.75]),
        (2, None, [1000, 1000 + np.log(3)], [0.25, 0.75]),
        (1, "LOGISTIC", [0.75], [0.25, 0.75]),
        (1, None, [np.log(3)], [0.25, 0.75]),
        (2, "LOGISTIC", [0.5, 0.75], [0.5, 0.75]),
    ],
)
def test_outputs_become_probabilities(classes, end, output, expected):
    graph = classifier([4], classes=classes, end=end)
    assert probabilities(make_spec(), graph, np.array([output]))[0] == pytest.approx(expected)


def test_a_softmax_is_found_behind_the_edges_of_a_converted_model():
    net = Net((1, 4), "int8")
    x = net.op("DEQUANTIZE", net.reshape(net.softmax(net.input), (4,)), dtype="float32")
    assert output_kind(make_spec(), net.finish(x)) == "probabilities"


EVERY_RULE = {
    "min_confidence": 0.6,
    "label_confidence": {"B": 0.9},
    "max_entropy": 0.75,
    "vote": {"need": 2, "of": 4},
    "cooldown_ms": 400,
    "repeat_ms": {"A": 700},
    "wake": {"label": "C", "timeout_ms": 1500},
}


@pytest.fixture(
    scope="module", params=[("int8", "SOFTMAX", "esp32-s3-eye"), ("float32", None, NO_FPU)], ids=str
)
def pipeline(request, tmp_path_factory):
    dtype, end, board = request.param
    graph, keys = classifier([42], dtype, end=end), KEYS | {"board": board}
    folder = tmp_path_factory.mktemp("decision")
    return CPipeline(write_spec(folder, graph, labels=list("ABC"), decision=EVERY_RULE, **keys))


def stored(pipeline, scores):
    graph = pipeline.graph
    are_logits = output_kind(pipeline.spec, graph) == "logits"
    return quantize(graph.output, np.log(scores) if are_logits else scores)


RUNS = st.lists(
    st.tuples(st.sampled_from(list(SCORES)), st.integers(1, 5), st.integers(1, 4)), min_size=8
)


@pytest.mark.parametrize("clears", [False, True])
def test_c_averages_and_counts_votes_as_the_reference_does(clears, tmp_path):
    decision = {"average": 3, "min_confidence": 0.55, "vote": {"need": 2, "of": 4}}
    decision |= {"label_votes": {"B": 5}, "clear_window": clears, "cooldown_ms": 200}
    keys = KEYS | {"labels": list("ABC"), "decision": decision}
    chip = CPipeline(write_spec(tmp_path, classifier([42]), **keys))
    given(RUNS)(lambda runs: check_events(chip, runs))()


@given(RUNS)
def test_c_raises_the_events_of_the_reference(pipeline, runs):
    check_events(pipeline, runs)


def check_events(pipeline, runs):
    story = [(letter, elapsed) for letter, count, elapsed in runs for _ in range(count)]
    outputs = stored(pipeline, [SCORES[letter] for letter, _ in story])
    scores = probabilities(pipeline.spec, pipeline.graph, outputs)
    ends = np.cumsum([elapsed for _, elapsed in story])
    expected = events(pipeline.spec, scores, [letter == "x" for letter, _ in story], ends)
    pipeline.c.demo_pipeline_init()
    results = [
        pipeline.decide(None if letter == "x" else output, elapsed)
        for (letter, elapsed), output in zip(story, outputs, strict=True)
    ]
    found = [(r.label, r.confidence, end) for r, end in zip(results, ends, strict=True) if r.event]
    assert found == [(e.label, pytest.approx(e.confidence, abs=1e-6), e.sample) for e in expected]


def test_c_draws_the_line_of_entropy_where_the_reference_does(pipeline):
    sweep = np.linspace(0.72, 0.76, 400)[:, None]
    outputs = stored(pipeline, np.hstack([(1 - sweep) / 2, (1 - sweep) / 2, sweep]))
    entropies = entropy(probabilities(pipeline.spec, pipeline.graph, outputs))
    assert entropies.min() < 0.75 < entropies.max()
    for output, value in zip(outputs, entropies, strict=True):
        pipeline.c.demo_pipeline_init()
        pipeline.decide(output)
        assert pipeline.decide(output).event == (value <= 0.75) or abs(value - 0.75) < 1e-5


def test_a_gap_clears_votes_and_counts_as_time(pipeline):
    def gesture(letter, windows=2):
        return [pipeline.decide(stored(pipeline, SCORES[letter]), 2).event for _ in range(windows)]

    pipeline.c.demo_pipeline_init()
    gesture("C", 1)
    pipeline.c.demo_pipeline_restart(0)
    assert gesture("C") == [False, True]
    pipeline.c.demo_pipeline_restart(1)
    assert not any(gesture("C")), "it is held across a short gap"
    assert any(gesture("B"))
    pipeline.c.demo_pipeline_restart(15)
    assert not any(gesture("A")), "the wake gesture has timed out"


def test_an_output_that_is_no_number_raises_no_event(tmp_path):
    graph = classifier([42], end=None)
    pipeline = CPipeline(write_spec(tmp_path, graph, decision={"vote": EACH}, board=NO_FPU, **KEYS))
    for output in ([np.nan] * 3, [9, np.nan, 0], [np.nan, 9, 0]):
        assert not pipeline.decide(output).event
    assert pipeline.decide([0, 9, 0]).event
    pipeline.c.demo_pipeline_push(np.random.default_rng(0).random(42, np.float32).ctypes)
    result, scores = pipeline.classify(), np.zeros(3, np.float32)
    pipeline.c.demo_pipeline_probabilities(scores.ctypes)
    assert (scores.sum(), scores[result.label]) == (pytest.approx(1), result.confidence)
