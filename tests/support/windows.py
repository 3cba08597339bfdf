import numpy as np

from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.signal import Windows
from tflm_gen.pipeline.stage import Models


def make_windows(spec, values, encode=None):
    """All of a stretch's windows in one piece."""
    parts = [
        (w.inputs, w.ends, w.rejected)
        for w in Pipeline(spec, Models(encode=encode)).windows(values)
    ]
    return Windows(*map(np.concatenate, zip(*parts, strict=True)))
