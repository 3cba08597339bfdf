import json
import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks import pipelines
from tests.support.compiled import needs_xtensa
from tests.support.graphs import Net, gesture_cnn
from tests.support.kernel_cases import build, simple
from tests.support.pipeline import NO_FPU, classifier, input_columns, make_spec, write_spec
from tflm_gen.commands.main import program
from tflm_gen.commands.profiling.profile import profile
from tflm_gen.commands.profiling.report import as_text
from tflm_gen.frontend.writer import write_model
from tflm_gen.ir.costs import total_macs
from tflm_gen.project.pace import estimated_timing
from tflm_gen.project.planner import make_plan
from tflm_gen.verify.emulator import loading

SPECS = Path(__file__).parents[2] / "specs"

pytestmark = pytest.mark.skipif(
    not (shutil.which("riscv64-unknown-elf-gcc") or shutil.which("riscv32-esp-elf-gcc")),
    reason="there is no RISC-V GCC on the PATH",
)


def changed(folder, name, *replacements):
    text = re.sub(r"(\w+\.tflite)", rf"{SPECS}/\1", (SPECS / f"{name}.yaml").read_text())
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (folder / "spec.yaml").write_text(text)
    return folder / "spec.yaml"


def model_only(folder, model, engine):
    (folder / "spec.yaml").write_text(f"name: m\nmodel: {model}\ntarget: esp32c3\nengine: {engine}")
    return make_plan(folder / "spec.yaml")


def assert_adds_up(found, plan):
    assert sum(found.stages.values()) == found.instructions
    assert min(found.stages.values()) > 0
    for model in plan.models:
        layers, stage = found.layers[model.name], found.stages[model.name.rpartition("_")[2]]
        runs = found.timing.samples if model is plan.encoder else 1
        assert 0.95 * stage < runs * sum(layer.instructions for layer in layers) <= stage
        share = sum(layer.macs for layer in layers) / total_macs(model.graph)
        assert 0 < share < 0.75 if model.deployment.reuse else share == 1


@pytest.mark.parametrize(
    ("name", "isa", "samples", "stages"),
    [
        ("wand", "rv32imac", 30, ["push", "window", "model", "decision"]),
        ("motion", "esp32", 100, ["push", "features", "input", "model", "decision"]),
        ("hand", "esp32", 1, ["landmarks", "push", "window", "model", "decision"]),
    ],
)
def test_layers_and_stages_add_up_to_one_decision(name, isa, samples, stages):
    needs_xtensa()
    plan = make_plan(SPECS / f"{name}.yaml")
    found = profile(plan)
    assert (found.isa, found.timing.samples, list(found.stages)) == (isa, samples, stages)
    assert_adds_up(found, plan)
    assert not found.warnings
    assert found.estimated == ["model"] * (plan.spec.engine == "tflm")
    assert "not cycles" in as_text(found)


def test_risc_v_stands_in_for_xtensa_without_its_compiler(monkeypatch):
    monkeypatch.setattr(loading, "xtensa_compiler", lambda core: None)
    found = profile(make_plan(SPECS / "hand.yaml"))
    assert (found.isa, found.estimated) == ("rv32imafc", list(found.stages))
    assert "RISC-V stands in" in as_text(found)


@pytest.mark.parametrize("target", ["esp32s3", "esp32"])
def test_assembly_is_estimated_where_it_cannot_be_counted(target, tmp_path, monkeypatch):
    needs_xtensa()
    graph = gesture_cnn("int8", 200) if target == "esp32" else classifier([600], "int8", 40)
    keys = {"target": target, "board": None, "sensor": None, "labels": None}
    plan = make_plan(write_spec(tmp_path, graph, **keys))
    counted = profile(plan)
    monkeypatch.setattr(loading, "xtensa_compiler", lambda core: None)
    estimated = profile(plan)
    assert (counted.estimated, estimated.estimated) == ([], ["model"])
    assert estimated.instructions == pytest.approx(counted.instructions, rel=0.3)


def test_json_gives_memory_and_the_share_of_the_hop_period():
    result = CliRunner().invoke(program, ["profile", str(SPECS / "wand.yaml"), "--json"])
    found = json.loads(result.stdout)
    assert found["timing"]["period_ms"] == 150
    assert found["timing"]["share"] == pytest.approx(found["instructions"] / (0.15 * 240e6))
    arena = make_plan(SPECS / "wand.yaml").model.deployment.arena_bytes
    assert found["ram_bytes"] > arena + 200 * 3 * 2
    assert found["flash_bytes"] > 4 * 1400, "the weights alone take that"
    assert 0 < found["stack_bytes"] < 1024


def test_a_triggered_window_is_counted_from_one_trigger_to_the_next(tmp_path):
    trigger = ("hop: 30", "trigger: {threshold: 100, before: 20}")
    found = profile(make_plan(changed(tmp_path, "wand", trigger, ("3, of: 3", "1, of: 1"))))
    assert 180 <= found.timing.samples <= 210


@pytest.fixture(scope="module")
def hurried_swipe(tmp_path_factory):
    """On the ESP32, where the encoder has no vector instructions and is nearly all of the work."""
    needs_xtensa()
    faster = [("rate_hz: 5", "rate_hz: 20"), ("hop: 1", "hop: 3")]
    plan = make_plan(changed(tmp_path_factory.mktemp("swipe"), "swipe", *faster))
    plan = pipelines.on_esp32(plan)
    return plan, profile(plan)


def test_a_frame_rate_that_cannot_be_met_is_said(hurried_swipe):
    plan, found = hurried_swipe
    assert_adds_up(found, plan)
    most = 240e6 * 3 / found.instructions
    assert found.warnings[0].startswith(
        f"The frame rate of 20 Hz cannot be met: by these counts the esp32 manages {most:.3g} Hz"
    )


