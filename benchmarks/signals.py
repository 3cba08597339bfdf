"""Counts the signal stages against plain float C: python -m benchmarks.signals

It needs a RISC-V GCC on the PATH. It checks that both give the same values, and exits with status 1
if a stage is over its limit.
"""

import math
import sys
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from benchmarks.features import HERE, ISAS, load
from benchmarks.pipelines import motion_plan
from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.schema import FullSpec
from tflm_gen.pipeline.sensors.source import AXES
from tflm_gen.pipeline.stage import Stage
from tflm_gen.pipeline.stages.butterworth import Biquad
from tflm_gen.pipeline.stages.filter import Filter
from tflm_gen.pipeline.stages.spectral import Spectral
from tflm_gen.project.plan import Plan
from tflm_gen.verify.emulator.compiler import build_image
from tflm_gen.verify.emulator.machine import Machine

SPECTRAL_LIMIT = 0.2
"""Of plain float C, without an FPU. Every other count may at most equal it."""
_RATE_HZ, _RANGE_G, _RANGE_DPS = 62.5, 4, 500
_SENSOR = {"type": "custom", "rate_hz": _RATE_HZ, "channels": AXES[:3]}
_SENSOR |= {"accel": {"range_g": _RANGE_G, "unit": "g"}}
_IMU = _SENSOR | {"channels": AXES, "gyro": {"range_dps": _RANGE_DPS, "unit": "dps"}}
_FLOATS = {"type": "custom", "rate_hz": _RATE_HZ, "channels": ["x", "y", "z"]}
_SIZE = 125


def _spectral(**changes: object) -> dict[str, Any]:
    usual = {"implementation_version": 4, "scale_axes": 1, "filter_type": "none", "fft_length": 16}
    usual |= {"filter_cutoff": 3, "filter_order": 6, "do_log": True, "do_fft_overlap": True}
    return {"spectral": usual | changes}


def _filter(kind: str, order: int, *cutoffs: float) -> dict[str, Any]:
    return {"filter": {"type": kind, "order": order, "cutoff_hz": cutoffs, "start": "zero"}}


def _gravity(frame: str) -> dict[str, Any]:
    return {"sensor": _IMU, "remove_gravity": {"frame": frame, "gain": 0.02, "keep": AXES[:3]}}


ROWS = {
    "`spectral`, FFT 16": _spectral(),
    "`spectral`, FFT 16, float samples": _spectral() | {"sensor": _FLOATS},
    "`spectral`, FFT 16, version 2": _spectral(implementation_version=2),
    "`spectral`, FFT 128": _spectral(fft_length=128),
    "`spectral`, FFT 16, low-pass of order 6": _spectral(filter_type="low"),
    "`spectral`, FFT 128, low-pass of order 6": _spectral(filter_type="low", fft_length=128),
    "`spectral`, FFT 32, high-pass of order 4, no log or overlap": _spectral(
        filter_type="high", filter_order=4, fft_length=32, do_log=False, do_fft_overlap=False
    ),
    "`spectral`, FFT 16, low-pass of order 8, no overlap": _spectral(
        filter_type="low", filter_order=8, do_fft_overlap=False
    ),
    "`filter`, low-pass of order 2": _filter("low", 2, 3),
    "`filter`, high-pass of order 2": _filter("high", 2, 0.5),
    "`filter`, low-pass of order 4": _filter("low", 4, 15),
    "`filter`, high-pass of order 8": _filter("high", 8, 1),
    "`filter`, band-pass of order 1": _filter("band", 1, 0.5, 10),
    "`filter`, band-pass of order 4": _filter("band", 4, 0.5, 10),
    "`remove_gravity`, body": _gravity("body"),
    "`remove_gravity`, world": _gravity("world"),
}


class Costs(NamedTuple):
    ours: int
    plain: int
    estimate: float


def _motion(plan: Plan) -> Array:
    """A tilted sensor that is waved about, as the chip holds it."""
    time, channel = np.arange(_SIZE)[:, None] / _RATE_HZ, np.arange(6)
    noise = np.random.default_rng(0).normal(0, 0.02, (_SIZE, 6))
    waves = np.sin(math.tau * (0.7 + 0.3 * channel) * time) + noise
    values = waves * [0.5, 0.5, 0.3, 120, 60, 90] + [0.4, 0.5, 0.75, 0, 0, 0]
    values[0] = [0, 0, 1, 0, 0, 0]  # level, as the plain loop starts
    sample = plan.pipeline.sample
    return sample.stored(values[:, : sample.size])


