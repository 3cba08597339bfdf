"""Real int8 models: exact on the host and on RV32, and within their limits of time and size."""

import numpy as np
import pytest

from tests.support.compiled import assert_exact, files_of
from tests.support.graphs import random_inputs
from tests.support.host import write_files
from tflm_gen.backends.compiled.engine import refusals
from tflm_gen.frontend.reader import read_model
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.emulator.component import run_component

ON_THE_HOST = [
    "made/batchnorm_leaky_elu_int8",
    "made/dilated_causal_int8",
    "made/dynamic_reshape_int8",
    "made/softmax_rank3_int8",
    "made/uint8_io",
    "public/bmi270_conv1d_bn_int8_floatio",
    "public/har_attention_int8_floatio",
    "public/wakeword_v2_streaming_uint8out",
    "public/wand_raster_int8",
]
# Instructions: half those of the best other tool. RAM: a share of esp-tflite-micro's arena.
LIMITS = {
    "made/features_mlp_int8": (1_330, 1296 / 2),
    "made/gesture_cnn_int8": (152_000, 5584 / 2),
    "made/wide_cnn_int8": (330_000, 4720 / 2),
    "made/landmarks_mlp_int8": (130_000, 5328 / 2),
    "public/mlperf_ad_int8": (576_000, 2816 * 0.75),
    "public/mlperf_kws_int8": (7_030_000, 22784 * 0.75),
    "public/mlperf_resnet_int8": (24_500_000, 54368 * 0.75),
    "public/mlperf_vww_int8": (21_200_000, 100672 * 0.75),
}


def load(corpus, name):
    model = read_model(corpus / f"{name}.tflite")
    return repair(model).graph, len(model.content)


@pytest.mark.parametrize("name", ON_THE_HOST)
def test_a_real_model_is_exact(corpus, name, tmp_path):
    assert_exact(load(corpus, name)[0], tmp_path)


@pytest.mark.parametrize("name", LIMITS)
def test_a_real_model_is_exact_quick_and_small_on_rv32(corpus, name, tmp_path):
    (graph, file_size), (instructions, ram) = load(corpus, name), LIMITS[name]
    inputs = random_inputs(graph, 2)
    run = run_component(
        write_files(files_of(graph), tmp_path), "net", "rv32imac", inputs, graph.output
    )
    np.testing.assert_array_equal(run.outputs, run_model(graph, inputs))
    assert max(call.instructions for call in run.invokes) <= instructions
    assert run.machine.ram_bytes + max(call.stack_bytes for call in run.invokes) <= ram
    assert run.machine.flash_bytes <= file_size + 12 * 1024


def test_int16_is_refused_with_a_cure(corpus):
    problems = refusals(load(corpus, "made/int16_dense")[0], CHIPS["esp32c5"].target)
    assert problems and all("TFLITE_BUILTINS_INT8" in problem.cure for problem in problems)
