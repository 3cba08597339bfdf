"""Builds a generated project, main and ESP-IDF layer included, to run on a simulated board.

    board = build_firmware(Path("specs/wand.yaml"), tmp_path)
    run = board.run(10, (2, "type stats"), motion=values)     # seconds of simulated time
    subprocess.Popen(board.live(motion=values), stdin=terminal, stdout=terminal)

The steps that a script may take are in the `*_step` functions of simulator/. The spec needs
`engine: compiled`, since a host has no TFLite Micro.
"""

import json
import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from tests.support.host import SANITIZERS, WARNINGS, write_files
from tflm_gen.generate import generate
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.schema import SOURCES
from tflm_gen.pipeline.sensors.motion import MotionSensor
from tflm_gen.pipeline.sensors.source import AXES, unit_size
from tflm_gen.pipeline.spec import Spec

STAND_INS = Path(__file__).with_name("idf")
SIMULATOR = Path(__file__).with_name("simulator")
WRAPPED = (
    *("model_invoke", "golden_run", "golden_run_quickly"),
    *("pipeline_push", "pipeline_restart", "pipeline_classify"),
)


@dataclass(frozen=True)
class Run:
    lines: list[str]
    pieces: list[np.ndarray]
    """The samples that the pipeline was fed, cut at each restart."""

    def _objects(self, first_key):
        return [json.loads(line) for line in self.lines if line.startswith(f'{{"{first_key}"')]

    @property
    def events(self):
        return self._objects("gesture")

    @property
    def gestures(self):
        return [event["gesture"] for event in self.events]

    @property
    def stats(self):
        """From the last `stats` command."""
        return self._objects("self_test")[-1]

    @property
    def warnings(self):
        return [line.partition(": ")[2] for line in self.lines if re.match(r"[WE] \(", line)]

    def meter(self, first=0, last=-1):
        """Wake-ups a second, and the share of the time awake, between two `meter` steps."""
        rows = np.array([(time, *map(int, text.split())) for time, text in self.notes("meter")])
        milliseconds, wakes, awake_us = rows[last] - rows[first]
        return 1000 * wakes / milliseconds, awake_us / 1000 / milliseconds

    def notes(self, subject):
        """What the board saw of a subject, each with its time in milliseconds."""
        found = (re.fullmatch(rf"sim (\d+) {subject} (.*)", line) for line in self.lines)
        return [(int(match[1]), match[2]) for match in found if match]


@dataclass(frozen=True)
class Board:
    spec: Spec
    folder: Path
    program: Path

    def run(self, seconds, *steps, motion=None, sensor=None):
        """`steps` are (second, text). `motion` is samples in the spec's channels and units."""
        trace = self.folder / "trace.bin"
        steps = [(0, f"trace {trace}"), *steps, (seconds, "end")]
        command = self._command(steps, motion, sensor)
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr + done.stdout[-2000:]
        return Run(done.stdout.splitlines(), self._pieces(trace))

    def live(self, *steps, motion=None):
        """The command for a board whose console is stdin and stdout. The motion repeats, time runs
        at up to ten times the real pace, and the program ends when its input closes."""
        return self._command([(0, "live"), *steps], motion, None)

    def file(self, content):
        """The path of a new file, for a step such as `send`."""
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
            file.write(content)
        return file.name

    def motion_step(self, axes, rate_hz):
        """`axes` has the sensor's own six, in g and degrees a second."""
        return (0, f"motion {rate_hz} {self.file(np.asarray(axes, np.float32).tobytes())}")

    def _command(self, steps, motion, sensor):
        kind = SOURCES[self.spec.sensor.type]
        if issubclass(kind, MotionSensor):
            twin = kind.driver[-1][3:-2] if kind.driver else kind.name
            variant = {"bmi270": 0, "qmi8658": 200}.get(twin, kind.id_value)
            steps = [(0, sensor or f"{twin} {kind.addresses[0]} {variant}"), *steps]
        if (power := Pipeline(self.spec).power).is_used and power.interrupt is not None:
            steps = [(0, f"int1 {power.interrupt}"), *steps]
        if motion is not None:
            steps = [self.motion_step(self._six_axes(motion), self.spec.sensor.rate_hz), *steps]
        lines = (f"{1000 * time} {text}\n" for time, text in sorted(steps, key=lambda s: s[0]))
        return [self.program, self.file("".join(lines).encode())]

    def _six_axes(self, values):
        sensor, axes = self.spec.sensor, np.zeros((len(values), 6))
        for column, channel in enumerate(sensor.channels):
            unit = getattr(sensor, channel.partition("_")[0]).unit
            axes[:, AXES.index(channel)] = values[:, column] / unit_size(
                unit, sensor.section_of(channel).full_scale
            )
        return axes

    def _pieces(self, trace):
        spec = self.spec
        if spec.sensor.type == "camera":
            sample = ("u1", 96 * 96 * 2)
        else:
            sample = (
                "i2" if Pipeline(spec).sample.is_counts else "f4",
                (len(spec.sensor.channels) or 42,),
            )
        records = np.fromfile(trace, [("is_restarted", "u4"), ("sample", *sample)])
        pieces = np.split(records["sample"], np.flatnonzero(records["is_restarted"]))
        return [piece for piece in pieces if len(piece)]


