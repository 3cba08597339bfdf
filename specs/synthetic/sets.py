"""Sets of labelled recordings for any of the example specs."""

import numpy as np

from specs.synthetic import hand, motion, swipe, wand
from tflm_gen.api import Recording
from tflm_gen.pipeline.spec import Spec

_CLIPS = {"wand": wand.clip, "motion": motion.clip, "hand": hand.clip, "swipe": swipe.clip}


def synthesize(spec: Spec, per_label: int, seed: int) -> list[Recording]:
    """The spec's name must start with an example's, as `motion_tap` does."""
    clip = _CLIPS[spec.name.partition("_")[0]]
    random = np.random.default_rng(seed)
    return [Recording(label, clip(random, label)) for label in spec.labels * per_label]
