"""Inputs that are hard for fixed point: a quiet signal beside loud values that set the exponent."""

from typing import NamedTuple

import numpy as np

from tflm_gen.backends.compiled.precision.operating_points import operating_points
from tflm_gen.backends.input_range import InputRange
from tflm_gen.ir.graph import Array, Graph, Shape, Tensor
from tflm_gen.ir.usedef import UseDef
from tflm_gen.passes.cancellation import channel_gains
from tflm_gen.passes.statistics import input_statistics

_QUIETEST = 1e-6
"""Beside an input's range or, without one, its usual size. Less adds nothing to an output."""
_LOUD, _HUGE = 1e4, 1e10
"""Beside its usual size. Past these, errors only scale."""


class ProbeSet(NamedTuple):
    pattern: str
    """Which elements are loud. "learned" has none, and lies near a mean that the model holds."""
    loudness: float
    """For an input without a range. With one, loud elements lie at its ends."""


SETS = (
    ProbeSet("none", 1),
    ProbeSet("offset", 1e3),
    ProbeSet("learned", 1),
    *(ProbeSet(pattern, _LOUD) for pattern in ("spike", "spike", "edge")),
    *(
        ProbeSet(pattern, _HUGE)
        for pattern in ("spike", "edge", "channel", "slice", "burst", "rails")
    ),
)
QUIET, LOUDEST = 0, len(SETS) - 1
"""The numbers of the sets with no loud element, and with no other."""
CALM = [number for number, each in enumerate(SETS) if each.loudness == 1]
"""Those of all the sets with no loud element."""


def make_probes(count: int, graph: Graph, tensor: Tensor, given: InputRange | None) -> Array:
    """For an input of a float graph: `count` like values for each of SETS, in one batch."""
    random, size = np.random.RandomState(0), tensor.size
    mean, deviation, weighted = (np.resize(each, size) for each in _usual(graph, tensor))
    if given:
        low, high = given.low.ravel(), given.high.ravel()
        finest = np.maximum(given.resolution.ravel(), _QUIETEST * (high - low)).clip(1e-30)
        mean, widest = mean.clip(low, high), np.maximum((high - low) / 2, finest)
        deviation, weighted = np.minimum([deviation, weighted], widest / 4)
    else:
        finest, widest = _QUIETEST * deviation, deviation
    channels = (1, *(given.low.shape if given else tensor.shape))[-1]
    reach = 2 * widest if given else deviation / _QUIETEST
    points = operating_points(graph, mean[:channels], reach[:channels]) or [mean]
    points = [np.resize(point, size) for point in points]
    probes = random.uniform(-1.7, 1.7, (len(SETS), count, size))
    for number, (pattern, loudness) in enumerate(SETS):
        for turn, row in enumerate(probes[number]):
            share = random.uniform(0, 1 if pattern in ("none", "offset") else 0.6)
            row *= (weighted, finest ** (1 - share) * widest**share, deviation, finest)[turn % 4]
            is_learned = pattern == "learned" or random.uniform() < 0.7
            centre = points[random.randint(len(points))] if is_learned else mean
            is_mixed = pattern in ("rails", "burst") or turn % 3 == 2
            is_high = random.random_sample(size if is_mixed else 1) < 0.5
            ends = (
                (low, high) if given else (mean - weighted * loudness, mean + weighted * loudness)
            )
            loud = _loud(pattern, given.low.shape if given else tensor.shape, random).ravel()
            row += np.where(loud, np.where(is_high, ends[1], ends[0]), centre)
    return (probes.clip(low, high) if given else probes).reshape(-1, *tensor.shape)


def _usual(graph: Graph, tensor: Tensor) -> tuple[Array, Array, Array]:
    """Each channel's mean and deviation as far as a normalization tells, and the deviation with
    which it would move the first layer's results by about 1."""
    mean, deviation = (tensor is graph.input and input_statistics(graph)) or (
        np.zeros(1),
        np.ones(1),
    )
    gains = channel_gains(UseDef(*graph.graphs()), tensor, (1, *tensor.shape)[-1])
    return mean, deviation, 1 / (2 * gains).clip(1e-12, 1e12)


def peers(number: int) -> list[int]:
    """The sets whose inputs are as large as this one's."""
    return [n for n, other in enumerate(SETS) if other.loudness == SETS[number].loudness]


def _loud(pattern: str, shape: Shape, random: np.random.RandomState) -> Array:
    """Which elements are loud."""
    shape = tuple(extent for extent in shape if extent > 1) or (1,)
    loud = np.full(shape, pattern in ("offset", "rails"))
    place = [random.randint(extent) for extent in shape]
    if pattern == "edge":  # where a model is most likely to overlook a value
        place[0] = random.choice((0, 1, -1, -2)) % shape[0]
    if pattern in ("spike", "edge"):
        loud[tuple(place)] = True
    elif pattern == "channel" and len(shape) == 1:  # Those of a flat input are unknown.
        period = random.randint(2, 10)
        loud[place[0] % period :: period] = True
    elif pattern in ("channel", "slice"):
        axis = -1 if pattern == "channel" else random.randint(len(shape))
        np.moveaxis(loud, axis, 0)[place[axis]] = True
    elif pattern == "burst":
        loud[place[0] :][: 1 + shape[0] // 8] = True
    return loud
