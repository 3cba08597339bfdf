"""Counts the instructions of each feature against a plain C loop: python -m benchmarks.features

It needs a RISC-V GCC on the PATH.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.pipelines import motion_plan
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.stages.feature_table import FEATURES, band_bins
from tflm_gen.pipeline.stages.window_keys import WindowSettings
from tflm_gen.project.output.scratch import scratch_folder
from tflm_gen.project.plan import Plan
from tflm_gen.project.render.program import program_files
from tflm_gen.project.render.project import model_files
from tflm_gen.verify.emulator.compiler import build_image
from tflm_gen.verify.emulator.machine import Machine
from tflm_gen.verify.golden.samples import make_track

HERE = Path(__file__).parent
ISAS = {"rv32imac": "esp32c6", "rv32imafc": "esp32p4"}


class Row(NamedTuple):
    feature: str
    size: int = 200
    bands: tuple[tuple[float, float], ...] = ()

    def __str__(self) -> str:
        band = "".join(f", {low:g} to {high:g} Hz" for low, high in self.bands)
        return f"`{self.feature}`{band}" + f", {self.size} samples" * (self.size != 200)


ROWS = [
    *(Row(name) for name, feature in FEATURES.items() if feature.per != "band"),
    Row("peak_frequency", 119),
    Row("band_power", 200, ((6, 10),)),
    Row("band_power", 119, ((6, 10),)),
    Row("band_power", 200, ((6, 7),)),
    Row("band_power", 200, ((6, 6.5),)),
]


def golden_samples(plan: Plan) -> Array:
    track = make_track(plan.pipeline, {})
    return track.table.reshape(-1, track.stride)


def load(plan: Plan, isa: str, *parts: str) -> Machine:
    """The project's portable C, or only the sources whose names end in one of `parts`."""
    with scratch_folder(model_files(plan) | program_files(plan, {})) as folder:
        sources = [s for s in folder.glob("*/*/*.c") if s.stem.endswith(parts or "")]
        return Machine(build_image(sorted(sources), folder.glob("*/*/include"), isa))


def feature_costs(plan: Plan, row: Row, isa: str) -> tuple[int, int]:
    """Ours and the plain loop's, for one feature on a window that shares nothing with the last."""
    feature, size, bands = row
    changes: dict[str, object] = {
        "features": (feature,),
        "bands_hz": bands,
        "window": WindowSettings(size=size, hop=size),
    }
    changes["target"] = ISAS[isa]
    spec = plan.spec.model_copy(update=changes)
    samples = golden_samples(plan)[3 * size : 4 * size]

    ours = load(replace(plan, spec=spec), isa, "_features", "_window")
    ours.write(ours.address(f"{spec.name}_window") + 16, samples)  # after its four counters

    bins = ",".join(str(index) for band in band_bins(spec) for index in band) or "0"
    defines = {"N": size, "CHANNELS": samples.shape[1], "FEATURE": feature, "BINS": bins}
    flags = [f"-D{key}={value}" for key, value in defines.items()]
    plain = Machine(build_image([HERE / "plain_features.c"], (), isa, flags))
    plain.call("prepare")
    plain.write(plain.address("samples"), samples)
    return ours.call(f"{spec.name}_features_compute").instructions, plain.call(
        "compute"
    ).instructions


def main() -> None:
    plan = motion_plan()
    for row in ROWS:
        pairs = [feature_costs(plan, row, isa) for isa in ISAS]
        print(f"| {row} |" + "".join(f" {ours:,} | {plain:,} |" for ours, plain in pairs))


if __name__ == "__main__":
    main()