def _direct_form(section: Biquad) -> list[float]:
    to_band, to_low, from_high, from_band, from_low = section.factors
    above = from_high * np.array([1, -2, 1]) + from_band * to_band * np.array([0, 1, -1])
    above[1] += from_low * to_band * to_low
    return [*above, to_band * (1 + to_low) - 2, 1 - to_band]


def _plain(stage: Stage, isa: str) -> Machine:
    sections = stage.sections if isinstance(stage, Filter | Spectral) else ()
    defines = {"N": _SIZE, "CHANNELS": 3, "SECTIONS": len(sections), "LENGTH": 16, "HOP": 16}
    defines |= {"VERSION": 4, "LOG": 0, "FIRST_BIN": 1, "LAST_BIN": 1}
    defines["WORLD"] = int(bool(stage.switches().get("world_frame")))
    if isinstance(stage, Spectral):
        block, bins = stage.settings, stage.bins
        defines |= {"LENGTH": block.fft_length, "HOP": block.hop, "LOG": int(block.do_log)}
        defines |= {"VERSION": block.implementation_version}
        defines |= {"FIRST_BIN": bins[0], "LAST_BIN": bins[-1]}
    flags = [f"-D{key}={value}" for key, value in defines.items()]
    flags.append(f"-DSAMPLE={'int16_t' if stage.source.is_counts else 'float'}")
    plain = Machine(build_image([HERE / "plain_signals.c"], (), isa, flags))
    plain.run("prepare")
    for name, values in {
        "unit": stage.source.units[0],
        "radians_per_count": math.radians(_RANGE_DPS) / 32768 / _RATE_HZ,
        "sections": [_direct_form(section) for section in sections] or 0,
    }.items():
        plain.write(plain.address(name), np.array(values, np.float32))
    return plain


def costs(plan: Plan, keys: dict[str, Any], isa: str) -> Costs:
    """For one window or, on average, one sample."""
    usual: dict[str, Any] = {
        "name": "motion",
        "model": "",
        "labels": plan.spec.labels,
        "engine": "compiled",
    }
    usual |= {"target": ISAS[isa], "sensor": _SENSOR, "window": {"size": _SIZE}}
    plan = replace(plan, spec=FullSpec.model_validate(usual | keys))
    (stage,) = plan.pipeline.sample_stages + plan.pipeline.window_stages
    samples, plain, function = _motion(plan), _plain(stage, isa), f"motion_{stage.function}"
    ours = load(plan, isa, f"_{stage.name}", "_window")
    if stage.runs_per_window():
        ours.write(ours.address("motion_window") + 16, samples)  # after its four counters
        plain.write(plain.address("window"), samples)
        counts = ours.call(function).instructions, plain.call(stage.name).instructions
        found = ours.read(ours.address("motion_features"), np.float32, stage.output.size)
        expected = plain.read(plain.address("features"), np.float32, stage.output.size)
        assert np.allclose(found, expected, rtol=0, atol=1e-3)
        return Costs(*counts, stage.instructions())
    totals = np.zeros(2)
    row, plain_row = (machine.place(np.zeros(3, np.float32)) for machine in (ours, plain))
    for sample in samples:
        totals += (
            ours.call(function, ours.place(sample), row).instructions,
            plain.call(stage.name, plain.place(sample), plain_row).instructions,
        )
        found = ours.read(row, np.int16, 3) * stage.output.units
        assert np.allclose(found, plain.read(plain_row, np.float32, 3), rtol=0, atol=1e-3)
    return Costs(round(totals[0] / _SIZE), round(totals[1] / _SIZE), stage.instructions())


def main() -> None:
    plan, is_over = motion_plan(), False
    print("| Stage | No FPU | Plain | FPU | Plain | Estimates over counts |")
    for title, keys in ROWS.items():
        soft, hard = both = [costs(plan, keys, isa) for isa in ISAS]
        cells = "".join(f" {each.ours:,} | {each.plain:,} |" for each in both)
        print(f"| {title} |{cells} {', '.join(f'{x.estimate / x.ours:.2f}' for x in both)} |")
        limit = SPECTRAL_LIMIT if "spectral" in keys else 1
        is_over |= soft.ours > limit * soft.plain or hard.ours > hard.plain
    sys.exit(is_over)


if __name__ == "__main__":
    main()
