"""Chooses the fastest form of each float operator with which the model stays accurate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from tflm_gen.backends.compiled.precision.bounds import error_bound
from tflm_gen.backends.compiled.precision.check import Check
from tflm_gen.backends.compiled.precision.floors import with_raised_floors
from tflm_gen.backends.compiled.precision.formats import fastest_forms, with_forms
from tflm_gen.backends.compiled.precision.layers import parts_of
from tflm_gen.backends.compiled.precision.precision import Form, Precision, gives_floats
from tflm_gen.backends.compiled.precision.rounding import sum_terms
from tflm_gen.backends.compiled.real.scaling import MOST_EXACT_TERMS
from tflm_gen.backends.deployment import NumberFormats
from tflm_gen.backends.input_range import InputRange
from tflm_gen.ir.costs import macs
from tflm_gen.ir.definition import Trait
from tflm_gen.ir.graph import Array, Graph, Operator
from tflm_gen.ir.operators.reductions import STANDARDIZE
from tflm_gen.ir.usedef import UseDef
from tflm_gen.passes.cancellation import is_large_shift
from tflm_gen.reference.equivalence import FLOAT_TOLERANCE

_IN_ORDER = "float32 with sums in TFLite's order"
_AIM = 0.7
"""The share of the allowed variance to get down to, so that the next trials are likely to pass."""
_THOROUGH = 6
"""How many times as many probes a model gets once it comes near a limit."""
_HOPELESS = 30
"""An operator that adds this many times the allowed variance is widened without another trial."""
_NEGLIGIBLE = 0.01
"""A share of the allowed variance."""
_REFITTED = 0.25
"""A guess at the share of its variance that is left when an operator's operands are refitted."""
_UNFILLED = 2
"""A guess at how much more variance a layer's parts have than if they were all as large."""


def choose_forms(graph: Graph, given: InputRange | None) -> tuple[Precision, NumberFormats | None]:
    """Starts with the fastest, and widens until the error is small enough."""
    forms = fastest_forms(graph)
    precision = with_forms(graph, forms, given)
    if Form.BLOCK not in forms.values():
        return precision, None

    def is_proven(each: Precision) -> bool:
        return given is not None and error_bound(graph, each, given) <= FLOAT_TOLERANCE

    check = Check(graph, given, effort=1)
    if is_proven(precision):
        precision = with_raised_floors(precision, check, is_proven)
        return precision, NumberFormats("proven for the input's range", _wider(forms))
    if check.is_clear(precision):
        precision = with_raised_floors(precision, check, check.is_clear)
    else:
        thorough = Check(graph, given, _THOROUGH)
        if given and precision.of_input and not thorough.allows_mantissas(precision):
            given = replace(given, fixed_channels=0)
            precision = with_forms(graph, forms, given)
        if faults := thorough.faults(precision):
            relaxed = thorough.relaxed()
            while needed := relaxed.faults(precision):
                precision = with_forms(graph, _widened(precision, needed), given)
            if precision.forms != forms:
                faults = thorough.faults(precision)
            forms = _refined(precision, faults)
            precision = with_forms(graph, forms, given)
        precision = with_raised_floors(precision, thorough, thorough.has_room)
    return precision, NumberFormats(
        "tried in the input's range" if given else "tried", _wider(forms)
    )


def choose_order(graph: Graph, given: InputRange | None) -> tuple[bool, NumberFormats | None]:
    """Whether a chip with an FPU may reorder sums. Where float32's own rounding may show, either
    order can be the luckier one, and only TFLite's is sure to be no worse than TFLite."""
    layers = {n: op for n, op in enumerate(fastest_forms(graph), 1) if op.has(Trait.LINEAR)}
    if not (given and layers):
        return False, None
    # A large shift magnifies errors only near the mean that it cancels, which probes may miss.
    uses = UseDef(*graph.graphs())
    shifts = (op for op in graph.all_operators() if op.matches("ADD", "SUB"))
    magnifies = any(is_large_shift(uses, op) for op in shifts)
    reorders = not magnifies and Check(graph, given, effort=1).is_clear_in_float32()
    slower = {f"{n} {op.kind}": _IN_ORDER for n, op in layers.items() if not reorders}
    return reorders, NumberFormats("tried in the input's range", slower)


def _wider(forms: Mapping[Operator, Form]) -> dict[str, str]:
    numbered = enumerate(forms.items(), 1)
    return {f"{n} {op.kind}": form.value for n, (op, form) in numbered if form is not Form.BLOCK}


@dataclass(frozen=True)
class _Widening:
    op: Operator
    form: Form
    left: float
    """The share of the operator's variance that remains."""
    instructions: float
    """About how many it adds."""


def _widened(precision: Precision, faults: Mapping[Operator, Array]) -> dict[Operator, Form]:
    """Takes the steps that remove the most variance for each instruction, until enough has gone."""
    wider, left = dict(precision.forms), dict(faults)
    while (totals := np.sum([*left.values()], axis=0)).max() > _AIM:
        worst = totals.argmax()
        steps = (_next_step(precision, op, wider[op]) for op in left if left[op][worst] > 0)
        step = max(steps, key=lambda s: left[s.op][worst] * (1 - s.left) / s.instructions)
        # Before a second step, trials may show that the cheap ones have done more than expected.
        if (
            step.form is not Form.FINE
            and wider != precision.forms
            and left[step.op][worst] < _HOPELESS
        ):
            break
        wider[step.op], left[step.op] = step.form, left[step.op] * step.left
    return wider


def _refined(precision: Precision, faults: Mapping[Operator, Array]) -> dict[Operator, Form]:
    """Takes only the steps to fine fixed point, which buy an ample margin cheaply."""
    blamed = (op for op, shares in faults.items() if shares.max() > _NEGLIGIBLE)
    steps = (_next_step(precision, op, precision.forms[op]) for op in blamed)
    return {**precision.forms, **{step.op: step.form for step in steps if step.form is Form.FINE}}


def _can_be_exact(op: Operator) -> bool:
    return not op.weights.stored_as and sum_terms(op) <= MOST_EXACT_TERMS


def _next_step(precision: Precision, op: Operator, form: Form) -> _Widening:
    results, is_layer = op.output.size, op.has(Trait.LINEAR)
    if form is Form.BLOCK and is_layer:
        now, fine = parts_of(op, form), parts_of(op, Form.FINE)
        left = min(fine.variance / now.variance, _REFITTED)
        return _Widening(op, Form.FINE, left, 4 * results << fine.shift)
    # An operand that comes as floats is fitted already.
    slacks = [precision.slacks[tensor] for tensor in op.inputs if tensor in precision.slacks]
    if form is Form.BLOCK and slacks and not gives_floats(op):
        return _Widening(
            op, Form.FINE, _REFITTED / 4 ** min(max(slacks), 2), 9 * results * len(slacks)
        )
    if form is Form.FINE and is_layer and _can_be_exact(op):
        left = parts_of(op, Form.EXACT).variance / parts_of(op, form).variance / _UNFILLED
        return _Widening(op, Form.EXACT, left, 3 * macs(op))
    if form is not Form.PATCHWISE and (is_layer or op.kind == STANDARDIZE):
        return _Widening(op, Form.PATCHWISE, 0, 6 * macs(op) + 80 * results)
    return _Widening(op, Form.FLOAT, 0, 80 * max(macs(op), op.source.size, results))
