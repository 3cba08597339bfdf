"""Counts a decision of an Arduino library against that of the ESP-IDF project, on emulated RISC-V.

    python -m benchmarks.arduino                 the examples, and the models in $TFLM_GEN_CORPUS
    python -m benchmarks.arduino my.tflite       any models

It exits with status 1 if a library takes over 5% more instructions.
"""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.pipelines import example, motion_plan
from benchmarks.recorded import ROWS
from benchmarks.speed import CHIP_NAMES
from tflm_gen.commands.profiling.decision import typical_decision
from tflm_gen.project.output.scratch import scratch_folder
from tflm_gen.project.plan import Plan
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.files import File
from tflm_gen.project.render.program import program_files
from tflm_gen.project.render.project import model_files
from tflm_gen.verify.emulator.program import load_program

LIMIT = 1.05


def instructions(plan: Plan, framework: str) -> int:
    plan = replace(plan, spec=plan.spec.model_copy(update={"framework": framework}))
    files = program_files(plan, {}) | model_files(plan)
    return typical_decision(
        plan, load_program(plan, files, plan.spec.chip.target.isa), 1
    ).instructions


def model_plan(model: Path, isa: str) -> Plan:
    keys = {"name": "m", "model": str(model), "target": CHIP_NAMES[isa], "framework": "arduino"}
    with scratch_folder({"spec.yaml": File(json.dumps(keys))}) as folder:
        return make_plan(folder / "spec.yaml")


def _plans(models: list[Path]) -> Iterator[tuple[str, Plan]]:
    cases = [(model.resolve(), isa) for model in models for isa in CHIP_NAMES]
    if not models:
        examples = (example("wand"), motion_plan(), example("hand"))
        yield from ((plan.spec.name, plan) for plan in examples)
        if corpus := os.environ.get("TFLM_GEN_CORPUS"):
            folder = Path(corpus).resolve()
            cases = [(p, row.isa) for row in ROWS for p in folder.rglob(f"{row.model}.tflite")]
    yield from ((model.stem, model_plan(model, isa)) for model, isa in cases)


def main() -> None:
    print("| system or model | ISA | ESP-IDF, -O2 | Arduino, -Os | ratio |")
    print("|---|---|---|---|---|")
    worst = 0.0
    for name, plan in _plans(list(map(Path, sys.argv[1:]))):
        project, library = (instructions(plan, each) for each in ("esp-idf", "arduino"))
        isa, ratio = plan.spec.chip.target.isa, library / project
        print(f"| {name} | {isa} | {project:,} | {library:,} | {ratio:.3f} |", flush=True)
        worst = max(worst, ratio)
    sys.exit(worst > LIMIT)


if __name__ == "__main__":
    main()
