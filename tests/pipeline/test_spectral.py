import ctypes
import json
from itertools import cycle

import numpy as np
import pytest

from tests.support.pipeline import NO_FPU, input_columns, make_spec, window_inputs
from tests.support.signals import SPECTRAL, WHOLE, built, butterworth_filtered
from tflm_gen.pipeline.stages.spectral_block import SpectralSettings

FLOATS = {"type": "custom", "rate_hz": 100, "channels": ["x", "y", "z"]}


def block(kind="none", cutoff=3, order=6, **changes):
    keys = {"filter_type": kind, "filter_cutoff": cutoff, "filter_order": order}
    return SPECTRAL | keys | changes


def shape_of(x):
    scores = (x - x.mean()) / (x.std() or 1)
    return [np.mean(scores**3), np.mean(scores**4) - 3]


def in_float64(x, keys):
    """One channel at 100 Hz, step by step."""
    kind, length, x = keys["filter_type"], keys["fft_length"], x * float(keys["scale_axes"])
    if kind != "none" and keys["filter_order"]:
        x = butterworth_filtered(x, kind, keys["filter_order"], [keys["filter_cutoff"] / 100])
    x = x - x.mean()
    starts = range(0, len(x), length // (1 + keys["do_fft_overlap"]))
    powers = np.max([abs(np.fft.rfft(x[s : s + length], length)) ** 2 / length for s in starts], 0)
    edge = min(keys["filter_cutoff"], 50) * length / 100
    kept = {"none": powers[1:], "low": powers[1 : int(edge + 0.5) + 1]}
    kept = kept.get(kind, powers[int(edge - 0.5) + 1 :])
    kept = np.log10(np.where(kept == 0, 1e-10, kept)) if keys["do_log"] else kept
    return [x.std(), *shape_of(x), *shape_of(powers) * (keys["implementation_version"] > 3), *kept]


def windows(size):
    """Of whole counts, [windows, size, 3]: still, quiet and at full scale."""
    rng, time = np.random.default_rng(size), np.arange(size)
    channels = [
        *(np.full(size, level) for level in (0, 16384, -32768)),
        *(16384 + rng.integers(-1, 2, size), 32766 + (time == size // 3), rng.normal(0, 3, size)),
        *(rng.choice([-32768, 32767], size), 32767 * np.sin(0.3 * time), rng.normal(0, 8e3, size)),
    ]
    return np.rint(channels).clip(-32768, 32767).reshape(3, 3, size).swapaxes(1, 2)


def c_features(pipeline, window):
    """After some other samples, so that the ring has wrapped."""
    samples = pipeline.plan.pipeline.sample.stored(np.concatenate([window[:3] + 1, window]))
    assert list(pipeline.windows(samples))[-1] == len(samples)
    pipeline.model_input()
    count = len(input_columns(pipeline.spec))
    return np.array((ctypes.c_float * count).in_dll(pipeline.c, "demo_features"))


@pytest.mark.parametrize(
    ("size", "keys", "more"),
    [
        (125, block(), {"board": NO_FPU}),
        (125, block(implementation_version=2, scale_axes=2**-20), {"sensor": FLOATS}),
        (13, block(fft_length=8, do_log=False), {}),
        (100, block("low", 3, 6, fft_length=128), {"board": NO_FPU, "sensor": FLOATS}),
        (200, block("low", 0.2, 8, fft_length=256, do_fft_overlap=False), {}),
        (77, block("high", 0.05, 2, fft_length=32, implementation_version=3), {"board": NO_FPU}),
        (300, block("high", 30, 4, fft_length=512), {}),
        (50, block("low", 80, 0), {}),
        (16384, block(fft_length=64), {"board": NO_FPU}),
        (16384, block(fft_length=64), {}),
    ],
)
def test_reference_and_c_follow_the_formulas(tmp_path, size, keys, more):
    keys = {"sensor": WHOLE, "window": {"size": size, "hop": 3}, "spectral": keys} | more
    pipeline, given = built(tmp_path, "int8", **keys), windows(size)
    (stage,) = pipeline.plan.pipeline.window_stages
    found, bounds = window_inputs(pipeline.spec, given), stage.error(given, 0)
    for window, ours, bound in zip(given, found, bounds, strict=True):
        expected = np.concatenate([in_float64(x, keys["spectral"]) for x in window.T])
        assert ours == pytest.approx(expected, rel=1e-6, abs=1e-6)
        on_chip = c_features(pipeline, window)
        assert on_chip == pytest.approx(expected, rel=1e-4, abs=2e-4)
        assert (np.abs(on_chip - ours) <= bound + 2e-6 * np.abs(ours)).all()


def test_a_constant_channel_gives_what_edge_impulses_devices_give():
    spec = make_spec(sensor=FLOATS, window={"size": 30}, spectral=SPECTRAL)
    found = window_inputs(spec, np.full((1, 30, 3), 9.81)).reshape(3, 13)
    assert (found == [0, 0, -3, 0, -3, *[-10] * 8]).all()


@pytest.mark.parametrize("do_log", [False, True])
def test_any_float_gives_finite_features(tmp_path, do_log):
    keys = {"sensor": FLOATS, "window": {"size": 20, "hop": 3}}
    pipeline = built(tmp_path, "int8", spectral=block("high", do_log=do_log), **keys)
    for value in (3e38, -np.inf, np.nan, 1e-44):
        window = np.zeros((20, 3))
        window[5::3] = value
        assert np.isfinite(c_features(pipeline, window)).all()


def test_reference_and_c_equal_edge_impulses_own_outputs(corpus, tmp_path):
    if not (path := corpus.parent / "ports" / "spectral.json").exists():
        pytest.skip("there are no outputs of Edge Impulse's beside the corpus")
    recorded = json.loads(path.read_text())
    cases = [x for x in recorded["cases"] if x["parameters"]["implementation_version"] > 1]
    assert cases
    boards = cycle(["esp32-s3-eye", NO_FPU])
    for case in cases:
        given = case["parameters"]
        keys = {"sensor": FLOATS | {"rate_hz": given["sampling_freq"]}}
        keys["spectral"] = {key: given[key] for key in SpectralSettings.model_fields}
        for name, window in recorded["windows"].items():
            (folder := tmp_path / f"{case['name']}_{name}").mkdir()
            keys |= {"window": {"size": len(window), "hop": 3}, "board": next(boards)}
            pipeline = built(folder, "int8", **keys)
            expected = pytest.approx(case["outputs"][name], abs=1e-3)
            assert window_inputs(pipeline.spec, np.array([window]))[0] == expected
            assert c_features(pipeline, np.array(window)) == expected
