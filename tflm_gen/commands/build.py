"""tflm-gen build"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from tflm_gen.commands.options import output_option, spec_argument
from tflm_gen.errors import CheckFailed, bad_file

if TYPE_CHECKING:
    from tflm_gen.generate import Project


@click.command("build")
@spec_argument
@output_option
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the project is stale.")
@click.option("--force", is_flag=True, help="Replace files edited by hand, keeping a backup.")
def command(spec: Path, folder: Path | None, check: bool, force: bool) -> None:
    """Generate the ESP-IDF project or the Arduino library for SPEC."""
    from tflm_gen.generate import generate
    from tflm_gen.project.pace import pace_warning

    project = generate(spec, folder)
    if too_slow := pace_warning(project.plan):
        click.echo(f"warning: {too_slow}", err=True)
    if check:
        _check(project)
    else:
        _write(project, force)


def _check(project: "Project") -> None:
    from tflm_gen.project.output.survey import survey

    found = survey(project.folder, project.manifest.name, project.files)
    if found.changes or found.unfinished:
        heading = f"{project.folder} is stale; run `tflm-gen build` without --check"
        lines = [f"  {change.path}: {change.state}" for change in found.changes]
        raise CheckFailed("\n".join([heading, *lines]))
    click.echo(f"{project.folder} is up to date.")


def _refuse_application(project: "Project") -> None:
    """Refuses a first build into someone's own ESP-IDF project, or into its components."""
    from tflm_gen.project.output.manifest import MANIFEST

    folder, name = project.folder.resolve(), project.manifest.name
    is_ours = any((folder / path).exists() for path in (MANIFEST, f"components/{name}_model"))
    is_library = bool(project.plan.spec.platform.source_folder)
    root = folder.parent if folder.name == "components" else folder
    if (root / "CMakeLists.txt").exists() and not (is_ours or is_library):
        cause = "this is part of another CMake project, and `build` writes a whole one"
        cure = f"build into {root / 'generated' / name}, and add `set(EXTRA_COMPONENT_DIRS "
        cure += f"generated/{name}/components)` to your CMakeLists.txt; or pass --force"
        raise bad_file(project.folder, cause, cure)


def _write(project: "Project", force: bool) -> None:
    from tflm_gen.project.output.difference import short_report
    from tflm_gen.project.output.write import write_project
    from tflm_gen.project.pace import estimated_timing

    manifest = project.manifest
    if not force:
        _refuse_application(project)
    written = write_project(project.folder, manifest.name, project.files, force=force)
    changes, previous = written.before.changes, written.before.previous
    if not changes:
        click.echo(f"{project.folder} is up to date.")
        return
    removed = sum(change.new is None for change in changes)
    counts = f"{len(changes) - removed} written" + (f", {removed} removed" if removed else "")
    click.echo(f"{project.folder}: {len(project.files)} files, {counts}.")
    click.echo(
        f"  {manifest.target}, {manifest.engine} engine: up to {manifest.ram_bytes:,} bytes of RAM "
        f"for model and window, about {manifest.flash_bytes:,} of flash for the model"
    )
    if "psram" in project.plan.budget.placements:
        click.echo("  Besides that, an arena is in PSRAM, which is slower.")
    if (spec := project.plan.spec).sensor:
        click.echo(
            f"  By estimate a decision takes {estimated_timing(spec, project.plan.deployments)}."
        )
        if not previous and spec.window.slides and not spec.decision.background:
            click.echo(
                "  Every label raises events, even at rest. Name the one for no gesture in "
                "`decision.background`, or use `window.trigger`."
            )
    for line in short_report(previous, manifest) if previous else project.plan.notes:
        click.echo(f"  {line}")
    for line in project.plan.model.deployment.advice:
        click.echo(f"  {line}")
    if written.backup:
        click.echo(f"  The files that --force replaced are in {written.backup}")
    if not previous or previous.framework != manifest.framework:
        click.echo(
            f"Next: `tflm-gen test` with the same arguments, then {spec.platform.next_step}."
        )
