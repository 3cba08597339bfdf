"""Checks the stages between a sample and an event, and the models against them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from tflm_gen.errors import Key, Problem, suggest
from tflm_gen.frontend.labels import stored_labels
from tflm_gen.ir.graph import Graph, Model, Tensor
from tflm_gen.pipeline.motion import AXES, MOTION_SENSORS
from tflm_gen.pipeline.oldspec.schema import Spec
from tflm_gen.reference.columns import (
    channel_columns,
    frame_shape,
    input_columns,
    is_camera,
    sample_columns,
)
from tflm_gen.reference.decision import output_kind
from tflm_gen.reference.features import FEATURES, band_bins
from tflm_gen.reference.scores import scores_of
from tflm_gen.reference.signal import sample_width
from tflm_gen.reference.tensors import highest_value

_PIPELINE_KEYS = (
    *("encoder", "landmarks", "magnitude", "window", "features", "bands_hz", "normalize"),
    *("decision", "golden"),
)
_EDGE_TYPES = ("float32", "int8", "uint8", "int16")
_MOST_FEATURES = 4096
_MOST_WINDOW_VALUES = 1 << 21


def spec_problems(spec: Spec) -> Iterator[Problem]:
    """Everything that can be told without the model."""
    yield from _repeats(spec.labels, ("labels",), "label")
    if not spec.sensor:
        for key in _PIPELINE_KEYS:
            if key in spec.model_fields_set:
                cause = f"`{key}` does nothing without a sensor"
                yield Problem(cause, f"add `sensor`, or remove `{key}`", (key,))
        return
    if not spec.labels:
        cure = "list the model's classes in the order of its output, such as [circle, v, unknown]"
        yield Problem("a spec with a sensor needs labels", cure, ("labels",))
    yield from _window_problems(spec)
    yield from _decision_problems(spec)
    input_problems = list(_input_problems(spec))
    yield from input_problems or _normalize_problems(spec)


def model_problems(spec: Spec, model: Graph, encoder: Graph | None) -> Iterator[Problem]:
    if spec.labels:
        yield from _output_problems(spec, model.output)
    if not spec.sensor:
        return
    yield from list(_type_problems(model, "model")) or _score_problems(spec, model)
    yield from _state_problems(spec, model)
    if encoder:
        yield from _type_problems(encoder, "encoder")
    if any(_input_problems(spec)) or _lacks_window(spec):
        return
    if encoder:
        yield from _frame_problems(spec, encoder.input, "encoder", 1)
        yield from _raw_window_problems(spec, model.input, encoder.output.size, "embedding values")
    elif is_camera(spec):
        yield from _frame_problems(spec, model.input, "model", spec.window.size)
    elif spec.features:
        yield from _feature_count_problems(spec, model.input)
    else:
        noun = "landmark values" if spec.landmarks else "channels"
        yield from _raw_window_problems(spec, model.input, len(channel_columns(spec)), noun)


def stored_label_problems(spec: Spec, model: Model) -> Iterator[Problem]:
    stored = stored_labels(model)
    if stored and spec.labels and stored != list(spec.labels):
        cause = f"the model stores its labels as {stored}, but the spec has {list(spec.labels)}"
        cure = "use the model's labels, in its order; to rename them, run `tflm-gen convert` again"
        yield Problem(cause, cure, ("labels",))


def _repeats(names: Sequence[str], key: Key, noun: str) -> Iterator[Problem]:
    for name, count in Counter(names).items():
        if count > 1:
            second = names.index(name, names.index(name) + 1)
            yield Problem(f"the {noun} {name!r} is listed twice", "list each once", (*key, second))


def _unknown(
    names: Iterable[tuple[Key, str]], known: Sequence[str], noun: str
) -> Iterator[Problem]:
    for key, name in names:
        if known and name not in known:
            yield Problem(f"unknown {noun} {name!r}", suggest(name, known), key)


def _listed(key: Key, names: Sequence[str]) -> list[tuple[Key, str]]:
    return [((*key, index), name) for index, name in enumerate(names)]


def _input_problems(spec: Spec) -> Iterator[Problem]:
    """Those that leave the model's input undefined."""
    assert spec.sensor
    yield from _sample_problems(spec)
    if spec.encoder and not is_camera(spec):
        cure = "set `sensor.type: camera`, or remove `encoder`"
        yield Problem("an encoder takes camera frames", cure, ("encoder",))
    for key in ("features", "magnitude"):
        if getattr(spec, key) and (spec.landmarks or is_camera(spec)):
            yield Problem(f"`{key}` is for a sensor's channels", f"remove `{key}`", (key,))
        elif getattr(spec, key) and _lacks_range(spec):
            cause = f"`{key}` works on 16-bit counts, so every channel needs a range"
            cure = "add `sensor.range`, the largest value to expect"
            if spec.sensor.accel or spec.sensor.gyro:
                cure += "; `accel` and `gyro` serve only the channels accel_x to gyro_z"
            yield Problem(cause, cure, (key,))
    yield from _magnitude_problems(spec)
    yield from _feature_problems(spec)


