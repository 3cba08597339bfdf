"""A profile as text for a terminal."""

import textwrap
from collections.abc import Iterator

from tflm_gen.commands.profiling.profile import Profile

_STAGES = {
    "frame": "RGB565 to the model's pixels",
    "encoder": "one run for each frame",
    "landmarks": "smoothing and normalizing",
    "gravity": "tilt fusion for each sample",
    "filter": "for each sample",
    "push": "samples into the ring buffer",
    "calibration": "subtracting offsets",
    "fit": "the take to the window",
    "normalize": "over the window",
    "features": "over the window",
    "spectral": "over the window",
    "input": "scaling and quantizing",
    "window": "out of the ring buffer",
    "decision": "confidence and votes",
}


def as_text(profile: Profile) -> str:
    return "\n".join(_lines(profile))


def _lines(profile: Profile) -> Iterator[str]:
    basis = "estimated, with counts on" if profile.estimated else "counted on"
    yield f"{profile.name}: {profile.target}, {profile.engine} engine, {basis} {profile.isa}"
    for model, layers in profile.layers.items():
        total, is_estimate = sum(x.instructions for x in layers), bool(profile.estimated)
        yield from _table(
            (model, "MACs", "estimate" if is_estimate else "instructions", "share", "operators"),
            *(
                (
                    x.name,
                    f"{x.macs:,}",
                    *_count(x.instructions, total, is_estimate),
                    ", ".join(x.operators),
                )
                for x in layers
            ),
        )
    whole = profile.instructions
    yield from _table(
        ("stage", "instructions", "share", ""),
        *(
            (stage, *_count(count, whole, stage in profile.estimated), _STAGES.get(stage, ""))
            for stage, count in profile.stages.items()
        ),
        ("one decision", *_count(whole, whole, bool(profile.estimated)), ""),
    )
    yield ""
    stack = f", stack {profile.stack_bytes:,}" if profile.stack_bytes is not None else ""
    yield f"Flash {profile.flash_bytes:,} bytes, RAM {profile.ram_bytes:,}{stack}."
    if profile.timing:
        yield f"Estimated time at {profile.mhz} MHz: {profile.timing}."
    if profile.estimated_current:
        yield f"Estimated current: {profile.estimated_current}."
    yield ""
    yield from (textwrap.fill(note, 100) for note in profile.notes)


def _count(instructions: int, total: int, is_estimate: bool) -> tuple[str, str]:
    """Formats a count, to two digits if it is an estimate."""
    shown = f"about {float(f'{instructions:.2g}'):,.0f}" if is_estimate else f"{instructions:,}"
    return shown, f"{instructions / total:.1%}" if total else ""


def _table(*rows: tuple[str, ...]) -> Iterator[str]:
    """Formats a table with text at either end, and numbers between."""
    first, *middle, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    yield ""
    for name, *numbers, remark in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, numbers, middle), remark]).rstrip()
