"""Incremental inference gives what the whole model gives, whatever happens between windows."""

import os
import subprocess

import numpy as np
import pytest

from tests.support.compiled import needs_xtensa
from tests.support.graphs import Net
from tests.support.host import compile_c, write_files
from tests.support.pipeline import ACCEL, NO_FPU, portable_files, run_golden, write_spec
from tflm_gen.backends.compiled import engine
from tflm_gen.backends.compiled.precision.formats import fastest_forms, with_forms
from tflm_gen.backends.compiled.precision.precision import Form
from tflm_gen.commands.profiling.profile import profile
from tflm_gen.commands.profiling.program import build_program
from tflm_gen.ir.definition import Trait
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.files import File, Role
from tflm_gen.project.render.program import program_files
from tflm_gen.project.render.project import model_files
from tflm_gen.reference.interpreter import run_model

SEEDS = range(
    int(os.environ.get("TFLM_GEN_FIRST_SEED", 0)), int(os.environ.get("TFLM_GEN_SEEDS", 12))
)
NO_RANGE = {"type": "custom", "rate_hz": 100, "channels": ["a", "b", "c"]}
GYRO = NO_RANGE | {
    "channels": ["gyro_x", "gyro_y", "gyro_z"],
    "gyro": {"range_dps": 2000, "unit": "dps"},
}
PUSH, CLASSIFY, RESTART, INVOKE, INIT, LEND = range(6)

MAIN = """
#include <stdio.h>
#include <string.h>
#include "demo_pipeline.h"
#include "demo_stages.h"

static void print_output(void)
{
    fwrite(demo_model_output(), sizeof(demo_model_output_t), DEMO_MODEL_OUTPUT_SIZE, stdout);
}

static void invoke_on_junk(void)
{
    memset(demo_model_input(), 77, sizeof(demo_model_input_t) * DEMO_MODEL_INPUT_SIZE);
    demo_model_invoke();
}

int main(void)
{
    demo_sample_t sample[DEMO_SAMPLE_SIZE];
    demo_result_t result;
    demo_pipeline_init();
    for (int action; (action = getchar()) != EOF;) {
        if (action == 0 && fread(sample, sizeof sample, 1, stdin) == 1) {
            action = demo_pipeline_push(sample) & getchar(); /* which is 0 to miss a window */
        }
        if (action == 1 && demo_pipeline_classify(&result) == 0) {
            print_output();
            demo_pipeline_fill_input();
            WHOLE();
            print_output();
        } else if (action == 2) {
            demo_pipeline_restart(3);
        } else if (action == 3) {
            invoke_on_junk();
        } else if (action == 4) {
            demo_model_init();
        } else if (action == 5) {
            demo_pipeline_lend(invoke_on_junk);
        }
    }
    return 0;
}
"""


class RandomNet(Net):
    """Convolutions along time, which is the height of an image if `is_tall`."""

    def __init__(self, seed, size, dtype, channels_first=False):
        shape = (1, 3, size) if channels_first else (1, size, 3)
        super().__init__(shape, "int8" if dtype == "int8" else "float32", seed)
        self.is_tall = self.pick(False, False, True)
        x = self.op("QUANTIZE", self.input, dtype="int8") if dtype == "quantized" else self.input
        x = self.op("TRANSPOSE", x, [0, 2, 1]) if channels_first else x
        tall = self.pick((1, size, 1, 3), (1, size, 3, 1))
        x = self.convolved(self.reshape(x, tall if self.is_tall else (1, 1, size, 3)))
        for _ in range(self.pick(1, 2, 3, 4)):
            layers = (self.convolved, self.causal, self.residual, self.pooled, self.activated)
            x = self.pick(*layers, self.separable, self.branched)(x)
        if self.pick(True, False):
            x = self.reduce("MEAN", x, (1, 2))
        x = self.dense(self.reshape(x, (1, x.size)), 3)
        self.graph = self.finish(self.softmax(x))

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def along(self, extent, across=1):
        return (extent, across) if self.is_tall else (across, extent)

    def convolved(self, x, filters=None, keeps_shape=False):
        stride = 1 if keeps_shape else self.pick(1, 1, 1, 1, 2, 3)
        return self.conv(
            x,
            filters or self.pick(5, 8, 12),
            self.along(self.pick(1, 2, 3, 4, 5), self.pick(1, 1, 1, 3) if keeps_shape else 1),
            self.along(stride),
            self.along(self.pick(1, 1, 2, 3) if stride == 1 else 1),
            "SAME" if keeps_shape or x.size < 200 else self.pick("SAME", "VALID"),
            activation=self.pick("NONE", "RELU", "RELU", "RELU6"),
        )

    def causal(self, x):
        dilation = self.pick(1, 2, 4)
        margins = [[0, 0], *self.along([2 * dilation, 0], [0, 0]), [0, 0]]
        x = self.op("PAD", x, margins)
        return self.conv(x, 8, self.along(3), (1, 1), self.along(dilation), "VALID")

    def residual(self, x):
        y = self.convolved(self.convolved(x, keeps_shape=True), x.shape[3], keeps_shape=True)
        return self.binary("ADD", y, self.pick(x, x, self.activated(x)), self.pick("NONE", "RELU"))

    def branched(self, x):
        return self.concatenate([self.convolved(x, keeps_shape=True) for _ in range(2)], 3)

    def separable(self, x):
        return self.conv(self.depthwise(x, self.along(self.pick(3, 5))), 8, (1, 1))

    def pooled(self, x):
        size, kind = self.pick(2, 2, 3, 4), self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
        padding = "SAME" if x.size < 200 else self.pick("VALID", "VALID", "SAME")
        return self.pool(x, self.along(size), self.along(self.pick(size, size, 2)), padding, kind)

    def activated(self, x):
        kind = self.pick("norm", "swish", "TANH", "position")
        if kind == "norm":
            return self.binary("ADD", self.binary("MUL", x, x.shape[3:]), x.shape[3:])
        if kind == "swish":
            return self.binary("MUL", x, self.op("LOGISTIC", x))
        return self.binary("ADD", x, x.shape[1:]) if kind == "position" else self.op(kind, x)


