"""The `recordings` section: what recorded files do not say about themselves."""

from typing import Annotated, Literal

from pydantic import Field

from tflm_gen.frontend.section import ONE_OR_MORE, Axes, Label, Section


class Recordings(Section):
    columns: tuple[str, ...] = Field(default=(), max_length=20_000)
    """What each column holds, for files with no header or one that names no channels: a channel,
    `time`, `label`, `take`, `split`, `sensor` or `skip`."""
    accel_unit: Literal["g", "mg", "m/s2", "counts"] | None = None
    """The unit of accelerations that state none. By default, the sensor's."""
    gyro_unit: Literal["dps", "mdps", "rad/s", "counts"] | None = None
    """The unit of angular rates that state none. By default, the sensor's."""
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    """The unit of times that state none."""
    rate_hz: float | None = Field(default=None, gt=0, le=100_000)
    """The rate of files that state none, whatever their times suggest. By default, the sensor's."""
    calibrated: bool = True
    """With `calibration`: whether its offsets are subtracted already, in files that do not say.
    If not, each recording must open with the board at rest."""
    sensor: Annotated[tuple[Label, ...], ONE_OR_MORE] = ()
    """Which to read, where files, columns or lines hold several sensors: its name there."""
    ignore: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], ONE_OR_MORE] = ()
    """Files and folders that hold no recordings, as patterns such as `"*.xlsx"`."""
    background: Annotated[tuple[Label, ...], ONE_OR_MORE] = ()
    """Labels of recordings with no gesture, for which the model has no class. `background` is
    always one."""
    pause_ms: int | None = Field(default=None, ge=0, le=60_000)
    """For recordings that repeat a gesture: a motion sensor that is still for this long is between
    two. With 0, a recording with one label is one gesture, whatever it holds."""
    axes: dict[str, Axes] = Field(default_factory=dict)
    """For files and folders, by pattern, whose sensor was mounted otherwise: their axes that serve
    as the model's x, y and z."""
