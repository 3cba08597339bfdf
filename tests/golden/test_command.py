"""tflm-gen test"""

import re

import pytest
from click.testing import CliRunner

from tests.support.compiled import needs_xtensa
from tests.support.graphs import mlp
from tests.support.pipeline import write_spec
from tflm_gen.commands.main import program

ALONE = {"sensor": None, "labels": None}


@pytest.fixture
def run(tmp_path):
    def invoke(command="test"):
        arguments = [command, str(tmp_path / "spec.yaml"), "-o", str(tmp_path / "out")]
        result = CliRunner().invoke(program, arguments, catch_exceptions=False)
        return result.exit_code, result.output

    return invoke


def edit(path, change):
    path.write_text(change(path.read_text()))


def test_it_generates_a_missing_project_and_says_what_is_left_for_the_chip(tmp_path, run):
    write_spec(tmp_path, mlp("int8"), engine="tflm", window={"size": 6})
    status, output = run()
    assert status == 0, output
    for words in ("was generated", "ok   ring buffer", "ok   embedded", "Left for the chip"):
        assert words in output
    assert not list((tmp_path / "out").rglob("CMakeCache.txt"))


def test_it_runs_the_embedded_bytes_that_are_on_the_disk(tmp_path, run):
    graph = mlp("int8")
    write_spec(tmp_path, graph, engine="tflm", **ALONE)
    run("build")
    row = graph.operators[1].input(1).data[0].tobytes()
    pattern = r",\s+".join(f"0x{byte:02x}" for byte in row)
    path = tmp_path / "out/components/demo_model/model_data.c"
    edit(path, lambda text: re.sub(pattern, ", ".join(["0x00"] * len(row)), text))
    edited = path.read_text()
    status, output = run()
    assert status == 1
    assert re.search(r'FAIL embedded demo_model: vector ".+", index \d+: expected', output)
    assert path.read_text() == edited


def test_a_harmless_edit_passes_but_a_broken_one_or_an_old_model_fails(tmp_path, run):
    write_spec(tmp_path, mlp("int8"), **ALONE)
    run("build")
    path = tmp_path / "out/components/demo_model/demo_model_weights.c"
    edit(path, lambda text: text + "/* reviewed */\n")
    status, output = run()
    assert (status, "is stale" in output) == (0, True), output

    write_spec(tmp_path, mlp("int8", seed=1), **ALONE)
    status, output = run()
    assert (status, "FAIL constants" in output) == (1, True), output

    edit(path, lambda text: text + "not C\n")
    status, output = run()
    assert (status, "does not compile" in output) == (1, True), output


def test_it_names_the_cure_when_cmake_is_missing(tmp_path, run, monkeypatch):
    write_spec(tmp_path, mlp("int8"), **ALONE)
    monkeypatch.setenv("PATH", str(tmp_path))
    status, output = run()
    assert (status, "need `cmake`" in output) == (2, True), output


def test_it_runs_the_vector_code_that_is_on_the_disk(tmp_path, run, monkeypatch):
    needs_xtensa()
    write_spec(tmp_path, mlp("int8"), **ALONE)
    status, output = run()
    assert (status, "ok   vector code of demo_model" in output) == (0, True), output
    path = tmp_path / "out/components/demo_model/demo_model_routines.S"
    edit(path, lambda text: text.replace("slli    a10, a10, 2", "slli    a10, a10, 1"))
    status, output = run()
    assert (status, "FAIL vector code of demo_model: vector" in output) == (1, True), output
    monkeypatch.setattr("tflm_gen.commands.testing.xtensa_compiler", lambda core: None)
    assert "With ESP-IDF's Xtensa GCC on the PATH" in run()[1]
