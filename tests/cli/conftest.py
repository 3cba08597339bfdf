import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from tflm_gen.commands.main import program

SPECS = Path(__file__).parents[2] / "specs"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs tflm-gen in a new folder that holds the motion example."""
    for name in ("motion.yaml", "motion.tflite"):
        shutil.copy(SPECS / name, tmp_path)
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke
