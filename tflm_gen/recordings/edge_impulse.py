"""Reads Edge Impulse's JSON samples, and the `info.labels` of its exports."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from tflm_gen.errors import bad_file
from tflm_gen.recordings.channels import channel_order
from tflm_gen.recordings.contents import Contents, Declared, Run
from tflm_gen.recordings.expected import Expected
from tflm_gen.recordings.spelling import parse_name, parse_split, parse_unit

INDEX_NAME = "info.labels"
MAX_BYTES = 256 << 20

_Form = TypeVar("_Form", bound=BaseModel)


class _Record(BaseModel, defer_build=True):
    pass


class _SensorEntry(_Record):
    name: str
    units: str = ""


class _Payload(_Record):
    interval_ms: float = Field(gt=0, allow_inf_nan=False)
    sensors: list[_SensorEntry]
    values: Annotated[list[list[float] | float], Field(min_length=1, fail_fast=True)]


class _Sample(_Record):
    payload: _Payload


class _Part(_Record):
    label: str
    start: int = Field(alias="startIndex", ge=0)
    last: int = Field(alias="endIndex", ge=0)


class _Label(_Record):
    label: str = ""
    labels: list[_Part] = []


class Entry(_Record):
    """What an export's index says about one file."""

    path: str
    category: str = ""
    label: _Label = Field(default_factory=_Label)

    def label_runs(self, runs: list[Run], length: int) -> list[Run]:
        """The runs of the file's `length` samples, divided wherever the label changes."""
        labels = {0: self.label.label}
        labels |= {part.last + 1: "" for part in self.label.labels}
        labels |= {part.start: part.label for part in self.label.labels}
        by_start = {run.start: run for run in runs}
        labelled = []
        run, label, split = runs[0], "", parse_split(self.category)
        for start in sorted(start for start in labels.keys() | by_start if start < length):
            run = by_start.get(start) or replace(run, start=start, continues=True)
            label = labels.get(start, label)
            labelled.append(replace(run, label=label, split=split))
        return labelled


class _Index(_Record):
    files: list[Entry]


def read_index(path: Path) -> dict[Path, Entry]:
    return {path.parent / entry.path: entry for entry in _parse(path, _Index).files}


def is_sample(path: Path) -> bool:
    """Tells a sample from some other JSON file in the same folder, such as a report."""
    with path.open("rb") as file:
        head = file.read(1 << 16)
    return b'"payload"' in head or b'"protected"' in head


def read_sample(path: Path, entry: Entry | None, expected: Expected) -> Contents:
    payload = _parse(path, _Sample).payload
    sensors = payload.sensors
    rows = [row if isinstance(row, list) else [row] for row in payload.values]
    if odd := [index for index, row in enumerate(rows) if len(row) != len(sensors)]:
        cause = f"sample {odd[0]} has {len(rows[odd[0]])} values for {len(sensors)} sensors"
        raise bad_file(path, cause, "export it again")
    names = [parse_name(sensor.name).measured_in(parse_unit(sensor.units)) for sensor in sensors]
    columns = channel_order(path, names, expected)
    with np.errstate(over="ignore"):
        values = np.array(rows, np.float32)[:, list(columns)]
    runs = [Run(0, "", rate_hz=1000 / payload.interval_ms)]
    runs = entry.label_runs(runs, len(values)) if entry else runs
    return Contents(values, runs, Declared(tuple(columns.values()), writer="Edge Impulse"))


def _parse(path: Path, form: type[_Form]) -> _Form:
    if path.stat().st_size > MAX_BYTES:
        raise bad_file(path, f"it is larger than {MAX_BYTES >> 20} MB", "save it as CSV or .npz")
    try:
        return form.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:4]))
        cause = f"it is not as Edge Impulse writes it ({place or 'text'}: {first['msg'].lower()})"
        raise bad_file(path, cause, "export it again as JSON, in UTF-8") from None
