"""The recipes of the manual work, in a copy of the package with nothing else changed."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.pipeline import ACCEL, classifier, write_spec

ROOT = Path(__file__).parents[2]
RAMP = {"type": "ramp", "rate_hz": 50, "channels": ["level", "rest"], "range": 32768, "step": 7}
ON_A_BOARD = """
import json, sys
from pathlib import Path
from tests.support.firmware import build_firmware
from tflm_gen.pipeline.pipeline import Pipeline

board = build_firmware(Path(sys.argv[1]), Path("project").resolve())
run = board.run(4, (3.5, "type stats"), sensor=sys.argv[2] or None)
windows = next(Pipeline(board.spec).windows(run.pieces[-1])).inputs
print(json.dumps([run.stats, run.pieces[-1].tolist(), windows.tolist()]))
"""


@pytest.fixture
def checkout(tmp_path):
    for folder in ("tflm_gen", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    return tmp_path


def python(checkout, *arguments):
    """Python puts the working folder first on its path, so this runs the copy."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True)


def on_a_board(checkout, spec, sensor=""):
    done = python(checkout, "-c", ON_A_BOARD, spec, sensor)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_toy_stage_and_a_toy_sensor(checkout):
    manual = (ROOT / "docs/internals/architecture.md").read_text(encoding="utf-8")
    files = re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)```", manual, re.M | re.S)
    assert [Path(path).suffix for path, _ in files] == [".py", ".c", ".py", ".c"]
    for path, text in files:
        (checkout / path).write_text(text)
    keys = {"sensor": RAMP, "least_change": 5, "window": {"size": 10, "hop": 5}}
    spec = write_spec(checkout, classifier([10, 2]), **keys)

    stats, samples, windows = on_a_board(checkout, spec)
    assert stats["self_test"] == "passed"
    assert stats["windows"] > 20
    assert samples[:3] == [[0, 0], [7, 0], [14, 0]]
    assert windows[1] == [[7, 0]] * 10
    profile = python(checkout, "-m", "tflm_gen", "profile", spec)
    assert re.search(r"^\s*change +(about )?[1-9]", profile.stdout, re.MULTILINE), profile.stderr

    stage = checkout / "templates/pipeline/tg_change.c"
    stage.write_text(stage.read_text().replace("input[channel] - last", "input[channel] + last"))
    python(checkout, "-m", "tflm_gen", "build", spec)
    assert "FAIL model input" in python(checkout, "-m", "tflm_gen", "test", spec).stdout

    spec = write_spec(checkout, classifier([10, 2]), **keys | {"sensor": RAMP | {"range": None}})
    refusal = python(checkout, "-m", "tflm_gen", "build", spec).stderr
    assert "a ramp is in counts" in refusal
    assert "`least_change` works on 16-bit counts" in refusal


def test_a_motion_sensor_gets_its_driver(checkout):
    for path in ("tflm_gen/pipeline/sensors/mpu6050.py", "templates/firmware/tg_mpu6050.c"):
        text = (checkout / path).read_text().replace('name = "mpu6050"', 'name = "twin"')
        (checkout / path.replace("mpu6050", "twin")).write_text(text)
    sensor = ACCEL | {"type": "twin", "sda": 4, "scl": 5}
    keys = {"sensor": sensor, "window": {"size": 10}, "board": None, "target": "esp32c3"}
    stats, *_ = on_a_board(
        checkout, write_spec(checkout, classifier([10, 3]), **keys), "mpu6050 104 104"
    )
    assert stats["sensor_running"]
    assert stats["windows"] > 20
