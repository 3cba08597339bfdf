"""Inputs for a model on its own, and its outputs.

A probe is a short table that is repeated to fill the input, starting at one place or another, so
that many cases of a large model take little flash. Mixtures, which take none, follow the cases.
"""

from dataclasses import dataclass

import numpy as np

from tflm_gen.ir.costs import total_macs
from tflm_gen.ir.graph import Array, Graph, Tensor
from tflm_gen.passes.statistics import input_statistics
from tflm_gen.project.plan import PlannedModel
from tflm_gen.reference.equivalence import tolerances
from tflm_gen.reference.interpreter import run_model
from tflm_gen.verify.golden.mixtures import Mixtures, plan_mixtures
from tflm_gen.verify.golden.noise import TURN, noise, wave
from tflm_gen.verify.golden.stored import Stored

_PROBE_SIZE = 384  # elements, roughly
_MOST_PLACES = 16  # of each probe
_WORK = 1_000_000  # multiplies for each probe: the tests run on the chip too
_OUTPUT_VALUES = 512  # for each probe


@dataclass(frozen=True)
class Case:
    name: str
    table: str
    """The end of its C name: "probes", "typical", or a table of the pipeline's."""
    start: int
    period: int
    first: int = 0


@dataclass(frozen=True)
class ModelGolden:
    model: PlannedModel
    probes: Array
    typical: Array
    """A probe like the training data, so retraining changes it. Empty if that is not known."""
    cases: list[Case]
    mixtures: Mixtures
    inputs: Array
    """A row for each case and mixture, in the tensor's type. They run in order, after one init."""
    outputs: Array
    tolerances: Array

    @property
    def quantization(self) -> list[float]:
        """The scale and zero point of the input, then of the output."""
        graph = self.model.graph
        return [float(x.flat[0]) for tensor in (graph.input, graph.output) for x in tensor.affine()]

    @property
    def names(self) -> list[str]:
        """The name of each input."""
        mixed = [f"mixture {number + 1}" for number in range(self.mixtures.count)]
        return [case.name for case in self.cases] + mixed


