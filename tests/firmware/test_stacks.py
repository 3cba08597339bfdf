"""Each task's stack against the deepest chain of calls, as the RISC-V compiler reports it."""

import re
import shutil
import subprocess

import pytest

from tests.firmware.boards import board
from tests.support.firmware import include_flags, sources

COMPILER = "riscv64-unknown-elf-gcc"
TASKS = {"RECOGNITION": "recognize", "SAMPLING": "sample", "PUBLISHING": "publish"}
OUTSIDE_BYTES = 2560
"""For what lies below generated code: the C library's printf, drivers and a saved context."""

pytestmark = pytest.mark.skipif(not shutil.which(COMPILER), reason=f"{COMPILER} is not installed")


def call_graph(folder):
    """Each function's own bytes of stack, and what it calls."""
    frames, calls = {}, {}
    for path in folder.glob("*.ci"):
        text = path.read_text()
        assert "(dynamic" not in text, f"{path.stem} has a frame of unbounded size"
        for name, size in re.findall(r'title: "([^"]+)" label: "[^"]*\\n(\d+) bytes', text):
            frames[name] = int(size)
        for caller, callee in re.findall(r'sourcename: "([^"]+)" targetname: "([^"]+)"', text):
            calls.setdefault(caller, set()).add(callee)
    return frames, calls


def deepest(name, frames, calls, above=()):
    below = calls.get(name, set()) - set(above)
    return frames.get(name, 0) + max(
        (deepest(f, frames, calls, (*above, name)) for f in below), default=0
    )


def measure(project, folder):
    """Bytes for each task. A call through a pointer may reach whatever nothing calls by name."""
    flags = ["--specs=picolibc.specs", "-march=rv32imac", "-mabi=ilp32", "-O2", "-Wall", "-Werror"]
    code = [path for path in sources(project) if not path.stem.endswith(("_weights", "_vectors"))]
    command = [COMPILER, *flags, "-fcallgraph-info=su", "-S", *include_flags(project), *code]
    subprocess.run(command, cwd=folder, check=True)
    frames, calls = call_graph(folder)
    entries = {
        task: f
        for task, name in TASKS.items()
        for f in frames
        if f.endswith(f"_tasks.c:{name}") or f.endswith(f"_mqtt.c:{name}")
    }
    called = {callee for callees in calls.values() for callee in callees}
    pointed = set(frames) - called - {*entries.values(), "app_main"}
    calls["__indirect_call"] = pointed | {f for f in frames if f.endswith("_port_print")}
    return {task: deepest(entry, frames, calls) for task, entry in entries.items()}


@pytest.mark.parametrize("name", ["wand", "motion", "relay", "st3_accel"])
def test_each_stack_holds_its_deepest_chain_of_calls(name, tmp_path):
    project = board(name).folder
    sizes = (project / f"components/{name}_firmware/idf/{name}_idf.h").read_text()
    given = dict(re.findall(r"_([A-Z]+)_STACK_BYTES (\d+)", sizes))
    needed = measure(project, tmp_path)
    assert set(needed) == set(given)
    for task, size in needed.items():
        assert 0 < size + OUTSIDE_BYTES <= int(given[task]), needed
