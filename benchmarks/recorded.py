"""What other tools take on the benchmark models, and the limits that we hold ourselves to.

README.md says how the figures were measured.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    model: str
    isa: str
    esp_tflm: int
    """Instructions for one inference, like the next three."""
    best_peer: int
    target: int
    ceiling: int
    peer_name: str
    ram_limit: int | None = None
    """Static RAM plus stack, in bytes: a share of the arena that esp-tflite-micro needs."""


_ESP, _IREE, _EMX = "esp-tflite-micro", "IREE kernels", "emx-onnx-cgen"
_CMSIS, _MURISCV = "TFLM + CMSIS-NN", "TFLM + muRISCV-NN"

ROWS = (
    Row("espressif_gesture_f32", "rv32imac", 6_209_117, 5_165_012, 170_000, 260_000, _IREE, 7_424),
    Row("gesture_cnn_int8", "rv32imac", 910_961, 304_255, 152_000, 200_000, _IREE, 2_792),
    Row("wide_cnn_int8", "rv32imac", 2_117_310, 660_180, 330_000, 480_000, _IREE, 2_360),
    Row("features_mlp_int8", "rv32imac", 6_859, 2_669, 1_330, 2_000, _IREE),
    Row("landmarks_mlp_int8", "rv32imac", 519_012, 261_065, 130_000, 190_000, _CMSIS),
    Row("landmarks_mlp_f32", "rv32imac", 4_168_978, 3_997_026, 200_000, 260_000, _EMX),
    Row("gru_f32", "rv32imac", 8_902_632, 8_902_632, 450_000, 890_000, _ESP),
    Row("lstm_f32", "rv32imac", 12_671_553, 12_671_553, 630_000, 1_260_000, _ESP),
    Row(
        "mlperf_kws_int8",
        "rv32imac",
        25_824_128,
        14_075_359,
        7_030_000,
        9_500_000,
        _MURISCV,
        17_088,
    ),
    Row(
        "mlperf_resnet_int8",
        "rv32imac",
        96_371_827,
        49_052_211,
        24_500_000,
        37_000_000,
        _MURISCV,
        40_776,
    ),
    Row(
        "mlperf_vww_int8",
        "rv32imac",
        65_234_393,
        42_432_627,
        21_200_000,
        29_000_000,
        _MURISCV,
        75_504,
    ),
    Row("mlperf_ad_int8", "rv32imac", 2_453_940, 1_152_813, 576_000, 900_000, _MURISCV, 2_112),
    Row("espressif_gesture_f32", "rv32imafc", 1_152_834, 1_152_834, 115_000, 170_000, _ESP, 7_424),
    Row("landmarks_mlp_f32", "rv32imafc", 335_315, 335_315, 125_000, 165_000, _ESP),
    Row("gru_f32", "rv32imafc", 1_512_085, 1_512_085, 250_000, 450_000, _ESP),
    Row("lstm_f32", "rv32imafc", 1_698_633, 1_698_633, 300_000, 560_000, _ESP),
)

ESP_NN = {
    ("gesture_cnn_int8", "esp32s3"): 215_318,
    ("wide_cnn_int8", "esp32s3"): 258_118,
    ("features_mlp_int8", "esp32s3"): 5_615,
    ("landmarks_mlp_int8", "esp32s3"): 317_571,
    ("mlperf_kws_int8", "esp32s3"): 3_660_753,
    ("mlperf_resnet_int8", "esp32s3"): 13_378_182,
    ("mlperf_vww_int8", "esp32s3"): 11_456_199,
    ("mlperf_ad_int8", "esp32s3"): 1_275_729,
    ("gesture_cnn_int8", "esp32"): 991_544,
    ("wide_cnn_int8", "esp32"): 2_261_473,
    ("mlperf_kws_int8", "esp32"): 31_662_359,
    ("mlperf_vww_int8", "esp32"): 82_503_770,
}
"""Xtensa instructions of ESP-NN's kernels alone, without the interpreter and MEAN."""
