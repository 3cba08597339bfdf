"""Fits the models into the chip: where each arena lives, and how much flash the program needs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tflm_gen.backends.deployment import Deployment, Placement
from tflm_gen.backends.memory import align
from tflm_gen.errors import Problem, refuse
from tflm_gen.ir.costs import macs
from tflm_gen.pipeline.chips import CHIPS
from tflm_gen.pipeline.device import Device
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.spec import Spec

KB = 1024
MB = 1024 * KB

_FIRMWARE_RAM_BYTES = 36 * KB
"""A bound on the RAM for the stacks, the queue and the console of a project with a sensor."""
_PSRAM_RESERVE_BYTES = 64 * KB

_SYSTEM_FLASH_BYTES = 448 * KB
_GOLDEN_INPUTS = 16
"""The self-test's vectors are reckoned as this many inputs of each model."""
_APP_OFFSET_BYTES = 64 * KB
"""The bootloader, the partition table and NVS come first."""
_OTA_OFFSET_BYTES = 128 * KB
"""Where the first OTA slot starts. The record of which slot boots comes before it too."""
_APP_ALIGNMENT_BYTES = 64 * KB
_PARTITION_STEP_BYTES = 512 * KB
_FLASH_SIZES_MB = (2, 4, 8, 16)


@dataclass(frozen=True)
class Budget:
    placements: tuple[Placement, ...]
    """One for each deployment."""
    uses_psram: bool
    """Whether an arena or the camera's frames are in PSRAM."""
    flash_mb: int
    """The board's flash size or, if the spec does not say, the smallest that will do."""
    app_partition_bytes: int
    """The size of the application's partition or, with `ota`, of each slot."""
    ram_bytes: int
    """Internal RAM that the models and the window take."""
    flash_bytes: int
    """Flash that the models take, with their code."""


def fit(spec: Spec, deployments: Sequence[Deployment], window: int) -> Budget:
    """Places the arenas and sizes the flash. `window` is the RAM of the ring buffer and stages."""
    devices = Pipeline(spec).devices if spec.sensor else []
    arenas = [deployment.arena_bytes for deployment in deployments]
    frames, room = sum(device.psram_bytes for device in devices), _internal_room(spec, devices)
    placements = _place(arenas, window, room, spec.platform.most_static_kb * KB)
    outside = sum(size for size, place in zip(arenas, placements, strict=True) if place == "psram")
    flash_bytes = sum(deployment.flash_bytes for deployment in deployments)
    vectors = _GOLDEN_INPUTS * sum(deployment.graph.input.nbytes for deployment in deployments)
    program = _SYSTEM_FLASH_BYTES + flash_bytes + vectors + sum(d.flash_bytes for d in devices)
    flash_mb = _flash_mb(spec, program)
    # Whole steps with one to spare, so that the user's own code fits and the table seldom changes.
    wanted = align(program, _PARTITION_STEP_BYTES) + _PARTITION_STEP_BYTES
    largest = _largest_partition(spec, flash_mb)
    budget = Budget(
        placements=placements,
        uses_psram=bool(outside or frames),
        flash_mb=flash_mb,
        # An update cannot change the table, so slots leave all the room there is for later models.
        app_partition_bytes=largest if spec.ota else min(wanted, largest),
        ram_bytes=window + sum(arenas) - outside,
        flash_bytes=flash_bytes,
    )
    internal_only = 0 if spec.psram_size_mb else sum(arenas)
    problems = list(_window_problems(spec, devices, window, internal_only))
    if not problems:
        problems += _psram_problems(spec, devices, deployments, outside, budget.ram_bytes)
    problems += _ota_problems(spec)
    problems += _flash_problems(spec, deployments, program, flash_mb)
    refuse([*problems, *_own_limit_problems(spec, budget)])
    return budget


def _internal_room(spec: Spec, devices: list[Device]) -> int:
    """The internal RAM left for the models and the window, in bytes.

    It is the smaller of the free total and the largest free block, which static data shrinks.
    """
    room, framework = spec.chip.room, spec.platform
    free = room.free_kb * KB - sum(device.ram_bytes() for device in devices)
    block = room.block_kb * KB - sum(device.static_bytes for device in devices)
    left = min(free, block) - framework.reserved_kb * KB - (_FIRMWARE_RAM_BYTES if devices else 0)
    return min(left, framework.block_kb.get(spec.chip.name, room.block_kb) * KB)


def _window_problems(
    spec: Spec, devices: list[Device], window: int, arenas: int
) -> Iterator[Problem]:
    """Reports a window that does not fit in internal RAM.

    `arenas` is the size of those that cannot go to PSRAM. They count against a window that is
    larger than they are.
    """
    taken = arenas if arenas < min(window, _internal_room(spec, devices)) else 0
    if window + taken <= _internal_room(spec, devices):
        return
    what, cure, key = "the window needs", "shorten it", ["window"]
    if spec.sensor and spec.window.fit:
        longest = spec.window.most_samples(spec.sensor.rate_hz)
        if longest >= spec.window.size:
            key.append("length" if spec.window.length else "longest")
            what = f"the window and a take of {longest:,} samples need"
            cure = f"set a lower `{'.'.join(key)}`"
    cause = f"{what} {_kb(window)} of RAM, and {_has_left(spec, devices, taken)}"
    yield Problem(cause, f"{cure}, or use fewer or smaller channels", tuple(key))


