"""The Xtensa interpreter: its results, its counts, and the faults that the chip would hide."""

import numpy as np
import pytest

from tests.support.compiled import needs_xtensa
from tflm_gen.errors import CheckFailed
from tflm_gen.verify.emulator.loading import load_folder
from tflm_gen.verify.emulator.xtensa.assembler import NotEmulated, assemble
from tflm_gen.verify.emulator.xtensa.machine import XtensaMachine

PROGRAM = """
#include <stdint.h>
static const int16_t weights[4] = {3, -2, 700, 1};
int32_t total;
__attribute__((noinline)) static int32_t dot(const int16_t *values, int count)
{
    int32_t sum = 0;
    for (int i = 0; i < count; i++) sum += values[i] * weights[i % 4];
    return sum;
}
int accumulate(const int16_t *values, int count) { return total += dot(values, count) / 7; }
int root(int square) { return (int)(__builtin_sqrtf((float)square) * 1.5f); }
"""


@pytest.mark.parametrize("core", ["esp32", "esp32s2", "esp32s3"])
def test_c_gives_its_results_and_keeps_its_variables(core, tmp_path):
    needs_xtensa()
    (tmp_path / "program.c").write_text(PROGRAM)
    machine, values = load_folder(tmp_path, core), np.arange(-50, 10, dtype=np.int16)
    each = -(-int(values @ np.resize([3, -2, 700, 1], 60)) // 7)
    address = machine.place(values)
    first, second = (machine.call("accumulate", address, 60) for _ in range(2))
    assert (first.result, second.result, machine.run("root", 400)) == (each, 2 * each, 30)
    assert first.instructions == first.by_function["accumulate"] > first.by_function["dot"] > 240
    assert machine.ram_bytes == 4


def run(body, alignment=16):
    text = f".data\n.align {alignment}\nvalues: .word -1, -1, -1, 0x80808080\n.text\n"
    text += f"f: entry a1, 32\nmovi a2, values\n{body}\nretw"
    return XtensaMachine(assemble([text])).call("f")


def test_instructions_are_counted_through_a_loop():
    body = "ee.vld.128.ip q0, a2, 0; ee.zero.accx; movi a3, 5; loop a3, 1f\n"
    done = run(body + "ee.vmulas.s8.accx q0, q0\n1: rur.accx_0 a2")
    assert (done.result, done.instructions, done.stack_bytes) == (5 * (12 + 4 * 128**2), 13, 32)


@pytest.mark.parametrize(
    ("body", "alignment", "fault"),
    [
        ("ee.vld.128.ip q0, a2, 0", 8, "is not aligned"),
        ("ee.vld.128.ip q0, a2, 16; ee.vld.128.ip q0, a2, 0", 16, "no variable holds"),
        (
            "ee.vld.128.ip q0, a2, 0; ee.zero.qacc; movi a3, 32; loop a3, 1f\n"
            "ee.vmulas.s8.qacc q0, q0\n1:",
            16,
            "saturated",
        ),
    ],
)
def test_what_the_chip_would_hide_is_a_fault(body, alignment, fault):
    with pytest.raises(CheckFailed, match=f"in f, .*{fault}"):
        run(body, alignment)


def test_an_unknown_instruction_is_named():
    with pytest.raises(NotEmulated, match="bitrev"):
        run("ee.bitrev q0, a2")
