"""What users stored with 0.1.0 opens whole.

The archive holds that release's example specs, a spec from its `init`, two projects from its
`build`, and recordings from its `save_recordings`, with their values in saved.npz.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.evaluation.streams import run
from tests.firmware.test_examples import wand_stream
from tests.support.firmware import build_firmware
from tflm_gen.api import Span, load_recordings, load_spec
from tflm_gen.project.output.survey import read_manifest

pytestmark = pytest.mark.filterwarnings("ignore::tflm_gen.api.RecordingWarning")


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("0.1.0.tar.xz"), tmp_path, filter="data")
    return tmp_path


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_its_specs(old):
    names = {load_spec(path).name for path in old.glob("*.yaml")}
    assert names == {"wand", "motion", "motion_raw", "motion_tap", "hand", "swipe"}
    assert run("build", old / "starter.yaml", "-o", old / "starter").exit_code == 0


@pytest.mark.parametrize("name", ["wand", "hand", "swipe"])
def test_its_recordings(old, name):
    spec, saved = load_spec(old / f"{name}.yaml"), np.load(old / "saved.npz")
    first, second = spec.labels[:2]
    found = {one.label: one for one in load_recordings(spec, old / "recordings" / name)}
    for index, label in enumerate((first, second, "")):
        np.testing.assert_array_equal(found[label].values, saved[f"{name}{index}"])
    assert found[second].split == "testing"
    assert found[""].spans == (Span(first, 1, 3), Span(second, 4, len(found[""].values) - 1))


@pytest.mark.parametrize("name", ["wand", "motion"])
def test_its_projects_regenerate_and_keep_the_user_s_files(old, name):
    spec, project = old / f"{name}.yaml", old / name
    assert read_manifest(project).labels == list(load_spec(spec).labels)
    assert "| Engine |" in run("diff", spec, "-o", project).stdout
    with (project / f"components/{name}_user/{name}_user.c").open("a") as file:
        file.write("/* mine */\n")
    generated = set(map(Path, read_manifest(project).files))
    own = {p: text for p, text in files(project).items() if "user" in str(p) and p not in generated}
    for folder in (project, old / "fresh"):
        assert run("build", spec, "-o", folder).exit_code == 0
    kept = {Path(".gitignore"): (project / ".gitignore").read_bytes()}
    assert files(project) == files(old / "fresh") | own | kept


def test_its_user_component_runs_with_today_s_firmware(old):
    code = (old / "wand/components/wand_user/wand_user.c").read_text()
    code = "#include <stdio.h>\n" + code.replace("(void)label;", "puts(wand_labels[label]);")
    board = build_firmware(old / "wand.yaml", old / "new", code)
    lines = board.run(8, (0, "needs_pin 9 0"), motion=wand_stream(["circle", "v"])).lines
    assert [line for line in lines if line in ("circle", "v")] == ["circle", "v"]
