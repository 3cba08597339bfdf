"""Prints the C of stages, sensors and sinks, and finds the functions that it defines."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tflm_gen.pipeline.part import Part
from tflm_gen.pipeline.schema import SINKS, SOURCES, STAGES
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import Files
from tflm_gen.project.render.printer import Printer
from tflm_gen.project.render.pruning import LOCAL, statements


@dataclass
class PartSources:
    files: Files = field(default_factory=dict)
    declarations: dict[str, str] = field(default_factory=dict)
    """The declaration of each function and variable with external linkage, by name."""
    hooks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The functions `tg_<file>_<hook>`, by hook, in the order of the parts."""


def part_sources(printer: Printer, folder: str, parts: Iterable[Part]) -> PartSources:
    found = PartSources()
    for part in parts:
        for source in part.sources:
            found.files |= printer.file(f"{folder}/{source}", part=part)
    for path, file in found.files.items():
        own = f"{PurePosixPath(path).stem}_"
        for statement in statements(file.text) if path.endswith(".c") else ():
            if statement.code.startswith(LOCAL):
                continue
            for name in (name for name in statement.defines if name.startswith(printer.prefix)):
                head = re.split(r"\s*[{=;]", statement.code)[0]
                found.declarations[name] = f"{head};" if "(" in head else f"extern {head};"
                found.hooks[name.removeprefix(own)].append(name)
    return found


def project_printer(plan: Plan) -> Printer:
    """A printer with the project's switches, none of which depends on the weights."""
    spec = plan.spec
    switches: dict[str, object] = {
        **{part.name: False for part in (*SOURCES.values(), *STAGES, *SINKS)},
        **dict.fromkeys(("counts", "rejection", "power"), False),
        "sensor": spec.sensor,
        "tflm": spec.engine == "tflm",
        "fpu": spec.chip.target.has_fpu,
        "usb": spec.chip.pins.usb,
        "quantized_input": plan.model.graph.input.dtype != "float32",
        "mantissas": plan.model.deployment.input_exponents,
        "incremental": plan.model.deployment.reuse,
    }
    printer = Printer(spec.name, switches)
    if spec.sensor:
        pipeline = plan.pipeline
        for part in (*pipeline.signal_parts, *pipeline.devices):
            switches |= {part.name: True, **part.switches()}
        switches["outputs"] = any(each.start_level is not None for each in pipeline.connections)
        switches["inputs"] = any(each.is_button for each in pipeline.connections)
        switches["pins"] = switches["outputs"] or switches["inputs"]
        stages = part_sources(printer, "pipeline", pipeline.sample_stages)
        switches["rejection"] = stages.hooks["rejects"]
    return printer
