import numpy as np
import pytest
import unicorn

from tflm_gen.errors import InputError
from tflm_gen.verify.emulator.compiler import build_image
from tflm_gen.verify.emulator.machine import Machine

SOURCE = """
#include <math.h>
#include <string.h>
const int table[1000] = {1, 2, 3};
float totals[250];
__attribute__((noipa)) int leaf(int n) { return table[n] - 5; }
__attribute__((noipa)) int jumps(int n) { return leaf(n + 1); }
int twice(int n) { return jumps(n) + leaf(n); }
int deep(void) { volatile char room[1000]; room[0] = 1; return room[0]; }
void exponentials(const float *x, int n) { while (n--) totals[n] = expf(x[n]) / powf(2, x[n]); }
"""


@pytest.fixture(scope="module", params=["rv32imac", "rv32imafc"])
def image(request, tmp_path_factory):
    source = tmp_path_factory.mktemp("emulator") / "sample.c"
    source.write_text(SOURCE)
    return build_image([source], isa=request.param)


def test_counts_equal_single_stepping_through_the_c_library(image):
    machine = Machine(image)
    steps = []
    machine._cpu.hook_add(unicorn.UC_HOOK_CODE, lambda *_: steps.append(1))
    x = np.array([-1.5, 0.0, 3.25, -200.0], np.float32)
    call = machine.call("exponentials", machine.place(x), 3)
    assert call.instructions == call.by_function["exponentials"] == len(steps)
    totals = machine.read(machine.address("totals"), np.float32, 3)
    np.testing.assert_allclose(totals, np.exp(x[:3]) / 2 ** x[:3], rtol=1e-6)


def test_a_function_includes_its_callees_even_those_it_jumps_to(image):
    machine = Machine(image)
    leaf = machine.call("leaf", 0).instructions
    call = machine.call("twice", 0)
    assert call.result == -7
    assert call.by_function["leaf"] == 2 * leaf
    assert call.by_function["jumps"] == leaf + 2


def test_an_uncounted_run_leaves_later_counts_exact(image):
    machine = Machine(image)
    before = machine.call("twice", 0)
    assert machine.run("twice", 0) == -7
    assert machine.call("twice", 0) == before


def test_stack_flash_and_ram(image):
    assert 1000 <= Machine(image).call("deep").stack_bytes <= 1040
    assert 1000 <= image.ram_bytes <= 1040
    assert 4000 < image.flash_bytes < 20000


def test_a_missing_compiler_is_named_with_its_cure(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"RISC-V GCC.*gcc-riscv64-unknown-elf"):
        build_image([])
