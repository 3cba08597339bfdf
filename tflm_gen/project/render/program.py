"""Joins the pipeline and the C that calls it, and leaves out all that nothing uses."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tflm_gen.pipeline.constants import Constant, Row
from tflm_gen.pipeline.part import Part
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.constants import constant_headers, definition
from tflm_gen.project.render.files import Files, Role, under
from tflm_gen.project.render.parts import project_printer
from tflm_gen.project.render.pipeline import pipeline_component
from tflm_gen.project.render.pruning import live_statements, pruned, statements

_KEPT_WHOLE = re.compile(r"_firmware/include/|include/\w+_(pipeline|golden)\.h$|\.cpp$")
"""Public headers, and C++."""
_CONSTANTS = "constants.h"


def program_files(plan: Plan, callers: Files) -> Files:
    """The pipeline, its constants and its `callers`, such as the firmware, less dead code."""
    printer, folder = project_printer(plan), f"components/{plan.spec.name}_pipeline"
    files = callers | (under(folder, pipeline_component(printer, plan)) if plan.spec.sensor else {})
    constants = [(part, each, definition(printer, each)) for part, each in _constants(plan)]
    texts = {_CONSTANTS: "\n".join(text for _, _, text in constants)}
    roots = {"main", "__wrap_usb_serial_jtag_is_connected"}
    for path, file in files.items():
        if not path.endswith((".c", ".h", ".cpp", ".ino")):
            continue
        is_library = path.startswith("components/") and not _KEPT_WHOLE.search(path)
        if is_library and file.role in (Role.LOGIC, Role.SUMMARY):
            texts[path] = file.text
        else:
            roots.update(re.findall(rf"\b(?:{printer.renamed('tg_|TG_')})\w+", file.text))
    defined = list(zip(constants, statements(texts[_CONSTANTS]), strict=True))
    live = live_statements(texts, roots)
    files |= {
        p: replace(files[p], text=pruned(text, live)) for p, text in texts.items() if p in files
    }
    return files | under(
        folder, constant_headers(printer, (x for x, line in defined if line in live))
    )


def _constants(plan: Plan) -> Iterator[tuple[str, Constant]]:
    if not plan.spec.sensor:
        return
    pipeline = plan.pipeline
    parts: list[Part] = [pipeline.source, *pipeline.signal_parts, *pipeline.devices[1:]]
    for part in parts:
        yield from (
            (part.name, constant) for constant in part.constants() if not constant.is_public
        )
    outputs = [
        Row({"pin": each.pin, "is_high": each.start_level}, each.signal)
        for each in pipeline.connections
        if each.start_level is not None
    ]
    inputs = [Row(each.pin, each.signal) for each in pipeline.connections if each.is_button]
    yield "project", Constant("INPUTS", inputs, "the buttons' pins")
    yield "project", Constant("NAME", plan.spec.name)
    yield "project", Constant("INPUT_SIZE", pipeline.input_size, "values for the model")
    about = "the output pins, with the level that each starts at"
    yield "project", Constant("OUTPUTS", outputs, about)