def model_golden(
    model: PlannedModel, stored: Stored, sizes: Array, made: dict[str, dict[str, Array]]
) -> ModelGolden:
    """Makes a model's golden vectors.

    `sizes` are the magnitudes of typical float inputs, along the last axis. `made` holds more
    inputs, by table and name.
    """
    graph, size = model.graph, model.graph.input.size
    work = total_macs(graph)
    places = min(_WORK // max(1, work), _OUTPUT_VALUES // graph.output.size, _MOST_PLACES)
    channels = len(sizes) if len(sizes) > 1 else _channels(graph.input)
    probes, cases = _probes(graph.input, sizes, channels, max(1, places))
    typical, mean, more = _typical(model, max(1, places))
    cases += more
    tables = {"probes": probes, "typical": typical}
    inputs = [
        np.resize(np.roll(tables[c.table][c.start :][: c.period], -c.first), size) for c in cases
    ]
    for table, named in made.items():
        cases += [Case(name, table, index * size, size) for index, name in enumerate(named)]
        inputs += [values.ravel() for values in named.values()]
    plain = next(case for case in cases if case.name.startswith("noise"))
    mixtures = plan_mixtures(graph, plain.start, plain.period // channels, channels)
    rows = np.concatenate([np.array(inputs, graph.input.dtype), mixtures.inputs(probes, size)])
    outputs = stored.keep(model.name, "outputs", run_model(graph, rows))
    centres = np.zeros(rows.shape, np.float32)
    centres[[number for number, case in enumerate(cases) if case in more]] = np.resize(mean, size)
    slack = _tolerances(graph, rows, centres, outputs)
    return ModelGolden(model, probes, typical, cases, mixtures, rows, outputs, slack)


def has_variables(graph: Graph) -> bool:
    """Whether the graph has resource variables, even ones that it only reads."""
    return any(op.kind == "VAR_HANDLE" for op in graph.all_operators())


def _tolerances(graph: Graph, inputs: Array, centres: Array, outputs: Array) -> Array:
    """Each output's tolerance, doubled as needed where the input's last four bits matter more.

    There float32 itself is less exact than usual, and two correct engines may differ. The bits are
    those of each input less its centre, which the model cancels exactly.
    """
    usual = tolerances(outputs).ravel()
    if any(tensor.quantization for tensor in graph.tensors()) or graph.input.dtype != "float32":
        return usual
    # A nudge about 64 times as large as those bits, so that its effect is the same on any machine.
    nudge = 1 + noise("nudge", inputs.shape[1]) / 2**13
    nudged_inputs = (centres + (inputs - centres) * nudge).astype(np.float32)
    nudged = run_model(graph, nudged_inputs).astype(np.float64)
    moves = np.nan_to_num(np.abs(nudged - outputs), posinf=0).max(1) / 64
    factors = np.divide(moves, usual, out=np.ones_like(moves), where=usual > 0)
    return np.asarray(usual * 2 ** np.ceil(np.log2(factors.clip(1))))


def _probes(tensor: Tensor, sizes: Array, channels: int, places: int) -> tuple[Array, list[Case]]:
    # An odd count of rows seldom divides a side of the input, so the repeats do not line up.
    rows = max(places, _PROBE_SIZE // channels) | 1
    time, channel = np.arange(rows)[:, None], np.arange(channels)
    swell = wave(time * (TURN // rows) * (1 + channel % 3) + channel * TURN // 5)
    patterns = {
        "zeros": np.zeros((1, channels)),
        "extremes": np.sign(noise("extremes", 3, channels)),
        "noise": noise("noise", rows, channels),
        "faint noise": noise("faint noise", rows, channels) * (0.1 + swell * swell / 4),
        "waves": 0.7 * swell + noise("waves", rows, channels) / 8,
    }
    if tensor.dtype == "float32":  # The model may be made for far smaller numbers.
        patterns["tiny noise"] = noise("tiny noise", rows, channels) / 2048
    cases, start = [], 0
    for name, pattern in patterns.items():
        count = places if len(pattern) == rows else 1
        for place in range(count):
            title = f"{name} {place + 1}" if count > 1 else name
            cases.append(
                Case(title, "probes", start, pattern.size, place * rows // count * channels)
            )
        start += pattern.size
    return _stored_form(tensor, np.concatenate(list(patterns.values())), sizes).ravel(), cases


def _typical(model: PlannedModel, places: int) -> tuple[Array, Array, list[Case]]:
    """A probe with the statistics that the model's normalization holds, its mean, and its cases."""
    if not (statistics := input_statistics(model.source.graph)):
        return np.empty(0), np.zeros(1), []
    mean, deviation = statistics
    rows = max(places, _PROBE_SIZE // len(mean)) | 1
    # Evenly spread noise with a deviation of 1.
    table = (mean + deviation * 1.73 * noise("typical", rows, len(mean))).astype(np.float32).ravel()
    firsts = (place * rows // places * len(mean) for place in range(places))
    cases = [Case(f"typical {n}", "typical", 0, table.size, at) for n, at in enumerate(firsts, 1)]
    return table, mean, cases


def _channels(tensor: Tensor) -> int:
    return tensor.shape[-1] if tensor.shape and tensor.shape[-1] <= 64 else 1


def _stored_form(tensor: Tensor, shares: Array, sizes: Array) -> Array:
    """Maps values from -1 to 1 onto the tensor's type: its whole range, or `sizes` if float."""
    if tensor.dtype.startswith("float"):
        return np.asarray(shares * sizes, tensor.dtype)
    if tensor.dtype not in ("int8", "uint8", "int16"):
        return np.asarray(shares > 0, tensor.dtype)  # They may be indices, so 0 and 1 only.
    limits = np.iinfo(tensor.dtype)
    steps = np.floor((shares + 1) / 2 * (limits.max - limits.min + 1)) + limits.min
    return np.asarray(steps.clip(limits.min, limits.max), tensor.dtype)