def _sample_problems(spec: Spec) -> Iterator[Problem]:
    sensor, key = spec.sensor, ("sensor", "channels")
    assert sensor
    yield from _repeats(sensor.channels, key, "channel")
    if spec.landmarks and sensor.type not in ("serial", "custom"):
        cure = "set `sensor.type` to serial or custom, or remove `landmarks`"
        yield Problem(f"the {sensor.type} gives no landmarks", cure, ("landmarks",))
    elif spec.landmarks and sensor.channels:
        cause = "with `landmarks`, a sample is always x0, y0 ... x20, y20"
        yield Problem(cause, "remove `sensor.channels`", key)
    elif is_camera(spec) and sensor.channels:
        yield Problem("a camera's sample is a frame", "remove `sensor.channels`", key)
    elif not sample_columns(spec):
        cure = "list a sample's values in the model's order, such as [accel_x, accel_y, accel_z]"
        yield Problem("the sensor has no channels", cure, key)
    if is_camera(spec) and not sensor.camera:
        cure = "add what black and white were in training, such as `camera: {pixel_range: [0, 1]}`"
        yield Problem("this key is missing", cure, ("sensor", "camera"))
    elif sensor.camera and len(set(sensor.camera.pixel_range)) == 1:
        cure = "give those of training, such as [0, 1]"
        yield Problem("black and white are the same", cure, ("sensor", "camera", "pixel_range"))


def _lacks_window(spec: Spec) -> bool:
    assert spec.sensor
    needs_one = spec.sensor.type in MOTION_SENSORS or spec.features or spec.encoder
    return bool(needs_one) and "window" not in spec.model_fields_set


def _lacks_range(spec: Spec) -> bool:
    """A motion axis without its range is the hardware check's to report."""
    assert spec.sensor
    return not all(spec.sensor.full_scale(x) for x in spec.sensor.channels if x not in AXES)


def _magnitude_problems(spec: Spec) -> Iterator[Problem]:
    assert spec.sensor
    channels = [column.name for column in sample_columns(spec)]
    for name, axes in spec.magnitude.items():
        key = ("magnitude", name)
        yield from _unknown(_listed(key, axes), channels, "channel")
        yield from _repeats(axes, key, "channel")
        if len(axes) not in (2, 3) or not channels:
            cure = "list two or three of `sensor.channels`"
            yield Problem(f"a magnitude of {len(axes)} channels", cure, key)
        elif set(axes) <= set(channels) and len(set(map(spec.sensor.full_scale, axes))) > 1:
            yield Problem("these channels differ in range or unit", "use axes of one sensor", key)


def _feature_problems(spec: Spec) -> Iterator[Problem]:
    assert spec.sensor
    yield from _unknown(_listed(("features",), spec.features), list(FEATURES), "feature")
    yield from _repeats(spec.features, ("features",), "feature")
    kinds = Counter(FEATURES[name].per for name in spec.features if name in FEATURES)
    count, bands = len(spec.sensor.channels), len(spec.bands_hz)
    if kinds["band"] and not bands:
        cure = "add `bands_hz`, such as [[0.5, 3], [3, 10]]"
        yield Problem("`band_power` has no bands", cure, ("features",))
    if bands and not kinds["band"]:
        yield Problem("no feature uses these", "add `band_power` to `features`", ("bands_hz",))
    if kinds["pair"] and count == 1:
        yield Problem("`correlation` needs two channels", "remove it", ("features",))
    each = kinds["channel"] + kinds["band"] * bands
    total = (count + len(spec.magnitude)) * each + kinds["pair"] * math.comb(count, 2)
    if total > _MOST_FEATURES:
        cause = f"these make {total} values, and the most is {_MOST_FEATURES}"
        yield Problem(cause, "use fewer features or channels", ("features",))
    rate = spec.sensor.rate_hz
    for index, bins in enumerate(band_bins(spec)):
        if not bins:
            cause = f"no frequency bin lies in this band: they are {rate / spec.window.size:g} Hz "
            cause += f"apart, up to {rate / 2:g} Hz"
            yield Problem(cause, "widen it, with the lower edge first", ("bands_hz", index))


