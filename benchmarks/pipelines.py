"""Counts whole decisions of the example systems on emulated RISC-V.

    python -m benchmarks.pipelines

It exits with status 1 if a figure is over its limit.
"""

import sys
from dataclasses import replace
from pathlib import Path

from tflm_gen.commands.profiling.profile import Profile, profile
from tflm_gen.pipeline.loader import load_spec
from tflm_gen.pipeline.schema import FullSpec
from tflm_gen.project.checking import load_checked
from tflm_gen.project.plan import Plan
from tflm_gen.project.planner import plan_checked

SPECS = Path(__file__).parents[1] / "specs"

PLAIN_MOTION = 207_158
"""One `motion` decision on RV32IMAC with features in plain float C, then esp-tflite-micro."""
MOTION_LIMIT = 14_000
SLIDING_LIMIT = 0.1


def example(name: str, **changes: str) -> Plan:
    checked = load_checked(SPECS / f"{name}.yaml")
    return plan_checked(replace(checked, spec=checked.spec.model_copy(update=changes)))


def motion_plan() -> Plan:
    """On the ESP32-C6, which is RV32IMAC as the recorded figure is."""
    return example("motion", engine="compiled", target="esp32c6")


def motion_decision() -> Profile:
    return profile(motion_plan())


def on_esp32(plan: Plan) -> Plan:
    """A camera's plan, moved to an ESP32-CAM."""
    keys = plan.spec.model_dump(exclude_unset=True)
    pins: dict[str, object] = {"xclk": 0, "sda": 26, "scl": 27, "vsync": 25, "href": 23, "pclk": 22}
    keys["sensor"]["camera"]["pins"] = pins | {"data": [5, 18, 19, 21, 36, 39, 34, 35]}
    spec = FullSpec.model_validate(keys | {"board": None, "target": "esp32", "psram_mb": 4})
    return plan_checked(replace(load_checked(plan.spec.origin.path), spec=spec))


def sliding_and_whole_clip(swipe: Profile) -> tuple[int, int]:
    """Instructions for a decision on one new frame, and for encoding every frame of a window."""
    assert swipe.timing
    frame, encoder, push = (
        swipe.stages[stage] // swipe.timing.samples for stage in ("frame", "encoder", "push")
    )
    other_frames = (swipe.timing.samples - 1) * (frame + encoder + push)
    frames = load_spec(SPECS / "swipe.yaml").window.size
    return swipe.instructions - other_frames, frames * (frame + encoder)


def main() -> None:
    motion, swipe = motion_decision(), profile(example("swipe"))
    print("| system | ISA | one decision | of which | flash | RAM | stack |")
    print("|---|---|---|---|---|---|---|")
    for found in (profile(example("wand")), motion, profile(example("hand")), swipe):
        stages = ", ".join(f"{stage} {count:,}" for stage, count in found.stages.items())
        print(
            f"| {found.name} | {found.isa} | {found.instructions:,} | {stages} "
            f"| {found.flash_bytes:,} | {found.ram_bytes:,} | {found.stack_bytes:,} |"
        )
    sliding, clip = sliding_and_whole_clip(profile(on_esp32(example("swipe"))))
    on_s3 = sliding_and_whole_clip(swipe)
    share = sliding / clip
    print(
        f"\nmotion: {motion.instructions:,} (limit {MOTION_LIMIT:,}), against {PLAIN_MOTION:,} for "
        f"plain float C with esp-tflite-micro: {PLAIN_MOTION / motion.instructions:.1f} times fewer"
        f"\nswipe: a sliding decision takes {share:.1%} (limit {SLIDING_LIMIT:.0%}) of the "
        f"{clip:,} that encoding the whole clip does on the ESP32, and "
        f"{on_s3[0] / on_s3[1]:.1%} on the S3"
    )
    sys.exit(motion.instructions > MOTION_LIMIT or share > SLIDING_LIMIT)


if __name__ == "__main__":
    main()
