"""The commands on a spec with `framework: arduino`, and what such a spec may not have."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from click.testing import CliRunner

from benchmarks.arduino import LIMIT, instructions, model_plan
from benchmarks.pipelines import motion_plan
from tests.arduino.libraries import arduino_spec, library
from tests.firmware.boards import EXAMPLES, spec_path
from tests.support.firmware import include_flags
from tests.support.graphs import Net
from tests.support.sketches import CPP
from tflm_gen.commands.main import program
from tflm_gen.commands.profiling.profile import profile
from tflm_gen.errors import InputError
from tflm_gen.frontend.writer import write_model
from tflm_gen.generate import generate
from tflm_gen.project.checking import other_engine
from tflm_gen.project.planner import fitting_deployments, make_plan
from tflm_gen.project.render.project import model_files
from tflm_gen.verify.emulator.program import load_program


def tflm_gen(*arguments):
    return CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_the_library_has_the_projects_own_c():
    project, folder = generate(spec_path("pushed")), library("pushed").folder
    theirs = {path.rpartition("/")[2]: file.text for path, file in project.files.items()}
    ours = {path.name: path.read_text() for path in folder.glob("src/*.c")}
    assert len(ours) > 12
    for name, text in ours.items():
        assert text.replace('#include "pushed_optimize.h"\n\n', "") == theirs[name]


def test_the_manifests_name_a_header_and_no_file_can_clash():
    folder = library("wand").folder
    lines = (folder / "library.properties").read_text().splitlines()
    properties = dict(line.split("=", 1) for line in lines if not line.startswith("#"))
    listing = json.loads((folder / "library.json").read_text())
    assert {"author", "maintainer", "sentence", "paragraph", "category", "url"} < set(properties)
    assert (properties["name"], properties["version"]) == (listing["name"], listing["version"])
    assert [properties["includes"]] == listing["headers"] == ["wand_arduino.h"]
    assert all(re.fullmatch(r"wand_[a-z0-9_]+\.(h|c|cpp)", n) for n in files_in(folder / "src"))
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (manifest["framework"], manifest["engine"]) == ("arduino", "compiled")


def test_a_folder_goes_from_project_to_library_and_back(tmp_path):
    project, sketch = spec_path("pushed"), arduino_spec("pushed")
    assert tflm_gen("build", project, "-o", tmp_path).exit_code == 0
    before, users = files_in(tmp_path), tmp_path / "components/pushed_user/pushed_user.c"
    users.write_text("/* mine */")
    assert (
        "| Framework | esp-idf | **arduino** |" in tflm_gen("diff", sketch, "-o", tmp_path).output
    )
    assert tflm_gen("build", sketch, "-o", tmp_path, "--check").exit_code == 1

    assert "install the library" in tflm_gen("build", sketch, "-o", tmp_path).output
    left = files_in(tmp_path) - set(generate(sketch).files)
    assert left == {"sdkconfig.user"} | {
        f"components/pushed_user/{name}"
        for name in ("pushed_user.c", "CMakeLists.txt", "idf_component.yml")
    }
    assert tflm_gen("build", sketch, "-o", tmp_path, "--check").exit_code == 0

    assert tflm_gen("build", project, "-o", tmp_path).exit_code == 0
    assert files_in(tmp_path) == before
    assert users.read_text() == "/* mine */"
    assert not (tmp_path / "examples").exists()


def test_the_golden_tests_run_on_the_librarys_own_files(tmp_path):
    spec = arduino_spec("pushed")
    assert tflm_gen("test", spec, "-o", tmp_path).exit_code == 0
    weights = tmp_path / "src/pushed_model_weights.c"
    weights.write_text(re.sub(r"(= \{\s*)", r"\1-", weights.read_text()))
    result = tflm_gen("test", spec, "-o", tmp_path)
    assert result.exit_code == 1
    assert "FAIL constants: those in src/pushed_model_weights.c" in result.output


@pytest.mark.parametrize(
    ("name", "changes", "key", "cure"),
    [
        ("pushed", [("target:", "engine: tflm\ntarget:")], ("engine",), "`engine: compiled`"),
        ("relay", [], ("sinks", "mqtt"), "relay_poll()"),
        ("bosch_both", [], ("power",), "remove `power`"),
        ("xiao", [], ("sensor", "type"), "feed the model from your sketch"),
    ],
)
def test_what_the_core_cannot_do_is_refused_with_a_cure(name, changes, key, cure):
    with pytest.raises(InputError) as refusal:
        make_plan(arduino_spec(name, *changes))
    (problem,) = refusal.value.problems
    assert problem.key == key
    assert cure in problem.cure
    assert "`framework: esp-idf`" in problem.cure


def test_tflm_is_never_offered_as_a_cure():
    plan = make_plan(arduino_spec("pushed"))
    assert fitting_deployments(other_engine(plan.spec), [plan.model.graph]) is None


def spec_with_arena(folder, kilobytes, keys):
    net = Net((1, kilobytes * 256), "float32", 0)
    (folder / "m.tflite").write_bytes(write_model(net.finish(net.dense(net.input, 1))))
    (folder / "spec.yaml").write_text(f"name: m\nmodel: m.tflite\ntarget: esp32\n{keys}")
    return folder / "spec.yaml"


@pytest.mark.parametrize(("kilobytes", "places"), [(80, "static heap"), (120, "heap psram")])
def test_arenas_are_placed_in_the_ram_that_the_core_leaves(kilobytes, places, tmp_path):
    for framework, place in zip(("esp-idf", "arduino"), places.split(), strict=True):
        keys = f"engine: compiled\nframework: {framework}\npsram_mb: 4"
        assert make_plan(spec_with_arena(tmp_path, kilobytes, keys)).budget.placements == (place,)


def test_a_board_that_does_not_suit_stops_the_build(tmp_path):
    spec = spec_with_arena(tmp_path, 120, "framework: arduino\npsram_mb: 4")
    assert tflm_gen("build", spec, "-o", tmp_path / "m").exit_code == 0
    (tmp_path / "m/sdkconfig.h").touch()

    def errors(source, *defined):
        flags = [*CPP, *include_flags(tmp_path / "m"), *(f"-D{name}" for name in defined)]
        command = ["cc", "-E", *flags, tmp_path / "m/src" / source]
        return subprocess.run(command, capture_output=True, text=True).stderr

    assert "m is for the esp32" in errors("m_arduino.cpp", "BOARD_HAS_PSRAM")
    assert "m needs PSRAM" in errors("m_arduino.cpp", "CONFIG_IDF_TARGET_ESP32")
    assert errors("m_arduino.cpp", "CONFIG_IDF_TARGET_ESP32", "BOARD_HAS_PSRAM") == ""
    (tmp_path / "m/.tflm-gen").mkdir(exist_ok=True)
    (tmp_path / "m/.tflm-gen/unfinished.json").touch()
    assert "build was interrupted" in errors("m_model_layers.c")


@pytest.mark.skipif(not shutil.which("riscv64-unknown-elf-gcc"), reason="needs a RISC-V GCC")
def test_the_cores_flags_cost_no_speed():
    """Plain -Os slows the features, and a plain "O2" pragma slows the int8 convolution."""
    for plan in (motion_plan(), model_plan(EXAMPLES / "motion_raw.tflite", "rv32imac")):
        assert instructions(plan, "arduino") <= LIMIT * instructions(plan, "esp-idf")


@pytest.mark.skipif(not shutil.which("riscv64-unknown-elf-gcc"), reason="needs a RISC-V GCC")
def test_profile_counts_the_library_as_the_core_builds_it():
    plan = model_plan(EXAMPLES / "motion.tflite", "rv32imac")
    project = replace(plan, spec=plan.spec.model_copy(update={"framework": "esp-idf"}))
    as_generated = load_program(plan, model_files(plan), "rv32imac")
    assert profile(plan).flash_bytes == as_generated.flash_bytes != profile(project).flash_bytes
