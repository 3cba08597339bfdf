"""The signal stages as textbooks write them, in float64, and helpers to run ours beside them."""

import numpy as np

from tests.support.pipeline import CPipeline, classifier, make_spec, write_spec
from tflm_gen.pipeline.pipeline import Pipeline

# With this range a count is 1.
WHOLE = {"type": "custom", "rate_hz": 100, "channels": ["x", "y", "z"], "range": 32768}
IMU = {
    "type": "custom",
    "rate_hz": 100,
    "channels": [f"{kind}_{axis}" for kind in ("accel", "gyro") for axis in "xyz"],
    "accel": {"range_g": 2, "unit": "g"},
    "gyro": {"range_dps": 500, "unit": "rad/s"},
}
KALMAN = {"process_noise": 0.0025, "measurement_noise": 0.3, "initial_variance": 1}
SPECTRAL = {
    "implementation_version": 4,
    "scale_axes": 1,
    "filter_type": "none",
    "fft_length": 16,
    "do_log": True,
    "do_fft_overlap": True,
}


def butterworth_filtered(values, kind, order, cutoffs):
    """Along the first axis, from zero state, pole by pole. Cut-offs are shares of the rate."""
    corners = np.tan(np.pi * np.array(cutoffs))
    poles = np.exp(1j * np.pi * (2 * np.arange(order) + order + 1) / (2 * order))
    if kind == "band":
        width = corners[1] - corners[0]
        offsets = np.sqrt((poles * width / 2) ** 2 - corners.prod())
        factors = [(1, 0, pole) for pole in poles * width / 2 + offsets]
        factors += [(0, width, pole) for pole in poles * width / 2 - offsets]
    else:
        factors = [(kind == "high", corners[0] * (kind == "low"), corners[0] * p) for p in poles]
    signal = np.asarray(values, complex)
    for a, b, pole in factors:  # (a s + b) / (s - pole), where s = (z - 1) / (z + 1)
        before = np.concatenate([0 * signal[:1], signal[:-1]])
        signal = ((a + b) * signal + (b - a) * before) / (1 - pole)
        for time in range(1, len(signal)):
            signal[time] += signal[time - 1] * (1 + pole) / (1 - pole)
    return signal.real


def streamed(values, **keys):
    """The reference's rows for one stream, both in the spec's units."""
    pipeline = Pipeline(make_spec(**keys))
    assert not pipeline.signal_problems
    return pipeline.rows(np.asarray(values, float)[None])[1][0] * pipeline.scaling.source.units


def built(folder, dtype="float32", **keys):
    graph = classifier([Pipeline(make_spec(**keys)).input_size], dtype)
    return CPipeline(write_spec(folder, graph, **keys))


def assert_c_gives_the_same_counts(pipeline, counts):
    """Twice, so that what a restart leaves behind would show."""
    reference = pipeline.plan.pipeline
    units = reference.scaling.source.units
    expected = next(reference.windows(counts * reference.sample.units)).inputs / units
    for _ in range(2):
        found = [pipeline.model_input() for _ in pipeline.windows(counts)]
        assert len(found) > 0
        assert (np.rint(np.reshape(found, expected.shape) / units) == np.rint(expected)).all()
