"""Sets the cost model's estimates beside counted instructions.

    TFLM_GEN_CORPUS=<folder of the models> python -m benchmarks.estimates

The model was fitted to these counts, so expect it to lie further off on other models.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.recorded import ESP_NN, ROWS
from benchmarks.speed import CHIP_NAMES, measure
from tflm_gen.backends.choice import engine_named
from tflm_gen.frontend.reader import read_model
from tflm_gen.ir.graph import Graph
from tflm_gen.passes.repair import repair
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.speed import layer_instructions

Comparison = tuple[str, str, str, int, int]
"""Model, chip, engine, estimate and count."""


def tflm_comparisons(corpus: Path) -> Iterator[Comparison]:
    for row in ROWS:
        chip = CHIP_NAMES[row.isa]
        yield row.model, chip, "tflm", _estimate(corpus, row.model, "tflm", chip), row.esp_tflm
    for (model, chip), count in ESP_NN.items():
        yield model, chip, "tflm", _estimate(corpus, model, "tflm", chip, but="MEAN"), count


def _compiled_comparisons(corpus: Path) -> Iterator[Comparison]:
    for row in ROWS:
        chip, count = CHIP_NAMES[row.isa], measure(_graph(corpus, row.model), row.isa).instructions
        yield row.model, chip, "compiled", _estimate(corpus, row.model, "compiled", chip), count


def _graph(corpus: Path, model: str) -> Graph:
    return repair(read_model(next(corpus.rglob(f"{model}.tflite")))).graph


def _estimate(corpus: Path, model: str, engine: str, chip: str, but: str = "") -> int:
    operators = (
        engine_named(engine).deploy(_graph(corpus, model), CHIPS[chip].target).graph.operators
    )
    return sum(
        layer_instructions(op, engine, CHIPS[chip].target) for op in operators if op.kind != but
    )


def main() -> None:
    corpus = Path(os.environ["TFLM_GEN_CORPUS"])
    print("| model | chip | engine | estimate | count | ratio |\n|---|---|---|--:|--:|--:|")
    for *names, estimate, count in (*tflm_comparisons(corpus), *_compiled_comparisons(corpus)):
        print(f"| {' | '.join(names)} | {estimate:,} | {count:,} | {estimate / count:.2f} |")


if __name__ == "__main__":
    main()
