"""What holds for every compiled component, whatever its kernels."""

import re
import subprocess

import pytest

from tests.support.compiled import files_of
from tests.support.graphs import Net, gesture_cnn, per_tensor
from tests.support.host import compile_c, write_files
from tflm_gen.backends.compiled.engine import deploy, refusals
from tflm_gen.backends.compiled.program import Switch
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.project.render.files import Role
from tflm_gen.project.render.printer import TEMPLATES, Printer


def mixed_graph(seed):
    """Every int8 kernel. Weights, scales and zero points all follow from the seed."""
    net = Net((1, 6, 20, 24), seed=seed)
    x = net.op("QUANTIZE", net.input, dtype="int8")
    x = net.pool(net.conv(x, 8, (3, 3)), (1, 2))
    if seed:
        net.operators[1].input(1).data[:] = 127
    x = net.binary("ADD", net.depthwise(x, (3, 3), activation="RELU6"), x)
    x = net.pool(net.binary("MUL", x, net.op("LOGISTIC", x)), (2, 2), kind="AVERAGE_POOL_2D")
    x = net.op("PAD", net.op("BATCH_MATMUL", x, x, adj_x=True), [[0, 0], [0, 0], [0, 0], [1, 1]])
    x = net.dense(net.reshape(net.reduce("MEAN", x, [1]), (1, 80)), 30)
    x.quantization = per_tensor(x.quantization.scale, -128 if seed else 3)
    x = net.softmax(net.dense(net.dense(x, 16, bias=False), 4))
    return net.finish(net.op("DEQUANTIZE", x, dtype="float32"))


def test_retraining_changes_no_logic():
    before, after = (files_of(mixed_graph(seed)) for seed in (0, 1))
    changed = {path: file.role for path, file in after.items() if file != before[path]}
    assert before.keys() == after.keys()
    assert changed == {"net_weights.c": Role.DATA, "net_parameters.h": Role.SUMMARY}


def test_only_the_kernels_used_are_emitted():
    net = Net((1, 8), "int8")
    files = files_of(net.finish(net.op("TANH", net.input)))
    kernels = [
        name for file in files.values() for name in re.findall(r"KERNEL void (\w+)", file.text)
    ]
    assert kernels == ["net_look_up"]


def test_all_kernels_can_meet_in_one_model(tmp_path):
    printer = Printer("net", dict.fromkeys(Switch, True))
    files = {}
    for path in (TEMPLATES / "compiled").glob("*/*.h"):
        files |= printer.file(path.relative_to(TEMPLATES).as_posix(), path.name)
    write_files(files, tmp_path)
    source = tmp_path / "all.c"
    source.write_text("".join(f'#include "{name}"\n' for name in sorted(files)), encoding="utf-8")
    assert compile_c(
        [source], [], tmp_path / "all.o", ["-c", "-Wno-unused-function", "-DNET_HAS_VECTORS=0"]
    ).exists()


@pytest.mark.parametrize("placement, heap", [("heap", "INTERNAL"), ("psram", "SPIRAM")])
def test_an_arena_off_the_static_ram_is_allocated_once_on_the_chip(placement, heap, tmp_path):
    write_files(files_of(gesture_cnn("int8"), placement=placement), tmp_path)
    (tmp_path / "esp_heap_caps.h").write_text(
        f"enum {{ MALLOC_CAP_8BIT = 1, MALLOC_CAP_{heap} = 2 }};\n"
        "void *heap_caps_malloc(size_t size, uint32_t caps);\n"
        "void heap_caps_free(void *memory);\n",
        encoding="utf-8",
    )
    (tmp_path / "main.c").write_text(
        """
        #include <stddef.h>
        #include "net.h"
        static int calls;
        static int32_t heap[1024];
        void *heap_caps_malloc(size_t size, uint32_t caps) {
            return calls++ && size <= sizeof heap && caps == 3 ? heap : NULL;
        }
        void heap_caps_free(void *memory) { (void)memory; }
        int main(void) {
            return !(net_init() != 0 && net_init() == 0 && net_init() == 0 && calls == 2 &&
                     net_invoke() == 0);
        }
        """,
        encoding="utf-8",
    )
    sources, includes = sorted(tmp_path.glob("*.c")), [tmp_path / "include"]
    program = compile_c(sources, includes, tmp_path / "net", ["-DESP_PLATFORM"])
    assert subprocess.run([program]).returncode == 0


def test_layers_work_in_place():
    net = Net((1, 40, 40, 8), "int8")
    x = net.depthwise(net.conv(net.input, 8, (1, 1)), (3, 3))
    x = net.binary("ADD", net.op("TANH", x), (8,))
    assert deploy(net.finish(x), CHIPS["esp32c5"].target).arena_bytes < 1.25 * x.size


def test_a_deep_and_narrow_model_is_unrolled_less():
    def code_a_layer(depth):
        net = Net((1, 1, 64, 8), "int8")
        x = net.input
        for _ in range(depth):
            x = net.conv(x, 8, (1, 7), activation="RELU")
        program = deploy(net.finish(x), CHIPS["esp32c5"].target).program
        return program.steps[0].calls[0].kernel.code_bytes

    assert code_a_layer(16) < 0.6 * code_a_layer(4)


def test_every_refused_layer_is_named_with_its_cure():
    net = Net((1, 4, 4, 2), "int8")
    x = net.op("L2_NORMALIZATION", net.op("TANH", net.op("CUMSUM", net.input, 1)))
    assert [str(problem) for problem in refusals(net.finish(x), CHIPS["esp32c5"].target)] == [
        f"model: layer {name!r} ({kind}): the compiled engine has no {what} for it; "
        "replace the layer, or do its work outside the model"
        for name, kind, what in (
            ("cumsum_0", "CUMSUM", "kernel"),
            ("l2_normalization_2", "L2_NORMALIZATION", "int8 kernel"),
        )
    ]
