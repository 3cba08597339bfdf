"""The public headers of a model component, which are the same under both engines."""

from tflm_gen.ir.graph import Graph
from tflm_gen.project.render.files import File, Files, Role
from tflm_gen.project.render.printer import Printer


def interface_files(printer: Printer, graph: Graph) -> Files:
    """The model's public headers. `printer` has the component's name as its prefix."""
    return {
        f"include/{printer.prefix}.h": File(printer.text("model/include/tg_api.h.j2", graph=graph)),
        **printer.file("model/include/tg_quantization.h.j2", "", Role.SUMMARY, graph=graph),
    }
