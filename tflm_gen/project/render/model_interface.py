"""The public headers of a model component, which are the same under both engines."""

from tflm_gen.backends.deployment import Deployment, Placement
from tflm_gen.project.render.files import File, Files, Role
from tflm_gen.project.render.printer import Printer


def interface_files(
    printer: Printer, deployment: Deployment, placement: Placement = "static"
) -> Files:
    """The model's public headers. `printer` has the component's name as its prefix."""
    context = {
        "graph": deployment.graph,
        "exponents": deployment.input_exponents,
        "is_on_heap": placement != "static",
        "reuse": deployment.reuse,
    }
    return {
        f"include/{printer.prefix}.h": File(printer.text("model/include/tg_api.h.j2", **context)),
        **printer.file("model/include/tg_quantization.h.j2", "", Role.SUMMARY, **context),
    }
