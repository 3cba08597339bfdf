"""The README's commands run, and what it quotes is real."""

import re
import shlex
import shutil
from pathlib import Path

from click.testing import CliRunner

from tflm_gen.commands.main import program
from tflm_gen.project.checking import load_checked

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"^```{language}\n(.*?)^```", README, re.DOTALL | re.MULTILINE)[1]


def test_its_commands_succeed(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    monkeypatch.chdir(tmp_path)
    lines = [shlex.split(line, comments=True) for line in block("sh").splitlines()]
    results = [CliRunner().invoke(program, words[1:]) for words in lines if words[0] == "tflm-gen"]
    assert [result.exit_code for result in results] == [0, 0]


def test_its_spec_is_valid(tmp_path):
    shutil.copy(ROOT / "specs/wand.tflite", tmp_path)
    (tmp_path / "wand.yaml").write_text(block("yaml"))
    assert load_checked(tmp_path / "wand.yaml").spec.window.size == 200


def test_its_c_is_from_a_generated_project():
    source = ROOT / "generated/motion/components/motion_pipeline/motion_features.c"
    assert block("c") in source.read_text(encoding="utf-8")


def test_its_figures_are_those_of_the_performance_page():
    figures = re.findall(r"\| (\d[\d,]+) (?=\|)", README)
    page = (ROOT / "docs/guide/performance.md").read_text(encoding="utf-8")
    assert figures
    assert [figure for figure in figures if f"| {figure} " not in page] == []
