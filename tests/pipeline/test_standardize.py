"""`normalize: window`, and windows that start as zeros."""

import numpy as np
import pytest

from tests.support.pipeline import ACCEL, NO_FPU, CPipeline, classifier, to_counts, write_spec
from tflm_gen.pipeline.pipeline import Pipeline

FLOATS = {"type": "custom", "rate_hz": 10, "channels": ["a", "b", "c"]}


def on_chip(chip, values):
    """The inputs of the chip's windows by their ends, which must be those of the reference."""
    found = {end: chip.model_input() for end in chip.windows(to_counts(chip.spec, values))}
    reference = next(Pipeline(chip.spec).windows(values))
    assert list(found) == reference.ends.tolist()
    np.testing.assert_allclose(np.ravel([*found.values()]), reference.inputs.ravel(), atol=2e-5)
    return found


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("sensor", [ACCEL, FLOATS], ids=["counts", "floats"])
def test_each_channel_is_normalized_in_its_window(sensor, is_turned, tmp_path):
    window, shape = {"size": 40, "hop": 7, "channels_first": is_turned}, [40, 3]
    graph = classifier(shape[::-1] if is_turned else shape)
    chip = CPipeline(write_spec(tmp_path, graph, sensor=sensor, window=window, normalize="window"))
    # Full scale, a tremor of one count on a large offset, and a constant.
    counts = np.random.default_rng(0).integers([-32768, 32000, 77], [32768, 32002, 78], (90, 3))
    for end, found in on_chip(chip, counts / 8192).items():
        moving = counts[end - 40 : end, :2]
        expected = np.pad((moving - moving.mean(0)) / moving.std(0), ((0, 0), (0, 1)))
        np.testing.assert_allclose(
            found, (expected.T if is_turned else expected).ravel(), atol=2e-5
        )


def test_zeros_are_in_the_units_of_the_spec(tmp_path):
    keys = {"window": {"size": 5, "hop": 2, "zero_start": 2}, "normalize": {"mean": 1, "std": 2}}
    chip = CPipeline(write_spec(tmp_path, classifier([5, 3]), board=NO_FPU, **keys))
    for _ in range(2):  # The second start finds the ring full.
        found = on_chip(chip, np.full((7, 3), 3.0))
        assert {end: np.rint(2 * x[::3]).tolist() for end, x in found.items()} == {
            2: [-1, -1, -1, 2, 2],
            4: [-1, 2, 2, 2, 2],
            6: [2, 2, 2, 2, 2],
        }
