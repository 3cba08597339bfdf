"""The Arduino library around the pipeline: its port, its example, and its manifests."""

import re
from dataclasses import replace

from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import Files, Role, under
from tflm_gen.project.render.firmware import common_firmware, idf_header, kconfig_defaults
from tflm_gen.project.render.parts import project_printer
from tflm_gen.project.render.printer import Printer


def application_files(plan: Plan) -> Files:
    spec, printer = plan.spec, project_printer(plan)
    context = _context(plan)
    files = printer.file("arduino/tg_board.h.j2", "", Role.SUMMARY, **context)
    if spec.sensor:
        defaults = kconfig_defaults(printer, plan).items()
        settings = {name: "1" if value == "y" else value for name, value in defaults}
        common = common_firmware(printer, plan, settings)
        files |= _ported(printer, plan, common.files)
        files |= idf_header(printer, plan)
        context["public_headers"] = common.public_headers
    kind = "firmware" if spec.sensor else "model"
    for template, path in (
        ("tg_arduino.h.j2", "include/tg_arduino.h"),
        ("tg_arduino.cpp", "tg_arduino.cpp"),
    ):
        files |= printer.file(f"arduino/{kind}/{template}", path, **context)
    example = "Recognize" if spec.sensor else "RunModel"
    return {
        **under(f"components/{spec.name}_firmware", files),
        **printer.file(
            f"arduino/{kind}/{example}.ino.j2", f"examples/{example}/{example}.ino", **context
        ),
        **printer.file("arduino/library.properties.j2", **context),
        **printer.file("arduino/library.json.j2", **context),
    }


def arranged(plan: Plan, files: Files) -> Files:
    """Moves all sources into src/, the only folder that an Arduino library may include from."""
    printer, place = Printer(plan.spec.name), plan.spec.platform.path
    optimization = printer.renamed('#include "tg_optimize.h"\n\n#include')
    library = printer.file("arduino/tg_optimize.h", "src/tg_optimize.h")
    for path, file in files.items():
        if path.startswith("components/") and path.endswith(".c") and file.role is not Role.DATA:
            text = re.sub("^#include", optimization, file.text, count=1, flags=re.MULTILINE)
            library[place(path)] = replace(file, text=text)
        elif not (path.startswith("components/") and path.endswith(("CMakeLists.txt", "Kconfig"))):
            library[place(path)] = file
    if "test/CMakeLists.txt" in files:
        portable = (p for p in files if re.match(r"components/\w+(?<!_firmware)/.*\.c$", p))
        sources = sorted(map(place, portable))
        library |= printer.file("arduino/test/CMakeLists.txt.j2", sources=sources)
    return library


def usage(plan: Plan) -> dict[str, str]:
    printer, context = Printer(plan.spec.name), _context(plan)
    return {part: printer.text(f"arduino/{part}.md.j2", **context) for part in ("build", "paths")}


def _ported(printer: Printer, plan: Plan, files: Files) -> Files:
    """The files, with the parts' C for ESP-IDF replaced."""
    ports = plan.spec.platform.ports or {}
    own = [path for device in plan.devices for path in device.sources if path.startswith("idf/")]
    dropped = set(map(printer.renamed, own))
    files = {path: file for path, file in files.items() if path not in dropped}
    for template in filter(None, map(ports.get, own)):
        files |= printer.file(template, template.rpartition("/")[2])
    return files


def _context(plan: Plan) -> dict[str, object]:
    return {
        "plan": plan,
        "spec": plan.spec,
        "chip": plan.spec.chip,
        "budget": plan.budget,
        "takes_uart_pins": plan.spec.sensor and plan.pipeline.takes_uart_pins,
    }
