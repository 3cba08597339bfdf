"""Holds a float graph's generated C to a float64 evaluation."""

import numpy as np

from tests.support.compiled import run_compiled
from tests.support.host import SANITIZERS
from tflm_gen.reference.exact import run_exact
from tflm_gen.reference.interpreter import run_model

FIXED, FLOAT = "esp32c5", "esp32p4"
FORMS = (FIXED, FLOAT)


def run(graph, inputs, folder, chip):
    flags = ("-O1", *SANITIZERS, "-fsanitize=float-cast-overflow")
    return run_compiled(graph, inputs, folder / chip, chip, flags)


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


def error_and_limit(graph, inputs, outputs):
    """The limit is 1e-4 of the largest output or of 1, or four times float32's own error."""
    exact = run_exact(graph, inputs)
    own = np.abs(run_model(graph, inputs) - exact).max()
    return np.abs(outputs - exact).max(), max(1e-4 * max(1, np.abs(exact).max()), 4 * own)


def assert_accurate(graph, folder, sets=None, chips=FORMS):
    sets = sets or input_sets(graph)
    ends = np.cumsum([len(inputs) for inputs in sets.values()])
    for chip in chips:
        outputs = np.split(run(graph, np.concatenate([*sets.values()]), folder, chip), ends)
        for (name, inputs), found in zip(sets.items(), outputs, strict=False):
            error, limit = error_and_limit(graph, inputs, found)
            assert error <= limit, f"{name} inputs on {chip}"
