"""Builds the portable part of a project from a graph and a few spec keys, and runs it."""

import ctypes
import json
import subprocess

import numpy as np

from tests.support.graphs import Net
from tests.support.host import SANITIZERS, compile_c, write_files
from tflm_gen.frontend.writer import write_model
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.schema import FullSpec
from tflm_gen.pipeline.stage import Models
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.program import program_files
from tflm_gen.project.render.project import model_files
from tflm_gen.verify.golden.render import golden_files
from tflm_gen.verify.golden.vectors import make_golden

ACCEL = {
    "type": "custom",
    "rate_hz": 100,
    "channels": ["accel_x", "accel_y", "accel_z"],
    "accel": {"range_g": 4, "unit": "g"},
}
HAND = {"type": "custom", "rate_hz": 15}
NO_FPU = "esp-sensairshuttle"
CAMERA = {"type": "camera", "rate_hz": 5, "camera": {"pixel_range": [-1, 1]}}


def spec_keys(**keys):
    """A key that is None is left out."""
    usual = {"name": "demo", "model": "model.tflite", "board": "esp32-s3-eye", "engine": "compiled"}
    usual |= {"labels": ["a", "b", "c"], "sensor": ACCEL}
    return {key: value for key, value in (usual | keys).items() if value is not None}


def make_spec(**keys):
    return FullSpec.model_validate(spec_keys(**keys))


def input_columns(spec):
    return Pipeline(spec).scaling.source.columns


def window_inputs(spec, windows, encode=None):
    return Pipeline(spec, Models(encode=encode)).cut_windows(windows).inputs


def to_counts(spec, values):
    return Pipeline(spec).sample.stored(values)


def write_spec(folder, graph, encoder=None, **keys):
    (folder / "model.tflite").write_bytes(write_model(graph))
    if encoder:
        (folder / "encoder.tflite").write_bytes(write_model(encoder))
        keys["encoder"] = "encoder.tflite"
    path = folder / "spec.yaml"
    path.write_text(json.dumps(spec_keys(**keys), indent=1, ensure_ascii=False), encoding="utf-8")
    return path


def classifier(shape, dtype="float32", classes=3, end="SOFTMAX", seed=0):
    """One dense layer over an input of any shape. `end` may be LOGISTIC or None too."""
    net = Net((1, *shape), dtype, seed)
    x = net.dense(net.reshape(net.input, (1, net.input.size)), classes)
    return net.finish(net.softmax(x) if end == "SOFTMAX" else net.op(end, x) if end else x)


def frame_encoder(dtype="int8", size=8):
    net = Net((1, 96, 96, 3), dtype)
    x = net.conv(net.input, 2, (3, 3), stride=(16, 16))
    return net.finish(net.dense(net.reshape(x, (1, x.size)), size))


def portable_files(plan, stored=lambda path: None):
    golden = make_golden(plan, stored)
    files = program_files(plan, golden_files(plan, golden))
    return model_files(plan) | files


def run_golden(plan, files, folder, flags=("-O0", *SANITIZERS)):
    """The golden tests, under the strictest warnings. Gives the finished process."""
    write_files(files, folder)
    replays = plan.spec.engine == "tflm"
    skipped = [model.name for model in plan.models] * replays
    sources = [p for p in sorted(folder.glob("*/**/*.c")) if p.parent.name not in skipped]
    includes = [*folder.glob("components/*"), *folder.glob("components/*/include")]
    prefix = f"{plan.spec.name.upper()}_GOLDEN"
    flags = (*flags, f"-D{prefix}_MAIN", f"-D{prefix}_REPLAY={int(replays)}")
    program = compile_c(sources, includes, folder / "golden", flags)
    return subprocess.run([program], capture_output=True, encoding="utf-8", timeout=60)


class Result(ctypes.Structure):
    _fields_ = (("label", ctypes.c_int), ("confidence", ctypes.c_float), ("event", ctypes.c_bool))


class CPipeline:
    """The generated C of a spec named `demo`, with its compiled model, loaded into Python."""

    def __init__(self, spec_path):
        self.plan = make_plan(spec_path)
        self.spec, self.graph = self.plan.spec, self.plan.model.graph
        folder = write_files(
            model_files(self.plan) | program_files(self.plan, {}), spec_path.parent
        )
        sources, includes = folder.glob("components/*/*.c"), folder.glob("components/*/include")
        library = compile_c(sorted(sources), includes, folder / "demo.so", ("-shared", "-fPIC"))
        self.c = ctypes.CDLL(str(library))
        self.c.demo_pipeline_push.restype = ctypes.c_bool
        self.c.demo_model_input.restype = ctypes.c_void_p
        assert self.c.demo_pipeline_init() == 0

    def windows(self, samples):
        """Starts afresh, and yields the number of samples pushed whenever a window is complete."""
        assert self.c.demo_pipeline_init() == 0
        for count, sample in enumerate(np.ascontiguousarray(samples), 1):
            if self.c.demo_pipeline_push(sample.ctypes):
                yield count

    def model_input(self):
        self.c.demo_pipeline_fill_input()
        if exponents := self.plan.model.deployment.input_exponents:  # They share the floats' place.
            content = ctypes.string_at(self.c.demo_model_input(), self.graph.input.nbytes)
            mantissas = np.frombuffer(content, np.int32)
            return np.ldexp(mantissas, np.resize(exponents, mantissas.size)).astype(np.float32)
        content = ctypes.string_at(self.c.demo_model_input(), self.graph.input.nbytes)
        return np.frombuffer(content, self.graph.input.dtype)

    def status(self):
        return self.c.demo_pipeline_classify(ctypes.byref(Result()))

    def take(self, samples):
        """Marks one take, and gives the status of classifying it."""
        self.c.demo_pipeline_begin_take()
        statuses = [self.status() for x in samples if self.c.demo_pipeline_push(x.ctypes)]
        (status,) = statuses + [self.status() for _ in range(self.c.demo_pipeline_end_take() & 1)]
        return status

    def classify(self):
        result = Result()
        assert self.c.demo_pipeline_classify(ctypes.byref(result)) == 0
        return result

    def decide(self, output, elapsed=1):
        result = Result()
        stored = None if output is None else np.asarray(output, self.graph.output.dtype).ctypes
        self.c.demo_decision_update(stored, elapsed, ctypes.byref(result))
        return result
