"""Whether a model gives probabilities or logits follows from its graph, or else from the spec."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.graphs import Net, as_model
from tests.support.kernel_cases import running_sum
from tests.support.pipeline import CPipeline, write_spec
from tflm_gen.commands.main import program
from tflm_gen.errors import InputError
from tflm_gen.generate import generate
from tflm_gen.passes.repair import repair
from tflm_gen.project.checking import load_checked
from tflm_gen.reference.scores import scores_of

WINDOW = {"size": 6, "hop": 6}


def logits(net, classes=3, **more):
    return net.dense(net.reshape(net.input, (1, 18)), classes, **more)


def softmax(net, classes=3):
    return net.softmax(logits(net, classes))


def sigmoid(net, classes=3):
    return net.op("LOGISTIC", logits(net, classes))


def total(net):
    return net.op("ADD", softmax(net), softmax(net))


def mean(net):
    return net.binary("MUL", total(net), 0.5)


def normalized(net, x):
    return net.op("DIV", x, net.reduce("SUM", x, [1], True))


def gated_mix(net):
    gates = net.op("SPLIT", 1, softmax(net, 2), outputs=2, num_splits=2)
    return net.op("ADD", *(net.op("MUL", gate, softmax(net)) for gate in gates))


def merged_classes(net):
    weights = net.constant(net.input, np.float32([[1, 1, 0], [0, 0, 1]]))
    return net.op("FULLY_CONNECTED", softmax(net), weights, None)


def spelt_sigmoid(net):
    below = net.binary("ADD", net.op("EXP", net.op("NEG", logits(net))), 1.0)
    return net.op("DIV", net.constant(below, 1.0), below)


def loop_of_sigmoids(net):
    output = net.recurrent(net.input, "rnn", 3)
    body = next(op for op in net.operators if op.subgraphs).subgraphs["body"]
    next(op for op in body.operators if op.kind == "TANH").kind = "LOGISTIC"
    return output


def smoothed(net):
    """Half the new softmax, and half the last result."""
    both = net.binary("MUL", running_sum(net, softmax(net)), 0.5)
    assign = net.operators.pop(-2)
    assign.inputs[1] = both
    net.operators.append(assign)
    return both


def over_time(kind, end):
    return lambda net: net.reduce(kind, end(net, net.dense(net.input, 3)), [1])


def after(kind, head):
    return lambda net: net.op(kind, head(net))


IN_EITHER_TYPE = {
    "mean of softmaxes": ("probabilities", mean),
    "gated mix": ("probabilities", gated_mix),
    "sigmoids joined": ("probabilities", lambda n: n.concatenate([sigmoid(n, 1), sigmoid(n)], 1)),
    "pooled sigmoids": ("probabilities", over_time("REDUCE_MAX", lambda n, x: n.op("LOGISTIC", x))),
    "mean over time": ("probabilities", over_time("MEAN", Net.softmax)),
    "product": ("probabilities", lambda net: net.op("MUL", softmax(net), sigmoid(net, 1))),
    "dense": ("logits", logits),
    "one logit": ("logits", lambda net: logits(net, 1)),
    "rectified": ("logits", lambda net: logits(net, activation="RELU")),
    "dense on sigmoids": ("logits", lambda net: net.dense(sigmoid(net, 8), 3)),
    "dense on a softmax": ("logits", lambda net: net.dense(softmax(net), 3)),
    "pooled logits": ("logits", over_time("REDUCE_MAX", lambda _, x: x)),
    "log-softmax": ("logits", after("LOG_SOFTMAX", logits)),
    "sum of softmaxes": (None, total),
    "sum over time": (None, over_time("SUM", Net.softmax)),
    "percentages": (None, lambda net: net.binary("MUL", softmax(net), 100.0)),
    "tanh": (None, after("TANH", logits)),
    "half and half": (None, lambda net: net.concatenate([sigmoid(net), logits(net)], 1)),
}
IN_FLOAT = {
    "spelt softmax": ("probabilities", lambda net: normalized(net, net.op("EXP", logits(net)))),
    "spelt sigmoid": ("probabilities", spelt_sigmoid),
    "shares of a sum": ("probabilities", lambda net: normalized(net, sigmoid(net))),
    "clipped": ("probabilities", after("RELU_0_TO_1", logits)),
    "log-softmax undone": ("probabilities", after("EXP", after("LOG_SOFTMAX", logits))),
    "merged classes": ("probabilities", merged_classes),
    "loop of sigmoids": ("probabilities", loop_of_sigmoids),
    "smoothed in a variable": ("probabilities", smoothed),
    "logarithm of a softmax": ("logits", after("LOG", softmax)),
    "dense on a loop": ("logits", lambda net: net.dense(net.recurrent(net.input, "gru", 4), 3)),
    "loop of tanh": (None, lambda net: net.recurrent(net.input, "gru", 3)),
    "logits over their sum": (None, lambda net: normalized(net, logits(net))),
    "exponentials": (None, after("EXP", logits)),
    "logarithm of a sigmoid": (None, after("LOG", lambda net: sigmoid(net, 1))),
    "summed in a variable": (None, lambda net: running_sum(net, softmax(net))),
}


def graph_of(head, dtype="float32"):
    net = Net((1, 6, 3), dtype)
    return net.finish(head(net))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, "float32") for name in IN_EITHER_TYPE | IN_FLOAT]
    + [(name, "int8") for name in IN_EITHER_TYPE],
)
def test_the_kind_follows_from_the_graph(name, dtype):
    kind, head = (IN_EITHER_TYPE | IN_FLOAT)[name]
    assert scores_of(repair(as_model(graph_of(head, dtype))).graph) == kind


def test_the_mean_of_two_softmaxes_gets_no_second_softmax(tmp_path):
    path = write_spec(tmp_path, graph_of(mean), window=WINDOW)
    assert CPipeline(path).decide([0.05, 0.9, 0.05]).confidence == pytest.approx(0.9)
    assert "Scores: probabilities" in generate(path).files["README.md"].text
    inspect = ["inspect", str(tmp_path / "model.tflite")]
    assert "Scores:  probabilities" in CliRunner().invoke(program, inspect).stdout
    found = json.loads(CliRunner().invoke(program, [*inspect, "--json"]).stdout)
    assert found["scores"] == "probabilities"


@pytest.mark.parametrize(
    ("head", "scores", "confidence"), [(total, "probabilities", 0.9), (mean, "logits", 0.5392)]
)
def test_the_spec_has_the_last_word(head, scores, confidence, tmp_path):
    path = write_spec(tmp_path, graph_of(head), window=WINDOW, decision={"scores": scores})
    assert CPipeline(path).decide([0.05, 0.9, 0.05]).confidence == pytest.approx(confidence, 1e-3)


def test_scores_of_no_known_kind_are_refused_only_where_they_are_decided_on(tmp_path):
    with pytest.raises(InputError, match=r"does not show .* set `decision\.scores`"):
        load_checked(write_spec(tmp_path, graph_of(total), window=WINDOW))
    assert load_checked(write_spec(tmp_path, graph_of(total), sensor=None)).spec.sensor is None


def test_a_model_with_state_gets_no_overlapping_windows_by_default(tmp_path):
    with pytest.raises(InputError, match=r"would repeat samples; set `window\.hop: 6`"):
        load_checked(write_spec(tmp_path, graph_of(smoothed), window={"size": 6}))
    assert load_checked(write_spec(tmp_path, graph_of(smoothed), window=WINDOW)).spec.window.hop
