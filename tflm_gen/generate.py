"""The whole compiler, from a spec to the text of a project. It writes nothing."""

from dataclasses import dataclass
from pathlib import Path

from tflm_gen.project.output.manifest import MANIFEST, Manifest, make_manifest
from tflm_gen.project.plan import Plan
from tflm_gen.project.planner import make_plan
from tflm_gen.project.render.files import Files
from tflm_gen.project.render.project import project_files
from tflm_gen.reference.equivalence import verify_repair
from tflm_gen.verify.golden.render import golden_files
from tflm_gen.verify.golden.vectors import Golden, make_golden


@dataclass(frozen=True)
class Project:
    plan: Plan
    golden: Golden
    manifest: Manifest
    files: Files
    folder: Path


def generate(spec_path: Path, folder: Path | None = None) -> Project:
    """Compiles a spec. `folder` is the project's, by default generated/<name>."""
    plan = make_plan(spec_path)
    home = folder or Path("generated", plan.spec.name)
    golden = make_golden(plan, lambda path: _stored(home / plan.spec.platform.path(path)))
    verify_repair(plan.model.source, plan.model.graph, golden.model_inputs)
    if plan.encoder:
        verify_repair(plan.encoder.source, plan.encoder.graph, golden.encoder_inputs)
    files = project_files(plan, golden_files(plan, golden))
    manifest = make_manifest(plan, golden.predictions, files)
    return Project(plan, golden, manifest, files | {MANIFEST: manifest.as_file()}, home)


def _stored(path: Path) -> str | None:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None
