"""Holds a float graph's generated C to a float64 evaluation."""

import numpy as np

from tests.support.compiled import run_compiled
from tests.support.host import SANITIZERS
from tflm_gen.backends.compiled.precision.formats import fastest_forms, with_forms
from tflm_gen.backends.compiled.precision.precision import Form
from tflm_gen.backends.deployment import NumberFormats
from tflm_gen.backends.input_range import InputRange
from tflm_gen.reference.exact import run_exact
from tflm_gen.reference.interpreter import run_model

FIXED, FLOAT = "esp32c5", "esp32p4"
FORMS = (FIXED, FLOAT)


def run(graph, inputs, folder, chip, given=None):
    flags = ("-O0", *SANITIZERS, "-fsanitize=float-cast-overflow")
    return run_compiled(graph, inputs, folder / chip, chip, flags, given)


def force(monkeypatch, form_of):
    """Has the engine take these forms, whatever their errors."""

    def choose(graph, input_range):
        forms = {
            op: max(form, form_of(op), key=[*Form].index)
            for op, form in fastest_forms(graph).items()
        }
        return with_forms(graph, forms, input_range), NumberFormats("tried", {})

    monkeypatch.setattr("tflm_gen.backends.compiled.engine.choose_forms", choose)


def sensor_range(graph, full_scales, gives_mantissas=True):
    """That of 16-bit counts, with a full scale for each channel or one for all."""
    high = np.broadcast_to(np.asarray(full_scales, float), graph.input.shape)
    return InputRange(-high, high, high / 32768, graph.input.shape[-1] * gives_mantissas)


def sets_in_range(graph, given, mean=0, std=1, count=4, seed=0):
    """Like `input_sets`, for a sensor whose data has these statistics. Spikes go everywhere."""
    random, shape = np.random.default_rng(seed), (count, *graph.input.shape)
    high, step = (each.reshape(graph.input.shape) for each in (given.high, given.resolution))
    noise, size = random.normal(size=shape), graph.input.size
    places = np.eye(size)[random.permutation(size)[: 16 * count]].reshape(-1, *graph.input.shape)
    usual = mean + std * random.normal(size=places.shape)
    channel = random.integers(shape[-1], size=count).reshape(-1, *[1] * len(graph.input.shape))
    sets = {
        "as trained": usual[:count],
        "at rest": mean + step * np.rint(noise),
        "constant": mean + std * noise[..., :1, :] + 0 * noise,
        "full scale": high * random.uniform(-1, 1, shape),
        "on the rails": high * np.sign(noise),
        "offset": high * random.uniform(-1, 1, (count, *[1] * (len(shape) - 2), shape[-1]))
        + std * noise,
        "one channel loud": np.where(channel == np.arange(shape[-1]), high * noise, usual[:count]),
        "spike": np.where(places, high * np.sign(random.normal(size=places.shape)), usual),
    }
    return {
        name: inputs.clip(-high, high).reshape(len(inputs), -1).astype(np.float32)
        for name, inputs in sets.items()
    }


def input_sets(graph, count=4, seed=0):
    """Ordinary and awkward inputs, by name. Each set is judged by itself."""
    random = np.random.default_rng(seed)
    normal = random.normal(size=(count, graph.input.size))
    spikes = np.zeros_like(normal)
    spikes[np.arange(count), random.integers(graph.input.size, size=count)] = 1
    sets = {
        "normal": normal,
        "zero": normal[:1] * 0,
        "tiny": normal * 1e-6,
        "subnormal": normal[:1] * 1e-40,
        "full scale": random.uniform(-2000, 2000, normal.shape),
        "on the rails": np.sign(normal) * 32767,
        "offset": normal + 1000,
        "outlier": normal + spikes * 1e4,
    }
    return {name: inputs.astype(np.float32) for name, inputs in sets.items()}


def error_and_limit(outputs, exact, in_float32):
    """The limit is 1e-4 of the largest output or of 1, or four times float32's own error."""
    own = np.abs(in_float32 - exact).max()
    return np.abs(outputs - exact).max(), max(1e-4 * max(1, np.abs(exact).max()), 4 * own)


def misses(meaning, sets, outputs):
    """For each of `outputs` and each set, by how many times it misses its limit, if it does."""
    inputs = np.concatenate([*sets.values()])
    exact, in_float32 = run_exact(meaning, inputs), run_model(meaning, inputs)
    names = np.repeat([*sets], [len(each) for each in sets.values()])
    found = {
        (key, name): error_and_limit(*(x[names == name] for x in (each, exact, in_float32)))
        for key, each in outputs.items()
        for name in sets
    }
    return {key: error / limit for key, (error, limit) in found.items() if not error <= limit}


def assert_accurate(graph, folder, sets=None, chips=FORMS, given=None):
    sets = sets or (sets_in_range(graph, given) if given else input_sets(graph))
    inputs = np.concatenate([*sets.values()])
    assert (
        misses(graph, sets, {chip: run(graph, inputs, folder, chip, given) for chip in chips}) == {}
    )
