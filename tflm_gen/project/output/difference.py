"""What regeneration changes, in the terms of a pull request."""

from dataclasses import dataclass

from tflm_gen.project.output.manifest import Manifest, TensorRecord
from tflm_gen.project.output.survey import Change
from tflm_gen.project.render.files import Role
from tflm_gen.project.render.printer import Printer
from tflm_gen.project.render.text import dimensions


@dataclass(frozen=True)
class Comparison:
    subject: str
    before: str
    after: str

    @property
    def changed(self) -> bool:
        return self.before != self.after


def markdown_report(
    old: Manifest,
    new: Manifest,
    changes: list[Change],
    scores: tuple[dict[str, str], dict[str, str]] | None = None,
) -> str:
    """The report of `diff`. Any `scores` on recordings, old and new, replace the predictions."""
    return Printer(new.name).text(
        "project/difference.md.j2",
        name=new.name,
        facts=_rows(_facts(old), _facts(new)),
        predictions=_rows(old.predictions, new.predictions),
        scores=scores and _rows(*scores),
        changes=changes,
        logic=[c for c in changes if c.new is None or c.new.role is Role.LOGIC],
    )


def short_report(old: Manifest, new: Manifest) -> list[str]:
    facts = [row for row in _rows(_facts(old), _facts(new)) if row.changed]
    lines = [f"{row.subject}: {row.before} -> {row.after}" for row in facts]
    predictions = _rows(old.predictions, new.predictions)
    if facts or any(row.changed for row in predictions):
        changed = sum(row.changed for row in predictions)
        lines.append(f"Golden predictions: {changed} of {len(predictions)} changed")
    return lines


def _rows(old: dict[str, str], new: dict[str, str]) -> list[Comparison]:
    return [Comparison(key, old.get(key, "none"), new.get(key, "none")) for key in new | old]


def _facts(manifest: Manifest) -> dict[str, str]:
    facts = {
        "Chip": manifest.target,
        "Framework": manifest.framework,
        "Engine": manifest.engine,
        "Labels": ", ".join(manifest.labels) or "none",
        "Operators": ", ".join(manifest.ops),
        "Arena": f"{manifest.arena_bytes:,} bytes",
        "RAM": f"{manifest.ram_bytes:,} bytes",
        "Flash": f"{manifest.flash_bytes:,} bytes",
    }
    for name, model in manifest.models.items():
        part = name.rpartition("_")[2].capitalize()
        facts[f"{part} file"] = model.sha256[:12]
        facts[f"{part} input"] = _tensor(model.input)
        facts[f"{part} output"] = _tensor(model.output)
        if formats := model.number_formats:
            wider = (f"operator {name} in {form}" for name, form in formats.wider.items())
            facts[f"{part} arithmetic"] = "; ".join(wider) or "the fastest form throughout"
            facts[f"{part} accuracy"] = formats.evidence
    return facts


def _tensor(tensor: TensorRecord) -> str:
    text = f"{tensor.type} {dimensions(tensor.shape)}"
    if tensor.scale is None:
        return text
    return f"{text}, scale {tensor.scale:.7g}, zero point {tensor.zero_point}"
