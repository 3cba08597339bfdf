"""Writes the reference pages and the JSON Schema from the definitions in the code.

Run `python -m docs.generate` after changing a spec key, feature, sensor, board or operator.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, SupportsFloat, get_args, get_origin

from ai_edge_litert.schema_py_generated import BuiltinOperator

from tflm_gen.backends.compiled.engine import LOWERINGS
from tflm_gen.backends.tflm.kernels import KERNELS
from tflm_gen.frontend import document
from tflm_gen.frontend.keys import KeyInfo, spec_keys
from tflm_gen.ir.definition import DEFINITIONS
from tflm_gen.pipeline.boards import BOARDS
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.pipeline.schema import MOTION_SENSORS, SCHEMA_FILE, FullSpec, json_schema
from tflm_gen.pipeline.sensors.motion import LowPass, MotionSensor
from tflm_gen.pipeline.stages.feature_table import FEATURES

FOLDER = Path(__file__).parent
_MOST_LISTED_RATES = 10
NOTICE = "<!-- Written by `python -m docs.generate`: change the definitions, not this page. -->"

SPEC_INTRODUCTION = f"""\
A spec is one YAML file in UTF-8. `tflm-gen init MODEL` writes a first one, and puts a
[JSON Schema](../{SCHEMA_FILE}) for editors beside it; `tflm-gen schema` prints that too.

- `name`, `model` and either `target` or `board` are enough for any model with one input and one
  output. They give the model component, its golden tests and an application that runs them.
- For gesture events, add `labels`, `sensor` and `window`. A sensor's range and unit have no
  default, since a wrong guess gives wrong answers in silence.
- [Sensors, boards and chips](hardware.md) lists the values of `sensor.type`, `board` and `target`.
- Labels such as `on`, `no` and `1` need no quotes. A repeated or unknown key is an error.
- A spec may have {document.MAX_BYTES >> 20} MB, {document.MAX_DEPTH} levels and \
{document.MAX_VALUES:,} values."""


def pages() -> dict[str, str]:
    return {
        "reference/spec.md": _spec_page(),
        "reference/hardware.md": _renewed("reference/hardware.md", _hardware_tables()),
        "reference/models.md": _renewed("reference/models.md", _operator_tables()),
        SCHEMA_FILE: json_schema(),
    }


def _spec_page() -> str:
    keys = [
        (f"`{'.'.join(key.path)}`", _default(key), _meaning(key)) for key in spec_keys(FullSpec)
    ]
    return _page(
        "# Spec reference",
        SPEC_INTRODUCTION,
        "## Keys",
        "A key inside a section is required only when that section is present.",
        _table(("Key", "Default", "Meaning"), keys),
        "## Features",
        "[The pipeline](pipeline.md) gives their order in the model's input.",
        _table(("Name", "Value"), ((f"`{n}`", f.description) for n, f in FEATURES.items())),
    )


def _renewed(name: str, tables: Mapping[str, str]) -> str:
    """A page as it stands, with the table under each `<!-- generated: NAME -->` renewed."""
    page = (FOLDER / name).read_text(encoding="utf-8")
    pattern = r"(<!-- generated: (\w+) -->\n)(?:\|.*\n)*"
    return re.sub(pattern, lambda match: f"{match[1]}{tables[match[2]]}\n", page)


def _hardware_tables() -> dict[str, str]:
    sensors = [
        (
            f"`{name}`",
            each.description,
            _rates(each),
            _listed(each.accel_ranges_g),
            _listed(each.gyro_ranges_dps),
        )
        for name, each in MOTION_SENSORS.items()
    ]
    types: dict[str, list[str]] = {}
    for name, each in MOTION_SENSORS.items():
        types.setdefault(", ".join(map(_low_pass, each.low_passes)), []).append(f"`{name}`")
    boards = [
        (f"`{name}`", each.description, each.chip, each.sda, each.scl, each.interrupt, each.button)
        for name, each in BOARDS.items()
    ]
    chips = [
        (
            f"`{chip.name}`",
            chip.target.name,
            chip.mhz,
            "yes" if chip.target.has_fpu else "no",
            chip.ram_kb,
        )
        for chip in CHIPS.values()
    ]
    return {
        "chips": _table(("`target`", "Instruction set", "MHz", "FPU", "Data RAM, KB"), chips),
        "sensors": _table(("Type", "Sensor", "Its own rates, Hz", "g", "dps"), sensors),
        "filters": _table(("Type", "`low_pass_hz`"), ((", ".join(v), k) for k, v in types.items())),
        "boards": _table(
            ("`board`", "Board", "Chip", "SDA", "SCL", "INT1", "Button"),
            (["" if cell is None else cell for cell in row] for row in boards),
        ),
    }


def _rates(sensor: type[MotionSensor]) -> str:
    rates = sensor.rates_hz
    if len(rates) > _MOST_LISTED_RATES:
        return f"{max(rates)} divided by 1 to {len(rates)}"
    others = getattr(sensor, "rates_without_gyro_hz", None)
    return _listed(rates) + (f"; with no gyro channel {_listed(others)}" if others else "")


def _low_pass(low_pass: LowPass) -> str:
    return f"{100 * low_pass.share:.4g}%" if low_pass.share else " or ".join(low_pass.names)


def _listed(numbers: Iterable[SupportsFloat]) -> str:
    return ", ".join(f"{number:g}" for number in sorted(map(float, numbers)))


def _default(key: KeyInfo) -> str:
    if key.field.is_required():
        return "required"
    value = key.field.default
    if isinstance(value, tuple) and value:
        return f"`[{', '.join(map(str, value))}]`"
    return f"`{str(value).lower()}`" if isinstance(value, str | int | float) else ""


def _meaning(key: KeyInfo) -> str:
    if get_origin(key.field.annotation) is not Literal:
        return key.description
    choices = ", ".join(f"`{choice}`" for choice in get_args(key.field.annotation))
    return f"One of {choices}. {key.description}"


def _operator_tables() -> dict[str, str]:
    lowerings = [
        (
            ", ".join(kind for kind in row.kinds if hasattr(BuiltinOperator, kind)),
            ", ".join(row.dtypes) or "any",
            row.description,
        )
        for row in LOWERINGS
        if any(hasattr(BuiltinOperator, kind) for kind in row.kinds)
    ]
    kernels = [
        (
            kind,
            ", ".join(kernel.types.split()),
            "; ".join(rule.demand for rule in kernel.constraints),
        )
        for kind, kernel in sorted(KERNELS.items())
        if kind in DEFINITIONS
    ]
    return {
        "lowerings": _table(("Operators", "Output type", "Notes"), lowerings),
        "kernels": _table(("Operator", "Types", "Needs"), kernels),
    }


def _page(title: str, *parts: str) -> str:
    return "\n\n".join((title, NOTICE, *parts)) + "\n"


def _table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (heading, ["---"] * len(heading), *rows)
    cells = ([str(cell).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


if __name__ == "__main__":
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