def _window_problems(spec: Spec) -> Iterator[Problem]:
    assert spec.sensor
    window = spec.window
    if _lacks_window(spec):
        cure = "add it as in training, such as `window: {size: 200, hop: 30}`"
        yield Problem("this key is missing", cure, ("window",))
    elif spec.features and window.size == 1:
        yield Problem("features need two samples or more", "enlarge it", ("window", "size"))
    most = _MOST_WINDOW_VALUES // max(1, sample_width(spec))
    if max(window.size, window.step) > most:
        cause = f"a window and a hop can each hold {most} of these samples at most"
        yield Problem(cause, "make them smaller", ("window",))
    if window.channels_first and (spec.features or (is_camera(spec) and not spec.encoder)):
        cause = "the model takes no window of channels"
        yield Problem(cause, "remove `channels_first`", ("window", "channels_first"))
    if window.trigger:
        yield from _trigger_problems(spec)


def _trigger_problems(spec: Spec) -> Iterator[Problem]:
    trigger, key = spec.window.trigger, ("window", "trigger")
    assert spec.sensor and trigger
    if spec.landmarks or is_camera(spec):
        yield Problem("a trigger is for a sensor's channels", "use `hop` instead", key)
    yield from _unknown(
        _listed((*key, "channels"), trigger.channels), spec.sensor.channels, "channel"
    )
    sliding_only: dict[Key, object] = {
        ("window", "hop"): spec.window.hop,
        ("decision", "vote"): spec.vote.of > 1,
        ("decision", "repeat_ms"): spec.decision.repeat_ms,
    }
    for place, is_set in sliding_only.items():
        if is_set:
            cause = "a trigger takes one window for each gesture"
            yield Problem(cause, f"remove `{place[-1]}` or `trigger`", place)
    if trigger.before >= spec.window.size:
        cause = f"a window of {spec.window.size} cannot open with {trigger.before} earlier samples"
        yield Problem(cause, "make `before` smaller than `size`", (*key, "before"))
    summed = [c for c in sample_columns(spec) if c.name in (trigger.channels or [c.name])]
    most = sum(column.unit * (column.full_scale - 1) for column in summed)
    if spec.holds_counts and summed and trigger.threshold >= most:
        cause = f"the channels add up to {most:.4g} at most, so this never triggers"
        yield Problem(cause, "lower it, or check its unit", (*key, "threshold"))


def _normalize_problems(spec: Spec) -> Iterator[Problem]:
    if not spec.normalize or not (columns := input_columns(spec)):
        return
    noun = "feature" if spec.features else "colour" if is_camera(spec) else "channel"
    for name, values in (("mean", spec.normalize.mean), ("std", spec.normalize.std)):
        if len(values) not in (1, len(columns)):
            cause = f"found {len(values)} values for {len(columns)} {noun}s"
            cure = f"give one for each, from {columns[0].name} to {columns[-1].name}"
            yield Problem(cause, cure, ("normalize", name))
    if min(spec.normalize.std, default=1) < 1e-20:
        cure = "write 1 for a value that never varied in training"
        yield Problem("dividing by so small a number overflows", cure, ("normalize", "std"))


def _decision_problems(spec: Spec) -> Iterator[Problem]:
    decision, vote = spec.decision, spec.vote
    named = _listed(("decision", "background"), decision.background)
    named += [(("decision", "label_confidence", x), x) for x in decision.label_confidence]
    raising: list[tuple[Key, str]] = [(("decision", "repeat_ms", x), x) for x in decision.repeat_ms]
    if decision.wake:
        raising.append((("decision", "wake", "label"), decision.wake.label))
    yield from _unknown(named + raising, spec.labels, "label")
    for key, label in raising:
        if label in decision.background:
            cause = f"{label!r} is a background label, which raises no event"
            yield Problem(cause, "take it out of `background`", key)
    if spec.labels and set(spec.labels) <= set(decision.background):
        cause = "every label is background, so no event can be raised"
        yield Problem(cause, "list only those that are no gesture", ("decision", "background"))
    if vote.need > vote.of:
        cause = f"{vote.need} of {vote.of} windows can never agree"
        yield Problem(cause, "make `need` at most `of`", ("decision", "vote"))


def _output_problems(spec: Spec, output: Tensor) -> Iterator[Problem]:
    count = len(spec.labels)
    if output.size == 1 and count != 2 and spec.sensor:
        cause = f"the model has one output, which chooses between two labels, not {count}"
        yield Problem(cause, "list the label for 0, then the label for 1", ("labels",))
    elif count != output.size and (count, output.size) != (2, 1):
        found = "is 1 label" if count == 1 else f"are {count} labels"
        cause = f"there {found}, but the model has {output.size} outputs"
        yield Problem(cause, "list one label for each, in the order of training", ("labels",))


