"""Gathers every problem with a spec, and with its models, from the parts that it names."""

from collections.abc import Iterator

from tflm_gen.errors import Problem
from tflm_gen.ir.graph import Graph, Tensor
from tflm_gen.pipeline.chips import FLASH_SIZES_MB
from tflm_gen.pipeline.part import repeated
from tflm_gen.pipeline.pins import pin_problems
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.schema import SIGNAL_KEYS, SOURCES
from tflm_gen.pipeline.sensors.motion import MotionSensor
from tflm_gen.pipeline.sensors.source import Sensor
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stage import Models
from tflm_gen.pipeline.stages.scaling import normalize_problems

_EDGE_TYPES = ("float32", "int8", "uint8", "int16")


def spec_problems(spec: Spec) -> Iterator[Problem]:
    """Every problem with a spec that can be found without the model."""
    yield from repeated(spec.labels, ("labels",), "label")
    yield from _memory_problems(spec)
    if spec.input_range and spec.sensor:
        cure = "remove it; channels with names of your own take `sensor.range`"
        yield Problem("the range follows from the sensor", cure, ("input_range",))
    elif spec.input_range and spec.input_range[0] >= spec.input_range[1]:
        yield Problem("the range is empty", "write it as [lowest, highest]", ("input_range",))
    if not spec.sensor:
        yield from _needs_a_sensor(spec)
        return
    if not spec.labels:
        cure = "list the model's classes in the order of its output, such as [circle, v, unknown]"
        yield Problem("a spec with a sensor needs labels", cure, ("labels",))
    pipeline = Pipeline(spec)
    if _lacks_window(pipeline):
        cure = "add it as in training, such as `window: {size: 200, hop: 30}`"
        yield Problem("this key is missing", cure, ("window",))
    yield from pipeline.window.problems()
    if spec.window.channels_first and (pipeline.window.row.pixels or pipeline.is_reduced):
        cause = "the model takes no window of channels"
        yield Problem(cause, "remove `channels_first`", ("window", "channels_first"))
    yield from pipeline.window.takes.problems(pipeline.source, pipeline.scaling.source)
    yield from pipeline.calibration.problems() if pipeline.calibration else ()
    yield from pipeline.decision.problems()
    normalized = pipeline.sample if pipeline.sample.pixels else pipeline.scaling.source
    yield from pipeline.signal_problems or normalize_problems(spec, normalized)
    yield from _foreign_keys(spec.sensor)
    for device in pipeline.devices:
        yield from device.problems()
    yield from pin_problems(spec, pipeline.connections)


def model_problems(spec: Spec, model: Graph, encoder: Graph | None) -> Iterator[Problem]:
    batch, *scores = model.output.shape or (1,)
    if spec.sensor and model.input.shape[:1] == (batch,) != (1,) and scores == [len(spec.labels)]:
        cause = f"the model takes a batch of {batch} windows"
        yield Problem(cause, "export it again with a batch of 1", ("model",))
        return
    if spec.labels:
        yield from _output_problems(spec, model.output)
    if not spec.sensor:
        return
    pipeline = Pipeline(spec, Models(model, encoder))
    yield from list(_type_problems(model, "model")) or pipeline.decision.model_problems(model)
    yield from pipeline.window.state_problems(model)
    yield from _type_problems(encoder, "encoder") if encoder else ()
    if pipeline.signal_problems or _lacks_window(pipeline):
        return
    stages = (*pipeline.sample_stages, *pipeline.window_stages)
    for stage in stages:
        yield from stage.model_problems(model)
    if not (pipeline.is_reduced or pipeline.window.row.pixels):
        cures = filter(None, (stage.size_cure(model.input.size) for stage in stages))
        yield from pipeline.window.input_problems(model.input, next(cures, None))


def _lacks_window(pipeline: Pipeline) -> bool:
    spec, is_motion = pipeline.spec, isinstance(pipeline.source, MotionSensor)
    return bool(is_motion or pipeline.is_reduced or spec.encoder) and not spec.is_given("window")


def _needs_a_sensor(spec: Spec) -> Iterator[Problem]:
    for key in (*SIGNAL_KEYS, "golden"):
        if key in spec.model_fields_set:
            cause = f"`{key}` does nothing without a sensor"
            yield Problem(cause, f"add `sensor`, or remove `{key}`", (key,))
    for key in filter(spec.is_given, ("button", "sinks", "collection", "power", "safe_pins")):
        yield Problem("this has no effect without a sensor", "add `sensor:`", (key,))


def _foreign_keys(sensor: Sensor) -> Iterator[Problem]:
    """The keys under `sensor` that belong to another type."""
    for key in sorted(sensor.model_fields_set):
        sources = SOURCES.values()
        types = [s.name for s in sources if key in (*s.section().model_fields, *s.common_keys)]
        if types and sensor.type not in types:
            cause = f"this is for a sensor of type {' or '.join(types)}, not {sensor.type}"
            yield Problem(cause, "remove it", ("sensor", key))


def _memory_problems(spec: Spec) -> Iterator[Problem]:
    if spec.flash_mb not in (None, *FLASH_SIZES_MB):
        cure = f"use one of: {', '.join(map(str, FLASH_SIZES_MB))}"
        yield Problem(f"no flash has {spec.flash_mb} MB", cure, ("flash_mb",))
    if spec.psram_mb and not spec.chip.has_psram:
        yield Problem(f"the {spec.chip.name} cannot have PSRAM", "remove this key", ("psram_mb",))


def _output_problems(spec: Spec, output: Tensor) -> Iterator[Problem]:
    count = len(spec.labels)
    if output.size == 1 and count != 2 and spec.sensor:
        cause = f"the model has one output, which chooses between two labels, not {count}"
        yield Problem(cause, "list the label for 0, then the label for 1", ("labels",))
    elif count != output.size and (count, output.size) != (2, 1):
        found = "is 1 label" if count == 1 else f"are {count} labels"
        cause = f"there {found}, but the model has {output.size} outputs"
        yield Problem(cause, "list one label for each, in the order of training", ("labels",))


def _type_problems(graph: Graph, key: str) -> Iterator[Problem]:
    for side, tensor in (("input", graph.input), ("output", graph.output)):
        if tensor.dtype not in _EDGE_TYPES:
            cause = f"its {side} is {tensor.dtype}, but a sensor's model takes and gives scores"
            yield Problem(cause, f"export it with a float32 or int8 {side}, and no argmax", (key,))
