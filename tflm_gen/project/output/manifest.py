"""manifest.json: what a project holds, and which of its files are ours to replace."""

import hashlib
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, JsonValue

from tflm_gen.backends.deployment import NumberFormats
from tflm_gen.ir.graph import Tensor
from tflm_gen.pipeline.schema import SIGNAL_KEYS
from tflm_gen.pipeline.stages.decision import output_kind
from tflm_gen.project.plan import Plan, PlannedModel
from tflm_gen.project.render.files import File, Files, Role

MANIFEST = "manifest.json"

_NEVER_OURS = ("sdkconfig", "build", "managed_components", ".git")


def _inside_project(path: str) -> str:
    parts = PurePosixPath(path).parts
    anchored = PureWindowsPath(path).anchor
    if not parts or anchored or ".." in parts or parts[0] in _NEVER_OURS or {"\\", "\0"} & {*path}:
        raise ValueError("not a file that tflm-gen writes")
    return path


ProjectPath = Annotated[str, AfterValidator(_inside_project)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class TensorRecord(_Record):
    type: str
    shape: list[int]
    scale: float | None = None
    zero_point: int | None = None


class ModelRecord(_Record):
    sha256: str
    """The hash of the user's .tflite file."""
    input: TensorRecord
    output: TensorRecord
    ops: list[str]
    arena_bytes: int
    number_formats: NumberFormats | None = None
    has_state: Literal[True] | None = None


class Manifest(_Record):
    generator: Literal["tflm-gen"]
    format: Literal[1]
    name: str
    target: str
    framework: str = "esp-idf"
    engine: str
    ops: list[str]
    """The operators of all the models, as they are deployed."""
    arena_bytes: int
    ram_bytes: int
    flash_bytes: int
    labels: list[str]
    models: dict[str, ModelRecord]
    predictions: dict[str, str]
    """The top label for each golden input."""
    recognizer: dict[str, JsonValue] | None = None
    """The keys of the spec that take a sample to an event, for `diff` to score the project by."""
    files: dict[ProjectPath, str]
    """The digest of each file that is ours."""

    def as_file(self) -> File:
        return File(self.model_dump_json(indent=2, exclude_none=True) + "\n", Role.SUMMARY)


def digest(content: bytes) -> str:
    """A file's hash, which is the same whichever line endings Git has given it."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:32]


def make_manifest(plan: Plan, predictions: dict[str, str], files: Files) -> Manifest:
    spec = plan.spec
    models = {model.name: _model_record(model) for model in plan.models}
    return Manifest(
        generator="tflm-gen",
        format=1,
        name=spec.name,
        target=spec.chip.name,
        framework=spec.framework,
        engine=spec.engine,
        ops=sorted({op for model in models.values() for op in model.ops}),
        arena_bytes=sum(model.arena_bytes for model in models.values()),
        ram_bytes=plan.budget.ram_bytes,
        flash_bytes=plan.budget.flash_bytes,
        labels=list(spec.labels),
        models=models,
        predictions=predictions,
        recognizer=_recognizer(plan),
        files={
            path: digest(file.text.encode())
            for path, file in sorted(files.items())
            if file.role is not Role.USER
        },
    )


def _recognizer(plan: Plan) -> dict[str, JsonValue]:
    """The spec's keys from sample to event, with the kind of scores that the model gives.

    That kind is stated because it cannot be read back from compiled code.
    """
    spec = plan.spec
    spec = spec.deciding(scores=output_kind(spec, plan.model.graph)) if spec.sensor else spec
    return spec.model_dump(
        mode="json", include={"board", "sensor", *SIGNAL_KEYS}, exclude_unset=True, by_alias=True
    )


def _model_record(model: PlannedModel) -> ModelRecord:
    return ModelRecord(
        sha256=hashlib.sha256(model.source.content).hexdigest(),
        input=_tensor_record(model.graph.input),
        output=_tensor_record(model.graph.output),
        ops=model.deployment.ops,
        arena_bytes=model.deployment.arena_bytes,
        number_formats=model.deployment.formats,
        has_state=model.graph.has_state or None,
    )


def _tensor_record(tensor: Tensor) -> TensorRecord:
    quantization = tensor.quantization
    return TensorRecord(
        type=tensor.dtype,
        shape=list(tensor.shape),
        scale=float(f"{quantization.scale:.9g}") if quantization else None,
        zero_point=quantization.zero_point if quantization else None,
    )
