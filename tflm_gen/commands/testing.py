"""Tests the project that is on the disk."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from tflm_gen.errors import CheckFailed
from tflm_gen.generate import Project
from tflm_gen.project.output.manifest import MANIFEST
from tflm_gen.project.output.survey import Change, survey
from tflm_gen.project.output.write import write_project
from tflm_gen.project.render.files import Role
from tflm_gen.verify.embedded import check_embedded, check_vector_code
from tflm_gen.verify.emulator.xtensa.compiler import xtensa_compiler
from tflm_gen.verify.golden.cases import ModelGolden
from tflm_gen.verify.host import run_on_host

_LEFT_TO_THE_CHIP = (
    "This computer has no TFLite Micro, so the C tests replayed the model's recorded outputs.\n"
    "Left for the chip to prove: that the arena is large enough, and that the kernels of\n"
    "esp-tflite-micro and ESP-NN give these outputs. The self-test at boot does that."
)
_VECTORS_NOT_RUN = (
    "These tests ran the model's plain C. With ESP-IDF's Xtensa GCC on the PATH, they run its\n"
    "vector instructions too. The self-test at boot does so on the chip."
)


def run_tests(project: Project, say: Callable[[str], None]) -> None:
    """Runs the golden tests, and raises CheckFailed unless every one passes."""
    folder, name = project.folder, project.plan.spec.name
    tests = project.plan.spec.platform.path(f"components/{name}_golden/{name}_golden.c")
    if not (folder / MANIFEST).exists() and not (folder / tests).exists():
        write_project(folder, name, project.files, force=False)
        say(f"{folder} held no project, so it was generated.")
    changes = survey(folder, name, project.files).changes
    if changes:
        say(f"{folder} is stale, and is tested as it is. `tflm-gen build` would change:")
        say("\n".join(f"  {change.path}: {change.state}" for change in changes))
    if not (folder / "test" / "CMakeLists.txt").is_file():
        raise CheckFailed(f"{folder} has lost its tests; run `tflm-gen build`")

    results = [run_on_host(folder, name)]
    is_replayed = project.plan.spec.engine == "tflm"
    if is_replayed:
        results += [check_embedded(folder, model) for model in project.golden.models]
    core, vectorized = project.plan.spec.chip.target.name, list(_vectorized(project))
    if can_run_vectors := xtensa_compiler(core):
        results += [check_vector_code(place, model, core) for place, model in vectorized]
    results += [
        (f"FAIL constants: those in {change.path} are not the spec's model's", False)
        for change in changes
        if _changes_constants(project, change)
    ]
    say("\n".join(report for report, _ in results))
    if not all(passed for _, passed in results):
        cure = " It is stale: run `tflm-gen build`, and test again." if changes else ""
        raise CheckFailed(f"The golden tests of {folder} failed.{cure}")
    if is_replayed:
        say(_LEFT_TO_THE_CHIP)
    if vectorized and not can_run_vectors:
        say(_VECTORS_NOT_RUN)
    say(f"The golden tests of {folder} passed.")


def _vectorized(project: Project) -> Iterator[tuple[Path, ModelGolden]]:
    """The models that have routines in assembly on the disk, each after its folder."""
    for golden in project.golden.models:
        name = golden.model.name
        path = project.folder / project.plan.spec.platform.path(
            f"components/{name}/{name}_routines.S"
        )
        if path.exists():
            yield path.parent, golden


def _changes_constants(project: Project, change: Change) -> bool:
    """Whether regenerating would change the model's constants, which golden vectors can miss."""
    names = tuple(model.name for model in project.plan.models)
    is_of_model = any(part.startswith(names) for part in Path(change.path).parts[1:2])
    if not change.new or not change.exists or not is_of_model:
        return False
    found = (project.folder / change.path).read_text(encoding="utf-8", errors="replace")
    return change.new.role is not Role.LOGIC and _code(found) != _code(change.new.text)


def _code(text: str) -> str:
    return re.sub(r"/\*.*?\*/|//[^\n]*|[\s\ufeff]+", "", text, flags=re.DOTALL)
