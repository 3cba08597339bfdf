"""Holds random float graphs to a float64 evaluation, under both engines, with and without an FPU.

    python -m tests.floating.sweep FIRST_SEED COUNT

It prints each miss and its progress, and exits with status 1 if there is one.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.floating.harness import FORMS, misses
from tests.floating.random_graphs import random_case
from tests.support.compiled import run_compiled
from tflm_gen.reference.interpreter import run_model

# Traps, and kernels that are not inlined, take a third of the time to compile.
FLAGS = (
    "-O0",
    "-fsanitize=undefined",
    "-fsanitize-undefined-trap-on-error",
    "-Dalways_inline=unused",
)


def case_misses(seed):
    meaning, graph, given, sets = random_case(seed)
    inputs = np.concatenate([*sets.values()])
    outputs = {"tflm": run_model(graph, inputs)}
    with tempfile.TemporaryDirectory() as folder:
        for chip in FORMS:
            outputs[chip] = run_compiled(graph, inputs, Path(folder, chip), chip, FLAGS, given)
    return misses(meaning, sets, outputs)


def main(first, count):
    missed = 0
    for seed in range(first, first + count):
        if found := case_misses(seed):
            missed += 1
            print(f"seed {seed}, times the limit: {found}", flush=True)
        if (done := seed + 1 - first) % 100 == 0 or done == count:
            print(f"{missed} of {done} graphs missed", flush=True)
    sys.exit(missed > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
