"""What `tune` found, as text, as JSON and as a picture."""

from typing import TYPE_CHECKING, Any

from rich.table import Table
from rich.text import Text

from tflm_gen.commands.evaluation.json_report import Json, summary_json
from tflm_gen.commands.evaluation.report import (
    Paragraphs,
    delay_text,
    per_hour_text,
    rate_text,
    recall_text,
    table_of,
)
from tflm_gen.commands.tuning.candidates import Setting
from tflm_gen.commands.tuning.tune import TradeOff, Tuned
from tflm_gen.frontend.editing import flow_text
from tflm_gen.pipeline.spec import Spec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_TRADE_OFFS = 10
_BAR = 20


def decision_keys(spec: Spec) -> dict[str, Any]:
    """The `decision` section, as a spec has it."""
    return spec.decision.model_dump(mode="json", exclude_unset=True)


def as_json(tuned: Tuned) -> Json:
    scores = {name: getattr(tuned, name) for name in ("before", "after", "held_out")}
    return {
        "decision": decision_keys(tuned.spec),
        "max_false_per_hour": tuned.limit,
        **{name: score and summary_json(tuned.spec, score) for name, score in scores.items()},
        "trade_off": [
            {
                "recall": point.recall,
                "false_triggers_per_hour": point.false_per_hour,
                "decision": decision_keys(point.spec),
            }
            for point in tuned.trade_offs
        ],
    }


def tuning_report(tuned: Tuned) -> Paragraphs:
    yield Text("The best recall for each rate of false triggers", style="bold")
    yield _trade_off_table(tuned)
    yield Text(f"With at most {per_hour_text(tuned.limit)} an hour", style="bold")
    table = table_of("", "recall (hits; 95% interval)", "false triggers", "median delay")
    scores = {"before": tuned.before, "tuned": tuned.after, "held out": tuned.held_out}
    for name, score in scores.items():
        if score:
            cells = recall_text(score.recall()), rate_text(score.false_rate)
            table.add_row(name, *cells, delay_text(score.delays()))
    yield table
    yield Text(_check(tuned))
    yield Text("\ndecision:")
    for key, value in decision_keys(tuned.spec).items():
        yield Text(f"  {key}: {flow_text(value)}")


def _check(tuned: Tuned) -> str:
    if tuned.held_out:
        count = len(tuned.held_out.recordings)
        return f"{count:,} of the recordings were held out of the search. Expect what they gave."
    if first := tuned.abandoned:
        return (
            "A first choice broke the limit on recordings that were held out of the search, with a "
            f"recall of {recall_text(first.recall())} and false triggers at "
            f"{rate_text(first.false_rate)}. This one is from all of them, so check it on new ones."
        )
    return "There are too few recordings to hold some out, so expect less on new ones."


def _trade_off_table(tuned: Tuned) -> Table:
    points = tuned.trade_offs
    step = max(1, (len(points) - 1) / (_SHOWN_TRADE_OFFS - 1))
    shown = {round(index * step) for index in range(min(len(points), _SHOWN_TRADE_OFFS))}
    shown |= set([i for i, point in enumerate(points) if point.false_per_hour <= tuned.limit][-1:])
    table = table_of("recall", "", "false an hour", "confidence", "vote", "average", "cooldown")
    for point in (points[index] for index in sorted(shown)):
        bar = ("#" * round(point.recall * _BAR)).ljust(_BAR, ".")
        table.add_row(
            f"{point.recall:.1%}", bar, per_hour_text(point.false_per_hour), *_keys(point)
        )
    return table


def _keys(point: TradeOff) -> tuple[str, ...]:
    setting = Setting.given(point.spec)
    timing, ends = setting.timing, sorted({min(setting.confidences), max(setting.confidences)})
    confidence = " to ".join(f"{value:g}" for value in ends)
    return (
        confidence,
        f"{timing.need} of {timing.of}",
        str(timing.average),
        f"{timing.cooldown_ms} ms",
    )


def trade_off_picture(tuned: Tuned) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes, points = figure.subplots(), tuned.trade_offs
    rates, recalls = [p.false_per_hour for p in points], [100 * p.recall for p in points]
    axes.step(rates, recalls, where="post", color="grey", marker=".", label="best found")
    axes.axvline(tuned.limit, color="grey", linestyle=":", label="limit")
    marks = {"before": tuned.before, "tuned": tuned.after, "held out": tuned.held_out}
    for (name, score), marker in zip(marks.items(), "Xos", strict=True):
        if score and (rate := score.false_rate):
            axes.plot(rate.per_hour, 100 * (score.recall().share or 0), marker, label=name)
    axes.set_xscale("symlog", linthresh=10)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="false triggers an hour", ylabel="recall, %", ylim=(0, 102), xlim=(-0.3, None))
    axes.legend(frameon=False, loc="lower right")
    return figure
