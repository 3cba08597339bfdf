"""What `tune` found, as text, as JSON and as a picture."""

from statistics import median
from typing import TYPE_CHECKING, Any

from rich.table import Table
from rich.text import Text

from tflm_gen.commands.evaluation.evaluate import duration
from tflm_gen.commands.evaluation.events import EventScore
from tflm_gen.commands.evaluation.json_report import Json, summary_json
from tflm_gen.commands.evaluation.report import (
    Paragraphs,
    per_hour_text,
    recall_cells,
    table_of,
)
from tflm_gen.commands.tuning.candidates import Setting
from tflm_gen.commands.tuning.tune import TradeOff, Tuned
from tflm_gen.frontend.editing import flow_text
from tflm_gen.pipeline.spec import Spec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_TRADE_OFFS = 10
_BAR = 12
_NOTICEABLE_MS = 1000


def decision_keys(spec: Spec) -> dict[str, Any]:
    """The `decision` section, as a spec has it."""
    return spec.decision.model_dump(mode="json", exclude_unset=True)


def as_json(tuned: Tuned) -> Json:
    spec, held = tuned.after.spec, tuned.held_out
    return {
        "decision": decision_keys(spec),
        "max_false_per_hour": tuned.limit,
        "before": summary_json(spec, tuned.before),
        "after": summary_json(spec, tuned.after.score),
        "held_out": held
        and summary_json(spec, held.score) | {"decision": decision_keys(held.spec)},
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
    table = table_of("", "recall", "95% interval", "false/h", "95% interval", "repeats", "delay")
    for name, score in _scores(tuned).items():
        table.add_row(name, *_figures(score))
    yield table
    for label in tuned.after.spec.gestures:
        then, now = tuned.before.recall(label), tuned.after.score.recall(label)
        yield Text(f"{label}: {now.hits:,} hits of {now.gestures:,}, and {then.hits:,} before")
    yield Text(_check(tuned))
    if (cooldown := tuned.after.spec.decision.cooldown_ms) >= _NOTICEABLE_MS:
        yield Text(f"A gesture that ends within {cooldown / 1000:g} s of an event may be missed.")
    yield Text("\ndecision:")
    for key, value in decision_keys(tuned.after.spec).items():
        yield Text(f"  {key}: {flow_text(value)}")


def _scores(tuned: Tuned) -> dict[str, EventScore]:
    scores = {"before": tuned.before, "tuned": tuned.after.score}
    return scores | ({"held out": tuned.held_out.score} if tuned.held_out else {})


def _figures(score: EventScore) -> list[str]:
    rate, delays = score.false_rate, score.delays()
    interval = " to ".join(map(per_hour_text, rate.interval)) if rate else "-"
    return [
        *recall_cells(score.recall()),
        *(per_hour_text(rate.per_hour) if rate else "-", interval),
        *(f"{score.count('repeat'):,}", f"{median(delays):.2f} s" if delays else "-"),
    ]


def _check(tuned: Tuned) -> str:
    if not (held := tuned.held_out):
        return "There are too few recordings to hold some out, so expect less on new ones."
    text = f"Held out: {held.score.recall().gestures:,} gestures in {duration(held.score.seconds)}."
    if held.spec.decision != tuned.after.spec.decision:
        text += (
            " Their row is for a decision that was chosen without them. The one below did better"
        )
        return f"{text} over all the recordings, so check it on new ones."
    over = "" if held.score.keeps_to(tuned.limit) else ", and on their own they are over the limit"
    return f"{text} They had no part in the choice{over}."


def _trade_off_table(tuned: Tuned) -> Table:
    points = tuned.trade_offs
    step = max(1, (len(points) - 1) / (_SHOWN_TRADE_OFFS - 1))
    shown = {round(index * step) for index in range(min(len(points), _SHOWN_TRADE_OFFS))}
    shown |= set([i for i, point in enumerate(points) if point.false_per_hour <= tuned.limit][-1:])
    table = table_of("recall", "", "false/h", "confidence", "vote", "mean", "cooldown")
    for point in (points[index] for index in sorted(shown)):
        bar = ("#" * round(point.recall * _BAR)).ljust(_BAR, ".")
        table.add_row(
            f"{point.recall:.1%}", bar, per_hour_text(point.false_per_hour), *_keys(point)
        )
    return table


def _keys(point: TradeOff) -> tuple[str, ...]:
    setting = Setting.given(point.spec)
    voting, ends = setting.voting, sorted({min(setting.confidences), max(setting.confidences)})
    confidence = " to ".join(f"{value:g}" for value in ends)
    return (
        confidence,
        f"{voting.need} of {voting.of}",
        str(voting.average),
        f"{voting.cooldown_ms} ms",
    )


def trade_off_picture(tuned: Tuned) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes, points = figure.subplots(), tuned.trade_offs
    rates, recalls = [p.false_per_hour for p in points], [100 * p.recall for p in points]
    axes.step(rates, recalls, where="post", color="grey", marker=".", label="best found")
    axes.axvline(tuned.limit, color="grey", linestyle=":", label="limit")
    for (name, score), marker in zip(_scores(tuned).items(), "Xos", strict=False):
        if rate := score.false_rate:
            axes.plot(rate.per_hour, 100 * (score.recall().share or 0), marker, label=name)
    axes.set_xscale("symlog", linthresh=10)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="false triggers an hour", ylabel="recall, %", ylim=(0, 102), xlim=(-0.3, None))
    axes.legend(frameon=False, loc="lower right")
    return figure
