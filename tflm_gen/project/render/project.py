"""Every file of a project but its manifest."""

from collections.abc import Iterator
from importlib import import_module

from tflm_gen.ir.costs import macs
from tflm_gen.pipeline.stages.decision import output_kind
from tflm_gen.project.pace import pace_warning
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.files import Files, Role, under
from tflm_gen.project.render.firmware import firmware_files, renderer, wiring
from tflm_gen.project.render.layout import lay_out
from tflm_gen.project.render.printer import Printer
from tflm_gen.project.render.program import program_files


def project_files(plan: Plan, tests: Files) -> Files:
    printer = Printer(plan.spec.name)
    files = renderer(plan).arranged(plan, lay_out(_parts(plan, tests)))
    return files | _readme(printer, plan) | _git_files(printer, files)


def _parts(plan: Plan, tests: Files) -> Iterator[Files]:
    program = list(program_files(plan, firmware_files(plan) | tests).items())
    yield from (dict(program[half::2]) for half in (0, 1))  # So that two cores lay it out.
    yield model_files(plan)


def model_files(plan: Plan) -> Files:
    """The component of each model. Only the engine in use is imported."""
    component_files = import_module(f"{__package__}.{plan.spec.engine}").component_files
    chip = (plan.spec.chip,) if plan.spec.engine == "tflm" else ()
    files: Files = {}
    for model, placement in zip(plan.models, plan.budget.placements, strict=True):
        component = component_files(model.name, model.deployment, placement, *chip)
        if any(path.endswith("/Kconfig") for path in files):  # One option serves all the models.
            component.pop("Kconfig", None)
        files |= under(f"components/{model.name}", component)
    return files


def _readme(printer: Printer, plan: Plan) -> Files:
    return printer.file(
        "project/README.md.j2",
        "README.md",
        Role.SUMMARY,
        plan=plan,
        spec=plan.spec,
        usage=renderer(plan).usage(plan),
        wiring=wiring(plan),
        macs=macs,
        scores=plan.spec.sensor and output_kind(plan.spec, plan.model.graph),
        too_slow=pace_warning(plan),
    )


def _git_files(printer: Printer, files: Files) -> Files:
    tables = sorted(path for path, file in files.items() if file.role is Role.DATA)
    return {
        **printer.file("project/gitattributes.j2", ".gitattributes", tables=tables),
        **printer.file("project/gitignore", ".gitignore", Role.USER),
    }
