"""How often the golden vectors notice one changed weight: python -m benchmarks.mutations"""

from pathlib import Path

import numpy as np

from tflm_gen.generate import generate
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.golden.cases import ModelGolden

SPECS = Path(__file__).parents[1] / "specs"


def share_caught(golden: ModelGolden, trials: int) -> float:
    """Each trial moves one weight towards zero, by a quarter of the largest in its layer."""
    graph, random = golden.model.graph, np.random.default_rng(0)
    layers = [op.input(1) for op in graph.operators if op.kind in ("CONV_2D", "FULLY_CONNECTED")]
    sizes = np.array([layer.size for layer in layers])
    caught = 0
    for choice in random.choice(len(layers), trials, p=sizes / sizes.sum()):
        layer = layers[choice]
        original = layer.data
        assert original is not None
        layer.data, place = original.copy(), random.integers(layer.size)
        layer.data.flat[place] -= np.copysign(np.abs(original).max() / 4, original.flat[place])
        errors = np.abs(run_model(graph, golden.inputs).astype(float) - golden.outputs)
        caught += bool((errors > golden.tolerances[:, None]).any())
        layer.data = original
    return caught / trials


def main() -> None:
    for name in ("wand", "motion", "motion_tap", "motion_raw", "hand"):
        golden = generate(SPECS / f"{name}.yaml").golden.model
        print(f"{name:<12}{len(golden.inputs):>5} inputs{share_caught(golden, 200):>6.0%} caught")


if __name__ == "__main__":
    main()
