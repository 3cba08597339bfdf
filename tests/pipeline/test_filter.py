import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from tests.support.pipeline import make_spec
from tests.support.signals import (
    WHOLE,
    assert_c_gives_the_same_counts,
    built,
    butterworth_filtered,
    streamed,
)
from tflm_gen.pipeline.pipeline import Pipeline


def settings(kind, order, *cutoffs, **more):
    return {"type": kind, "order": order, "cutoff_hz": list(cutoffs), "start": "zero"} | more


def stream(length=1500):
    """Loud noise, a still sensor with gravity, and a chirp."""
    rng, time = np.random.default_rng(0), np.arange(length)
    chirp = np.rint(20000 * np.sin(1.5 * time**2 / length))
    still = 16384 + rng.integers(-3, 4, length)
    return np.stack([rng.integers(-20000, 20000, length), still, chirp], 1)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 8])
@pytest.mark.parametrize(
    "design",
    [
        *((kind, cutoff) for kind in ("low", "high") for cutoff in (0.02, 3, 48)),
        *(("band", 0.1, 20), ("band", 0.5, 3), ("band", 10, 11)),
    ],
    ids=str,
)
def test_it_is_a_butterworth_filter_but_for_the_rounding_of_its_output(design, order):
    (kind, *cutoffs), values = design, stream()
    expected = butterworth_filtered(values, kind, order, np.array(cutoffs) / 100)
    found = streamed(values, sensor=WHOLE, filter=settings(kind, order, *cutoffs))
    assert np.abs(found - expected).max() < 1.4


@pytest.mark.parametrize(("kind", "cutoffs"), [("low", [5]), ("high", [5]), ("band", [5, 20])])
def test_the_gain_at_a_cutoff_is_3_db_down(kind, cutoffs):
    tone = 20000 * np.sin(2 * np.pi * 5 * np.arange(600) / 100)[:, None] * np.ones(3)
    found = streamed(tone, sensor=WHOLE, filter=settings(kind, 3, *cutoffs))
    assert found[-200:].std() == pytest.approx(tone.std() / 2**0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("design", "kept"), [(("low", 5, 2), 1), (("high", 3, 0.3), 0), (("band", 3, 1, 9), 0)]
)
def test_by_default_gravity_does_not_ring(design, kept):
    still, keys = np.tile([16384, -32768, 2], (50, 1)), settings(*design)
    del keys["start"]
    assert (streamed(still, sensor=WHOLE, filter=keys) == kept * still).all()


def test_other_channels_pass_untouched():
    values, keys = stream(100), settings("low", 2, 5)
    found = streamed(values, sensor=WHOLE, filter=keys | {"channels": ["y"]})
    assert (found[:, ::2] == values[:, ::2]).all()
    assert (found[:, 1] == streamed(values, sensor=WHOLE, filter=keys)[:, 1]).all()


def test_streams_do_not_affect_one_another():
    pipeline = Pipeline(make_spec(sensor=WHOLE, filter=settings("band", 3, 1, 9, start="steady")))
    streams = stream(300).reshape(6, 50, 3).astype(float)
    alone = [pipeline.rows(each[None])[1][0] for each in streams]
    assert (pipeline.rows(streams)[1] == alone).all()


@pytest.fixture(
    scope="module",
    params=[
        settings("low", 3, 2, start="steady"),
        settings("high", 8, 20, channels=["x", "z"]),
        settings("band", 5, 0.5, 45),
    ],
    ids=lambda keys: keys["type"],
)
def pipeline(request, tmp_path_factory):
    keys = {"sensor": WHOLE, "filter": request.param, "window": {"size": 20}}
    return built(tmp_path_factory.mktemp("filter"), **keys)


@given(counts=arrays(np.int16, (60, 3)))
def test_c_gives_the_same_counts(pipeline, counts):
    assert_c_gives_the_same_counts(pipeline, counts)


def test_the_worst_input_is_clipped_and_overflows_nothing(pipeline):
    keys = pipeline.spec.filter
    design = (keys.type, keys.order, np.array(keys.cutoff_hz) / 100)
    response = butterworth_filtered(np.eye(400)[0], *design)
    counts = np.int16(np.sign(response[::-1, None]) * [32767, 0, -32767])
    counts[0] = 0
    expected = butterworth_filtered(counts, *design).clip(-65536, 65534)
    assert np.abs(expected).max() > 39000
    assert np.abs(streamed(counts, sensor=WHOLE, filter=keys) - expected).max() < 1.4
    assert_c_gives_the_same_counts(pipeline, counts)