def build_firmware(spec_path, folder, user_code=None, **settings):
    """`settings` override sdkconfig, as in FREERTOS_HZ=100. `user_code` is the user's file."""
    project = generate(spec_path, folder)
    name = project.plan.spec.name
    write_files(project.files, folder)
    write_sdkconfig(folder, **settings)
    if user_code:
        (folder / f"components/{name}_user/{name}_user.c").write_text(user_code)
    objects = compile_project(folder)
    return Board(project.plan.spec, folder, link(name, folder, objects, folder / "board"))


def with_source(board, source, folder):
    """The board with one of its C files replaced, compiled against the project in `folder`."""
    headers = [f"-I{path}" for path in (SIMULATOR, *folder.glob("components/*/idf"))]
    (changed,) = compile_files(
        [source], source.parent / "changed", *include_flags(folder), *headers
    )
    objects = [path for path in board.folder.glob("*/*.o") if path.name != changed.name]
    program = link(board.spec.name, folder, [*objects, changed], changed.with_name("board"))
    return replace(board, program=program)


def rebuilt(board, folder, without=(), **settings):
    """The board's copy in `folder`, with its firmware compiled under other settings. `without`
    names files whose objects are deleted. Nothing is linked yet."""
    write_sdkconfig(folder, **settings)
    _compile_firmware(folder)
    for stem in without:
        (path,) = folder.glob(f"*/{board.spec.name}_{stem}.o")
        path.unlink()
    return replace(board, folder=folder)


def write_sdkconfig(folder, **settings):
    """Writes sdkconfig.h as ESP-IDF would, from the project's Kconfig and its defaults."""
    values = {"ESP_CONSOLE_UART": "y", "ESP_CONSOLE_UART_NUM": 0}
    values["ESP_CONSOLE_USB_SERIAL_JTAG_ENABLED"] = "y"
    for kconfig in folder.glob("components/*/Kconfig"):
        values |= re.findall(r"config (\w+)\n(?:.+\n)*? +default (.*)", kconfig.read_text())
    values |= re.findall(r"CONFIG_(\w+)=(.*)", (folder / "sdkconfig.defaults").read_text())
    values["IDF_TARGET_" + values["IDF_TARGET"].strip('"').upper()] = "y"
    values["SPIRAM_USE_MALLOC"] = values.get("SPIRAM", "n")
    values |= settings
    for kconfig in folder.glob("components/*/Kconfig"):
        for name, needed in re.findall(r"config (\w+)\n.+\n +depends on (.*)", kconfig.read_text()):
            values[name] = values[name] if values[needed] == "y" else "n"
    lines = (
        f"#define CONFIG_{key} {1 if value == 'y' else value}\n"
        for key, value in values.items()
        if value != "n"
    )
    (folder / "sdkconfig.h").write_text("".join(lines))


def include_flags(folder):
    folders = [*folder.glob("components/*/include"), *folder.glob("components/*_firmware")]
    return [f"-I{path}" for path in (folder, STAND_INS, *folders, *folder.glob("src"))]


def sources(folder):
    return sorted([*folder.glob("components/**/*.c"), *folder.glob("main/*.c")])


def compile_project(folder):
    """Only the firmware gets sanitizers: they are slow to build, and the rest has its own tests."""
    others = [path for path in sources(folder) if not _is_firmware(path, folder)]
    return [*_compile_firmware(folder), *compile_files(others, folder / "others", *_strict(folder))]


def _compile_firmware(folder):
    own = [path for path in sources(folder) if _is_firmware(path, folder)]
    return compile_files(own, folder / "firmware", *_strict(folder), *SANITIZERS)


def _is_firmware(path, folder):
    return "_firmware" in str(path.relative_to(folder))


def _strict(folder):
    return ["-std=c99", "-pedantic", *WARNINGS, *include_flags(folder)]


def link(name, folder, objects, program):
    """`name` is the project whose pipeline is watched, if any."""
    flags = [*SANITIZERS, *include_flags(folder), f"-I{SIMULATOR}", "-Wl,--wrap=puts"]
    if re.search(r"_CONSOLE 1\n", (folder / "sdkconfig.h").read_text()):
        for listing in folder.glob("components/*/CMakeLists.txt"):
            flags += re.findall(r"-Wl,--wrap=\w+", listing.read_text())
    probe = program.with_suffix(".c")
    text = (SIMULATOR / "tg_probe.c").read_text()
    if name:
        flags += ["-DHAS_PIPELINE", *(f"-Wl,--wrap={name}_{function}" for function in WRAPPED)]
        flags += ["-DHAS_GOLDEN"] * any(Path(path).stem == f"{name}_golden" for path in objects)
        text = text.replace("tg_", f"{name}_").replace("TG_", f"{name.upper()}_")
    probe.write_text(text)
    _cc(probe, *objects, *_simulator()[1], *flags, "-lm", "-o", program)
    return program


@cache
def _simulator():
    folder = tempfile.TemporaryDirectory()
    parts = [path for path in SIMULATOR.glob("*.c") if path.name != "tg_probe.c"]
    flags = ("-O1", "-Wall", "-Werror", f"-I{STAND_INS}")
    return folder, compile_files(parts, Path(folder.name), *flags)


def compile_files(paths, folder, *flags):
    folder.mkdir(exist_ok=True)
    if paths:
        _cc("-c", *flags, *paths, cwd=folder)
    return sorted(folder.glob("*.o"))


def _cc(*arguments, cwd=None):
    done = subprocess.run(["cc", *arguments], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
