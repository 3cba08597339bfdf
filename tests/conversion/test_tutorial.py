"""Runs the tutorial as it is written."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tflm_gen.commands.main import program

ROOT = Path(__file__).parents[2]


def blocks(kind):
    text = (ROOT / "docs/guide/tutorial.md").read_text(encoding="utf-8")
    return "".join(re.findall(rf"^```{kind}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def test_its_commands_lead_to_a_pull_request_with_a_tuned_decision(keras, tmp_path):
    folder = tmp_path / "gestures"
    folder.mkdir()
    (folder / "train.py").write_text(blocks("python"))
    (tmp_path / "gitconfig").write_text("[user]\nname = test\nemail = test@example.invalid\n")
    environment = os.environ | {
        "TFLM_GEN": str(ROOT),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
    }

    command = ["sh", "-ec", blocks("sh")]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    review = (tmp_path / "review.md").read_text(encoding="utf-8")
    assert all("_pipeline/" in path for path in re.findall(r"^- \*\*(.*)\*\*", review, re.M))
    assert (folder / "motion.yaml").read_text() != (ROOT / "specs/motion.yaml").read_text()
    assert "model_data.c" in review
    assert "| Recall of shake |" in review


def test_its_commands_for_a_board_are_well_formed():
    lines = [shlex.split(line) for line in blocks("sh board").splitlines()]
    ours = [words[1:] for words in lines if words[0] == "tflm-gen"]
    assert ours
    for name, *arguments in ours:
        program.get_command(None, name).make_context(name, arguments)
