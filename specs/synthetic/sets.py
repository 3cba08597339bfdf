"""Sets of labelled recordings for any of the example specs."""

import numpy as np

from specs.synthetic import hand, motion, swipe, wand
from tflm_gen.api import Recording, Span
from tflm_gen.pipeline.spec import Spec

_CLIPS = {"wand": wand.clip, "motion": motion.clip, "hand": hand.clip, "swipe": swipe.clip}
MOVING = {"wand": (wand.movement, wand.rest), "motion": (motion.movement, motion.rest)}


def synthesize(spec: Spec, per_label: int, seed: int) -> list[Recording]:
    """Takes of one window. The spec's name must start with an example's, as `motion_tap` does."""
    clip = _CLIPS[spec.name.partition("_")[0]]
    random = np.random.default_rng(seed)
    return [Recording(label, clip(random, label)) for label in spec.labels * per_label]


def sessions(spec: Spec, count: int, seed: int, per_label: int = 2) -> list[Recording]:
    """Continuous recordings for a motion sensor, each with the board held at another angle."""
    movement, rest = MOVING[spec.name.partition("_")[0]]
    random, (background,) = np.random.default_rng(seed), spec.decision.background
    recordings = []
    for _ in range(count):
        parts, spans = [], [Span(background, 0, 0)]
        for label in [*random.permutation(spec.labels * per_label).tolist(), background]:
            pause = np.zeros((round(random.uniform(2.5, 4) * spec.window.size), 3))
            for name, part in ((background, pause), (label, movement(random, label))):
                parts.append(part)
                spans.append(Span(name, spans[-1].end, spans[-1].end + len(part)))
        values = np.concatenate(parts) + rest(random, spans[-1].end)
        recordings.append(Recording("", values, spans=tuple(spans[1:])))
    return recordings
