"""The generated component, built against stand-ins that print what they are asked to do."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.graphs import Net, gesture_cnn, mlp
from tests.support.host import SANITIZERS, WARNINGS, write_files
from tests.support.kernel_cases import KERNEL_CASES, LAYERS, build
from tflm_gen.backends.tflm.engine import deploy
from tflm_gen.frontend.reader import parse_model
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.render.files import Role
from tflm_gen.project.render.tflm import component_files

SUPPORT = Path(__file__).parents[2] / "support"
CHIP = CHIPS["esp32c5"]

PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include "a_model.h"
#include "b_model.h"
#include "esp_heap_caps.h"

static int allocations;

void *heap_caps_aligned_alloc(size_t alignment, size_t size, uint32_t caps)
{
    printf("heap %zu in %s\\n", size, caps & MALLOC_CAP_SPIRAM ? "psram" : "internal");
    return allocations++ == 0 ? NULL : aligned_alloc(alignment, size);
}

void heap_caps_free(void *memory)
{
    free(memory);
}

int main(void)
{
    printf("early %d\\n", a_model_invoke() != 0 && !a_model_input() && !a_model_output());
    for (int round = 0; round < 3; round++) {
        printf("a %d\\n", a_model_init() || a_model_invoke() || a_model_invoke());
        printf("b %d\\n", b_model_init() || b_model_invoke());
    }
    return (const void *)a_model_input() == (const void *)b_model_input();
}
"""


def stateful(net, x):
    return LAYERS["UNIDIRECTIONAL_SEQUENCE_LSTM"](net, LAYERS["READ_VARIABLE"](net, x))


def run(command, **more):
    done = subprocess.run(command, capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(("placement", "memory"), [("heap", "internal"), ("psram", "psram")])
def test_two_models_link_and_start_again(tmp_path, placement, memory):
    a, b = deploy(build(stateful, "float32"), CHIP.target), deploy(gesture_cnn("int8"), CHIP.target)
    write_files(component_files("a_model", a, "static", CHIP), tmp_path / "a")
    write_files(component_files("b_model", b, placement, CHIP), tmp_path / "b")
    (tmp_path / "main.c").write_text(PROGRAM, encoding="utf-8")
    folders = ("a/include", "b/include", SUPPORT / "tflm")
    sources = ["main.c", *(f"{m}/{file}" for m in "ab" for file in ("model.cc", "model_data.c"))]
    flags = [*WARNINGS, *SANITIZERS, *(f"-I{folder}" for folder in folders)]
    run(["cc", *flags, *sources, "-lstdc++", "-o", "program"], cwd=tmp_path)

    window = ["reset 1 of 0", "invoke"]
    runs_a = ["variables 1", f"allocate {a.arena_bytes}", *window, *window, "a 0"]
    runs_b = [f"allocate {b.arena_bytes}", "invoke", "b 0"]
    heap = f"heap {b.arena_bytes} in {memory}"
    lines = run([tmp_path / "program"])
    failure = lines.pop(len(runs_a) + 2)
    assert failure.startswith(f"b_model: no free block of {b.arena_bytes} bytes")
    assert lines == ["early 1", *runs_a, heap, "b 1", *runs_a, heap, *runs_b, *runs_a, *runs_b]


def softmax(shape, chip):
    net = Net(shape, "int8")
    return deploy(net.finish(net.softmax(net.input)), CHIPS[chip].target)


def test_softmax_over_unaligned_rows_avoids_esp_nn_on_the_s3(tmp_path):
    deployment = softmax((1, 3, 33), "esp32s3")
    write_files(component_files("a_model", deployment, "static", CHIPS["esp32s3"]), tmp_path)
    main = '#include "a_model.h"\nint main(void) { return a_model_init(); }\n'
    (tmp_path / "main.c").write_text(main, encoding="utf-8")
    flags = [*WARNINGS, "-Iinclude", f"-I{SUPPORT / 'tflm'}"]
    run(["cc", *flags, "main.c", "model.cc", "model_data.c", "-lstdc++"], cwd=tmp_path)
    assert run([tmp_path / "a.out"])[:2] == ["plain softmax", "stock softmax"]


@pytest.mark.parametrize(
    ("shape", "chip"),
    [((1, 33), "esp32s3"), ((3, 31), "esp32s3"), ((3, 48), "esp32s3"), ((3, 33), "esp32p4")],
)
def test_any_other_softmax_stays_on_esp_nn(shape, chip):
    assert not softmax(shape, chip).has_plain_softmax


@pytest.mark.parametrize(("kind", "dtype"), dict(KERNEL_CASES).items())
def test_the_resolver_has_exactly_the_operators_of_the_embedded_model(kind, dtype):
    deployment = deploy(build(LAYERS[kind], dtype), CHIP.target)
    files = component_files("a_model", deployment, "static", CHIP)
    content = bytes.fromhex("".join(re.findall(r"0x(\w\w)", files["model_data.c"].text)))
    assert content == deployment.content
    kinds = {op.kind for op in parse_model(content, Path("model")).graph.all_operators()}
    methods = re.findall(r"resolver->Add(\w+)\(\);", files["model.cc"].text)
    assert sorted(map(str.upper, methods)) == sorted(kind.replace("_", "") for kind in kinds)
    assert f"MicroMutableOpResolver<{len(kinds)}>" in files["model.cc"].text
    known = (SUPPORT / "tflm/tensorflow/lite/micro/micro_mutable_op_resolver.h").read_text("utf-8")
    assert all(f"ADD({method})" in known for method in methods)


def test_both_libraries_are_pinned():
    manifest = component_files("a_model", deploy(mlp(), CHIP.target), "static", CHIP)[
        "idf_component.yml"
    ]
    assert yaml.safe_load(manifest.text)["dependencies"] == {
        "espressif/esp-tflite-micro": "==1.3.8",
        "espressif/esp-nn": "==1.2.3",
    }


def test_retraining_changes_no_logic():
    old, new = (
        component_files(
            "a_model", deploy(gesture_cnn("int8", seed=seed), CHIP.target), "static", CHIP
        )
        for seed in (1, 2)
    )
    changed = {path: old[path].role for path in old if old[path] != new[path]}
    assert changed.pop("model_data.c") is Role.DATA
    assert Role.LOGIC not in changed.values()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["-DIDF_TARGET=esp32c5"], ""),
        (["-DIDF_TARGET=esp32s3"], "idf.py set-target esp32c5"),
        (["-DIDF_TARGET=esp32c5", "-DCONFIG_NN_SKIP_NUDGE=y"], "turn it off"),
    ],
)
def test_settings_that_would_break_the_model_stop_the_build(tmp_path, settings, words):
    text = component_files("a_model", deploy(mlp(), CHIP.target), "static", CHIP)[
        "CMakeLists.txt"
    ].text
    script = tmp_path / "script.cmake"
    script.write_text(f"macro(idf_component_register)\nendmacro()\n{text}", encoding="utf-8")
    done = subprocess.run(["cmake", *settings, "-P", script], capture_output=True, text=True)
    assert bool(done.returncode) == bool(words)
    assert words in " ".join(done.stderr.split())
