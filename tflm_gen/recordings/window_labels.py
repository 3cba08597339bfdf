"""Which label each window of a recording has."""

from collections.abc import Sequence

import numpy as np

from tflm_gen.ir.graph import Array
from tflm_gen.pipeline.spec import Spec
from tflm_gen.recordings.recording import Span

NO_LABEL = -1


def class_of(spec: Spec, label: str) -> int:
    """The index of a label's class. Ordinary life has the background's, if there is just one."""
    names = [label] if label in spec.labels else {*spec.decision.background}
    return spec.labels.index(*names) if len(names) == 1 else NO_LABEL


def label_windows(spec: Spec, labelled: Sequence[Span], windows: Array) -> tuple[Array, int]:
    """The class of each window, and how many gestures are left with none.

    A window has the label of a span that it lies in, or of the one gesture that it holds. A
    triggered window needs only half of either, since it starts where the trigger says. A gesture
    with no such window gets the one that holds most of it.
    """
    every = np.array([(span.start, span.end, class_of(spec, span.label)) for span in labelled])
    gestures = every[[spec.is_gesture(span.label) for span in labelled]]
    starts, ends = windows.clip(min=0).T  # A start from zeros lies before the recording.
    size, share = ends - starts, 1.0 if spec.window.slides else 0.5
    first, overlap, length, touched = _overlap(gestures, starts, ends)
    owners = np.where((touched == 1) & (overlap >= share * np.minimum(length, size)), first, -1)
    for index in np.flatnonzero(np.bincount(owners + 1, minlength=len(gestures) + 1)[1:] == 0):
        best = _best_window(gestures, int(index), starts, ends)
        if best is not None and owners[best] < 0:
            owners[best] = index
    rest, overlap, _, _ = _overlap(every, starts, ends)
    rest[(touched > 0) | (overlap < share * size)] = -1
    own, others = (np.append(spans[:, 2], NO_LABEL) for spans in (gestures, every))
    lost = len(gestures) - len({*owners.tolist()} - {-1})
    return np.where(owners >= 0, own[owners], others[rest]), lost


def _overlap(spans: Array, starts: Array, ends: Array) -> tuple[Array, Array, Array, Array]:
    """For each window: its first span's index, overlap and length, and how many spans it
    touches."""
    first = np.searchsorted(spans[:, 1], starts, "right")
    start, end = np.append(spans[:, :2], [[0, 0]], axis=0)[first].T
    overlap = np.minimum(end, ends) - np.maximum(start, starts)
    return first, overlap, end - start, np.searchsorted(spans[:, 0], ends) - first


def _best_window(gestures: Array, index: int, starts: Array, ends: Array) -> int | None:
    """The window in which a gesture most outweighs the others, if it does, and is half there."""
    start, end, _ = gestures[index]
    near = np.arange(np.searchsorted(ends, start, "right"), np.searchsorted(starts, end))
    if not len(near):
        return None
    first = np.searchsorted(gestures[:, 1], starts[near[0]], "right")
    around = gestures[first : np.searchsorted(gestures[:, 0], ends[near[-1]])]
    inside = np.minimum(around[:, 1:2], ends[near]) - np.maximum(around[:, :1], starts[near])
    own = inside[index - first]
    lead = 2 * own - inside.clip(0).sum(axis=0)
    lead[2 * own < np.minimum(end - start, ends[near] - starts[near])] = 0
    return int(near[lead.argmax()]) if lead.max() > 0 else None
