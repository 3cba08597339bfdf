import pytest

from tests.floating.harness import FIXED, assert_accurate, input_sets, sensor_range
from tflm_gen.backends.compiled.engine import deploy
from tflm_gen.frontend.reader import read_model
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS

MADE = ("batchnorm_leaky_elu", "dilated_causal", "gelu", "gru", "landmarks_mlp", "lstm")
PUBLIC = ("bmi270_conv1d_bn", "espressif_gesture", "imu_lstm_fused", "keypoint_mlp", "punchflex")
MODELS = [
    *(f"made/{name}_f32" for name in (*MADE, "mixed_scale_inputs", "stacked_lstm")),
    *(f"public/{name}_f32" for name in (*PUBLIC, "wand_mpu6050", "wand_tf")),
    *("public/punchflex_f16", "public/punchflex_dynrange"),
]


@pytest.mark.parametrize("name", MODELS)
def test_every_float_model_is_accurate_in_both_forms(corpus, tmp_path, name):
    graph = repair(read_model(corpus / f"{name}.tflite")).graph
    sets = input_sets(graph)
    if "mixed_scale" in name:
        sets["as trained"] = input_sets(graph, 100)["normal"] * ([1e4, 1e4, 1, 1, 1e-3, 1e-3] * 2)
    assert_accurate(graph, tmp_path, sets)
    given = sensor_range(graph, 4)
    assert_accurate(graph, tmp_path / "ranged", chips=[FIXED], given=given)
    assert deploy(graph, CHIPS[FIXED].target, given).notes == ()