def _type_problems(graph: Graph, key: str) -> Iterator[Problem]:
    for side, tensor in (("input", graph.input), ("output", graph.output)):
        if tensor.dtype not in _EDGE_TYPES:
            cause = f"its {side} is {tensor.dtype}, but a sensor's model takes and gives scores"
            yield Problem(cause, f"export it with a float32 or int8 {side}, and no argmax", (key,))


def _state_problems(spec: Spec, model: Graph) -> Iterator[Problem]:
    window = spec.window
    if model.has_state and window.size > 1 and not (window.hop or window.trigger):
        cause = "the model remembers earlier windows, and the default hop would repeat samples"
        yield Problem(cause, f"set `window.hop: {window.size}`, or as in training", ("window",))


def _score_problems(spec: Spec, model: Graph) -> Iterator[Problem]:
    if not (spec.decision.scores or scores_of(model)):
        cause = "the model's graph does not show whether it gives probabilities or logits"
        cure = "set `decision.scores` to `probabilities`, to take them as they are, or to `logits`"
        yield Problem(cause, f"{cure}, for a softmax first", ("decision", "scores"))
    if output_kind(spec, model) == "logits":
        return
    most = highest_value(model.output)
    least: dict[Key, float] = {("min_confidence",): spec.decision.min_confidence}
    least |= {("label_confidence", x): y for x, y in spec.decision.label_confidence.items()}
    for key, confidence in least.items():
        if confidence > most:
            cause = f"the model's {model.output.dtype} output goes no higher than {most:.4f}"
            yield Problem(cause, "lower this, or it is never reached", ("decision", *key))


def _sides(shape: Iterable[int]) -> list[int]:
    return [side for side in shape if side != 1]


def _shown(shape: Iterable[int]) -> str:
    return " x ".join(map(str, _sides(shape))) or "1"


def _frame_problems(spec: Spec, tensor: Tensor, key: str, frames: int) -> Iterator[Problem]:
    given = (frames, *frame_shape(spec))
    if _sides(tensor.shape) != _sides(given):
        cause = f"it takes {_shown(tensor.shape)}, but the camera gives it {_shown(given)}"
        yield Problem(cause, "train it on RGB frames of that shape, colours last", (key,))


def _feature_count_problems(spec: Spec, tensor: Tensor) -> Iterator[Problem]:
    count, channels = len(input_columns(spec)), len(channel_columns(spec))
    sides = _sides(tensor.shape)
    if count != tensor.size:
        cause = f"these make {count} features of {channels} channels, "
        cause += f"but the model takes {_shown(tensor.shape)}"
        is_raw = tensor.size == spec.window.size * channels
        cure = "remove `features`" if is_raw else "list the features and channels of training"
        yield Problem(cause, cure, ("features",))
    elif len(sides) == 2 and sides[1] == channels != sides[0]:
        cause = f"the model takes {_shown(sides)}, but features come channel after channel"
        yield Problem(cause, f"train it on a flat list of {count}", ("features",))


def _raw_window_problems(spec: Spec, tensor: Tensor, width: int, noun: str) -> Iterator[Problem]:
    size, is_turned = spec.window.size, spec.window.channels_first
    given = [width, size] if is_turned else [size, width]
    sides = _sides(tensor.shape)
    cause = f"the window is {size} samples x {width} {noun} = {size * width} values, "
    cause += f"but the model takes {_shown(sides)}"
    if tensor.size != size * width:
        yield Problem(cause, _size_cure(spec, tensor, width), ("window", "size"))
    elif len(sides) < 2 or 1 in given or sides[0] == given[0] or sides[-1] == given[-1]:
        return
    elif sides == given[::-1]:
        cure = f"set `window.channels_first: {str(not is_turned).lower()}`"
        yield Problem(f"{cause}, which is the other way round", cure, ("window",))
    else:
        yield Problem(cause, "use the window and channels of training", ("window", "size"))


def _size_cure(spec: Spec, tensor: Tensor, width: int) -> str:
    sides, size = _sides(tensor.shape), spec.window.size
    if spec.landmarks and tensor.size in (42 * size, 46 * size):
        return f"set `landmarks.directions: {str(not spec.landmarks.directions).lower()}`"
    if len(sides) > 1 and width in sides:
        return f"set `window.size: {tensor.size // width}`"
    if len(sides) > 1 and size in sides and not spec.encoder:
        return f"list the {tensor.size // size} channels of training in `sensor.channels`"
    return "use the window, the channels and any `features` of training"
