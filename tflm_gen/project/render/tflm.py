"""The model component under the `tflm` engine."""

from tflm_gen.backends.deployment import Placement
from tflm_gen.backends.tflm.arena import count_variables
from tflm_gen.backends.tflm.engine import TflmDeployment
from tflm_gen.backends.tflm.kernels import KERNELS, LIBRARIES
from tflm_gen.pipeline.chips import Chip
from tflm_gen.project.render.files import Files, Role
from tflm_gen.project.render.model_interface import interface_files
from tflm_gen.project.render.printer import Printer


def component_files(
    name: str, deployment: TflmDeployment, placement: Placement, chip: Chip
) -> Files:
    printer = Printer(name)
    graph = deployment.graph
    return {
        **interface_files(printer, deployment, placement),
        **printer.file(
            "tflm/model.cc.j2",
            graph=graph,
            placement=placement,
            methods=[KERNELS[kind].method for kind in deployment.ops],
            has_plain_softmax=deployment.has_plain_softmax,
            variables=count_variables(graph),
            has_state=any(tensor.is_variable for tensor in graph.all_tensors()),
        ),
        **printer.file("tflm/model_data.h.j2", "", Role.SUMMARY, deployment=deployment, chip=chip),
        **printer.file("tflm/model_data.c.j2", "", Role.DATA, content=deployment.content),
        **printer.file("tflm/CMakeLists.txt.j2", chip=chip),
        **printer.file("tflm/idf_component.yml.j2", libraries=LIBRARIES),
    }