def random_plan(seed, folder):
    """The first random network of this seed that gets incremental inference."""
    random = np.random.default_rng(seed)
    dtype, board, sensor = [
        ("int8", NO_FPU, ACCEL),
        ("float32", NO_FPU, ACCEL),
        ("float32", "esp32-s3-eye", ACCEL),
        ("quantized", "esp32-s3-eye", ACCEL),
        ("float32", NO_FPU, NO_RANGE),
        ("float32", NO_FPU, GYRO),
    ][seed % 6]
    for _ in range(30):
        size, is_turned = int(random.integers(90, 160)), bool(random.random() < 0.2)
        window = {"size": size, "hop": int(random.integers(1, 17)), "channels_first": is_turned}
        window |= {"zero_start": size // 3} if random.random() < 0.3 else {}
        decision = {"clear_window": bool(random.random() < 0.3), "min_confidence": 0.4}
        decision |= {"cooldown_ms": 5000}
        graph = RandomNet(random.integers(2**32), size, dtype, is_turned).graph
        keys = {"board": board, "sensor": sensor, "window": window, "decision": decision}
        if (plan := make_plan(write_spec(folder, graph, **keys))).model.deployment.reuse:
            return plan
    raise AssertionError("none of the networks got incremental inference")


def random_script(seed, plan):
    """Stretches of different levels, with now and then something that breaks the row of windows."""
    random, window, sample = np.random.default_rng(seed), plan.spec.window, plan.pipeline.sample
    count = 4 * window.size + 50 * window.step
    levels = np.repeat(random.choice([0, 0.01, 0.5, 1, 1, 4], count), window.size * 5 // 4)[:count]
    values = random.uniform(-1, 1, (count, 3)) * levels[:, None]
    if sample.is_counts:
        values *= sample.units * sample.full_scales / 4
    else:
        values[random.integers(count, size=3), 0] = 1e30, np.inf, np.nan
    for row in sample.stored(values) if sample.is_counts else values.astype(np.float32):
        yield bytes([PUSH]) + row.tobytes() + bytes([random.random() > 0.03])
        if random.random() < 0.06 / window.step:
            yield bytes([random.choice([CLASSIFY, INVOKE, INIT])])
        if random.random() < 3 / count:
            yield bytes([random.choice([RESTART, LEND]), CLASSIFY][: random.integers(1, 3)])


def random_forms(graph, given):
    """Few models need the wider forms of fixed point, so this gives them at random."""
    random, forms = np.random.default_rng(len(graph.operators)), fastest_forms(graph)
    for op, form in forms.items():
        wider = [Form.FINE, Form.PATCHWISE if op.has(Trait.LINEAR) else Form.FINE]
        if form is Form.BLOCK and not op.matches("SOFTMAX", "CONCATENATION"):
            forms[op] = [form, form, *wider][random.integers(4)]
    return with_forms(graph, forms, given), None


@pytest.mark.parametrize("seed", SEEDS)
def test_random_networks_give_the_whole_models_outputs(seed, tmp_path, monkeypatch):
    if seed % 6 == 5:
        monkeypatch.setattr(engine, "choose_forms", random_forms)
    plan = random_plan(seed, tmp_path)
    whole = "demo_model_invoke" + "_on_mantissas" * bool(plan.model.deployment.input_exponents)
    main = {"main.c": File(MAIN.replace("WHOLE", whole))}
    write_files(model_files(plan) | program_files(plan, main), tmp_path)
    sources, includes = sorted(tmp_path.rglob("*.c")), tmp_path.glob("components/*/include")
    program = compile_c(sources, includes, tmp_path / "demo", ("-O0",))
    done = subprocess.run([program], input=b"".join(random_script(seed, plan)), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    outputs = np.frombuffer(done.stdout, plan.model.graph.output.dtype).reshape(-1, 2, 3)
    np.testing.assert_array_equal(outputs[:, 0], outputs[:, 1])
    assert len(outputs) > 10


def pooled_cnn(dtype="int8", seed=0):
    net = Net((1, 96, 3), dtype, seed)
    x = net.reshape(net.input, (1, 1, 96, 3))
    for filters in (8, 16):
        x = net.pool(net.conv(x, filters, (1, 5), activation="RELU"), (1, 4))
    return net.finish(net.softmax(net.dense(net.reduce("MEAN", x, (1, 2)), 3)))


def plan_of(folder, graph=None, window=(), **keys):
    window = {"size": 96, "hop": 8, **dict(window)}
    keys = {"board": NO_FPU, "window": window, **keys}
    return make_plan(write_spec(folder, graph or pooled_cnn(), **keys))


@pytest.mark.parametrize(
    "keys",
    [
        {"window": {"incremental": False}},
        {"window": {"hop": 80}},
        {"window": {"hop": None, "trigger": {"threshold": 3}}},
        {"normalize": "window"},
        {"engine": "tflm"},
    ],
)
def test_it_is_off_where_it_cannot_apply_or_pay(keys, tmp_path):
    assert plan_of(tmp_path, **keys).model.deployment.reuse is None


def test_it_gives_way_to_the_budget_and_says_so(tmp_path):
    needed = plan_of(tmp_path).budget.ram_bytes
    deployment = plan_of(tmp_path, budget={"ram_kb": (needed - 1) / 1024}).model.deployment
    assert deployment.reuse is None
    assert "bytes more of RAM" in deployment.advice[0]


def test_a_hop_that_suits_the_strides_is_named(tmp_path):
    (advice,) = plan_of(tmp_path, window={"hop": 15}).model.deployment.advice
    assert "`window.hop: 16`" in advice
    assert plan_of(tmp_path, window={"hop": 16}).model.deployment.advice == ()


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_weights_are_stored_once_and_retraining_changes_no_logic(dtype, tmp_path):
    first, second = (model_files(plan_of(tmp_path, pooled_cnn(dtype, seed))) for seed in (0, 1))
    whole = model_files(plan_of(tmp_path, pooled_cnn(dtype), {"incremental": False}))
    assert "invoke_incrementally" in first["components/demo_model/demo_model_layers.c"].text
    for path, file in first.items():
        if file.role is not Role.SUMMARY:
            assert file == (second if file.role is Role.LOGIC else whole)[path]


def test_the_golden_tests_notice_results_that_are_kept_wrongly(tmp_path):
    plan = plan_of(tmp_path, window={"hop": 6})
    files, path = portable_files(plan), "components/demo_model/demo_model_kernels.h"
    assert run_golden(plan, files, tmp_path / "right").returncode == 0
    files[path] = File(files[path].text.replace("(history->phase + 1) % phases", "0"))
    assert "FAIL stream" in run_golden(plan, files, tmp_path / "wrong", ("-O0",)).stdout


def odd_cnn():
    """Its columns are no whole words, and it has a batch norm."""
    net = Net((1, 96, 3), "int8")
    x = net.conv(net.reshape(net.input, (1, 1, 96, 3)), 11, (1, 7), activation="RELU")
    x = net.pool(net.binary("ADD", net.binary("MUL", x, (11,)), (11,)), (1, 3))
    return net.finish(net.dense(net.reduce("MEAN", net.conv(x, 13, (1, 5)), (1, 2)), 3))


@pytest.mark.parametrize("chip", ["esp32", "esp32s3"])
@pytest.mark.parametrize("network", [pooled_cnn, odd_cnn])
def test_xtensa_kernels_take_chunks(chip, network, tmp_path):
    needs_xtensa()
    plan = plan_of(tmp_path, network(), {"hop": 6}, board=None, target=chip)
    machine, graph = build_program(plan, chip), plan.model.graph
    stream = np.random.default_rng(0).integers(-128, 128, (96 + 5 * 6, 3), np.int8)
    windows = np.array([stream[start : start + 96] for start in range(0, 31, 6)])
    machine.run("demo_model_init")
    for window, expected in zip(windows, run_model(graph, windows[:, None]), strict=True):
        machine.write(machine.run("demo_model_input"), window)
        call = machine.call("demo_model_invoke_incrementally", True)
        found = machine.read(machine.run("demo_model_output"), np.int8, 3)
        np.testing.assert_array_equal(found, expected)
    share = call.instructions / machine.call("demo_model_invoke").instructions
    assert share == pytest.approx(plan.model.deployment.reuse.share, abs=0.1)


def test_profile_counts_the_incremental_path(tmp_path):
    found, whole = (profile(plan_of(tmp_path, window={"incremental": on})) for on in (True, False))
    layers = found.layers["demo_model"]
    assert found.stages["model"] < 0.6 * whole.stages["model"]
    assert sum(layer.instructions for layer in layers) > 0.95 * found.stages["model"]
    assert sum(x.macs for x in layers) < 0.6 * sum(x.macs for x in whole.layers["demo_model"])
    assert "after a gap" in found.notes[0]
