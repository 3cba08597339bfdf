"""Recurrent layers become counted loops with fixed shapes."""

import numpy as np
import pytest

from tests.model.keras_style import kinds, repaired
from tests.support.graphs import Net, as_model, random_inputs
from tflm_gen.errors import InputError
from tflm_gen.ir.costs import total_macs
from tflm_gen.ir.graph import Tensor, integers
from tflm_gen.ir.operators.control import trip_count
from tflm_gen.passes.repair import repair
from tflm_gen.reference.exact import run_exact
from tflm_gen.reference.interpreter import run_model

STEPS = 7


def one_layer(cell="rnn", **more):
    net = Net((1, STEPS, 3))
    return net.finish(net.recurrent(net.input, cell, 4, **more))


def loop_of(graph):
    return next(op for op in graph.operators if op.kind == "WHILE")


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_stacked_and_bidirectional_layers_run_on_tflite_micro(cell):
    net = Net((1, STEPS, 3))
    both = [net.recurrent(net.input, cell, 4, True, backwards) for backwards in (False, True)]
    graph = repaired(net.finish(net.recurrent(net.concatenate(both, 2), cell, 5))).graph
    inputs = random_inputs(graph, 2)
    np.testing.assert_allclose(run_exact(graph, inputs), run_model(graph, inputs), atol=1e-5)


def test_a_loop_carries_only_its_counter_its_state_and_its_input():
    graph = repaired(one_layer("lstm")).graph
    loop = loop_of(graph)
    body = loop.subgraphs["body"]
    assert kinds(graph) == ["RESHAPE", "WHILE"]
    assert [tensor.shape for tensor in loop.inputs] == [(), (1, 4), (1, 4), (STEPS, 1, 3)]
    assert (trip_count(loop), kinds(loop.subgraphs["cond"])) == (STEPS, ["LESS"])
    assert (body.operators[-1].input(), body.operators[-1].output) == (
        body.inputs[0],
        body.outputs[0],
    )
    assert total_macs(graph) == STEPS * 16 * (3 + 4)


def test_a_sequence_is_written_in_place():
    result = repaired(one_layer(sequences=True))
    found = kinds(loop_of(result.graph).subgraphs["body"])
    assert "DYNAMIC_UPDATE_SLICE" in found
    assert not {"SLICE", "CONCATENATION"}.intersection(found)
    assert "TFLite Micro would compute wrongly" in result.repairs[0]


def test_a_repaired_loop_needs_no_repair():
    assert repaired(repaired(one_layer("gru", sequences=True)).graph).repairs == ()


def test_a_counter_need_not_start_at_zero():
    graph = one_layer(sequences=True)
    loop_of(graph).inputs[1] = integers("time", 2)
    assert trip_count(loop_of(repaired(graph).graph)) == STEPS - 2


def test_a_constant_that_is_handed_round_moves_into_the_loop():
    graph = one_layer()
    loop = loop_of(graph)
    condition, body = loop.subgraphs["cond"], loop.subgraphs["body"]
    loop.inputs.append(integers("end", 5))
    for values in (loop.outputs, condition.inputs, body.inputs):
        values.append(Tensor("end", "int32", ()))
    body.outputs.append(body.inputs[-1])
    condition.operators[0].inputs[1] = condition.inputs[-1]
    loop = loop_of(repaired(graph).graph)
    assert (trip_count(loop), len(loop.inputs)) == (5, 3)


def test_a_loop_that_may_never_end_is_refused():
    graph = one_layer()
    loop_of(graph).subgraphs["cond"].operators[0].kind = "NOT_EQUAL"
    with pytest.raises(InputError, match="does not run for a fixed count of steps; give the loop"):
        repair(as_model(graph))


@pytest.mark.parametrize("end", [0, 2**31 - 1])
def test_a_loop_of_an_absurd_length_is_refused(end):
    graph = one_layer()
    for test in loop_of(graph).subgraphs["cond"].operators[:2]:
        test.inputs[1] = integers("end", end)
    with pytest.raises(InputError, match="use a sequence of 1 to 10,000 steps"):
        repair(as_model(graph))