def test_under_tflm_the_model_is_an_estimate_for_that_engine_and_says_so(tmp_path):
    changes = [("board: esp-sensairshuttle", "target: esp32c3"), ("compiled", "tflm")]
    plan = make_plan(
        changed(tmp_path, "wand", *changes, ("bmi270", "custom"), ("collection:", "# collection:"))
    )
    found = profile(plan)
    assert_adds_up(found, plan)
    assert found.timing.estimated_ms == pytest.approx(99, rel=0.15), "as on an emulated chip"
    assert (found.estimated, found.stack_bytes) == (["model"], None)
    assert re.search(r"^model +about 15,000,000 ", as_text(found), re.MULTILINE)
    assert re.search(r"^push +[\d,]+ ", as_text(found), re.MULTILINE)
    assert "set `engine: compiled`" in found.warnings[0]


def test_a_model_that_only_tflm_runs_is_estimated_too(tmp_path):
    (tmp_path / "m.tflite").write_bytes(write_model(build(simple("CUMSUM", 1), "float32")))
    plan = model_only(tmp_path, "m.tflite", "tflm")
    found = profile(plan)
    assert found.instructions == found.layers["m_model"][0].instructions > 192
    assert (found.timing, found.ram_bytes) == (None, plan.model.deployment.arena_bytes)


@pytest.mark.parametrize("target", ["esp32c3", "esp32p4"])
@pytest.mark.parametrize(
    ("window", "keys"),
    [
        ((301, 1), {"features": ["peak_frequency"]}),
        ((256, 64), {"features": ["band_power", "kurtosis"], "bands_hz": [[1, 3]]}),
        ((400, 8), {"features": ["mean", "std", "min", "correlation"]}),
        ((100, 50), {}),
    ],
)
def test_builds_estimate_is_near_the_count(tmp_path, target, window, keys):
    keys = keys | {"board": None, "target": target, "window": {"size": window[0], "hop": window[1]}}
    shape = (len(input_columns(make_spec(**keys))),) if "features" in keys else (window[0], 3)
    plan = make_plan(write_spec(tmp_path, classifier(shape, "int8"), **keys))
    estimate = estimated_timing(plan.spec, plan.deployments)
    assert estimate.share == pytest.approx(profile(plan).timing.share, rel=0.3)


@pytest.mark.parametrize("model", ["made/stacked_lstm_f32", "public/imu_lstm_fused_f32"])
def test_the_steps_of_a_loop_are_counted_for_every_turn(corpus, tmp_path, model):
    plan = model_only(tmp_path, corpus / f"{model}.tflite", "compiled")
    assert_adds_up(profile(plan), plan)


def test_a_motion_decision_stays_under_its_limit():
    found = pipelines.motion_decision()
    assert (found.isa, found.timing.samples) == ("rv32imac", 100)
    assert found.instructions <= pipelines.MOTION_LIMIT


def test_a_sliding_swipe_decision_takes_a_tenth_of_the_whole_clip_at_most(hurried_swipe):
    sliding, whole_clip = pipelines.sliding_and_whole_clip(hurried_swipe[1])
    assert whole_clip / 20 < sliding <= whole_clip / 10


@pytest.mark.parametrize(
    "window", [{}, {"trigger": {"threshold": 3}, "quiet": {"ms": 50}}], ids=["marked", "triggered"]
)
def test_a_take_is_profiled_with_each_of_its_stages(window, tmp_path):
    keys = {"normalize": "window", "calibration": {"samples": 9, "up": "z"}, "board": NO_FPU}
    window = {"size": 20, "fit": "resample"} | window
    plan = make_plan(write_spec(tmp_path, classifier([20, 3]), window=window, **keys))
    found = profile(plan)
    assert list(found.stages) == ["calibration", "push", "fit", "normalize", "model", "decision"]
    assert_adds_up(found, plan)


def test_a_layer_that_goes_through_a_batch_counts_its_macs_once(tmp_path):
    net = Net((3, 1, 9, 2), "int8")
    (tmp_path / "m.tflite").write_bytes(write_model(net.finish(net.conv(net.input, 4, (1, 3)))))
    (layer,) = profile(model_only(tmp_path, "m.tflite", "compiled")).layers["m_model"]
    assert layer.macs == 3 * 9 * 4 * 3 * 2


def test_the_current_is_called_an_estimate_or_said_to_be_unknown(tmp_path):
    def profiled(*replacements):
        return profile(make_plan(changed(tmp_path, "wand", *replacements)))

    resting = "power: {light_sleep: true, wake_on_motion: true, interrupt: 4}\ncollection:"
    awake, asleep = profiled(), profiled(("collection:", resting))
    # The ESP32-C5 idles at 18 mA and sleeps at 0.25, and the BMI270's gyroscope takes 0.6.
    assert awake.estimated_current.average_ma == pytest.approx(18.6, abs=0.1)
    assert asleep.estimated_current.wakes_per_second == pytest.approx(200 / 30)
    assert asleep.estimated_current.average_ma == pytest.approx(1.9, abs=0.1)
    assert "Estimated current: 1.9 mA (chip 1.3, sensor 0.6), awake 4.9%" in as_text(asleep)
    assert "; 0.46 mA at rest." in as_text(asleep) and "never measured" in asleep.notes[-1]

    unknown = profiled(("type: bmi270", "type: mpu6886"))
    assert unknown.estimated_current is None
    assert unknown.notes[-1].endswith("cannot be estimated: there are no figures for the mpu6886.")
