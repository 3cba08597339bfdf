"""Prints a model component for the compiled engine."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from tflm_gen.backends.compiled.engine import CompiledDeployment
from tflm_gen.backends.deployment import Placement
from tflm_gen.project.render.compiled_spelling import Spelling
from tflm_gen.project.render.files import Files, Role
from tflm_gen.project.render.model_interface import interface_files
from tflm_gen.project.render.printer import TEMPLATES, Printer

_KERNELS = TEMPLATES / "compiled"


def component_files(name: str, deployment: CompiledDeployment, placement: Placement) -> Files:
    program = deployment.program
    kernels = [call.kernel for step in program.steps for call in step.calls]
    switches = [s for k in kernels for s in (k.function.removeprefix("tg_"), *k.switches)]
    printer = Printer(name, defaultdict(bool, dict.fromkeys(switches, True)))
    headers = sorted({"frame/tg_kernel.h", *(kernel.header for kernel in kernels)})
    c = Spelling(name, deployment)

    files = interface_files(printer, deployment.graph) | _kernel_files(printer, headers)
    context = {
        "c": c,
        "deployment": deployment,
        "program": program,
        "placement": placement,
        "headers": [c.identifier(PurePosixPath(header).name) for header in headers],
    }
    for template, role in (
        ("tg_layers.c", Role.LOGIC),
        ("tg_weights.h", Role.LOGIC),
        ("tg_weights.c", Role.DATA),
        ("tg_parameters.h", Role.SUMMARY),
    ):
        files |= printer.file(f"compiled/frame/{template}.j2", template, role, **context)
    sources = sorted(path for path in files if path.endswith(".c"))
    build = "CMakeLists.txt"
    return files | printer.file(f"compiled/frame/{build}.j2", build, sources=sources)


def _kernel_files(printer: Printer, headers: Iterable[str]) -> Files:
    """The headers, the source files of the same names, and all that these include."""
    folders = {path.name: path.parent.name for path in sorted(_KERNELS.glob("*/*.[ch]"))}
    names = [PurePosixPath(header).name for header in headers]
    files: Files = {}
    for name in names:
        template = f"compiled/{folders[name]}/{name}"
        files |= printer.file(template, name)
        included = re.findall(r'#include "(.+)"', Printer("tg", printer.switches).text(template))
        wanted = dict.fromkeys([*included, name.removesuffix(".h") + ".c"])
        names += [other for other in wanted if other in folders and other not in names]
    return files