def _place(arenas: list[int], window: int, room: int, most_static: int) -> tuple[Placement, ...]:
    """Where each arena goes. One that internal RAM cannot hold goes to PSRAM, present or not."""
    used = window
    placements: list[Placement] = []
    for size in arenas:
        if used + size > room:
            placements.append("psram")
            continue
        used += size
        placements.append("static" if used <= most_static else "heap")
    return tuple(placements)


def _or_quantize(deployments: Sequence[Deployment]) -> str:
    """A cure's clause about quantizing, if the model has float layers and no loop."""
    layers = (op for each in deployments for op in each.graph.operators if macs(op))
    is_float = any(op.output.dtype == "float32" for op in layers)
    has_loop = any(op.kind == "WHILE" for each in deployments for op in each.graph.operators)
    return " or quantize it to int8" if is_float and not has_loop else ""


def _psram_problems(
    spec: Spec, devices: list[Device], deployments: Sequence[Deployment], outside: int, inside: int
) -> Iterator[Problem]:
    frames = sum(device.psram_bytes for device in devices)
    mapped, needed = spec.chip.room.mapped_mb, outside + frames + _PSRAM_RESERVE_BYTES
    psram = min(spec.psram_size_mb, mapped) * MB
    if not (outside or frames) or needed <= psram:
        return
    cure = f"shrink the model's largest layers{_or_quantize(deployments)}"
    if psram:
        left = f"a program can use {psram // MB} MB of PSRAM here"
    else:
        left = _has_left(spec, devices, inside)
        if spec.chip.has_psram and needed <= mapped * MB:
            cure = f"set `psram_mb` if the module has PSRAM; or {cure}"
        elif needed <= CHIPS["esp32s3"].room.mapped_mb * MB:
            cure = f"use a chip with PSRAM, such as the esp32s3; or {cure}"
    what = "the arena and the camera's frames need" if frames else "the arena needs"
    yield Problem(f"{what} {_kb(outside + frames)} of RAM, and {left}", cure, ("model",))


def _has_left(spec: Spec, devices: list[Device], taken: int) -> str:
    """The clause of an error that says how much internal RAM is left."""
    others = " and ".join(
        [spec.platform.title, *(device.load for device in devices if device.load)]
    )
    size = _internal_room(spec, devices) - taken
    return f"beside {others} the {spec.chip.name} has about {max(size, 0) // KB:,} KB for it"


def _largest_partition(spec: Spec, flash_mb: int) -> int:
    if not spec.ota:
        return flash_mb * MB - _APP_OFFSET_BYTES
    half = (flash_mb * MB - _OTA_OFFSET_BYTES) // 2
    return half - half % _APP_ALIGNMENT_BYTES


def _ota_problems(spec: Spec) -> Iterator[Problem]:
    if spec.ota and spec.framework == "arduino":
        cure = "remove this key, and choose a partition scheme with OTA for the board"
        yield Problem("a library does not set the partition table", cure, ("ota",))
    elif spec.ota and not (spec.flash_mb or spec.preset):
        cause = "the two slots fill the flash, whose size is not known"
        yield Problem(cause, "add `flash_mb`", ("ota",))


def _flash_mb(spec: Spec, program: int) -> int:
    enough = (size for size in _FLASH_SIZES_MB if program <= _largest_partition(spec, size))
    stated = spec.flash_mb or (spec.preset.flash_mb if spec.preset else 0)
    return stated or next(enough, _FLASH_SIZES_MB[-1])


def _flash_problems(
    spec: Spec, deployments: Sequence[Deployment], program: int, flash_mb: int
) -> Iterator[Problem]:
    mapped_mb = spec.chip.room.mapped_mb
    cause = f"the program needs about {_kb(program)} of flash"
    cure = f"use a model with fewer weights{_or_quantize(deployments)}"
    if _APP_OFFSET_BYTES + program > mapped_mb * MB:
        cause += f", and the {spec.chip.name} can address {mapped_mb} MB"
        yield Problem(cause, cure, ("model",))
    elif program > _largest_partition(spec, flash_mb):
        cause += " in each of the two slots of `ota`" * spec.ota
        cause += f", and the board has {flash_mb} MB"
        yield Problem(cause, f"raise `flash_mb` if it has more; or {cure}", ("flash_mb",))


def _own_limit_problems(spec: Spec, budget: Budget) -> Iterator[Problem]:
    for key, what, limit_kb, size in (
        ("ram_kb", "internal RAM", spec.budget.ram_kb, budget.ram_bytes),
        ("flash_kb", "flash", spec.budget.flash_kb, budget.flash_bytes),
    ):
        if limit_kb is not None and size > limit_kb * KB:
            cause = f"this needs {_kb(size)} of {what}, over the budget of {limit_kb:g} KB"
            yield Problem(cause, "raise the budget or use a smaller model", ("budget", key))


def _kb(size: int) -> str:
    return f"{math.ceil(size / KB):,} KB"
