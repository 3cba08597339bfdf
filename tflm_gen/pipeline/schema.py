"""Finds every sensor, stage and sink, and composes the whole spec from their keys."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field, create_model, model_validator

from tflm_gen.frontend.section import Section
from tflm_gen.pipeline.boards import BOARDS
from tflm_gen.pipeline.calibration import CalibrationKeys
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.pipeline.collection import CollectionKeys
from tflm_gen.pipeline.device import Sink
from tflm_gen.pipeline.part import parts_in
from tflm_gen.pipeline.power import PowerKeys
from tflm_gen.pipeline.sensors.motion import MotionSensor
from tflm_gen.pipeline.sensors.source import Sensor, Source
from tflm_gen.pipeline.spec import Spec, ToolKeys
from tflm_gen.pipeline.stage import Stage
from tflm_gen.pipeline.stages.decision_keys import DecisionKeys
from tflm_gen.pipeline.stages.window_keys import WindowKeys

SOURCES = {each.name: each for each in parts_in("tflm_gen.pipeline.sensors", Source)}
MOTION_SENSORS = {name: each for name, each in SOURCES.items() if issubclass(each, MotionSensor)}
STAGES = sorted(parts_in("tflm_gen.pipeline.stages", Stage), key=lambda stage: stage.order)
SINKS = parts_in("tflm_gen.pipeline.sinks", Sink)
SCHEMA_FILE = "tflm-gen.schema.json"


def _joined(name: str, sections: Iterable[type[Section]], **fields: Any) -> Any:
    """A section with the keys of all of these, in this order."""
    first, *others = dict.fromkeys(each for each in sections if each is not Section)
    bases = (*others[::-1], first)
    return create_model(
        name,
        __base__=bases,
        __module__=__name__,
        __doc__=first.__doc__,
        __cls_kwargs__={"title": name.removeprefix("Full")},
        **fields,
    )


def _fit_gyro(sensor: Sensor) -> Sensor:
    if sensor.gyro:
        sensor.gyro.fit_to(SOURCES[sensor.type])
    return sensor


_TYPE = "`serial` reads rows of numbers from the console; with `custom` your code pushes them."
FullSensor = _joined(
    "FullSensor",
    [Sensor, *(source.section() for source in SOURCES.values())],
    type=(Literal[tuple(SOURCES)], Field(description=_TYPE)),
    __validators__={"_fit_gyro": model_validator(mode="after")(_fit_gyro)},
)
Sinks = _joined("Sinks", [sink.section() for sink in SINKS])


class _SensorKeys(Section):
    sensor: FullSensor | None = None  # type: ignore[valid-type]
    """Where samples come from. Without it, the project is the model and its tests alone."""


class _SinkKeys(Section):
    sinks: Sinks = Field(default_factory=Sinks)  # type: ignore[valid-type]
    """Where events go, besides the callback and the console."""


_SIGNAL_SECTIONS: list[type[Section]] = [
    CalibrationKeys,
    *(stage.section() for stage in STAGES if not stage.runs_per_window()),
    WindowKeys,
    *(stage.section() for stage in STAGES if stage.runs_per_window()),
    DecisionKeys,
]
SIGNAL_KEYS = [key for section in _SIGNAL_SECTIONS for key in section.model_fields]
FullSpec: type[Spec] = _joined(
    "FullSpec",
    [Spec, _SensorKeys, *_SIGNAL_SECTIONS, _SinkKeys, CollectionKeys, PowerKeys, ToolKeys],
)


def json_schema() -> str:
    schema = FullSpec.model_json_schema()
    for key, choices in (("board", BOARDS), ("target", CHIPS)):
        schema["properties"][key]["enum"] = list(choices)
    return json.dumps(schema, indent=2) + "\n"
