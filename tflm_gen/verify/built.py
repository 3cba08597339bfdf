"""The recognizer of a project on the disk, whose spec and model files may be long gone."""

import shutil
import subprocess
from functools import partial
from hashlib import sha256
from pathlib import Path, PurePosixPath

import numpy as np
from pydantic import ValidationError

from tflm_gen.errors import CheckFailed, InputError, Problem
from tflm_gen.frontend.reader import read_model
from tflm_gen.ir.graph import Array, Graph, Quantization, Tensor
from tflm_gen.pipeline.schema import FullSpec
from tflm_gen.pipeline.spec import Spec
from tflm_gen.project.output.manifest import MANIFEST, Manifest, TensorRecord
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.printer import Printer
from tflm_gen.verify.host import build_on_host
from tflm_gen.verify.recognizer import Recognizer, Runnable


def built_recognizer(folder: Path, manifest: Manifest, plan: Plan, scratch: Path) -> Recognizer:
    """Loads the recognizer of the project in `folder`. It works while `scratch` exists.

    `plan` is from the current spec. Its models are used where the project has the same files.
    """
    known = {sha256(one.source.content).hexdigest(): one.graph for one in plan.models}
    spec = _spec(folder, manifest, plan.spec)
    models = {
        name.removeprefix(f"{manifest.name}_"): Runnable.of(known[record.sha256])
        if record.sha256 in known
        else _runnable(folder, manifest, name, scratch / name)
        for name, record in manifest.models.items()
    }
    return Recognizer(spec, models["model"], models.get("encoder"))


def _spec(folder: Path, manifest: Manifest, now: Spec) -> Spec:
    place = str(folder / MANIFEST)
    if manifest.recognizer is None:
        cause = "it is from tflm-gen 0.1, which did not record how the project decides"
        cure = "run `tflm-gen build` once with the old spec and model, and then compare"
        raise InputError(Problem(cause, cure, file=place))
    keys = {"name": manifest.name, "model": now.model, "target": manifest.target}
    try:
        return FullSpec.model_validate(manifest.recognizer | keys | {"labels": manifest.labels})
    except ValidationError:
        cure = "restore it from version control, or upgrade tflm-gen"
        raise InputError(Problem("its `recognizer` cannot be read", cure, file=place)) from None


def _runnable(folder: Path, manifest: Manifest, name: str, scratch: Path) -> Runnable:
    """Loads a built model: the embedded .tflite under `tflm`, or else its C, compiled here."""
    if manifest.engine == "tflm":
        return Runnable.of(read_model(folder / "components" / name / "model_data.c").graph)
    scratch.mkdir()
    for path in map(PurePosixPath, manifest.files):
        if path.suffix == ".h" or (path.suffix == ".c" and path.name.startswith(f"{name}_")):
            shutil.copyfile(folder / path, scratch / path.name)
    printer = Printer(name)
    files = printer.file("runner/run.c.j2", header=f"{name}.h")
    files |= printer.file("runner/CMakeLists.txt")
    for file_name, file in files.items():
        (scratch / file_name).write_text(file.text, encoding="utf-8")
    build_on_host(scratch, scratch / "build", "the old model's layers", "Release")
    record = manifest.models[name]
    graph = Graph([_tensor(record.input)], [_tensor(record.output)], [])
    return Runnable(graph, partial(_run, scratch, graph), bool(record.has_state))


def _tensor(record: TensorRecord) -> Tensor:
    pair = Quantization((record.scale,), (record.zero_point or 0,)) if record.scale else None
    return Tensor("", record.type, tuple(record.shape), pair)


def _run(scratch: Path, graph: Graph, inputs: Array) -> Array:
    paths = scratch / "inputs", scratch / "outputs"
    np.asarray(inputs, graph.input.dtype).tofile(paths[0])
    if subprocess.run([scratch / "build" / "run", *paths]).returncode:
        raise CheckFailed("The project's model failed on this computer; see `tflm-gen test`.")
    return np.fromfile(paths[1], graph.output.dtype).reshape(len(inputs), graph.output.size)
