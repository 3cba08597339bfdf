import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.floating.harness import FIXED, FLOAT, FORMS, misses, run
from tests.floating.random_graphs import random_case
from tests.floating.sweep import FLAGS, case_misses
from tests.support.compiled import run_compiled
from tflm_gen.reference.interpreter import run_model


@settings(max_examples=24)
@given(seed=st.integers(0, 2**32 - 1), chips=st.sampled_from([FORMS, ("esp32s2", "esp32s3")]))
def test_every_form_and_the_repairs_hold_to_float64_under_sanitizers(tmp_path_factory, seed, chips):
    meaning, graph, input_range, sets = random_case(seed, layers=6)
    inputs, folder = np.concatenate([*sets.values()]), tmp_path_factory.mktemp("graph")
    outputs = {chip: run(graph, inputs, folder, chip, input_range) for chip in chips}
    assert misses(meaning, sets, outputs | {"tflm": run_model(graph, inputs)}) == {}


@pytest.mark.parametrize(
    "seed", [100166, 101510, 101579, 200327, 200492, 400037, 500108, 2001839, 10000571]
)
def test_statistics_that_a_hidden_batch_norm_has_learned(tmp_path, seed):
    meaning, graph, input_range, sets = random_case(seed)
    outputs = run(graph, np.concatenate([*sets.values()]), tmp_path, FIXED, input_range)
    assert misses(meaning, sets, {FIXED: outputs}) == {}


@pytest.mark.parametrize("seed", [600062, 3000061, 3000131, 4002415, 6001570, 8000361, 8001442])
def test_errors_that_only_a_few_inputs_show(seed):
    assert case_misses(seed) == {}


@pytest.mark.parametrize("seed", [10000113, 10000386])
def test_quiet_outputs_of_a_last_sigmoid_beside_loud_ones(seed):
    assert case_misses(seed) == {}


@pytest.mark.parametrize("seed", [7001654, 11001572])
def test_a_shift_is_not_folded_where_a_later_scale_or_layer_norm_magnifies_it(seed):
    assert case_misses(seed) == {}


@pytest.mark.parametrize("seed", [2000585, 3000365, 5002860, 8000556, 10000325])
def test_a_model_that_magnifies_its_rounding_sums_as_tflite_does(tmp_path, seed):
    _, graph, input_range, sets = random_case(seed)
    inputs = np.concatenate([*sets.values()])
    outputs = run_compiled(graph, inputs, tmp_path, FLOAT, FLAGS, input_range)
    np.testing.assert_allclose(outputs, run_model(graph, inputs), rtol=0, atol=3e-7)
